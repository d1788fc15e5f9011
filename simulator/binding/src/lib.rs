//! The engine for Python. `_engine.pyi` describes it.

mod debug_info;
mod framing;
mod inlining;
mod many;
mod sealing;
mod tracker;
mod watching;

use leaklab_engine::recorder::{self, Batch};
use leaklab_engine::values::Values;
use leaklab_engine::{self as engine, HostCpu, Term, profiler};
use numpy::{
    IntoPyArray, PyArray1, PyReadonlyArray1, PyReadonlyArray2, PyReadwriteArray1,
    PyReadwriteArray2, PyReadwriteArray3, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyException, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tracker::Tracker;

pyo3::create_exception!(_engine, Fault, PyException, "The instruction's address, and the cause.");

/// An instruction's address, its runs and its cycles.
type CostRow = (u32, u32, u32);
/// An instruction's address, and the cycle at which it began.
type StepRow = (u32, u32);
/// A reply, the trigger's edges, the cycles at which rows of samples begin, and all the cycles.
type WatchedRow = (Vec<u8>, Vec<(u64, bool)>, Vec<u64>, u64);

fn raise(fault: engine::Fault) -> PyErr {
    Fault::new_err((fault.address, fault.cause))
}

fn parse<T: serde::de::DeserializeOwned>(json: &str) -> PyResult<T> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

fn outside_memory(address: u32, length: usize) -> PyErr {
    PyValueError::new_err(format!("{length} bytes at {address:#x} are not all in memory"))
}

fn rows<'a>(requests: &'a PyReadonlyArray2<u8>) -> PyResult<std::slice::ChunksExact<'a, u8>> {
    Ok(requests.as_slice()?.chunks_exact(requests.shape()[1].max(1)))
}

