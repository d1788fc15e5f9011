//! The integer cores of the Cortex-M family, in thread mode and with no interrupts.

mod datapath;
mod decode16;
mod decode32;
mod decode_float;
mod dsp;
mod execute;
mod instruction;
mod interlock;
pub mod model;
mod program;
mod status;
mod timing;
mod transfer;

use std::sync::Arc;

use crate::bus::Bus;
use crate::cores::Cpu;
use crate::domain::Domain;
use crate::execution;
use crate::fault::{Cause, Fault};
use crate::observer::Roles;
use crate::word::{Registers, Word};
use instruction::{LR, ONES, PC, SP};
pub use model::Model;
use program::{Position, Program};
use timing::Pipeline;

/// Where a function started by [`Cpu::call`] returns to. Nothing can be executed there.
const RETURN_ADDRESS: u32 = 0x9fff_fffe;
const ROLES: Roles = Roles { stack_pointer: SP, link: Some(instruction::LR), result: &[0] };

type Execution<'a, D> = execution::Execution<'a, D, State>;

#[derive(Clone, Copy)]
struct State {
    model: &'static Model,
    next: Position,
    /// The address of the last exclusive load.
    exclusive: Option<u32>,
    current: Pipeline,
    /// The registers whose values the last instruction has yet to deliver: see `interlock.rs`.
    late: u64,
    /// Whether the last access was to an odd word, on a core whose memory has two banks.
    odd_bank: Option<bool>,
}

impl execution::Layout for State {
    const WORD_BYTES: u32 = 4;
}

#[derive(Clone)]
pub struct Arm {
    pub registers: Registers,
    state: State,
    program: Arc<Program>,
}

impl Arm {
    /// As after reset: the stack pointer and the first instruction come from the vector table.
    pub fn new(model: &'static Model, bus: &Bus, image_bytes: usize) -> Self {
        let vector =
            |index: usize| u32::from_le_bytes(std::array::from_fn(|i| bus.flash[4 * index + i]));
        let mut registers = Registers::default();
        (registers[ONES], registers[SP], registers[LR]) = (u32::MAX, vector(0) & !3, u32::MAX);
        let (next, current) = (Position::at(vector(1)), Pipeline::default());
        Self {
            registers,
            state: State { model, next, exclusive: None, current, late: 0, odd_bank: None },
            program: Arc::new(Program::new(model, bus.flash_start, image_bytes)),
        }
    }
}

impl Cpu for Arm {
    fn pc(&self) -> u32 {
        self.state.next.address
    }

    /// r0 to r15, then the APSR.
    fn registers(&self) -> Vec<u32> {
        [&self.registers.0[..usize::from(PC)], &[self.pc(), status::apsr(&self.registers)]].concat()
    }

    fn set_registers(&mut self, values: &[u32]) -> Result<(), Cause> {
        let Ok(&[ref general @ .., pc, apsr]) = <&[u32; 17]>::try_from(values) else {
            return Err(Cause::new("a Cortex-M has 17 registers: r0 to r15, then the APSR"));
        };
        self.registers.0[..general.len()].copy_from_slice(general);
        self.state.next = Position::at(pc);
        for (part, at, width, _) in status::APSR {
            self.registers[part] = (apsr >> at).low(width);
        }
        Ok(())
    }

    fn call(&mut self, _: &mut Bus, function: u32, arguments: &[u32]) -> Result<(), Cause> {
        if arguments.len() > 4 {
            return Err(Cause::new("a call takes at most four arguments"));
        }
        self.registers.0[..arguments.len()].copy_from_slice(arguments);
        self.registers[SP] &= !7;
        self.registers[LR] = RETURN_ADDRESS | 1;
        (self.state.next, self.state.current) = (Position::at(function), Pipeline::default());
        self.state.late = 0;
        Ok(())
    }

    fn is_in_step_with(&self, other: &Self) -> bool {
        let parts = |State { model: _, next, exclusive, current, late, odd_bank }| {
            (next, exclusive, current, late, odd_bank)
        };
        parts(self.state) == parts(other.state)
    }

    #[inline(always)]
    fn run<D: Domain + ?Sized>(&mut self, bus: &mut Bus, domain: &mut D) -> Result<(), Fault> {
        execution::run(
            &mut self.state,
            &mut self.registers,
            bus,
            domain,
            #[inline(always)]
            |core| core.run_to_deadline(&self.program),
        )
    }
}
