//! What each instruction does, a cycle at a time.

use super::instruction::*;
use super::{Execution, RETURN_ADDRESS, ROLES, alu, decode, faults};
use crate::domain::{Decision, Domain};
use crate::fault::{Cause, Fault};
use crate::observer::{Activity, Latch};
use crate::wires::Event;
use crate::word::Word;

/// Where an operand is.
#[derive(Clone, Copy)]
enum Location<W> {
    Register(Register),
    Memory(W),
    Literal(W),
}

impl<W: Word, D: Domain<Word = W> + ?Sized> Execution<'_, D> {
    #[inline(always)]
    pub fn run_to_deadline(&mut self) -> Result<(), Fault> {
        let (table, mut previous) = (decode::table(), self.pc());
        while self.has_time() {
            let address = self.pc();
            let Some(word) = self.code_at(address) else {
                if address != RETURN_ADDRESS.into() {
                    return Err(faults::at(faults::no_code(address), previous, self.port.bus));
                }
                self.port.bus.wires.signal(Event::Returned);
                break;
            };
            let instruction = &table[usize::from(word)];
            self.domain.instruction(address, self.registers, &ROLES);
            self.domain.executes();
            self.set_pc(address + 2);
            self.state.activity = Activity::Alu;
            if let Err(cause) = self.execute(instruction, word) {
                return Err(faults::at(cause, address, self.port.bus));
            }
            self.next_cycle(Activity::Alu);
            previous = address;
        }
        Ok(())
    }

    #[inline(always)]
    fn execute(&mut self, instruction: &Instruction, word: u16) -> Result<(), Cause> {
        match *instruction {
            // Two copies, so that the width is a constant in each.
            Instruction::Binary { op, width: Width::Word, source, destination } => {
                self.binary(op, Width::Word, source, destination)?
            }
            Instruction::Binary { op, width: Width::Byte, source, destination } => {
                self.binary(op, Width::Byte, source, destination)?
            }
            Instruction::Unary { op, width, operand } => {
                let location = self.locate(operand, width)?;
                let value = self.read(location, width)?;
                self.domain.operands(W::ZERO, value);
                self.drive_latch(Latch::A, location, value);
                let result = self.apply_flags(alu::unary(op, width, value, self.registers[SR]));
                self.domain.result(result, true);
                self.write(location, width, result)?;
            }
            Instruction::Push { width, source } => {
                let value = self.evaluate(source, width)?;
                self.stall((self.state.model.before_push)(source));
                self.push(width, value)?;
            }
            Instruction::Call { target } => {
                self.state.activity = Activity::Branch;
                let (address, return_address) = (self.evaluate(target, Width::Word)?, self.pc());
                self.domain.call(return_address);
                self.stall((self.state.model.before_push)(target));
                self.push(Width::Word, return_address.into())?;
                self.set(PC, address)?;
                self.stall((self.state.model.after_call)(target));
            }
            Instruction::Reti => {
                self.state.activity = Activity::Branch;
                for register in [SR, PC] {
                    let value = self.evaluate(Operand::PostIncrement(SP), Width::Word)?;
                    self.set(register, value)?;
                }
                self.stall(self.state.model.after_reti);
            }
            Instruction::Jump { condition, offset } => {
                self.state.activity = Activity::Branch;
                let taken = alu::holds(condition, self.registers[SR]);
                if matches!(condition, Condition::Always) || self.domain.branch(taken) {
                    let target = self.pc().wrapping_add_signed(offset.into());
                    self.set_pc(target);
                }
                self.stall(self.state.model.after_jump);
            }
            Instruction::Nop => self.state.activity = Activity::Idle,
            Instruction::Extended => return Err(faults::extended(word)),
            Instruction::Undefined => return Err(faults::undefined(word)),
        }
        Ok(())
    }

    #[inline(always)]
    fn binary(
        &mut self,
        op: Binary,
        width: Width,
        source: Operand,
        destination: Operand,
    ) -> Result<(), Cause> {
        let a = self.evaluate(source, width)?;
        let one_register = W::HAS_SECRETS && source == destination;
        match destination {
            // Most instructions end here, with nothing to locate and no special register.
            Operand::Register(register) if register > CG => {
                self.combine(op, width, a, Location::Register(register), one_register)
            }
            Operand::Register(PC) => {
                self.combine(op, width, a, Location::Register(PC), one_register)?;
                self.domain.may_return();
                self.next_cycle(Activity::Branch);
                self.stall((self.state.model.after_branch)(source) - 1);
                Ok(())
            }
            _ => {
                let location = self.locate(destination, width)?;
                let is_register = matches!(location, Location::Register(_));
                self.combine(op, width, a, location, one_register && is_register)
            }
        }
    }

    #[inline(always)]
    fn combine(
        &mut self,
        op: Binary,
        width: Width,
        a: W,
        location: Location<W>,
        one_register: bool,
    ) -> Result<(), Cause> {
        let mut b = W::ZERO;
        if op.reads_destination() {
            b = self.read(location, width)?;
            self.drive_latch(Latch::A, location, b);
        }
        self.domain.operands(b, a);
        if matches!(op, Binary::Cmp | Binary::Xor) {
            self.domain.comparison(a, b, width.bytes());
        }
        let outcome = alu::binary(op, width, [a, b], one_register, self.registers[SR]);
        let result = self.apply_flags(outcome);
        self.domain.result(result, op.writes_destination());
        if op.writes_destination() { self.write(location, width, result) } else { Ok(()) }
    }

    #[inline(always)]
    fn push(&mut self, width: Width, value: W) -> Result<(), Cause> {
        let top = self.get(SP).minus(2u32).low(16);
        self.set_register(SP, top);
        self.write(Location::Memory(top), width, value)
    }

    #[inline(always)]
    fn evaluate(&mut self, operand: Operand, width: Width) -> Result<W, Cause> {
        let location = self.locate(operand, width)?;
        let value = self.read(location, width)?;
        self.drive_latch(Latch::B, location, value);
        Ok(value)
    }

    /// A constant leaves the latch as it is.
    #[inline(always)]
    fn drive_latch(&mut self, latch: Latch, from: Location<W>, value: W) {
        match from {
            Location::Register(register) => self.domain.latch(latch, value, Some(register), 0),
            Location::Memory(_) => self.domain.latch(latch, value, None, 0),
            Location::Literal(_) => {}
        }
    }

    #[inline(always)]
    fn locate(&mut self, operand: Operand, width: Width) -> Result<Location<W>, Cause> {
        Ok(match operand {
            Operand::Register(register) => Location::Register(register),
            Operand::Constant(value) => Location::Literal((value as u32).into()),
            Operand::Immediate => Location::Literal(self.next_word()?),
            Operand::Absolute => Location::Memory(self.next_word()?),
            Operand::Indexed(register) => {
                let (base, offset) = (self.get(register), self.next_word()?);
                self.domain.operands(base, offset);
                Location::Memory(base.plus(offset).low(16))
            }
            Operand::Indirect(register) => Location::Memory(self.get(register)),
            Operand::PostIncrement(register) => {
                let address = self.get(register);
                let step = if register == SP { 2 } else { width.bytes() };
                self.set_register(register, address.plus(step).low(16));
                Location::Memory(address)
            }
        })
    }

    #[inline(always)]
    fn read(&mut self, location: Location<W>, width: Width) -> Result<W, Cause> {
        let address = match location {
            Location::Register(register) => return Ok(self.get(register).low(width.bits())),
            Location::Literal(value) => return Ok(value.low(width.bits())),
            Location::Memory(address) => address,
        };
        self.next_cycle(Activity::Load);
        self.check_alignment(address, width.bytes()).map_err(faults::unaligned)?;
        let value = match width {
            Width::Byte => self.read_memory(address, 1),
            Width::Word => self.read_memory(address, 2),
        };
        value.map_err(|cause| {
            faults::failed_read(self.domain.decide(Decision::Address, address), cause)
        })
    }

    /// A byte written to a register clears the rest of it.
    #[inline(always)]
    fn write(&mut self, location: Location<W>, width: Width, value: W) -> Result<(), Cause> {
        let address = match location {
            Location::Register(register) => return self.set(register, value),
            Location::Literal(_) => return Ok(()),
            Location::Memory(address) => address,
        };
        self.next_cycle(Activity::Store);
        self.check_alignment(address, width.bytes()).map_err(faults::unaligned)?;
        match width {
            Width::Byte => self.write_memory(address, 1, value),
            Width::Word => self.write_memory(address, 2, value),
        }
    }

    #[inline(always)]
    fn next_word(&mut self) -> Result<W, Cause> {
        self.next_cycle(Activity::Alu);
        let address = self.pc();
        self.set_pc(address + 2);
        let word = self.code_at(address).ok_or_else(|| faults::no_code(address))?;
        Ok(u32::from(word).into())
    }

    #[inline(always)]
    fn code_at(&self, address: u32) -> Option<u16> {
        let offset = address.wrapping_sub(self.port.bus.flash_start) as usize;
        let in_fram = self.port.bus.fram.get(offset..offset.wrapping_add(2));
        let bytes = in_fram.or_else(|| self.port.bus.memory(address, 2))?;
        Some(u16::from_le_bytes([bytes[0], bytes[1]]))
    }

    #[inline(always)]
    fn pc(&self) -> u32 {
        self.state.next
    }

    #[inline(always)]
    fn set_pc(&mut self, address: u32) {
        self.state.next = address & 0xfffe;
        self.registers[PC] = self.state.next.into();
    }

    #[inline(always)]
    fn set(&mut self, register: Register, value: W) -> Result<(), Cause> {
        match register {
            4.. => self.set_register(register, value),
            PC => {
                let target = self.domain.decide(Decision::Branch, value);
                self.set_pc(target);
            }
            SP => self.set_register(SP, value & !1),
            SR if self.domain.decide(Decision::Branch, value.bit(status::CPU_OFF)) != 0 => {
                return Err(faults::asleep());
            }
            SR => self.set_status(value & status::IMPLEMENTED),
            CG => {}
        }
        Ok(())
    }

    #[inline(always)]
    fn apply_flags(&mut self, outcome: alu::Outcome<W>) -> W {
        if let Some(flags) = outcome.flags {
            self.set_status(self.registers[SR] & !status::FLAGS | flags);
        }
        outcome.value
    }

    /// An observer gets V, N, Z and C, from bit 3 down.
    #[inline(always)]
    fn set_status(&mut self, value: W) {
        self.registers[SR] = value;
        self.domain.flags(value.bit(status::OVERFLOW) << 3 | value.low(3));
    }

    /// Ends the current cycle. A result thus belongs to the cycle in which its last input came.
    #[inline(always)]
    fn next_cycle(&mut self, activity: Activity) {
        self.tick(self.state.activity);
        self.state.activity = activity;
    }

    #[inline(always)]
    fn stall(&mut self, cycles: u8) {
        for _ in 0..cycles {
            self.next_cycle(Activity::Idle);
        }
    }
}
