//! The word that a core computes with while it is translated. An operation on it adds a step to the
//! graph, unless the result is known without one.

use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use super::block::{Action, MOST_ARGUMENTS, Operation, Slot};
use super::graph;
use crate::word::{Counted, Pure, Shift, Word};

/// In each lane, a node of the graph XOR a constant. Node 0 is zero.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Symbol {
    pub node: Slot,
    pub flip: u32,
    /// In the lane whose path the translation follows.
    pub value: u32,
    /// The bits that other lanes may not share.
    pub unknown: u32,
}

impl Symbol {
    /// `node` is called only if some bit is unknown.
    pub fn new(value: u32, unknown: u32, node: impl FnOnce() -> Slot) -> Self {
        if unknown == 0 { value.into() } else { Self { node: node(), flip: 0, value, unknown } }
    }

    pub fn is_known(self) -> bool {
        self.unknown == 0
    }

    fn lowest(self) -> u32 {
        self.value & !self.unknown
    }

    fn highest(self) -> u32 {
        self.value | self.unknown
    }

    #[inline(never)]
    fn apply(self, operation: Operation, other: Self) -> Self {
        let (a, b) = (self, other);
        let value = operation.of(a.value, b.value);
        if a.is_known() && b.is_known() {
            return value.into();
        }
        let same = operation.unchanged(a, b);
        let same = same.or_else(|| operation.commutes().then(|| operation.unchanged(b, a))?);
        same.unwrap_or_else(|| {
            Self::new(value, operation.unknown(a, b), || {
                graph::shared(Action::Apply(operation), [a, b])
            })
        })
    }

    #[inline(never)]
    fn xor(self, other: Self) -> Self {
        let (value, flip) = (self.value ^ other.value, self.flip ^ other.flip);
        let node = match [self.node.min(other.node), self.node.max(other.node)] {
            [a, b] if a == b => return value.into(),
            [0, node] => node,
            nodes => {
                let inputs = nodes.map(|node| Self { node, ..Self::ZERO });
                graph::shared(Action::Apply(Operation::Xor), inputs)
            }
        };
        Self { node, flip, value, unknown: self.unknown | other.unknown }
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

    /// Returns `a` if that is the result.
    fn unchanged(self, a: Symbol, b: Symbol) -> Option<Symbol> {
        let is_unchanged = match self {
            Self::And => a == b || a.highest() & !b.lowest() == 0,
            Self::Or => a == b || b.highest() & !a.lowest() == 0,
            Self::Plus | Self::Shift(_) => b == Symbol::ZERO,
            Self::Times => b == Symbol::ONE,
            _ => false,
        };
        is_unchanged.then_some(a)
    }

    /// The bits of the result that may differ between lanes.
    fn unknown(self, a: Symbol, b: Symbol) -> u32 {
        let (lowest, highest) =
            (self.of(a.lowest(), b.lowest()), self.of(a.highest(), b.highest()));
        match self {
            Self::And | Self::Or => lowest ^ highest,
            Self::Xor => a.unknown | b.unknown,
            // A carry that is the same for the lowest and the highest inputs is the same for all.
            Self::Plus => lowest ^ highest | a.unknown | b.unknown,
            Self::Times if a.highest().checked_mul(b.highest()).is_some() => up_to(highest),
            Self::TimesHigh => up_to(highest),
            Self::IsBelow => (a.lowest() < b.highest() && a.highest() >= b.lowest()).into(),
            Self::Shift(kind) if b.is_known() => a.unknown.shift(kind, b.value),
            Self::Shift(Shift::Right) => up_to(a.highest()),
            Self::Weight => up_to(highest),
            Self::SwapBytes => a.unknown.swap_bytes(),
            Self::Times | Self::Shift(_) => u32::MAX,
        }
    }
}

impl From<u32> for Symbol {
    fn from(value: u32) -> Self {
        Self { node: 0, flip: value, value, unknown: 0 }
    }
}

impl Not for Symbol {
    type Output = Self;

    fn not(self) -> Self {
        Self { flip: !self.flip, value: !self.value, ..self }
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
    const ZERO: Self = Self { node: 0, flip: 0, value: 0, unknown: 0 };
    const ONE: Self = Self { node: 0, flip: 1, value: 1, unknown: 0 };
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

    fn found_at(self, _: Self) -> Self {
        self
    }
}

impl Counted for Symbol {
    fn weight(self) -> Self {
        self.apply(Operation::Weight, Self::ZERO)
    }

    fn times(self, factor: u32) -> Self {
        self.apply(Operation::Times, factor.into())
    }
}
