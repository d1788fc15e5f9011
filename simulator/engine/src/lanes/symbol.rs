//! The word that a core computes with while it is translated. An operation on it adds a step to the
//! graph, unless the result is known without one.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use super::block::{Action, Input, MOST_ARGUMENTS, Operation, Slot};
use super::graph;
use crate::word::{Counted, Pure, Shift, Word};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Symbol {
    /// Its slot is a node of the graph, and its mask has the bits in which lanes may differ.
    pub input: Input,
    /// In the lane whose path the translation follows.
    pub value: u32,
    /// The node's bits outside the mask, if those are known.
    rest: Option<u32>,
}

impl Symbol {
    /// `node` is called only if some bit is unknown.
    pub fn new(value: u32, unknown: u32, node: impl FnOnce() -> Slot) -> Self {
        if unknown == 0 {
            return value.into();
        }
        let flip = value & !unknown;
        Self {
            input: Input { slot: node(), rotation: 0, mask: unknown, flip },
            value,
            rest: Some(flip),
        }
    }

    const fn constant(value: u32) -> Self {
        Self { input: Input { slot: 0, rotation: 0, mask: 0, flip: value }, value, rest: None }
    }

    pub fn unknown(self) -> u32 {
        self.input.mask
    }

    pub fn is_known(self) -> bool {
        self.unknown() == 0
    }

    /// If it is a count of ones: the nodes and the constant whose XOR has them.
    pub fn counted_bits(self) -> Option<([Slot; 2], u32)> {
        let is_whole = self.rest == Some(0) && (self.input.rotation, self.input.flip) == (0, 0);
        match graph::inputs_of(self, Operation::Weight).filter(|_| is_whole) {
            Some([bits, _]) => Some(bits.as_xor()),
            None => (self.unknown() == 1 && self.value <= 1).then(|| self.as_xor()),
        }
    }

    /// Its bits may be in another order.
    fn as_xor(self) -> ([Slot; 2], u32) {
        let upright = self.rotated(32 - u32::from(self.input.rotation));
        let sides = graph::inputs_of(upright, Operation::Xor).filter(|_| self.rest.is_some());
        let flip = upright.input.flip;
        let [(a, first), (b, second)] =
            sides.unwrap_or([upright ^ flip, Self::ZERO]).map(Self::as_node);
        ([a, b], flip ^ first ^ second)
    }

    /// Returns a node and a constant whose XOR it is.
    fn as_node(self) -> (Slot, u32) {
        match self.rest {
            _ if self.is_known() => (0, self.value),
            Some(rest) if self.input.rotation == 0 => (self.input.slot, self.input.flip ^ rest),
            _ => {
                let inputs = [self.flipped(self.input.flip), Self::ZERO];
                (graph::shared(Action::Apply(Operation::Or), inputs), self.input.flip)
            }
        }
    }

    fn lowest(self) -> u32 {
        self.value & !self.unknown()
    }

    fn highest(self) -> u32 {
        self.value | self.unknown()
    }

    fn flipped(self, bits: u32) -> Self {
        Self {
            input: Input { flip: self.input.flip ^ bits, ..self.input },
            value: self.value ^ bits,
            ..self
        }
    }

    #[inline(never)]
    fn rotated(self, by: u32) -> Self {
        let Input { slot, rotation, mask, flip } = self.input;
        let [mask, flip, value] = [mask, flip, self.value].map(|word| word.rotate_right(by));
        let rotation = if mask == 0 { 0 } else { (rotation + by as u16 % 32) % 32 };
        let rest = self.rest.map(|rest| rest.rotate_right(by));
        Self { input: Input { slot, rotation, mask, flip }, value, rest }
    }

    #[inline(never)]
    fn masked(self, bits: u32) -> Self {
        let input =
            Input { mask: self.unknown() & bits, flip: self.input.flip & bits, ..self.input };
        let value = self.value & bits;
        if input.mask == 0 {
            return value.into();
        }
        if input.mask == self.unknown() {
            return Self { input, value, ..self };
        }
        // A word that was put together from parts, as flags are, need not wait for all of them.
        let parts =
            graph::inputs_of(self, Operation::Xor).filter(|[a, b]| a.unknown() & b.unknown() == 0);
        if let Some(parts) = parts {
            let [a, b] = parts.map(|part| part.rotated(input.rotation.into()).masked(input.mask));
            if [a.input.slot, b.input.slot] != parts.map(|part| part.input.slot) {
                return a.xor(b).flipped(input.flip);
            }
        }
        Self { input, value, rest: None }
    }

