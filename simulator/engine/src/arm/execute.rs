//! What each instruction does. Loads and stores are in `transfer.rs`, and flags in `status.rs`.

use super::instruction::*;
use super::model::{Model, is_for_security, needs_float_unit};
use super::program::{self, Position, Program, Step};
use super::status::{ALL_FLAGS, CARRY, NEGATIVE_AND_ZERO};
use super::timing::{DRY_RUN, Pipeline};
use super::{Execution, RETURN_ADDRESS, ROLES, interlock};
use crate::domain::{Decision, Domain};
use crate::fault::{Cause, Fault};
use crate::observer::Activity;
use crate::terms::Term;
use crate::wires::Event;
use crate::word::{Shift, Sum, Word};

/// Where an instruction jumped to, if it did.
pub type Jump = Option<u32>;

impl<W: Word, D: Domain<Word = W> + ?Sized> Execution<'_, D> {
    #[inline(always)]
    pub fn run_to_deadline(&mut self, program: &Program) -> Result<(), Fault> {
        let (mut next, mut single) = (self.state.next, None);
        while self.has_time() {
            let steps = match program.run_from(self.port.bus, next) {
                Some(steps) => steps,
                None if next.address == RETURN_ADDRESS => {
                    self.port.bus.wires.signal(Event::Returned);
                    break;
                }
                None => {
                    let Some(step) = program::decode(self.state.model, self.port.bus, next) else {
                        let caller = self.domain.decide(Decision::Branch, self.registers[LR]);
                        return Err(no_code(next.address).at(caller & !1));
                    };
                    std::slice::from_ref(single.insert(step))
                }
            };
            next = self.run_steps(steps)?;
        }
        self.state.next = next;
        Ok(())
    }

    /// Until the steps end, one jumps, or the deadline comes. Returns where to continue.
    #[inline(always)]
    fn run_steps(&mut self, steps: &[Step]) -> Result<Position, Fault> {
        for step in steps {
            self.domain.instruction(step.address, self.registers, &ROLES);
            self.domain.fetch_beyond(step.address.wrapping_add(step.instruction.size.into()));
            let mut previous = self.state.current.take();
            self.wait_for_fetch(step, &mut previous);
            let runs = match step.condition {
                program::ALWAYS => Some(true),
                condition if D::HAS_LANES && step.blends => {
                    self.domain.blend(self.holds(condition));
                    Some(true)
                }
                condition => {
                    let only_cached = self.state.model.timing.skips_cost_the_same;
                    let access = if only_cached { Decision::Address } else { Decision::Condition };
                    self.domain.begin_predicate(self.holds(condition), access)
                }
            };
            let outcome = match runs {
                Some(true) => self.execute(step, &previous),
                Some(false) => self.skip(step),
                None if W::HAS_SECRETS => self.execute_predicated(step, previous),
                None => unreachable!("only a secret begins a predicate"),
            };
            if let Some(target) = outcome.map_err(|cause| cause.at(step.address))? {
                return Ok(Position::at(target));
            }
            if !self.has_time() {
                return Ok(step.next());
            }
        }
        Ok(steps[steps.len() - 1].next())
    }

    /// Waits a cycle if the fetch queue has run dry, which ends any overlap with the instruction
    /// before. Otherwise carries [`Pipeline::straddling_run`] on.
    #[inline(always)]
    fn wait_for_fetch(&mut self, step: &Step, previous: &mut Pipeline) {
        if previous.straddling_run == 0 || !step.drains_queue {
            return;
        }
        if previous.straddling_run + 1 < DRY_RUN {
            self.state.current.straddling_run = previous.straddling_run + 1;
        } else {
            self.tick(Activity::Idle);
            previous.take();
        }
    }

    /// Waits for the late results of the instruction before, and notes this one's.
    #[inline(always)]
    fn wait_for_operands(&mut self, i: &Instruction) {
        let late = std::mem::replace(&mut self.state.late, interlock::late_results(i));
        let stalls = late & interlock::early_inputs(i) != 0;
        self.wait(u32::from(stalls) + u32::from(interlock::holds_up_flags(i)), Activity::Idle);
    }

    /// For a step that does not jump, although it might have.
    #[inline(always)]
    fn note_fetch_in_vain(&mut self, step: &Step) {
        if step.fetches_target {
            self.state.current.straddling_run = self.state.current.straddling_run.max(2);
        }
    }

    #[inline(always)]
    fn skip(&mut self, step: &Step) -> Result<Jump, Cause> {
        self.issue(&step.instruction, Term::Skipped);
        self.state.late = 0;
        self.note_fetch_in_vain(step);
        self.tick(Activity::Idle);
        Ok(None)
    }

    /// Executes an instruction whether or not its condition holds, so that the domain sees all
    /// that it would write and decide. If the condition fails, no value changes.
    #[inline(never)]
    fn execute_predicated(&mut self, step: &Step, previous: Pipeline) -> Result<Jump, Cause> {
        let (start, state) = (self.port.clock.now, *self.state);
        let outcome = self.execute(step, &previous);
        let visible = match outcome {
            Err(_) => true,
            Ok(Some(_)) => false, // a jump is a decision already
            // On a chip, a barrier waits for earlier stores, and CLREX changes what STREX does.
            Ok(None) if matches!(step.instruction.op, Op::Barrier | Op::Clrex) => true,
            // A late result may delay what follows.
            Ok(None) => self.port.clock.now != start + 1 || self.state.late != 0,
        };
        if self.domain.end_predicate(visible) {
            return outcome;
        }
        (self.port.clock.now, *self.state) = (start, state);
        self.skip(step)
    }

    #[inline(always)]
    fn execute(&mut self, step: &Step, previous: &Pipeline) -> Result<Jump, Cause> {
        let (i, timing) = (&step.instruction, &self.state.model.timing);
        let following = step.address.wrapping_add(i.size.into());
        let start = self.port.clock.now;
        self.domain.executes();
        if step.interlocks {
            self.wait_for_operands(i);
        }
        // What cannot stall returns at once, which spares it the test at the end.
        match i.op {
            Op::And => return self.logical(i, true, |n, m| n & m),
            Op::Bic => return self.logical(i, true, |n, m| n & !m),
            Op::Orr => return self.logical(i, true, |n, m| n | m),
            Op::Orn => return self.logical(i, true, |n, m| n | !m),
            Op::Eor => return self.logical(i, true, |n, m| n ^ m),
            Op::Tst => return self.logical(i, false, |n, m| n & m),
            Op::Teq => return self.logical(i, false, |n, m| n ^ m),
            Op::Add => return self.arithmetic(i, true, |n, m, _| (n, m, W::ZERO)),
            Op::Adc => return self.arithmetic(i, true, |n, m, carry| (n, m, carry)),
            Op::Sub => return self.arithmetic(i, true, |n, m, _| (n, !m, W::ONE)),
            Op::Sbc => return self.arithmetic(i, true, |n, m, carry| (n, !m, carry)),
            Op::Rsb => return self.arithmetic(i, true, |n, m, _| (!n, m, W::ONE)),
            Op::Cmp => return self.arithmetic(i, false, |n, m, _| (n, !m, W::ONE)),
            Op::Cmn => return self.arithmetic(i, false, |n, m, _| (n, m, W::ZERO)),
            Op::Shift => return self.shift(i),
            Op::AddSigned => {
                return self.plain(i, |n, m| n.plus(sign_extend(m, 32 - u32::from(i.a))));
            }
            Op::Insert => return self.plain(i, |n, m| n & !i.operand.mask | m),
            Op::MoveTop => return self.plain(i, |n, m| n.low(16) | m),
            Op::MovePair => {
                let (n, m) = self.inputs(i);
                self.issue(i, Term::Alu);
                for (register, value) in [(i.d, n), (i.a, m)] {
                    self.set_result(register, value);
                    self.tick(Activity::Alu);
                }
            }
            Op::Clz => return self.plain(i, |_, m| m.leading_zeros()),
            Op::Rbit => return self.plain(i, |_, m| m.reverse_bits()),
            Op::Rev => return self.plain(i, |_, m| m.swap_bytes()),
            Op::Rev16 => return self.plain(i, |_, m| m.swap_bytes().rotate_right(16)),
            Op::Revsh => {
                return self.plain(i, |_, m| sign_extend(m.swap_bytes() >> 16, 16));
            }

            Op::Mla => self.multiply(i, W::plus),
            Op::Mls => self.multiply(i, W::minus),
            Op::Umull | Op::Smull | Op::Umlal | Op::Smlal | Op::Umaal => self.long_multiply(i),
            Op::Udiv => self.divide(i, false),
            Op::Sdiv => self.divide(i, true),

            Op::Ldr => self.load(i, previous, 4, false)?,
            Op::Ldrh => self.load(i, previous, 2, false)?,
            Op::Ldrb => self.load(i, previous, 1, false)?,
            Op::Ldrsh => self.load(i, previous, 2, true)?,
            Op::Ldrsb => self.load(i, previous, 1, true)?,
            Op::Str => self.store(i, previous, 4)?,
            Op::Strh => self.store(i, previous, 2)?,
            Op::Strb => self.store(i, previous, 1)?,
            Op::Ldrd => self.load_dual(i)?,
            Op::Strd => self.store_dual(i)?,
            Op::Ldm | Op::Ldmdb => {
                if let Some(target) = self.load_multiple(i)? {
                    return Ok(Some(target));
                }
            }
            Op::Stm | Op::Stmdb => self.store_multiple(i)?,
            Op::Ldrex => self.load_exclusive(i)?,
            Op::Strex => self.store_exclusive(i)?,
            Op::Clrex => {
                self.state.exclusive = None;
                self.tick(Activity::Idle);
            }

            Op::Branch => return Ok(self.branch_if(W::ONE, step)),
            Op::BranchIf => {
                let taken = self.holds(i.a);
                return Ok(self.branch_if(taken, step));
            }
            Op::BranchIfZero | Op::BranchIfNonZero => {
                let value = self.get(i.n);
                self.domain.operands(value, W::ZERO);
                let taken = value.is_zero() ^ u32::from(i.op == Op::BranchIfNonZero);
                return Ok(self.branch_if(taken, step));
            }
            Op::BranchLink => {
                self.wait(timing.before_branch_link, Activity::Branch);
                self.link(following);
                return Ok(self.branch_if(W::ONE, step));
            }
            Op::Jump => {
                let (n, m) = self.inputs(i);
                self.issue(i, Term::Branch);
                self.domain.may_return();
                let target = self.domain.decide(Decision::Branch, n.plus(m));
                let refill = self.register_refill(i, previous);
                return Ok(self.jump(Activity::Branch, target, refill));
            }
            Op::Bx | Op::Blx => {
                let (_, target) = self.inputs(i);
                self.issue(i, Term::Branch);
                if i.op == Op::Blx {
                    self.link(following);
                } else {
                    self.domain.may_return();
                }
                let refill = self.register_refill(i, previous);
                return self.jump_to_thumb(Activity::Branch, target, refill);
            }
            Op::LdrPc => {
                let target = self.read_single(i, previous, 4)?;
                return self.jump_to_loaded(target);
            }
            Op::Tbb | Op::Tbh => {
                // Every other use of the PC is a constant once decoded.
                self.registers[PC] = following.into();
                let entry = self.read_single(i, previous, if i.op == Op::Tbb { 1 } else { 2 })?;
                return self.jump_to_loaded((entry << 1).plus(following) | 1);
            }

            // IT is fetched together with a 16-bit instruction before it, and then costs nothing.
            Op::It if step.follows_narrow => {}
            Op::It | Op::Nop => {
                self.domain.event(Term::Alu, 0);
                self.tick(Activity::Idle);
            }
            Op::Barrier => self.wait(1 + timing.before_system, Activity::Idle),
            Op::Mrs => {
                self.wait(timing.before_system, Activity::Idle);
                let value = self.read_special(i.a)?;
                self.issue(i, Term::Alu);
                self.set_result(i.d, value);
                self.tick(Activity::Alu);
            }
            Op::Msr => {
                // CPS is the 16-bit form.
                self.wait(if i.size == 4 { timing.before_system } else { 0 }, Activity::Idle);
                let (value, _) = self.inputs(i);
                self.issue(i, Term::Alu);
                self.write_special(i.a, value, i.operand.mask)?;
                self.tick(Activity::Alu);
            }
            Op::Dsp => self.dsp(i),
            Op::Unsupported => return Err(unsupported(i.operand.mask)),
            Op::Absent => return Err(absent(self.state.model, i.operand.mask)),
        }
        if self.port.clock.now > start + 1 {
            self.state.current.straddling_run = 1;
        }
        Ok(None)
    }

    #[inline(always)]
    pub fn set(&mut self, register: Register, value: W) {
        self.set_register(register, value);
        self.state.current.written = register;
    }

    /// Writes the ALU's output to a register.
    #[inline(always)]
    fn set_result(&mut self, register: Register, value: W) {
        self.domain.result(value, true);
        self.set(register, value);
    }

    /// Reads `n` and the operand onto the operand buses.
    #[inline(always)]
    pub fn inputs(&mut self, i: &Instruction) -> (W, W) {
        let (operand, source) = (&i.operand, self.get(i.operand.register));
        let mut value = source.rotate_right(operand.rotate.into()) & operand.mask;
        if operand.fill != Fill::Zero {
            let fill = if operand.fill == Fill::Sign { source.bit(31) } else { self.carry() };
            value = value | sign_extend(fill, 1) & !operand.mask;
        }
        let n = self.get(i.n);
        self.domain.operands(n, value);
        (n, value)
    }

    #[inline(always)]
    fn inputs_unless_they_cancel(&mut self, i: &Instruction) -> (W, W) {
        use Op::*;
        let cancels = matches!(i.op, Eor | Teq | Bic | Orn | Sub | Sbc | Rsb | Cmp);
        if W::HAS_SECRETS && cancels && i.inputs_are_one_register() {
            self.cancelled_inputs(i.n)
        } else {
            self.inputs(i)
        }
    }

    #[inline(always)]
    fn plain(&mut self, i: &Instruction, operation: impl Fn(W, W) -> W) -> Result<Jump, Cause> {
        let (n, m) = self.inputs(i);
        self.issue_to_alu(i, n, m);
        self.set_result(i.d, operation(n, m));
        self.tick(Activity::Alu);
        Ok(None)
    }

    #[inline(always)]
    fn logical(
        &mut self,
        i: &Instruction,
        writes: bool,
        operation: impl Fn(W, W) -> W,
    ) -> Result<Jump, Cause> {
        let (n, m) = self.inputs_unless_they_cancel(i);
        self.issue_to_alu(i, n, m);
        let result = operation(n, m);
        if i.sets_flags != 0 {
            let rotated = self.registers[i.operand.register].rotate_right(i.operand.rotate.into());
            let choices = rotated.bit(0) << CarryOut::RotatedLow as u32
                | rotated.bit(31) << CarryOut::RotatedHigh as u32
                | m.bit(31) << CarryOut::ValueHigh as u32;
            let carry = if i.operand.carry == CarryOut::Unchanged { 0 } else { CARRY };
            let written = NEGATIVE_AND_ZERO | carry;
            self.set_flags(written, result, choices.bit(i.operand.carry as u32), W::ZERO);
        }
        self.domain.result(result, writes);
        if writes {
            self.set(i.d, result);
        }
        self.tick(Activity::Alu);
        Ok(None)
    }

    /// `terms` turns the inputs and the carry flag into what the adder adds.
    #[inline(always)]
    fn arithmetic(
        &mut self,
        i: &Instruction,
        writes: bool,
        terms: impl Fn(W, W, W) -> (W, W, W),
    ) -> Result<Jump, Cause> {
        let (n, m) = self.inputs_unless_they_cancel(i);
        self.issue_to_alu(i, n, m);
        let (x, y, carry) = terms(n, m, self.carry());
        let doubles = matches!(i.op, Op::Add | Op::Adc) && i.inputs_are_one_register();
        let sum = if W::HAS_SECRETS && doubles {
            Sum::doubled(x, carry, 32)
        } else {
            Sum::of(x, y, carry, 32)
        };
        if i.sets_flags != 0 {
            self.set_flags(ALL_FLAGS, sum.result, sum.carry, sum.overflow);
        }
        if W::HAS_SECRETS && i.op == Op::Cmp {
            self.note_whether_higher(m.add_with_carry(!n, W::ONE)[1] ^ 1);
        }
        self.domain.result(sum.result, writes);
        if writes {
            self.set(i.d, sum.result);
        } else {
            self.domain.comparison(n, if i.op == Op::Cmn { W::ZERO.minus(m) } else { m }, 4);
        }
        self.tick(Activity::Alu);
        Ok(None)
    }

    #[inline(always)]
    fn shift(&mut self, i: &Instruction) -> Result<Jump, Cause> {
        let (value, amount) = self.inputs(i);
        let (kind, amount) = (shift::KINDS[usize::from(i.a & 3)], amount.low(8));
        let result = value.shift(kind, amount);
        self.issue(i, Term::Alu);
        self.domain.shifter(value, result);
        if i.sets_flags != 0 {
            // The last bit that is shifted out, if any is.
            let before_last = value.shift(kind, amount.minus(1u32));
            let carry = if kind == Shift::Left { before_last >> 31 } else { before_last };
            let written = amount.is_not_zero() << CARRY.ilog2() | NEGATIVE_AND_ZERO;
            self.set_flags(written, result, carry.bit(0), W::ZERO);
        }
        self.set_result(i.d, result);
        self.tick(Activity::Alu);
        Ok(None)
    }

    #[inline(always)]
    fn multiply(&mut self, i: &Instruction, accumulate: impl Fn(W, W) -> W) {
        let ((n, m), timing) = (self.inputs(i), &self.state.model.timing);
        let product = n.multiply(m)[0];
        let result = accumulate(self.get(i.a), product);
        let cycles = if i.a == ZERO { timing.multiply } else { timing.multiply_accumulate };
        self.issue(i, Term::Alu);
        self.wait(cycles - 1, Activity::Multiply);
        if i.sets_flags != 0 {
            self.set_flags(NEGATIVE_AND_ZERO, result, W::ZERO, W::ZERO);
        }
        self.domain.multiplier([n, m], product, None, cycles);
        self.set_result(i.d, result);
        self.tick(Activity::Multiply);
    }

    #[inline(always)]
    fn long_multiply(&mut self, i: &Instruction) {
        let ((n, m), signed) = (self.inputs(i), matches!(i.op, Op::Smull | Op::Smlal));
        let [low, high] = match i.op {
            Op::Umull => n.multiply(m),
            Op::Smull => n.multiply_add(m, true, [W::ZERO; 2], W::ZERO),
            Op::Umaal => n.multiply_add(m, false, [self.get(i.d), W::ZERO], self.get(i.a)),
            _ => n.multiply_add(m, signed, [self.get(i.d), self.get(i.a)], W::ZERO),
        };
        let accumulates = !matches!(i.op, Op::Umull | Op::Smull);
        let cycles = self.state.model.timing.long_multiply(n, m, signed, accumulates);
        let cycles = self.domain.decide(Decision::Multiply, cycles);
        self.issue(i, Term::Alu);
        self.wait(cycles - 1, Activity::Multiply);
        self.domain.multiplier([n, m], low, Some(high), cycles);
        self.set_result(i.d, low);
        self.set(i.a, high);
        self.tick(Activity::Multiply);
    }

    #[inline(always)]
    fn divide(&mut self, i: &Instruction, signed: bool) {
        let (n, m) = self.inputs(i);
        let quotient = n.divide(m, signed);
        let cycles =
            self.domain.decide(Decision::Divide, self.state.model.timing.divide(n, m, signed));
        self.issue(i, Term::Alu);
        self.wait(cycles - 1, Activity::Multiply);
        self.set_result(i.d, quotient);
        self.tick(Activity::Multiply);
    }

    #[inline(always)]
    fn link(&mut self, return_address: u32) {
        self.set(LR, (return_address | 1).into());
        self.domain.call(return_address);
    }

    #[inline(always)]
    fn branch_if(&mut self, taken: W, step: &Step) -> Jump {
        let i = &step.instruction;
        self.domain.event(Term::Branch, 0);
        let jumps = match i.op {
            Op::Branch | Op::BranchLink => self.domain.decide(Decision::Branch, taken) != 0,
            _ => self.domain.branch(taken),
        };
        if jumps {
            let refill = self.state.model.timing.refill.immediate;
            return self.jump(Activity::Branch, i.operand.mask, refill);
        }
        if i.op == Op::BranchIf {
            self.domain.fetch_in_vain(i.operand.mask);
            self.note_fetch_in_vain(step);
        }
        self.tick(Activity::Branch);
        None
    }

    #[inline(always)]
    fn register_refill(&mut self, i: &Instruction, previous: &Pipeline) -> u32 {
        if i.operand.register == LR {
            self.domain.waits_for([LR, LR]);
        }
        self.state.model.timing.register_refill(previous, i.operand.register)
    }

    /// Ends the current cycle, which has this `activity`, and refills the pipeline.
    #[inline(always)]
    fn jump(&mut self, activity: Activity, address: u32, refill: u32) -> Jump {
        self.state.current.take();
        let wide = |bytes: &[u8]| !program::is_narrow(u32::from(bytes[1]) << 8);
        let straddles = address & 2 != 0 && self.port.bus.memory(address & !1, 2).is_some_and(wide);
        let second_fetch = if straddles { self.state.model.timing.refill.straddling } else { 0 };
        if refill == 1 {
            self.domain.fetch_from(address);
            self.tick(activity);
        } else {
            self.tick(activity);
            self.wait(refill - 2, Activity::Idle);
            self.domain.fetch_from(address);
            self.tick(Activity::Idle);
        }
        self.wait(1 + second_fetch, Activity::Idle);
        Some(address)
    }

    #[inline(always)]
    fn jump_to_thumb(&mut self, activity: Activity, target: W, refill: u32) -> Result<Jump, Cause> {
        let address = self.domain.decide(Decision::Branch, target);
        if address & 1 == 0 {
            return Err(not_thumb(address));
        }
        Ok(self.jump(activity, address, refill))
    }

    /// Ends the load's data cycle.
    #[inline(always)]
    pub fn jump_to_loaded(&mut self, target: W) -> Result<Jump, Cause> {
        self.domain.may_return();
        self.jump_to_thumb(Activity::Load, target, self.state.model.timing.refill.loaded)
    }
}

