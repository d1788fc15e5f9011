//! Runs a block's steps on vectors.
//!
//! A temporary gets some value in every lane. All that lasts changes only in the lanes that run.

use fearless_simd::prelude::*;

use super::block::{Action, Code, Input, Operation, Step, Weighed};
use super::group::Group;
use super::memory::Field;
use super::set::Set;
use super::vector::{LANES, Vector, parts, splat};
use crate::host_cpu::Vectors;
use crate::word::Shift;

/// The most parts that a vector has.
const PARTS: usize = 8;
type Parts<V> = [<V as Simd>::u32s; PARTS];

/// Makes the parts of a vector. A closure would not get the host's vector instructions.
macro_rules! each {
    ($part:ident => $words:expr) => {{
        let mut all = [V::ZERO; PARTS];
        for $part in parts::<V>() {
            all[$part] = $words;
        }
        all
    }};
}

/// Where a block's power goes next.
struct Drawing {
    /// The lanes' cycle of their records. If that differs, their power is put aside at first.
    position: Option<u32>,
    /// From that cycle, which may be backwards.
    offset: usize,
    /// How many cycles are aside.
    aside: usize,
}

impl Group<'_> {
    /// Returns those of `lanes` that pass a block's tests. `run` may follow for them.
    #[inline(always)]
    pub fn test<V: Vectors>(&mut self, code: &Code, lanes: Set) -> Set {
        if self.slots.len() < code.slots {
            self.slots.resize(code.slots, Vector::ZERO);
        }
        if code.tests == 0 {
            lanes
        } else {
            self.run_steps::<V>(code, &code.steps[..code.tests], lanes, 0)
        }
    }

    /// The block's first power is for `lead` cycles ago.
    #[inline(always)]
    pub fn run<V: Vectors>(&mut self, code: &Code, lanes: Set, lead: u8) {
        if code.draws > 0 {
            let end = self.clocks.highest::<V>(lanes) as usize + code.draws;
            self.power.cycles(end, end);
        }
        self.run_steps::<V>(code, &code.steps[code.tests..], lanes, lead.into());
    }

    #[inline(never)]
    fn run_steps<V: Vectors>(
        &mut self,
        code: &Code,
        steps: &[Step],
        lanes: Set,
        lead: usize,
    ) -> Set {
        V::TOKEN.vectorize(
            #[inline(always)]
            || self.run_each::<V>(code, steps, lanes, lead),
        )
    }

    #[inline(always)]
    fn run_each<V: Vectors>(
        &mut self,
        code: &Code,
        steps: &[Step],
        mut lanes: Set,
        lead: usize,
    ) -> Set {
        let (position, offset) = (self.clocks.common::<V>(lanes), lead.wrapping_neg());
        let (mut terms, mut drawing) = (&*code.terms, Drawing { position, offset, aside: 0 });
        for step in steps {
            let ([a, b], to) = (&step.inputs, usize::from(step.to));
            match step.action {
                Action::Apply(operation) => {
                    let result = apply::<V>(operation, self.input::<V>(a), self.input::<V>(b));
                    put::<V>(&mut self.slots[to], result);
                }
                Action::Draw { terms: count } => {
                    let own;
                    (own, terms) = terms.split_at(count.into());
                    self.draw::<V>(lanes, &mut drawing, self.weigh::<V>(a, own));
                }
                Action::Load(field) => {
                    let words = self.word::<V>(field);
                    put::<V>(&mut self.slots[to], words);
                }
                Action::Store { field, known } => {
                    self.store::<V>(lanes, field, self.input::<V>(a), known)
                }
                Action::Keep => {
                    let value = self.input::<V>(a);
                    put_lanes::<V>(&mut self.slots[to], lanes, value);
                }
                Action::Test | Action::Guard => {
                    let zero = whole::<V>(self.input::<V>(a)).those_with::<V>(u32::MAX, 0);
                    if step.action == Action::Guard {
                        self.leave(lanes - zero);
                    }
                    lanes = lanes & zero;
                    if lanes.is_empty() {
                        break;
                    }
                }
                Action::Gather { region, .. } => {
                    self.gather::<V>(lanes, region, &whole::<V>(self.input::<V>(a)), to)
                }
                Action::Scatter { region, bytes } => {
                    let (addresses, values) = (whole::<V>(self.input::<V>(a)), self.input::<V>(b));
                    self.scatter::<V>(lanes, (region, bytes), &addresses, values);
                }
                Action::Send(index) => {
                    if self.replies.len() <= index as usize {
                        self.replies.resize(index as usize + 1, Vector::ZERO);
                    }
                    let byte = self.input::<V>(a);
                    put_lanes::<V>(&mut self.replies[index as usize], lanes, byte);
                }
                Action::Argument(index) => {
                    self.arguments[usize::from(index)] = whole::<V>(self.input::<V>(a))
                }
                _ => self.run_in_each_lane(code, step, lanes, &whole::<V>(self.input::<V>(b))),
            }
        }
        self.add_power_aside(lanes, &mut drawing);
        lanes
    }

    #[inline(always)]
    fn input<V: Vectors>(&self, input: &Input) -> Parts<V> {
        let Input { slot, rotation, mask, flip } = *input;
        let (slot, by) = (&self.slots[usize::from(slot)], splat::<V>(rotation.into()));
        each!(part => rotated::<V>(slot.part::<V>(part), by) & mask ^ flip)
    }

    #[inline(always)]
    fn weigh<V: Vectors>(&self, rest: &Input, terms: &[Weighed]) -> Parts<V> {
        let mut sum =
            if rest.mask == 0 { [splat::<V>(rest.flip); PARTS] } else { self.input::<V>(rest) };
        for &Weighed { slots: [a, b], flip, factor } in terms {
            let (a, b) = (&self.slots[usize::from(a)], &self.slots[usize::from(b)]);
            for part in parts::<V>() {
                sum[part] += (a.part::<V>(part) ^ b.part::<V>(part) ^ flip).count_ones() * factor;
            }
        }
        sum
    }

    #[inline(always)]
    fn draw<V: Vectors>(&mut self, lanes: Set, drawing: &mut Drawing, power: Parts<V>) {
        if let Some(position) = drawing.position {
            let cycle = drawing.offset.wrapping_add(position as usize);
            let sum = &mut self.power.cycles(cycle, cycle + 1)[0];
            put_lanes::<V>(sum, lanes, each!(part => sum.part::<V>(part) + power[part]));
            drawing.offset = drawing.offset.wrapping_add(1);
            return;
        }
        put::<V>(&mut self.aside[drawing.aside], power);
        drawing.aside += 1;
        if drawing.aside == self.aside.len() {
            self.add_power_aside(lanes, drawing);
        }
    }

    #[inline(always)]
    fn add_power_aside(&mut self, lanes: Set, drawing: &mut Drawing) {
        if let count @ 1.. = std::mem::take(&mut drawing.aside) {
            self.power.add_apart(lanes, &self.clocks, drawing.offset, &self.aside[..count]);
            drawing.offset = drawing.offset.wrapping_add(count);
        }
    }

    #[inline(always)]
    fn word<V: Vectors>(&self, field: Field) -> Parts<V> {
        match self.memory.cell(field) {
            Ok(cell) => each!(part => cell.values.part::<V>(part)),
            Err(word) => [splat::<V>(word); PARTS],
        }
    }

    #[inline(always)]
    fn store<V: Vectors>(&mut self, lanes: Set, field: Field, value: Parts<V>, known: u8) {
        let cell = self.memory.cell_mut(field);
        cell.mark(lanes, field, known);
        let words = each!(part => cell.values.part::<V>(part) & !field.mask() | value[part]);
        put_lanes::<V>(&mut cell.values, lanes, words);
    }

    #[inline(always)]
    fn gather<V: Vectors>(&mut self, lanes: Set, region: u8, addresses: &Vector, to: usize) {
        if let Some(field) =
            addresses.common::<V>(lanes).and_then(|at| self.memory.locate_like(region, at, 4))
        {
            let words = self.word::<V>(field);
            return put::<V>(&mut self.slots[to], words);
        }
        let (result, mut outside) = (&mut self.slots[to].0, Set::NONE);
        if let Some((start, words)) = self.memory.constants(region) {
            for (lane, address) in addresses.0.iter().enumerate() {
                match words.get(address.wrapping_sub(start) as usize / 4) {
                    Some(&word) => result[lane] = u32::from_le_bytes(word),
                    None => outside = outside | Set::only(lane),
                }
            }
        } else {
            for lane in lanes {
                match self.memory.locate_like(region, addresses.0[lane], 4) {
                    Some(field) => result[lane] = self.memory.word(lane, field),
                    None => outside = outside | Set::only(lane),
                }
            }
        }
        self.leave(outside & lanes);
    }

    #[inline(always)]
    fn scatter<V: Vectors>(
        &mut self,
        lanes: Set,
        (region, bytes): (u8, u8),
        addresses: &Vector,
        values: Parts<V>,
    ) {
        match addresses
            .common::<V>(lanes)
            .and_then(|at| self.memory.locate_like(region, at, bytes.into()))
        {
            Some(field) => {
                self.store::<V>(lanes, field, each!(part => values[part] << field.shift()), 0)
            }
            None => self.store_in_each_lane(lanes, (region, bytes), addresses, &whole::<V>(values)),
        }
    }

    #[inline(never)]
    fn store_in_each_lane(
        &mut self,
        lanes: Set,
        (region, bytes): (u8, u8),
        addresses: &Vector,
        values: &Vector,
    ) {
        for lane in lanes {
            let Some(field) = self.memory.locate_like(region, addresses.0[lane], bytes.into())
            else {
                self.leave(Set::only(lane));
                continue;
            };
            let cell = self.memory.cell_mut(field);
            cell.mark(Set::only(lane), field, 0);
            cell.values.0[lane] =
                cell.values.0[lane] & !field.mask() | values.0[lane] << field.shift();
        }
    }

    #[inline(never)]
    fn run_in_each_lane(&mut self, code: &Code, step: &Step, lanes: Set, values: &Vector) {
        let (address, mut result) = (step.inputs[0].flip, Vector::ZERO);
        match step.action {
            Action::Compute { function } => {
                for lane in lanes - self.left {
                    let arguments = self.arguments.each_ref().map(|argument| argument.0[lane]);
                    result.0[lane] = code.functions[usize::from(function)](arguments);
                }
            }
            Action::Factor => {
                for lane in lanes {
                    result.0[lane] = self.peripherals[lane].chip.factor(address).unwrap_or(0);
                }
            }
            Action::ReadChip { bytes, cycle } => {
                self.reach_chips(lanes, cycle, |lane, chip, wires| {
                    result.0[lane] = chip.read(address, bytes.into(), wires)?;
                    Some(())
                })
            }
            Action::WriteChip { bytes, cycle } => {
                self.reach_chips(lanes, cycle, |lane, chip, wires| {
                    chip.write(address, bytes.into(), values.0[lane], wires)?.ok()
                });
            }
            _ => unreachable!("the others run on vectors"),
        }
        self.slots[usize::from(step.to)] = result;
    }
}

