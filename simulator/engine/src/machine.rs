//! A whole target: core, memory and peripherals. A clone is a snapshot.

use crate::board::Board;
use crate::bus::Bus;
use crate::cores::{Core, Model};
use crate::fault::{Cause, Fault};
use crate::host_cpu::HostCpu;
use crate::loops::Runner;
use crate::parking::{CYCLES_BETWEEN_LOOKS, is_parked};
use crate::wires::Event;

const NO_CHIP: &str = "a core alone has no peripherals";

#[derive(Clone)]
pub struct Machine {
    pub(crate) core: Core,
    pub(crate) bus: Bus,
    pub host_cpu: HostCpu,
    /// The most cycles that the firmware may run between two events.
    pub cycle_limit: u64,
}

impl Machine {
    /// The chip just after reset, with `image` at the start of its flash.
    pub fn new(board: &Board, image: &[u8]) -> Result<Self, String> {
        let bus = Bus::new(board, image)?;
        Ok(Self {
            core: Core::new(Model::named(&board.core)?, &bus, image.len()),
            bus,
            host_cpu: HostCpu::detect(),
            cycle_limit: 100_000_000,
        })
    }

    /// Goes back to a clone of this machine.
    pub fn restore(&mut self, snapshot: &Self) {
        self.core.clone_from(&snapshot.core);
        self.bus.restore(&snapshot.bus);
    }

    pub fn cycles(&self) -> u64 {
        self.bus.wires.clock.now
    }

    pub fn pc(&self) -> u32 {
        self.core.cpu().pc()
    }

    pub fn registers(&self) -> Vec<u32> {
        self.core.cpu().registers()
    }

    pub fn set_registers(&mut self, values: &[u32]) -> Result<(), Fault> {
        let cpu = self.core.cpu_mut();
        cpu.set_registers(values).map_err(|cause| cause.at(cpu.pc()))
    }

    pub fn memory(&self, address: u32, length: usize) -> Option<&[u8]> {
        self.bus.memory(address, length)
    }

    pub fn ram_mut(&mut self, address: u32, length: usize) -> Option<&mut [u8]> {
        self.bus.ram_mut(address, length)
    }

    /// Adds RAM that holds `contents`.
    pub fn map(&mut self, address: u32, contents: &[u8]) {
        self.bus.extra.push((address, contents.into()));
    }

    /// The size and the text of an instruction. Not for ARM, for which there are libraries.
    pub fn list(&self, address: u32) -> Option<(u32, String)> {
        let code = [6, 4, 2].iter().find_map(|&length| self.memory(address, length))?;
        self.core.cpu().list(code, address)
    }

    pub fn serial_problem(&self) -> Option<String> {
        self.bus.chip.as_ref().map_or(Some(NO_CHIP.into()), |chip| chip.serial_problem())
    }

    pub fn trigger_problem(&self) -> Option<String> {
        self.bus.chip.as_ref().map_or(Some(NO_CHIP.into()), |chip| chip.trigger_problem())
    }

    /// Sends bytes and runs until the firmware waits for more. With no bytes, after reset, it boots.
    pub fn exchange(&mut self, request: &[u8]) -> Result<Vec<u8>, Fault> {
        self.observe_exchange(request, &mut ())
    }

    pub fn observe_exchange(
        &mut self,
        request: &[u8],
        observer: &mut impl Runner,
    ) -> Result<Vec<u8>, Fault> {
        self.bus.wires.to_target.extend(request);
        let deadline = self.cycles() + self.cycle_limit;
        while self.next_event_or_end(observer, deadline)? != Event::Idle {}
        Ok(std::mem::take(&mut self.bus.wires.to_host))
    }

    /// Serves a request, of which the observer sees what runs while the trigger is high.
    pub fn observe_region(
        &mut self,
        request: &[u8],
        observer: &mut impl Runner,
    ) -> Result<(), Fault> {
        let deadline = self.cycles() + self.cycle_limit;
        self.bus.wires.to_target.extend(request);
        let mut event = None;
        while event != Some(Event::Idle) {
            event = Some(match event {
                Some(Event::TriggerRose) => self.next_event_or_end(observer, deadline)?,
                _ => self.next_event_or_end(&mut (), deadline)?,
            });
        }
        Ok(())
    }

    /// Calls a function on the present stack and runs until it returns.
    pub fn call(&mut self, function: u32, arguments: &[u32]) -> Result<(), Fault> {
        self.prepare_call(function, arguments)?;
        let deadline = self.cycles() + self.cycle_limit;
        while self.next_event(&mut (), deadline)? != Event::Returned {}
        Ok(())
    }

    /// As [`Machine::call`], with arguments that are already in place. Returns whether the
    /// function returned within the cycle limit.
    pub fn observe_call(
        &mut self,
        function: u32,
        observer: &mut impl Runner,
    ) -> Result<bool, Fault> {
        self.prepare_call(function, &[])?;
        let deadline = self.cycles() + self.cycle_limit;
        loop {
            match self.run(observer, deadline)? {
                None => return Ok(false),
                Some(Event::Returned) => return Ok(true),
                Some(_) => {}
            }
        }
    }

    fn prepare_call(&mut self, function: u32, arguments: &[u32]) -> Result<(), Fault> {
        self.core
            .cpu_mut()
            .call(&mut self.bus, function, arguments)
            .map_err(|cause| cause.at(function))
    }

    /// As [`Machine::next_event`], where firmware that has ended is idle, and loses what it is sent.
    pub(crate) fn next_event_or_end(
        &mut self,
        observer: &mut impl Runner,
        deadline: u64,
    ) -> Result<Event, Fault> {
        while self.cycles() < deadline {
            let pause = deadline.min(self.cycles() + CYCLES_BETWEEN_LOOKS);
            if let Some(event) = self.run(observer, pause)? {
                return Ok(event);
            }
            if is_parked(self) {
                self.bus.wires.to_target.clear();
                return Ok(Event::Idle);
            }
        }
        self.next_event(observer, deadline)
    }

    /// As [`Machine::run`], where reaching the deadline is a fault.
    fn next_event(&mut self, observer: &mut impl Runner, deadline: u64) -> Result<Event, Fault> {
        self.run(observer, deadline)?.ok_or_else(|| {
            self.fault(format!(
                "it was still running after {} cycles: an endless loop, or a wait for a clock or peripheral that was never started",
                self.cycle_limit
            ))
        })
    }

    /// Runs until an event, or else until the cycle count reaches `deadline`.
    pub(crate) fn run(
        &mut self,
        observer: &mut impl Runner,
        deadline: u64,
    ) -> Result<Option<Event>, Fault> {
        self.bus.wires.clock.deadline = deadline;
        observer.run_core(self.host_cpu, &mut self.core, &mut self.bus)?;
        Ok(self.bus.wires.event.take())
    }

    pub(crate) fn fault(&self, cause: impl Into<String>) -> Fault {
        Cause::new(cause).at(self.pc())
    }
}