    #[inline(never)]
    fn xor(self, other: Self) -> Self {
        let (a, b) = if self.input.slot < other.input.slot { (self, other) } else { (other, self) };
        let (value, flip) = (a.value ^ b.value, a.input.flip ^ b.input.flip);
        if a.is_known() {
            return b.flipped(a.value);
        }
        let sides = [a.flipped(a.input.flip), b.flipped(b.input.flip)];
        if sides[0] == sides[1] {
            return value.into();
        }
        // A choice between a result and the word that it replaces often comes to this.
        let earlier = graph::inputs_of(b, Operation::Xor)
            .filter(|_| b.rest.is_some() && b.input.rotation == 0);
        if let Some([first, second]) = earlier.filter(|earlier| earlier.contains(&sides[0])) {
            return if first == sides[0] { second } else { first }.flipped(flip);
        }
        let node = || graph::shared(Action::Apply(Operation::Xor), sides);
        Self::new(value ^ flip, a.unknown() | b.unknown(), node).flipped(flip)
    }

    #[inline(never)]
    fn apply(self, operation: Operation, other: Self) -> Self {
        let (a, b) =
            if self.is_known() && operation.commutes() { (other, self) } else { (self, other) };
        let (value, are_apart) = (operation.of(a.value, b.value), a.highest() & b.highest() == 0);
        match (operation, b.is_known().then_some(b.value)) {
            (_, Some(_)) if a.is_known() => value.into(),
            (Operation::And, Some(bits)) => a.masked(bits),
            (Operation::Or, Some(bits)) => a.masked(!bits).flipped(bits),
            (Operation::Or | Operation::Plus, _) if are_apart => a.xor(b),
            (Operation::Times, Some(1)) => a,
            (Operation::Shift(kind), Some(by)) if kind != Shift::SignedRight => {
                let turned = a.rotated(if kind == Shift::Left { by.wrapping_neg() } else { by });
                turned.masked(u32::MAX.shift(kind, by))
            }
            _ => Self::new(value, operation.unknown(a, b), || {
                graph::shared(Action::Apply(operation), [a, b])
            }),
        }
    }
}

/// All the bits up to the highest that is set.
fn up_to(word: u32) -> u32 {
    u32::MAX.shift(Shift::Right, word.leading_zeros())
}

impl Operation {
    /// `steps.rs` has the same for vectors.
    fn of(self, a: u32, b: u32) -> u32 {
        match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
            Self::Plus => a.plus(b),
            Self::Times => a.times(b),
            Self::TimesHigh => a.multiply(b)[1],
            Self::IsBelow => a.is_below(b),
            Self::Shift(kind) => a.shift(kind, b),
            Self::Weight => a.weight(),
            Self::SwapBytes => a.swap_bytes(),
        }
    }

    fn commutes(self) -> bool {
        matches!(self, Self::And | Self::Or | Self::Plus | Self::Times)
    }

    /// The bits of the result that may differ between lanes.
    fn unknown(self, a: Symbol, b: Symbol) -> u32 {
        let (lowest, highest) =
            (self.of(a.lowest(), b.lowest()), self.of(a.highest(), b.highest()));
        match self {
            Self::And | Self::Or => lowest ^ highest,
            Self::Xor => a.unknown() | b.unknown(),
            // A carry that is the same for the lowest and the highest inputs is the same for all.
            Self::Plus => lowest ^ highest | a.unknown() | b.unknown(),
            Self::Times if a.highest().checked_mul(b.highest()).is_some() => up_to(highest),
            Self::TimesHigh | Self::Weight => up_to(highest),
            Self::IsBelow => (a.lowest() < b.highest() && a.highest() >= b.lowest()).into(),
            Self::Shift(kind) if b.is_known() => a.unknown().shift(kind, b.value),
            Self::Shift(Shift::Right) => up_to(a.highest()),
            Self::SwapBytes => a.unknown().swap_bytes(),
            Self::Times | Self::Shift(_) => u32::MAX,
        }
    }
}

impl From<u32> for Symbol {
    fn from(value: u32) -> Self {
        Self::constant(value)
    }
}

impl Not for Symbol {
    type Output = Self;

    fn not(self) -> Self {
        self.flipped(u32::MAX)
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident($a:ident, $b:ident) = $result:expr;)+) => {$(
        impl<Other: Into<Symbol>> $operator<Other> for Symbol {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                let ($a, $b) = (self, other.into());
                $result
            }
        }
    )+};
}

operators! {
    BitAnd::bitand(a, b) = a.apply(Operation::And, b);
    BitOr::bitor(a, b) = a.apply(Operation::Or, b);
    BitXor::bitxor(a, b) = a.xor(b);
    Shl::shl(a, b) = a.shift(Shift::Left, b);
    Shr::shr(a, b) = a.shift(Shift::Right, b);
}