/// `symbol.rs` has the same for one lane.
#[inline(always)]
fn apply<V: Vectors>(operation: Operation, a: Parts<V>, b: Parts<V>) -> Parts<V> {
    macro_rules! of {
        ($a:ident, $b:pat => $result:expr) => {
            each!(part => {
                let ($a, $b) = (a[part], b[part]);
                $result
            })
        };
    }
    match operation {
        Operation::And => of!(a, b => a & b),
        Operation::Or => of!(a, b => a | b),
        Operation::Xor => of!(a, b => a ^ b),
        Operation::Plus => of!(a, b => a + b),
        Operation::Times => of!(a, b => a * b),
        Operation::TimesHigh => of!(a, b => {
            let (first, second) = a.widening_mul(b);
            (first >> 32).narrow(second >> 32)
        }),
        Operation::IsBelow => of!(a, b => a.simd_lt(b).select(V::ONE, V::ZERO)),
        Operation::Shift(Shift::Left) => {
            of!(a, by => by.simd_lt(32).select(a << (by & 31), V::ZERO))
        }
        Operation::Shift(Shift::Right) => {
            of!(a, by => by.simd_lt(32).select(a >> (by & 31), V::ZERO))
        }
        Operation::Shift(Shift::SignedRight) => {
            of!(a, by => (a.cast_signed() >> by.min(31).cast_signed()).cast_unsigned())
        }
        Operation::Shift(Shift::RotateRight) => {
            of!(a, by => rotated::<V>(a, by))
        }
        Operation::Weight => of!(a, _ => a.count_ones()),
        Operation::SwapBytes => of!(a, _ => a.swap_bytes()),
    }
}

#[inline(always)]
fn rotated<V: Vectors>(words: V::u32s, by: V::u32s) -> V::u32s {
    words >> (by & 31) | words << ((V::ZERO - by) & 31)
}

#[inline(always)]
fn put<V: Vectors>(vector: &mut Vector, words: Parts<V>) {
    for part in parts::<V>() {
        vector.set_part::<V>(part, words[part]);
    }
}

#[inline(always)]
fn put_lanes<V: Vectors>(vector: &mut Vector, lanes: Set, words: Parts<V>) {
    for part in parts::<V>() {
        vector.set_lanes::<V>(part, lanes, words[part]);
    }
}

#[inline(always)]
fn whole<V: Vectors>(words: Parts<V>) -> Vector {
    let mut vector = Vector([0; LANES]);
    put::<V>(&mut vector, words);
    vector
}
