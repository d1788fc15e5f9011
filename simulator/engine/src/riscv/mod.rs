//! RV32IMC cores, in machine mode and with no interrupts.

mod decode;
mod decode_compressed;
mod execute;
mod instruction;
mod listing;
pub mod model;

use std::sync::Arc;

use crate::bus::Bus;
use crate::cores::Cpu;
use crate::domain::Domain;
use crate::execution;
use crate::fault::{Cause, Fault};
use crate::observer::Roles;
use crate::word::Registers;
use instruction::{A0, Instruction, RA, SP};
pub use model::Model;

/// Where a function started by [`Cpu::call`] returns to. Nothing can be executed there.
const RETURN_ADDRESS: u32 = 0x9fff_fffe;
const ROLES: Roles = Roles { stack_pointer: SP, link: Some(instruction::RA), result: &[A0] };

type Execution<'a, D> = execution::Execution<'a, D, State>;

#[derive(Clone, Copy)]
struct State {
    model: &'static Model,
    next: u32,
}

impl execution::Layout for State {
    const WORD_BYTES: u32 = 4;
}

#[derive(Clone)]
pub struct RiscV {
    pub registers: Registers,
    state: State,
    /// One for each halfword of the image, since a jump may land on any. Flash cannot change, so
    /// all copies of a machine share them.
    program: Arc<[Instruction]>,
}

impl RiscV {
    /// As after reset: at the start of flash.
    pub fn new(model: &'static Model, bus: &Bus, image_bytes: usize) -> Self {
        let addresses = (0..image_bytes as u32).step_by(2).map(|offset| bus.flash_start + offset);
        Self {
            registers: Registers::default(),
            state: State { model, next: bus.flash_start },
            program: addresses.map_while(|address| decode::fetch(bus, address)).collect(),
        }
    }
}

impl Cpu for RiscV {
    fn pc(&self) -> u32 {
        self.state.next
    }

    /// x0 to x31, then the PC.
    fn registers(&self) -> Vec<u32> {
        [&self.registers.0[..32], &[self.state.next]].concat()
    }

    fn set_registers(&mut self, values: &[u32]) -> Result<(), Cause> {
        let Ok(&[_, ref general @ .., pc]) = <&[u32; 33]>::try_from(values) else {
            return Err(Cause::new("an RV32 core has 33 registers: x0 to x31, then the PC"));
        };
        self.registers.0[1..32].copy_from_slice(general);
        self.state.next = pc & !1;
        Ok(())
    }

    fn call(&mut self, _: &mut Bus, function: u32, arguments: &[u32]) -> Result<(), Cause> {
        if arguments.len() > 8 {
            return Err(Cause::new("a call takes at most eight arguments"));
        }
        self.registers.0[usize::from(A0)..][..arguments.len()].copy_from_slice(arguments);
        self.registers[SP] &= !15;
        (self.registers[RA], self.state.next) = (RETURN_ADDRESS, function & !1);
        Ok(())
    }

    fn list(&self, code: &[u8], address: u32) -> Option<(u32, String)> {
        let instruction = decode::decode(code, address)?;
        Some((instruction.size.into(), listing::text(&instruction)))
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
