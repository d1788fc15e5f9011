//! The AVR cores, with no interrupts.

mod alu;
mod decode;
mod execute;
mod instruction;
mod listing;
pub mod model;
mod transfer;

use std::sync::Arc;

use crate::bus::Bus;
use crate::cores::Cpu;
use crate::domain::Domain;
use crate::execution;
use crate::fault::{Cause, Fault};
use crate::observer::Roles;
use crate::word::{Registers, Word};
use instruction::{Instruction, STACK};
pub use model::Model;

/// Where the data space starts, in an ELF file and on the bus.
pub const DATA_SPACE: u32 = 0x80_0000;

const ROLES: Roles = Roles { stack_pointer: STACK, link: None, result: &[24, 25] };

/// Moves the stack pointer, and returns the address to write.
#[inline(always)]
fn push_address<W: Word>(registers: &mut Registers<W>) -> W {
    let address = registers[STACK];
    registers[STACK] = address.minus(W::ONE).low(16);
    address
}

#[inline(always)]
fn pop_address<W: Word>(registers: &mut Registers<W>) -> W {
    registers[STACK] = registers[STACK].plus(W::ONE).low(16);
    registers[STACK]
}

type Execution<'a, D> = execution::Execution<'a, D, State>;

#[derive(Clone, Copy)]
struct State {
    model: &'static Model,
    /// In bytes.
    next: u32,
}

impl execution::Layout for State {
    const WORD_BYTES: u32 = 1;
    /// r0 and r1 disturb every register, which would flag all compiled code, so they are left out.
    const PAIRED: std::ops::Range<u8> = 2..32;
}

#[derive(Clone)]
pub struct Avr {
    pub registers: Registers,
    state: State,
    /// One for each word of the image. Flash cannot change, so all copies of a machine share them.
    program: Arc<[Instruction]>,
}

impl Avr {
    /// As after reset: at address 0, with the stack pointer at the last byte of RAM.
    pub fn new(model: &'static Model, bus: &Bus, image_bytes: usize) -> Self {
        let in_ram = |address: &u32| bus.memory(DATA_SPACE + address, 1).is_some();
        let mut registers = Registers::default();
        registers[STACK] = (0..=0xffff).rfind(in_ram).unwrap_or(0);
        let program = decode::decode_all(model, &bus.flash[..image_bytes], 0).collect();
        Self { registers, state: State { model, next: 0 }, program }
    }
}

impl Cpu for Avr {
    fn pc(&self) -> u32 {
        self.state.next
    }

    /// r0 to r31, SP, the PC in bytes, then SREG.
    fn registers(&self) -> Vec<u32> {
        let registers = &self.registers;
        [&registers.0[..32], &[registers[STACK], self.state.next, alu::status(registers)]].concat()
    }

    fn set_registers(&mut self, values: &[u32]) -> Result<(), Cause> {
        let Ok(&[ref general @ .., stack, pc, status]) = <&[u32; 35]>::try_from(values) else {
            return Err(Cause::new("an AVR has 35 registers: r0 to r31, SP, the PC, then SREG"));
        };
        self.registers.0[..general.len()].copy_from_slice(&general.map(|value| value.low(8)));
        (self.registers[STACK], self.state.next) = (stack.low(16), pc & !1);
        alu::set_status(&mut self.registers, status);
        Ok(())
    }

    /// A pointer may be given as in an ELF file, since only its low 16 bits are passed.
    fn call(&mut self, bus: &mut Bus, function: u32, arguments: &[u32]) -> Result<(), Cause> {
        let pairs = self.registers.0[8..26].rchunks_exact_mut(2);
        if arguments.len() > pairs.len() {
            return Err(Cause::new("a call takes at most nine arguments"));
        }
        for (pair, &argument) in pairs.zip(arguments) {
            pair.copy_from_slice(&[argument.low(8), (argument >> 8).low(8)]);
        }
        self.registers[1] = 0; // compiled code relies on it
        for byte in 0..self.state.model.return_address_bytes {
            let slot = bus
                .ram_mut(DATA_SPACE + push_address(&mut self.registers), 1)
                .ok_or_else(|| Cause::new("the stack pointer is outside RAM"))?;
            slot[0] = ((self.state.model.return_address / 2) >> (8 * byte)) as u8;
        }
        self.state.next = function & !1;
        Ok(())
    }

    fn list(&self, code: &[u8], address: u32) -> Option<(u32, String)> {
        listing::list(self.state.model, code, address)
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
