//! The kind of word that the cores run on while secrets are followed.

use std::ops::{BitAnd, BitOr, BitXor, Deref, DerefMut, Not, Shl, Shr};

use super::bits::Bits;
use super::formulas;
use crate::word::{Pure, Shift, Word};

/// If `TRACED`, each operation also records its formula, which is several times slower.
#[derive(Clone, Copy)]
pub struct Followed<const TRACED: bool>(pub(super) Bits);

impl<const TRACED: bool> Followed<TRACED> {
    /// `function` is one of SMT-LIB's, or of [`formulas::DEFINITIONS`].
    #[inline(always)]
    fn of<const N: usize>(result: Bits, function: &'static str, inputs: [Self; N]) -> Self {
        // An operation that changes nothing passes its input's formula on.
        if TRACED && !result.is_known() && result.formula == 0 {
            return Self(formulas::applied(result, function, &inputs.map(|input| input.0)));
        }
        Self(result)
    }

    #[inline(always)]
    fn product(self, other: Self, signed: bool) -> [Self; 2] {
        let [low, high] = self.0.multiply(other.0, signed);
        let function = if signed { "signed_product_high" } else { "product_high" };
        [Self::of(low, "bvmul", [self, other]), Self::of(high, function, [self, other])]
    }
}

impl<const TRACED: bool> Word for Followed<TRACED> {
    const ZERO: Self = Self(Bits::ZERO);
    const ONE: Self = Self(Bits::ONE);
    const HAS_SECRETS: bool = true;

    #[inline]
    fn shift(self, kind: Shift, amount: Self) -> Self {
        let function = match kind {
            Shift::Left => "bvshl",
            Shift::Right => "bvlshr",
            Shift::SignedRight => "bvashr",
            Shift::RotateRight => "rotate",
        };
        Self::of(self.0.shift(kind, amount.0), function, [self, amount])
    }

    #[inline(always)]
    fn bit(self, index: u32) -> Self {
        if TRACED { self >> index & 1 } else { Self(self.moved(|bits| bits.bit(index))) }
    }

    fn swap_bytes(self) -> Self {
        Self::of(self.moved(u32::swap_bytes), "swap_bytes", [self])
    }

    fn reverse_bits(self) -> Self {
        Self::of(self.moved(u32::reverse_bits), "reverse_bits", [self])
    }

    fn leading_zeros(self) -> Self {
        let count = Bits::depending_on(self.value.leading_zeros(), &[self.0]);
        let count = count.within(self.high.leading_zeros(), self.low.leading_zeros());
        Self::of(count, "leading_zeros", [self])
    }

    #[inline(always)]
    fn is_zero(self) -> Self {
        Self::of(self.0.is_zero(), "is_zero", [self])
    }

    /// The bits may show the answer, or else the difference may.
    fn equals(self, other: Self) -> Self {
        let by_difference = self.0.add_with_carry(other.0.not(), Bits::ONE)[0].is_zero();
        if by_difference.is_known() { Self(by_difference) } else { (self ^ other).is_zero() }
    }

    #[inline]
    fn add_with_carry(self, other: Self, carry: Self) -> [Self; 2] {
        let ([sum, out], inputs) = (self.0.add_with_carry(other.0, carry.0), [self, other, carry]);
        [Self::of(sum, "bvadd", inputs), Self::of(out, "carry", inputs)]
    }

    fn multiply(self, other: Self) -> [Self; 2] {
        self.product(other, false)
    }

    fn multiply_add(self, other: Self, signed: bool, addend: [Self; 2], extra: Self) -> [Self; 2] {
        [addend, [extra, Self::ZERO]].into_iter().fold(self.product(other, signed), |sum, term| {
            let [low, carry] = sum[0].add_with_carry(term[0], Self::ZERO);
            [low, sum[1].add_with_carry(term[1], carry)[0]]
        })
    }

