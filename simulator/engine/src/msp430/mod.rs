//! The 16-bit MSP430 instructions, with no interrupts.

mod alu;
mod decode;
mod execute;
mod faults;
mod instruction;
mod listing;
pub mod model;

use crate::bus::Bus;
use crate::cores::Cpu;
use crate::domain::Domain;
use crate::execution;
use crate::fault::{Cause, Fault};
use crate::observer::{Activity, Roles};
use crate::word::{Registers, Word};
use instruction::{CG, PC, Register, SP, SR, status};
pub use model::Model;

const RESET_VECTOR: u32 = 0xfffe;
/// Where a function started by [`Cpu::call`] returns to. Nothing can be executed there.
const RETURN_ADDRESS: u16 = 0x0ffe;
const FIRST_ARGUMENT: Register = 12;
const ROLES: Roles = Roles { stack_pointer: SP, link: None, result: &[FIRST_ARGUMENT] };

type Execution<'a, D> = execution::Execution<'a, D, State>;

#[derive(Clone, Copy)]
struct State {
    model: &'static Model,
    /// The same as the PC's register, which an instruction can read.
    next: u32,
    /// Of the current cycle.
    activity: Activity,
}

impl execution::Layout for State {
    const WORD_BYTES: u32 = 2;
}

#[derive(Clone)]
pub struct Msp430 {
    pub registers: Registers,
    state: State,
}

impl Msp430 {
    /// As after reset, which leaves the stack pointer for the firmware to set.
    pub fn new(model: &'static Model, bus: &Bus, _image_bytes: usize) -> Self {
        let mut registers = Registers::default();
        if let Some(&[low, high]) = bus.memory(RESET_VECTOR, 2) {
            registers[PC] = u32::from(u16::from_le_bytes([low, high])) & !1;
        }
        let next = registers[PC];
        Self { registers, state: State { model, next, activity: Activity::Alu } }
    }
}

fn word(value: u32) -> Result<u32, Cause> {
    match value {
        ..=0xffff => Ok(value),
        _ => Err(Cause::new(format!("{value:#x} does not fit a 16-bit register"))),
    }
}

impl Cpu for Msp430 {
    fn pc(&self) -> u32 {
        self.state.next
    }

    /// r0 to r15: the PC, the stack pointer, the status register, zero, and the general ones.
    fn registers(&self) -> Vec<u32> {
        self.registers.0[..16].to_vec()
    }

    fn set_registers(&mut self, values: &[u32]) -> Result<(), Cause> {
        let words = values.iter().map(|&value| word(value)).collect::<Result<Vec<_>, _>>()?;
        if words.len() != 16 {
            return Err(Cause::new("an MSP430 has 16 registers: r0 to r15"));
        }
        self.registers.0[..16].copy_from_slice(&words);
        for (register, bits) in [(PC, !1), (SP, !1), (SR, status::IMPLEMENTED), (CG, 0)] {
            self.registers[register] &= bits;
        }
        self.state.next = self.registers[PC];
        Ok(())
    }

    fn call(&mut self, bus: &mut Bus, function: u32, arguments: &[u32]) -> Result<(), Cause> {
        if arguments.len() > 4 {
            return Err(Cause::new("a call takes at most four arguments"));
        }
        for (register, &argument) in (FIRST_ARGUMENT..).zip(arguments) {
            self.registers[register] = word(argument)?;
        }
        let top = self.registers[SP].wrapping_sub(2).low(16);
        bus.ram_mut(top, 2)
            .filter(|_| top != RESET_VECTOR)
            .ok_or_else(|| Cause::new("a call needs a stack: boot first, or set r1"))?
            .copy_from_slice(&RETURN_ADDRESS.to_le_bytes());
        (self.registers[PC], self.registers[SP]) = (word(function)? & !1, top);
        self.state.next = self.registers[PC];
        Ok(())
    }

    fn list(&self, code: &[u8], address: u32) -> Option<(u32, String)> {
        listing::list(code, address)
    }

    #[inline(always)]
    fn run<D: Domain + ?Sized>(&mut self, bus: &mut Bus, domain: &mut D) -> Result<(), Fault> {
        execution::run(
            &mut self.state,
            &mut self.registers,
            bus,
            domain,
            #[inline(always)]
            |core| core.run_to_deadline(),
        )
    }
}