impl Word for Symbol {
    const ZERO: Self = Self::constant(0);
    const ONE: Self = Self::constant(1);
    const HAS_SECRETS: bool = false;

    fn shift(self, kind: Shift, amount: Self) -> Self {
        self.apply(Operation::Shift(kind), amount)
    }

    fn swap_bytes(self) -> Self {
        self.apply(Operation::SwapBytes, Self::ZERO)
    }

    fn reverse_bits(self) -> Self {
        self.look_up(u32::reverse_bits)
    }

    fn leading_zeros(self) -> Self {
        self.look_up(u32::leading_zeros)
    }

    fn is_zero(self) -> Self {
        self.is_below(1)
    }

    fn is_below(self, limit: u32) -> Self {
        self.apply(Operation::IsBelow, limit.into())
    }

    fn plus(self, other: impl Into<Self>) -> Self {
        self.apply(Operation::Plus, other.into())
    }

    #[inline(never)]
    fn add_with_carry(self, other: Self, carry: Self) -> [Self; 2] {
        let (a, b) = (self, other);
        if carry == Self::ZERO {
            return [a.plus(b), (!b).apply(Operation::IsBelow, a)];
        }
        if carry == Self::ONE {
            return [a.minus(!b), a.apply(Operation::IsBelow, !b) ^ 1];
        }
        let sum = a.plus(b).plus(carry);
        [sum, (a & b | (a | b) & !sum) >> 31]
    }

    fn multiply(self, other: Self) -> [Self; 2] {
        [self.apply(Operation::Times, other), self.apply(Operation::TimesHigh, other)]
    }

    #[inline(never)]
    fn multiply_add(self, other: Self, signed: bool, addend: [Self; 2], extra: Self) -> [Self; 2] {
        let [low, mut high] = self.multiply(other);
        if signed {
            high = high.minus(other & self.shift(Shift::SignedRight, 31.into()));
            high = high.minus(self & other.shift(Shift::SignedRight, 31.into()));
        }
        let [low, carry] = low.add_with_carry(addend[0], Self::ZERO);
        let [low, second_carry] = low.add_with_carry(extra, Self::ZERO);
        [low, high.plus(addend[1]).plus(carry).plus(second_carry)]
    }

    fn divide(self, other: Self, signed: bool) -> Self {
        Self::compute([self, other], move |[a, b]| [a.divide(b, signed)])[0]
    }

    fn look_up(self, table: impl Pure<u32, u32>) -> Self {
        Self::compute([self], move |[word]| [table(word)])[0]
    }

    /// This runs a lane at a time, so it is for what is rare.
    #[inline(never)]
    fn compute<const INPUTS: usize, const RESULTS: usize>(
        inputs: [Self; INPUTS],
        function: impl Pure<[u32; INPUTS], [u32; RESULTS]>,
    ) -> [Self; RESULTS] {
        const { assert!(INPUTS <= MOST_ARGUMENTS) };
        let values = function(inputs.map(|input| input.value));
        if inputs.iter().all(|input| input.is_known()) {
            return values.map(Self::from);
        }
        for (index, input) in (0..).zip(inputs) {
            graph::add(Action::Argument(index), [input, Self::ZERO]);
        }
        std::array::from_fn(|result| {
            let of_lane = move |all: [u32; _]| function(std::array::from_fn(|i| all[i]))[result];
            Self::new(values[result], u32::MAX, || graph::call(Box::new(of_lane)))
        })
    }

    #[inline(never)]
    fn picks_bit_of(self, table: u32) -> Self {
        let matters = |bit: &u32| {
            (0..32)
                .any(|i| i <= up_to(self.highest()) && (table >> i ^ table >> (i ^ bit)) & 1 != 0)
        };
        let index = self & [1, 2, 4, 8, 16].into_iter().filter(matters).sum::<u32>();
        Self::from(table).shift(Shift::Right, index) & 1
    }

    fn found_at(self, _: Self) -> Self {
        self
    }
}

impl Counted for Symbol {
    fn weight(self) -> Self {
        // Most are only for a `Tally`, which looks through them, so they are not worth sharing.
        let unknown = if self.is_known() { 0 } else { up_to(self.highest().weight()) };
        let node = || graph::add(Action::Apply(Operation::Weight), [self, Self::ZERO]);
        Self::new(self.value.weight(), unknown, node)
    }

    fn times(self, factor: u32) -> Self {
        self.apply(Operation::Times, factor.into())
    }
}