#[cold]
fn no_code(address: u32) -> Cause {
    Cause::new(format!(
        "it jumped to {address:#010x}, where there is no code: a bad function pointer, or an overwritten stack?"
    ))
}

#[cold]
fn not_thumb(address: u32) -> Cause {
    Cause::new(format!(
        "it jumped to {address:#010x} without the Thumb bit: a null function pointer, an overwritten stack, or code built for ARM state?"
    ))
}

#[cold]
fn absent(model: &Model, code: u32) -> Cause {
    Cause::new(format!(
        "it executed {code:#06x}, which a {} does not have: was it built for a larger core?",
        model.name
    ))
}

#[cold]
fn unsupported(code: u32) -> Cause {
    let what = match code {
        0xbe00..=0xbeff => "a breakpoint",
        0xde00..=0xdeff => "a trap, which compilers emit for undefined behaviour",
        0xdf00..=0xdfff => "a supervisor call, and exceptions are not modelled",
        0xbf20 | 0xbf30 | 0xf3af_8002 | 0xf3af_8003 => {
            "a wait for an interrupt, and interrupts are not modelled"
        }
        0xffff_ffff => "erased flash",
        _ if is_for_security(code) => "part of TrustZone, and security states are not modelled",
        _ if needs_float_unit(code) => {
            "floating-point arithmetic, and only that unit's moves, loads and stores are modelled"
        }
        _ => "no instruction of this core: data, or code for another chip?",
    };
    Cause::new(format!("it executed {code:#06x}, which is {what}"))
}