fn to_dict(py: Python<'_>, batch: Batch) -> PyResult<Bound<'_, PyDict>> {
    let dict = PyDict::new(py);
    dict.set_item("replies", batch.replies.into_pyarray(py))?;
    dict.set_item("reply_lengths", batch.reply_lengths.into_pyarray(py))?;
    dict.set_item("cycles", batch.cycles.into_pyarray(py))?;
    dict.set_item("flows", batch.flows.into_pyarray(py))?;
    dict.set_item("clipped", batch.clipped.into_pyarray(py))?;
    dict.set_item("in_lanes", batch.in_lanes)?;
    Ok(dict)
}

#[pyclass]
struct Machine(engine::Machine);

#[pymethods]
impl Machine {
    #[new]
    fn new(board: &str, image: &[u8], cycle_limit: u64, baseline_cpu: &str) -> PyResult<Self> {
        let mut machine =
            engine::Machine::new(&parse(board)?, image).map_err(PyValueError::new_err)?;
        machine.cycle_limit = cycle_limit;
        match baseline_cpu {
            "" => {}
            "avx2" => machine.host_cpu = machine.host_cpu.without_avx512(),
            _ => machine.host_cpu = HostCpu::BASELINE,
        }
        Ok(Self(machine))
    }

    fn copy(&self) -> Self {
        Self(self.0.clone())
    }

    fn set_cycle_limit(&mut self, cycles: u64) {
        self.0.cycle_limit = cycles;
    }

    fn cycles(&self) -> u64 {
        self.0.cycles()
    }

    fn registers(&self) -> Vec<u32> {
        self.0.registers()
    }

    fn set_registers(&mut self, values: Vec<u32>) -> PyResult<()> {
        self.0.set_registers(&values).map_err(raise)
    }

    fn read(&self, address: u32, length: usize) -> PyResult<&[u8]> {
        self.0.memory(address, length).ok_or_else(|| outside_memory(address, length))
    }

    fn write(&mut self, address: u32, data: &[u8]) -> PyResult<()> {
        let ram = self
            .0
            .ram_mut(address, data.len())
            .ok_or_else(|| outside_memory(address, data.len()))?;
        ram.copy_from_slice(data);
        Ok(())
    }

    fn map(&mut self, address: u32, contents: &[u8]) {
        self.0.map(address, contents);
    }

    fn listed(&self, address: u32) -> Option<(u32, String)> {
        self.0.list(address)
    }

    fn serial_problem(&self) -> Option<String> {
        self.0.serial_problem()
    }

    fn trigger_problem(&self) -> Option<String> {
        self.0.trigger_problem()
    }

    fn exchange(&mut self, py: Python<'_>, request: &[u8]) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.exchange(request)).map_err(raise)
    }

    fn call(&mut self, py: Python<'_>, function: u32, arguments: Vec<u32>) -> PyResult<()> {
        py.detach(|| self.0.call(function, &arguments)).map_err(raise)
    }

    fn follow_call(&mut self, function: u32) -> PyResult<Option<u64>> {
        let mut flow = engine::Flow::default();
        Ok(self.0.observe_call(function, &mut flow).map_err(raise)?.then_some(flow.digest))
    }

    fn track_call(
        &mut self,
        py: Python<'_>,
        function: u32,
        tracker: &mut Tracker,
    ) -> PyResult<bool> {
        py.detach(|| self.0.observe_call(function, &mut tracker.0)).map_err(raise)
    }

    fn track_exchange(
        &mut self,
        py: Python<'_>,
        request: &[u8],
        tracker: &mut Tracker,
    ) -> PyResult<Vec<u8>> {
        py.detach(|| self.0.observe_exchange(request, &mut tracker.0)).map_err(raise)
    }

    fn values<'py>(&self, py: Python<'py>, request: &[u8]) -> PyResult<Bound<'py, PyArray1<u32>>> {
        let mut values = Values::default();
        py.detach(|| self.0.clone().observe_region(request, &mut values)).map_err(raise)?;
        Ok(values.entries.into_flattened().into_pyarray(py))
    }

    fn count_call(
        &mut self,
        py: Python<'_>,
        function: u32,
        mut counts: PyReadwriteArray2<u8>,
        mut addresses: PyReadwriteArray1<u32>,
    ) -> PyResult<bool> {
        if counts.shape() != [addresses.len(), Term::COUNT] {
            return Err(PyValueError::new_err("each cycle needs an address, and every term"));
        }
        let (counts, addresses) = (counts.as_slice_mut()?, addresses.as_slice_mut()?);
        py.detach(|| recorder::count_call(&mut self.0, function, counts, addresses)).map_err(raise)
    }

    fn count<'py>(
        &self,
        py: Python<'py>,
        requests: PyReadonlyArray2<u8>,
        mut counts: PyReadwriteArray3<u8>,
        mut addresses: PyReadwriteArray2<u32>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let shape = [requests.shape()[0], addresses.shape()[1], Term::COUNT];
        if shape[1] == 0 || counts.shape() != shape || addresses.shape() != &shape[..2] {
            return Err(PyValueError::new_err("each request needs one row of cycles"));
        }
        let (requests, counts, addresses) =
            (rows(&requests)?, counts.as_slice_mut()?, addresses.as_slice_mut()?);
        let batch = py.detach(|| recorder::count(&self.0, requests, shape[1], counts, addresses));
        to_dict(py, batch.map_err(raise)?)
    }

    fn follow<'py>(
        &self,
        py: Python<'py>,
        requests: PyReadonlyArray2<u8>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let requests = rows(&requests)?;
        to_dict(py, py.detach(|| recorder::follow(&self.0, requests)).map_err(raise)?)
    }

    fn profile(
        &self,
        py: Python<'_>,
        request: &[u8],
        most_steps: usize,
    ) -> PyResult<(Vec<CostRow>, u32, Vec<StepRow>)> {
        let profile =
            py.detach(|| profiler::profile(&self.0, request, most_steps)).map_err(raise)?;
        let rows = profile.costs.iter().map(|(address, cost)| (*address, cost.runs, cost.cycles));
        Ok((rows.collect(), profile.stack_bytes, profile.steps))
    }

    fn watch(
        &mut self,
        py: Python<'_>,
        request: &[u8],
        scope: (String, String),
        seeds: Vec<u64>,
        rising: bool,
        mut samples: PyReadwriteArray2<i16>,
    ) -> PyResult<WatchedRow> {
        let width = samples.shape()[1];
        if width == 0 || seeds.len() != samples.shape()[0] {
            return Err(PyValueError::new_err("each row of samples needs one seed"));
        }
        let (scope, samples) = ((&parse(&scope.0)?, &parse(&scope.1)?), samples.as_slice_mut()?);
        let watched = py
            .detach(|| {
                recorder::watch(&mut self.0, request, scope, (&seeds, rising), width, samples)
            })
            .map_err(raise)?;
        Ok((watched.reply, watched.edges, watched.starts, watched.cycles))
    }

    fn recorder(&self, model: &str, front_end: &str) -> PyResult<Recorder> {
        Ok(Recorder(recorder::Recorder::new(self.0.clone(), parse(model)?, parse(front_end)?)))
    }
}

#[pyclass(frozen)]
struct Recorder(recorder::Recorder);

#[pymethods]
impl Recorder {
    fn record<'py>(
        &self,
        py: Python<'py>,
        requests: PyReadonlyArray2<u8>,
        seeds: PyReadonlyArray1<u64>,
        mut samples: PyReadwriteArray2<i16>,
    ) -> PyResult<Bound<'py, PyDict>> {
        let (count, width) = (samples.shape()[0], samples.shape()[1]);
        if width == 0 || requests.shape()[0] != count || seeds.len() != count {
            return Err(PyValueError::new_err(
                "each request needs one seed and one row of samples",
            ));
        }
        let recording = recorder::Recording {
            requests: &rows(&requests)?.collect::<Vec<_>>(),
            seeds: seeds.as_slice()?,
            width,
            samples: samples.as_slice_mut()?,
        };
        to_dict(py, py.detach(|| self.0.record(recording)).map_err(raise)?)
    }
}

#[pymodule]
fn _engine(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Machine>()?;
    module.add_class::<Recorder>()?;
    module.add_class::<Tracker>()?;
    module.add_function(wrap_pyfunction!(sealing::seal_rows, module)?)?;
    module.add_function(wrap_pyfunction!(framing::frame_rows, module)?)?;
    module.add_class::<many::Machines>()?;
    module.add_function(wrap_pyfunction!(many::compare_rows, module)?)?;
    module.add_class::<debug_info::DebugInfo>()?;
    module.add("FORMULA_DEFINITIONS", engine::secrets::DEFINITIONS)?;
    module.add("Fault", module.py().get_type::<Fault>())
}
