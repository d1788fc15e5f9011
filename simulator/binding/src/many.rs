//! Many runs of the same calls, for the power channel of `check`.

use leaklab_engine::{self as engine, Term, recorder};
use numpy::{
    IntoPyArray, PyArray1, PyReadonlyArray2, PyReadwriteArray2, PyReadwriteArray3,
    PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::{Machine, outside_memory, raise};

/// The sums of this many columns stay in the first cache.
const COLUMNS_AT_ONCE: usize = 2048;
/// The sum of this many bytes fits 16 bits.
const PAIRS_AT_ONCE: usize = 256;

type Floats<'py> = Bound<'py, PyArray1<f32>>;

/// Copies of one machine, which all take each step before the next.
#[pyclass]
pub struct Machines(Vec<engine::Machine>);

impl Machines {
    /// Pairs each machine with its equal part of `all`.
    fn with_parts<'a, T>(
        &mut self,
        all: &'a [T],
    ) -> PyResult<impl Iterator<Item = (&mut engine::Machine, &'a [T])>> {
        let length = all.len() / self.0.len().max(1);
        if length * self.0.len() != all.len() {
            return Err(PyValueError::new_err("each machine needs an equal part"));
        }
        Ok(self.0.iter_mut().zip(all.chunks_exact(length.max(1))))
    }
}

#[pymethods]
impl Machines {
    #[new]
    fn new(machine: &Machine, count: usize) -> Self {
        Self(vec![machine.0.clone(); count])
    }

    fn registers(&self) -> Vec<Vec<u32>> {
        self.0.iter().map(engine::Machine::registers).collect()
    }

    fn set_registers(&mut self, values: PyReadonlyArray2<u32>) -> PyResult<()> {
        self.with_parts(values.as_slice()?)?
            .try_for_each(|(machine, values)| machine.set_registers(values).map_err(raise))
    }

    fn write(&mut self, address: u32, data: &[u8]) -> PyResult<()> {
        for (machine, data) in self.with_parts(data)? {
            let ram = machine.ram_mut(address, data.len());
            ram.ok_or_else(|| outside_memory(address, data.len()))?.copy_from_slice(data);
        }
        Ok(())
    }

    fn call(&mut self, py: Python<'_>, function: u32) -> PyResult<()> {
        py.detach(|| self.0.iter_mut().try_for_each(|machine| machine.call(function, &[])))
            .map_err(raise)
    }

    /// Fills the cycles from `start` to `stop` of each machine's row. Those after the return go to
    /// the last instruction. Returns whether every call returned.
    fn count_call(
        &mut self,
        py: Python<'_>,
        function: u32,
        cycles: (usize, usize),
        mut counts: PyReadwriteArray3<u8>,
        mut addresses: PyReadwriteArray2<u32>,
    ) -> PyResult<bool> {
        let shape = [self.0.len(), addresses.shape()[1], Term::COUNT];
        let (start, stop) = cycles;
        let fits = start < stop && stop <= shape[1];
        if !fits || counts.shape() != shape || addresses.shape() != &shape[..2] {
            return Err(PyValueError::new_err("each machine needs one row of cycles"));
        }
        let counts = counts.as_slice_mut()?.chunks_exact_mut(shape[1] * Term::COUNT);
        let rows = counts.zip(addresses.as_slice_mut()?.chunks_exact_mut(shape[1]));
        py.detach(|| {
            for (machine, (counts, addresses)) in self.0.iter_mut().zip(rows) {
                let counts = &mut counts[start * Term::COUNT..stop * Term::COUNT];
                let (addresses, before) = (&mut addresses[start..stop], machine.cycles());
                if !recorder::count_call(machine, function, counts, addresses)? {
                    return Ok(false);
                }
                let cycles = addresses.len().min((machine.cycles() - before) as usize);
                let last = addresses[cycles.saturating_sub(1)];
                addresses[cycles..].fill(last);
            }
            Ok(true)
        })
        .map_err(raise)
    }

    /// Returns whether the first machine's call returned, and six words for each event.
    fn log_call<'py>(
        &mut self,
        py: Python<'py>,
        function: u32,
    ) -> PyResult<(bool, Bound<'py, PyArray1<u32>>)> {
        let machine = self.0.first_mut().ok_or_else(|| PyValueError::new_err("no machine"))?;
        let (returned, log) = py.detach(|| recorder::log_call(machine, function)).map_err(raise)?;
        let words = log.into_iter().map(|(cycle, term, instruction, count, (start, size))| {
            [cycle as u32, term as u32, instruction, count, start, size]
        });
        Ok((returned, words.collect::<Vec<_>>().into_flattened().into_pyarray(py)))
    }
}

/// For each column: the sum of its even rows less that of its odd rows, and the sum of its squared
/// distances from its mean. The sums are of integers, so only the results are rounded.
#[pyfunction]
pub fn compare_rows<'py>(
    py: Python<'py>,
    runs: PyReadonlyArray2<u8>,
) -> PyResult<(Floats<'py>, Floats<'py>)> {
    let (count, width) = (runs.shape()[0], runs.shape()[1]);
    if count == 0 || count % 2 == 1 {
        return Err(PyValueError::new_err("the rows must come in pairs"));
    }
    let runs = runs.as_slice()?;
    let (mut differences, mut spreads) = (Vec::with_capacity(width), Vec::with_capacity(width));
    py.detach(|| {
        for start in (0..width).step_by(COLUMNS_AT_ONCE) {
            let columns = start..width.min(start + COLUMNS_AT_ONCE);
            let mut totals = vec![[0i64; 3]; columns.len()];
            for pairs in runs.chunks(2 * width * PAIRS_AT_ONCE) {
                let mut sums = [[0u16; COLUMNS_AT_ONCE]; 2];
                let mut squares = [0u32; COLUMNS_AT_ONCE];
                for (index, row) in pairs.chunks_exact(width).enumerate() {
                    let columns = row[columns.clone()].iter().map(|&count| u16::from(count));
                    for ((count, sum), square) in
                        columns.zip(&mut sums[index % 2]).zip(&mut squares)
                    {
                        *sum += count;
                        *square += u32::from(count * count);
                    }
                }
                for (column, [even, odd, square]) in totals.iter_mut().enumerate() {
                    *even += i64::from(sums[0][column]);
                    *odd += i64::from(sums[1][column]);
                    *square += i64::from(squares[column]);
                }
            }
            for [even, odd, square] in totals {
                differences.push((even - odd) as f32);
                spreads.push((count as i64 * square - (even + odd).pow(2)) as f32 / count as f32);
            }
        }
    });
    Ok((differences.into_pyarray(py), spreads.into_pyarray(py)))
}
