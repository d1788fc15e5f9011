//! What each instruction does.

use super::decode::{describe_unsupported, fetch};
use super::instruction::{Instruction, Op, Register, ZERO};
use super::{Execution, RETURN_ADDRESS, ROLES};
use crate::domain::{Decision, Domain};
use crate::fault::{Cause, Fault};
use crate::observer::{Activity, Latch};
use crate::wires::Event;
use crate::word::{Shift, Sum, Word, sign_extend};

impl<W: Word, D: Domain<Word = W> + ?Sized> Execution<'_, D> {
    #[inline(always)]
    pub fn run_to_deadline(&mut self, program: &[Instruction]) -> Result<(), Fault> {
        let mut address = self.state.next;
        while self.has_time() {
            let next = self.state.next;
            if next == RETURN_ADDRESS {
                self.port.bus.wires.signal(Event::Returned);
                break;
            }
            let decoded = program.get(next.wrapping_sub(self.port.bus.flash_start) as usize / 2);
            let Some(instruction) = decoded.copied().or_else(|| fetch(self.port.bus, next)) else {
                return Err(no_code(next).at(address));
            };
            address = next;
            self.domain.instruction(address, self.registers, &ROLES);
            self.domain.executes();
            self.state.next = address.wrapping_add(instruction.size.into());
            self.execute(&instruction).map_err(|cause| cause.at(address))?;
        }
        Ok(())
    }

    #[inline(always)]
    fn execute(&mut self, i: &Instruction) -> Result<(), Cause> {
        match i.op {
            Op::Add if W::HAS_SECRETS && is_one_register(i) => {
                self.compute(i, |a, _| Sum::doubled(a, W::ZERO, 32).result);
            }
            Op::Add => self.compute(i, W::plus),
            Op::Sub => self.compute(i, W::minus),
            Op::And => self.compute(i, |a, b| a & b),
            Op::Or => self.compute(i, |a, b| a | b),
            Op::Xor => self.compute(i, |a, b| a ^ b),
            Op::Slt => self.set_if(i, is_less),
            Op::Sltu => self.set_if(i, is_below),
            Op::Sll => self.shift(i, Shift::Left),
            Op::Srl => self.shift(i, Shift::Right),
            Op::Sra => self.shift(i, Shift::SignedRight),
            Op::Lui | Op::Auipc => self.compute(i, |_, constant| constant),

            Op::Mul | Op::Mulhu => self.multiply(i, W::multiply),
            Op::Mulh => self.multiply(i, |a, b| a.multiply_add(b, true, [W::ZERO; 2], W::ZERO)),
            Op::Mulhsu => self.multiply(i, |a, b| {
                let [low, high] = a.multiply(b);
                [low, high.minus(sign_extend(a.bit(31), 1) & b)]
            }),
            Op::Div | Op::Divu | Op::Rem | Op::Remu => self.divide(i),

            Op::Lb => self.load(i, 1, true)?,
            Op::Lh => self.load(i, 2, true)?,
            Op::Lw => self.load(i, 4, false)?,
            Op::Lbu => self.load(i, 1, false)?,
            Op::Lhu => self.load(i, 2, false)?,
            Op::Sb => self.store(i, 1)?,
            Op::Sh => self.store(i, 2)?,
            Op::Sw => self.store(i, 4)?,

            Op::Beq => self.branch_if(i, W::equals),
            Op::Bne => self.branch_if(i, |a, b| a.equals(b) ^ 1),
            Op::Blt => self.branch_if(i, is_less),
            Op::Bge => self.branch_if(i, |a, b| is_less(a, b) ^ 1),
            Op::Bltu => self.branch_if(i, is_below),
            Op::Bgeu => self.branch_if(i, |a, b| is_below(a, b) ^ 1),
            Op::Jal => self.jump(i, i.k),
            Op::Jalr => {
                let (base, offset) = self.inputs(i, i.k);
                if i.d == ZERO {
                    self.domain.may_return();
                }
                let target = self.domain.decide(Decision::Branch, base.plus(offset) & !1);
                self.jump(i, target);
            }
            Op::Fence => self.tick(Activity::Idle),
            Op::Unsupported => return Err(unsupported(i.k)),
        }
        Ok(())
    }

    /// Reads `a`, and `b` | `constant`, onto the operand buses.
    #[inline(always)]
    fn inputs(&mut self, i: &Instruction, constant: u32) -> (W, W) {
        use Op::*;
        self.drive_latch(Latch::A, i.a);
        self.drive_latch(Latch::B, i.b);
        let cancels = matches!(i.op, Sub | Xor | Slt | Sltu | Beq | Bne | Blt | Bge | Bltu | Bgeu);
        if W::HAS_SECRETS && cancels && is_one_register(i) {
            return self.cancelled_inputs(i.a);
        }
        let (a, b) = (self.get(i.a), self.get(i.b) | constant);
        self.domain.operands(a, b);
        (a, b)
    }

    /// A constant leaves the latch as it is.
    #[inline(always)]
    fn drive_latch(&mut self, latch: Latch, register: Register) {
        if register != ZERO {
            self.domain.latch(latch, self.registers[register], Some(register), 0);
        }
    }

    #[inline(always)]
    fn set(&mut self, register: Register, value: W) {
        if register != ZERO {
            self.set_register(register, value);
        }
    }

    /// Writes the ALU's output to a register, and ends the instruction.
    #[inline(always)]
    fn finish(&mut self, i: &Instruction, result: W, activity: Activity) {
        if i.d != ZERO {
            self.domain.result(result, true);
        }
        self.set(i.d, result);
        self.tick(activity);
    }

    #[inline(always)]
    fn compute(&mut self, i: &Instruction, operation: impl Fn(W, W) -> W) {
        let (a, b) = self.inputs(i, i.k);
        if i.a != ZERO {
            self.domain.adder(a, b);
        }
        self.finish(i, operation(a, b), Activity::Alu);
    }

    #[inline(always)]
    fn set_if(&mut self, i: &Instruction, holds: impl Fn(W, W) -> W) {
        let (a, b) = self.inputs(i, i.k);
        self.domain.adder(a, b);
        self.domain.comparison(a, b, 4);
        self.finish(i, holds(a, b), Activity::Alu);
    }

    #[inline(always)]
    fn shift(&mut self, i: &Instruction, kind: Shift) {
        let (value, amount) = self.inputs(i, i.k);
        let result = value.shift(kind, amount.low(5));
        self.domain.shifter(value, result);
        self.finish(i, result, Activity::Alu);
    }

    #[inline(always)]
    fn multiply(&mut self, i: &Instruction, product: impl Fn(W, W) -> [W; 2]) {
        let ((a, b), model) = (self.inputs(i, 0), self.state.model);
        let [low, high] = product(a, b);
        let high = (i.op != Op::Mul).then_some(high);
        let cycles = if high.is_some() { model.multiply_high } else { model.multiply };
        self.wait(cycles - 1, Activity::Multiply);
        self.domain.multiplier([a, b], low, high, cycles);
        self.finish(i, high.unwrap_or(low), Activity::Multiply);
    }

    #[inline(always)]
    fn divide(&mut self, i: &Instruction) {
        let ((a, b), model) = (self.inputs(i, 0), self.state.model);
        let result = division(i.op, a, b);
        let by_zero = self.domain.decide(Decision::Divide, b.is_zero()) != 0;
        let cycles = if by_zero { model.divide_by_zero } else { model.divide };
        self.wait(cycles - 1, Activity::Multiply);
        self.finish(i, result, Activity::Multiply);
    }

    /// Computes a transfer's address, and waits until its last cycle.
    #[inline(always)]
    fn address(&mut self, i: &Instruction, bytes: u32, activity: Activity) -> W {
        let base = self.get(i.a);
        self.domain.operands(base, i.k.into());
        self.drive_latch(Latch::A, i.a);
        self.drive_latch(Latch::B, i.b);
        let address = base.plus(i.k);
        let in_two_words = address.low(2).look_up(move |offset| (offset + bytes > 4).into());
        let second_word = self.domain.decide(Decision::Alignment, in_two_words);
        self.wait(self.state.model.transfer - 1 + second_word, activity);
        address
    }

    #[inline(always)]
    fn load(&mut self, i: &Instruction, bytes: u32, signed: bool) -> Result<(), Cause> {
        let address = self.address(i, bytes, Activity::Load);
        let value = self.read_memory(address, bytes)?;
        self.set(i.d, if signed { sign_extend(value, 8 * bytes) } else { value });
        self.tick(Activity::Load);
        Ok(())
    }

    #[inline(always)]
    fn store(&mut self, i: &Instruction, bytes: u32) -> Result<(), Cause> {
        let (value, address) = (self.get(i.b), self.address(i, bytes, Activity::Store));
        self.write_memory(address, bytes, value)?;
        self.tick(Activity::Store);
        Ok(())
    }

    #[inline(always)]
    fn branch_if(&mut self, i: &Instruction, holds: impl Fn(W, W) -> W) {
        let (a, b) = self.inputs(i, 0);
        self.domain.adder(a, b);
        self.domain.comparison(a, b, 4);
        self.tick(Activity::Branch);
        if self.domain.branch(holds(a, b)) {
            self.wait(self.state.model.taken_branch - 1, Activity::Idle);
            self.state.next = i.k;
        }
    }

    #[inline(always)]
    fn jump(&mut self, i: &Instruction, target: u32) {
        if i.d != ZERO {
            self.set_register(i.d, self.state.next.into());
            self.domain.call(self.state.next);
        }
        self.tick(Activity::Branch);
        self.wait(self.state.model.jump - 1, Activity::Idle);
        self.state.next = target;
    }
}

/// For `add r, r` and the like: see [`Word::HAS_SECRETS`].
#[inline(always)]
fn is_one_register(i: &Instruction) -> bool {
    i.a == i.b && i.a != ZERO
}

#[inline(always)]
fn is_below<W: Word>(a: W, b: W) -> W {
    a.add_with_carry(!b, W::ONE)[1] ^ 1
}

#[inline(always)]
fn is_less<W: Word>(a: W, b: W) -> W {
    is_below(a ^ (1 << 31), b ^ (1 << 31))
}

/// No division traps.
fn division<W: Word>(op: Op, a: W, b: W) -> W {
    let quotient = a.divide(b, matches!(op, Op::Div | Op::Rem));
    match op {
        Op::Div | Op::Divu => quotient | sign_extend(b.is_zero(), 1),
        _ => a.minus(quotient.multiply(b)[0]),
    }
}

#[cold]
fn no_code(address: u32) -> Cause {
    Cause::new(format!(
        "it jumped to {address:#010x}, where there is no code: a bad function pointer, or an overwritten stack?"
    ))
}

#[cold]
fn unsupported(code: u32) -> Cause {
    Cause::new(format!("it executed {code:#06x}, which is {}", describe_unsupported(code)))
}