    fn divide(self, other: Self, signed: bool) -> Self {
        let quotient =
            Bits::depending_on(self.value.divide(other.value, signed), &[self.0, other.0]);
        if signed {
            return Self::of(quotient, "signed_quotient", [self, other]);
        }
        Self::of(quotient.within(0, self.high / other.low.max(1)), "quotient", [self, other])
    }

    #[inline(always)]
    fn look_up(self, table: impl Pure<u32, u32>) -> Self {
        if self.is_known() {
            return table(self.value).into();
        }
        let result = self.0.look_up(table);
        if TRACED && !result.is_known() { self.tabulated(result, &table) } else { Self(result) }
    }

    #[inline(always)]
    fn with_impossible(mut self, values: u16, unless: Self) -> Self {
        if unless.high == 0 && !self.is_known() {
            self.relation.forbid(values);
        }
        self
    }

    #[inline(always)]
    fn compute<const INPUTS: usize, const RESULTS: usize>(
        inputs: [Self; INPUTS],
        function: impl Pure<[u32; INPUTS], [u32; RESULTS]>,
    ) -> [Self; RESULTS] {
        let words = inputs.map(|input| input.0);
        function(inputs.map(|input| input.value))
            .map(|value| Self(Bits::depending_on(value, &words)))
    }
}

impl<const TRACED: bool> Followed<TRACED> {
    /// Gives the `result` of a look-up its formula, from only those bits that matter to it.
    #[inline(never)]
    fn tabulated(self, result: Bits, table: &dyn Fn(u32) -> u32) -> Self {
        let values = || Bits::flips(self.unknown).map(|flipped| self.value ^ flipped);
        let matters = |&bit: &u32| {
            self.unknown & bit != 0 && values().any(|value| table(value) != table(value ^ bit))
        };
        let bits = (0..32).map(|index| 1 << index).filter(matters).sum();
        let (key, usual) = (self & bits, table(self.least()));
        let entries = Bits::flips(bits).map(|index| (index, table(self.least() | index)));
        let rest =
            entries.filter(|&(_, entry)| entry != usual).fold(usual.into(), |rest, entry| {
                formulas::applied(result, "entry", &[key.0, entry.0.into(), entry.1.into(), rest])
            });
        Self(rest)
    }
}

impl<const TRACED: bool> Deref for Followed<TRACED> {
    type Target = Bits;
    #[inline(always)]
    fn deref(&self) -> &Bits {
        &self.0
    }
}

impl<const TRACED: bool> DerefMut for Followed<TRACED> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Bits {
        &mut self.0
    }
}

/// A constant.
impl<const TRACED: bool> From<u32> for Followed<TRACED> {
    #[inline(always)]
    fn from(value: u32) -> Self {
        Self(value.into())
    }
}

macro_rules! bitwise {
    ($($operator:ident::$method:ident is $rule:ident, $function:literal;)+) => {$(
        impl<const TRACED: bool, T: Into<Self>> $operator<T> for Followed<TRACED> {
            type Output = Self;
            #[inline]
            fn $method(self, other: T) -> Self {
                let other: Self = other.into();
                Self::of(self.0.$rule(other.0), $function, [self, other])
            }
        }
    )+};
}

bitwise! {
    BitAnd::bitand is and, "bvand";
    BitOr::bitor is or, "bvor";
    BitXor::bitxor is xor, "bvxor";
}

impl<const TRACED: bool> Not for Followed<TRACED> {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        Self::of(self.0.not(), "bvnot", [self])
    }
}

impl<const TRACED: bool> Shl<u32> for Followed<TRACED> {
    type Output = Self;
    #[inline]
    fn shl(self, amount: u32) -> Self {
        Self::of(self.0.shift(Shift::Left, amount.into()), "bvshl", [self, amount.into()])
    }
}

impl<const TRACED: bool> Shr<u32> for Followed<TRACED> {
    type Output = Self;
    #[inline]
    fn shr(self, amount: u32) -> Self {
        Self::of(self.0.shift(Shift::Right, amount.into()), "bvlshr", [self, amount.into()])
    }
}
