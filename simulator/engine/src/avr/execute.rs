//! What each instruction does. Loads and stores are in `transfer.rs`.

use super::alu::{self, ARITHMETIC, LOGIC, LOGIC_AND_CARRY, Outcome};
use super::decode::describe_unsupported;
use super::instruction::flag::{CARRY, INTERRUPTS, IS_ZERO, TRANSFER};
use super::instruction::{EIND, FLAGS, Instruction, Op, Register, Z, ZERO};
use super::transfer::Mode;
use super::{Execution, ROLES, pop_address, push_address};
use crate::domain::{Decision, Domain};
use crate::fault::{Cause, Fault};
use crate::observer::{Activity, Latch};
use crate::wires::Event;
use crate::word::{Word, sign_extend};

impl<W: Word, D: Domain<Word = W> + ?Sized> Execution<'_, D> {
    #[inline(always)]
    pub fn run_to_deadline(&mut self, program: &[Instruction]) -> Result<(), Fault> {
        let mut address = self.state.next;
        while self.has_time() {
            let Some(instruction) = program.get(self.state.next as usize / 2) else {
                if self.state.next != self.state.model.return_address {
                    return Err(no_code(self.state.next).at(address));
                }
                self.port.bus.wires.signal(Event::Returned);
                break;
            };
            address = self.state.next;
            self.domain.instruction(address, self.registers, &ROLES);
            self.domain.executes();
            // Adding the instruction's size here would make each fetch wait for the last.
            self.state.next += 2;
            self.execute(instruction, program).map_err(|cause| cause.at(address))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn execute(&mut self, i: &Instruction, program: &[Instruction]) -> Result<(), Cause> {
        // For `add r, r` and the like: see `Word::HAS_SECRETS`.
        let (one_register, mask) = (W::HAS_SECRETS && i.d == i.r, i.k);
        match i.op {
            Op::Add if one_register => {
                self.compute(i, ARITHMETIC, |d, _, _| alu::double(d, W::ZERO))
            }
            Op::Adc if one_register => self.compute(i, ARITHMETIC, |d, _, c| alu::double(d, c)),
            Op::Eor if one_register => self.compute(i, LOGIC, |_, _, _| alu::logic(W::ZERO)),
            Op::Add => self.compute(i, ARITHMETIC, |d, r, _| alu::add(d, r, W::ZERO)),
            Op::Adc => self.compute(i, ARITHMETIC, alu::add),
            Op::Sub => self.subtract(i, false, true),
            Op::Sbc => self.subtract(i, true, true),
            Op::Cp => self.subtract(i, false, false),
            Op::Cpc => self.subtract(i, true, false),
            Op::And => self.compute(i, LOGIC, |d, r, _| alu::logic(d & r)),
            Op::Or => self.compute(i, LOGIC, |d, r, _| alu::logic(d | r)),
            Op::Eor => self.compute(i, LOGIC, |d, r, _| alu::logic(d ^ r)),
            Op::Mov => {
                let value = self.get(i.r) | i.k;
                self.domain.operands(W::ZERO, value);
                self.drive_latch(Latch::B, i.r);
                self.set_result(i.d, value);
                self.tick(Activity::Alu);
            }
            Op::Com => {
                self.compute(i, LOGIC_AND_CARRY, |d, _, _| alu::logic(d ^ 0xff).with_carry(W::ONE))
            }
            Op::Neg => self.compute(i, ARITHMETIC, |d, _, _| alu::subtract(W::ZERO, d, W::ZERO)),
            Op::Inc => self.compute(i, LOGIC, |d, _, _| alu::add(d, W::ONE, W::ZERO)),
            Op::Dec => self.compute(i, LOGIC, |d, _, _| alu::subtract(d, W::ONE, W::ZERO)),
            Op::Swap => self.compute(i, &[], |d, _, _| alu::logic((d << 4 | d >> 4).low(8))),
            Op::Asr => self.compute(i, LOGIC_AND_CARRY, |d, _, _| alu::shift_right(d, d.bit(7))),
            Op::Lsr => self.compute(i, LOGIC_AND_CARRY, |d, _, _| alu::shift_right(d, W::ZERO)),
            Op::Ror => self.compute(i, LOGIC_AND_CARRY, |d, _, carry| alu::shift_right(d, carry)),
            Op::Adiw => self.compute_pair(i, false),
            Op::Sbiw => self.compute_pair(i, true),
            Op::Movw => {
                let value = self.pair(i.r);
                self.domain.operands(W::ZERO, value);
                self.drive_latch(Latch::A, i.r);
                self.drive_latch(Latch::B, i.r | 1);
                self.set_pair(i.d, value);
                self.tick(Activity::Alu);
            }
            Op::Mul => self.multiply(i, |d, r, shift| d.multiply(r)[0] << shift),
            Op::Muls => self.multiply(i, |d, r, shift| signed_product(d, sign_extend(r, 8), shift)),
            Op::Mulsu => self.multiply(i, signed_product),
            Op::Bset => self.write_flag(flag_with(mask), W::ONE),
            Op::Bclr => self.write_flag(flag_with(mask), W::ZERO),
            Op::Bst => {
                let (d, _) = self.inputs(i);
                self.write_flag(TRANSFER, (d & mask).is_not_zero());
            }
            Op::Bld => {
                let bit = sign_extend(self.flag(TRANSFER), 1) & mask;
                self.compute(i, &[], |d, _, _| alu::logic(d & !mask | bit));
            }

            Op::Ld | Op::Ldd => self.load(i, Mode::Displaced)?,
            Op::LdIncrement => self.load(i, Mode::ThenIncremented)?,
            Op::LdDecrement => self.load(i, Mode::Decremented)?,
            Op::St | Op::Std => self.store(i, Mode::Displaced)?,
            Op::StIncrement => self.store(i, Mode::ThenIncremented)?,
            Op::StDecrement => self.store(i, Mode::Decremented)?,
            Op::In => self.load(i, Mode::InIoSpace)?,
            Op::Out => self.store(i, Mode::InIoSpace)?,
            Op::Lds => {
                self.state.next += 2;
                self.load(i, Mode::Direct)?;
            }
            Op::Sts => {
                self.state.next += 2;
                self.store(i, Mode::Direct)?;
            }
            Op::Push => self.store(i, Mode::Pushed)?,
            Op::Pop => self.load(i, Mode::Popped)?,
            Op::Lpm | Op::Elpm => self.load_program(i)?,
            Op::Sbi | Op::Cbi => {
                let address = self.io_address(i.d.into());
                let value = self.read(address)?;
                self.wait_for_last_cycle(i, Activity::Store);
                self.write(address, if i.op == Op::Sbi { value | mask } else { value & !mask })?;
                self.tick(Activity::Store);
            }

            Op::Sbic | Op::Sbis => {
                let address = self.io_address(i.d.into());
                let value = self.read(address)?;
                self.wait_for_last_cycle(i, Activity::Load);
                self.skip_if(program, (value & mask).is_zero() ^ u32::from(i.op == Op::Sbis));
            }
            Op::Cpse => {
                let (d, r) = self.inputs(i);
                self.domain.comparison(d, r, 1);
                self.skip_if(program, if one_register { W::ONE } else { d.equals(r) });
            }
            Op::Sbrc | Op::Sbrs => {
                let (d, _) = self.inputs(i);
                self.skip_if(program, (d & mask).is_zero() ^ u32::from(i.op == Op::Sbrs));
            }
            Op::Brbs => self.branch_if(self.flag(flag_with(i.d.into())), i.k),
            Op::Brbc => self.branch_if(self.flag(flag_with(i.d.into())) ^ 1, i.k),
            Op::Rjmp | Op::Jmp => self.jump(i, i.k),
            Op::Ijmp | Op::Eijmp => {
                let target = self.indirect_target(i.op == Op::Eijmp);
                self.domain.may_return();
                self.jump(i, target);
            }
            Op::Rcall | Op::Call => {
                self.state.next += i.size() - 2;
                self.call(i, i.k)?;
            }
            Op::Icall | Op::Eicall => match self.indirect_target(i.op == Op::Eicall) {
                0 => return Err(null_call()),
                target => self.call(i, target)?,
            },
            Op::Ret => self.return_from_call(i)?,
            Op::Nop => self.tick(Activity::Idle),
            Op::Unsupported => return Err(unsupported(i.k)),
        }
        Ok(())
    }

    /// Spends all but one of an instruction's cycles.
    #[inline(always)]
    pub fn wait_for_last_cycle(&mut self, i: &Instruction, activity: Activity) {
        self.wait(u32::from(i.cycles) - 1, activity);
    }

    #[inline(always)]
    pub fn pair(&mut self, low: Register) -> W {
        self.get(low) | self.get(low | 1) << 8
    }

    #[inline(always)]
    pub fn set_pair(&mut self, low: Register, value: W) {
        self.set_register(low, value.low(8));
        self.set_register(low | 1, (value >> 8).low(8));
    }

    #[inline(always)]
    fn flag(&self, flag: Register) -> W {
        self.registers[flag].bit(7)
    }

    #[inline(always)]
    fn set_flags(&mut self, written: &[Register], outcome: Outcome<W>) {
        for &flag in written {
            self.registers[flag] = outcome.flag(flag);
        }
        if !written.is_empty() {
            self.domain.flags(alu::status(self.registers));
        }
    }

    #[inline(always)]
    fn write_flag(&mut self, flag: Register, value: W) {
        self.registers[flag] = value << 7;
        self.domain.flags(alu::status(self.registers));
        self.tick(Activity::Alu);
    }

    /// Reads `d` and the operand onto the operand buses.
    #[inline(always)]
    fn inputs(&mut self, i: &Instruction) -> (W, W) {
        let (d, operand) = (self.get(i.d), self.get(i.r) | i.k);
        self.domain.operands(d, operand);
        self.drive_latch(Latch::A, i.d);
        self.drive_latch(Latch::B, i.r);
        (d, operand)
    }

    /// A constant leaves the latch as it is.
    #[inline(always)]
    pub fn drive_latch(&mut self, latch: Latch, register: Register) {
        if register != ZERO {
            self.domain.latch(latch, self.registers[register], Some(register), 0);
        }
    }

    /// Writes the ALU's output to a register.
    #[inline(always)]
    fn set_result(&mut self, register: Register, value: W) {
        self.domain.result(value, true);
        self.set_register(register, value);
    }

    /// `operation` takes `d`, the operand and the carry. Only the flags in `written` change.
    #[inline(always)]
    fn compute(
        &mut self,
        i: &Instruction,
        written: &[Register],
        operation: impl Fn(W, W, W) -> Outcome<W>,
    ) {
        let (d, operand) = self.inputs(i);
        let outcome = operation(d, operand, self.flag(CARRY));
        self.set_flags(written, outcome);
        self.set_result(i.d, outcome.result);
        self.tick(Activity::Alu);
    }

    /// `continues` is for the upper bytes of a long number.
    #[inline(always)]
    fn subtract(&mut self, i: &Instruction, continues: bool, writes: bool) {
        let cancels = W::HAS_SECRETS && i.d == i.r;
        let (d, operand) = if cancels { self.cancelled_inputs(i.d) } else { self.inputs(i) };
        self.domain.comparison(d, operand, 1); // long numbers are often compared by `subi`, `sbci`
        let outcome = if continues {
            alu::subtract(d, operand, self.flag(CARRY)).above(self.flag(IS_ZERO))
        } else {
            alu::subtract(d, operand, W::ZERO)
        };
        self.set_flags(ARITHMETIC, outcome);
        self.domain.result(outcome.result, writes);
        if writes {
            self.set_register(i.d, outcome.result);
        }
        self.tick(Activity::Alu);
    }

    /// A byte in each cycle.
    #[inline(always)]
    fn compute_pair(&mut self, i: &Instruction, subtracts: bool) {
        let (d, constant) = self.inputs(i);
        let low = alu::add_or_subtract(subtracts, d, constant, W::ZERO);
        self.set_result(i.d, low.result);
        self.wait_for_last_cycle(i, Activity::Alu);
        let d = self.get(i.d | 1);
        self.domain.operands(d, W::ZERO);
        self.drive_latch(Latch::A, i.d | 1);
        let high = alu::add_or_subtract(subtracts, d, W::ZERO, low.carry).above(low.is_zero);
        self.set_flags(LOGIC_AND_CARRY, high);
        self.set_result(i.d | 1, high.result);
        self.tick(Activity::Alu);
    }

    /// `operation` takes the factors, and how far to shift their product left.
    #[inline(always)]
    fn multiply(&mut self, i: &Instruction, operation: impl Fn(W, W, u32) -> W) {
        let (d, r) = (self.get(i.d), self.get(i.r));
        self.domain.operands(d, r);
        self.drive_latch(Latch::A, i.d);
        self.drive_latch(Latch::B, i.r);
        self.wait_for_last_cycle(i, Activity::Multiply);
        let result = operation(d, r, i.k & 1);
        let (is_zero, carry) = (result.low(16).is_zero(), result.bit(15 + (i.k & 1)));
        self.registers[IS_ZERO] = is_zero << 7;
        self.registers[CARRY] = carry << 7;
        self.domain.flags(alu::status(self.registers));
        self.domain.multiplier([d, r], result.low(16), None, i.cycles.into());
        self.set_pair(0, result);
        self.tick(Activity::Multiply);
    }

    /// Each word that is skipped takes a cycle.
    #[inline(always)]
    fn skip_if(&mut self, program: &[Instruction], skips: W) {
        self.tick(Activity::Branch);
        if self.domain.branch(skips) {
            let size = program.get(self.state.next as usize / 2).map_or(2, Instruction::size);
            self.wait(size / 2, Activity::Idle);
            self.state.next += size;
        }
    }

    #[inline(always)]
    fn branch_if(&mut self, taken: W, target: u32) {
        self.tick(Activity::Branch);
        if self.domain.branch(taken) {
            self.tick(Activity::Idle);
            self.state.next = target;
        }
    }

    #[inline(always)]
    fn indirect_target(&mut self, extended: bool) -> u32 {
        let (high, low) = (if extended { self.registers[EIND] } else { W::ZERO }, self.pair(Z));
        self.domain.operands(low, high);
        2 * self.domain.decide(Decision::Branch, high << 16 | low)
    }

    #[inline(always)]
    fn jump(&mut self, i: &Instruction, target: u32) {
        self.tick(Activity::Branch);
        self.wait(u32::from(i.cycles) - 1, Activity::Idle);
        self.state.next = target;
    }

    #[inline(always)]
    fn call(&mut self, i: &Instruction, target: u32) -> Result<(), Cause> {
        let bytes = self.state.model.return_address_bytes;
        self.domain.call(self.state.next);
        self.wait(u32::from(i.cycles) - bytes, Activity::Branch);
        for byte in 0..bytes {
            let address = push_address(self.registers);
            self.write(address, ((self.state.next / 2) >> (8 * byte)).low(8).into())?;
            self.tick(Activity::Store);
        }
        self.state.next = target;
        Ok(())
    }

    #[inline(always)]
    fn return_from_call(&mut self, i: &Instruction) -> Result<(), Cause> {
        let (bytes, mut word) = (self.state.model.return_address_bytes, W::ZERO);
        self.domain.may_return();
        if i.k != 0 && self.state.model.reti_enables_interrupts {
            self.registers[INTERRUPTS] = W::ONE << 7;
        }
        self.tick(Activity::Branch);
        for _ in 0..bytes {
            let address = pop_address(self.registers);
            word = word << 8 | self.read(address)?;
            self.tick(Activity::Load);
        }
        self.wait(u32::from(i.cycles) - 1 - bytes, Activity::Idle);
        self.state.next = 2 * self.domain.decide(Decision::Branch, word);
        Ok(())
    }
}

/// The register of the flag that has this mask in SREG.
#[inline(always)]
fn flag_with(mask: u32) -> Register {
    FLAGS + mask.trailing_zeros() as Register
}

/// `d` is a signed byte.
#[inline(always)]
fn signed_product<W: Word>(d: W, r: W, shift: u32) -> W {
    sign_extend(d, 8).multiply(r)[0] << shift
}

#[cold]
fn no_code(address: u32) -> Cause {
    Cause::new(format!(
        "it went on to {address:#010x}, where there is no code: a bad function pointer, or an overwritten stack?"
    ))
}

#[cold]
fn null_call() -> Cause {
    Cause::new(
        "it called address 0, which would start the firmware again: a null function pointer?",
    )
}

#[cold]
fn unsupported(code: u32) -> Cause {
    Cause::new(format!("it executed {code:#06x}, which is {}", describe_unsupported(code)))
}
