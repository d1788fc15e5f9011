//! Chooses the host's instructions at run time, so that one build serves old and new computers.
//!
//! Every choice runs the same source, and gives the same bits: see `numbers.rs`.

use fearless_simd::{Level, Simd, u32x16};

use crate::lanes::LANES;

/// From the fewest instructions to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HostCpu(Kind);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Baseline,
    Avx2,
    #[cfg_attr(not(target_arch = "x86_64"), expect(dead_code))]
    Avx512,
}

/// A set of vector instructions. Code gets one only from [`HostCpu::with_vectors`], which has
/// found it in this processor.
pub trait Vectors: Simd {
    const ZERO: u32x16<Self>;
    const ONE: u32x16<Self>;
}

macro_rules! vectors {
    ($($architecture:literal: $vectors:ty),+) => {$(
        // SAFETY: the type has the layout of the array, and see `Vectors`.
        #[cfg(target_arch = $architecture)]
        impl Vectors for $vectors {
            const ZERO: u32x16<Self> = unsafe { std::mem::transmute([0u32; LANES]) };
            const ONE: u32x16<Self> = unsafe { std::mem::transmute([1u32; LANES]) };
        }
    )+};
}

vectors!("x86_64": fearless_simd::Avx2, "x86_64": fearless_simd::Avx512);

/// Work that is compiled for each set of vector instructions.
pub(crate) trait VectorWork {
    type Output;

    fn run<V: Vectors>(self) -> Self::Output;
}

impl HostCpu {
    /// Only the instructions that every processor of this architecture has, and no lanes.
    pub const BASELINE: Self = Self(Kind::Baseline);

    pub fn detect() -> Self {
        #[cfg(target_arch = "x86_64")]
        match (Level::new().as_avx512(), Level::new().as_avx2()) {
            (Some(_), _) => return Self(Kind::Avx512),
            (_, Some(_)) => return Self(Kind::Avx2),
            _ => {}
        }
        Self::BASELINE
    }

    pub fn without_avx512(self) -> Self {
        self.min(Self(Kind::Avx2))
    }

    /// Returns `None` if this processor has no vectors that the engine uses.
    pub(crate) fn with_vectors<Work: VectorWork>(self, work: Work) -> Option<Work::Output> {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Kind::Avx512 => Some(work.run::<fearless_simd::Avx512>()),
            #[cfg(target_arch = "x86_64")]
            Kind::Avx2 => Some(work.run::<fearless_simd::Avx2>()),
            _ => None,
        }
    }

    /// Only code that is inlined into `work` gains the newer instructions. The compiler inlines
    /// the smallest functions by itself; the others on the hot path are `#[inline(always)]`.
    #[inline(always)]
    pub(crate) fn run<R>(self, work: impl FnOnce() -> R) -> R {
        #[cfg(target_arch = "x86_64")]
        if let Some(avx2) = Level::new().as_avx2().filter(|_| self != Self::BASELINE) {
            return avx2.vectorize(work);
        }
        work()
    }

    /// As `run`, but `work` is compiled only once. Returns `None` on an old x86-64 processor.
    #[inline(always)]
    pub(crate) fn run_unless_old<R>(self, work: impl FnOnce() -> R) -> Option<R> {
        #[cfg(target_arch = "x86_64")]
        return Some(Level::new().as_avx2().filter(|_| self != Self::BASELINE)?.vectorize(work));
        #[cfg(not(target_arch = "x86_64"))]
        Some(work())
    }
}
