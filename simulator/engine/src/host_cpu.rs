//! Chooses the host's instructions at run time, so that one build serves old and new computers.
//!
//! Every choice runs the same source, and gives the same bits: see `numbers.rs`.

use fearless_simd::{Level, Simd};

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
    const TOKEN: Self;
    const ZERO: Self::u32s;
    const ONE: Self::u32s;
}

macro_rules! vectors {
    ($($vectors:ident of $words:literal),+) => {$(
        // SAFETY: see `Vectors`. A vector has the layout of an array.
        #[cfg(target_arch = "x86_64")]
        impl Vectors for fearless_simd::$vectors {
            const TOKEN: Self = unsafe { Self::assume_supported() };
            const ZERO: Self::u32s = unsafe { std::mem::transmute([0u32; $words]) };
            const ONE: Self::u32s = unsafe { std::mem::transmute([1u32; $words]) };
        }
    )+};
}

vectors!(Avx2 of 8, Avx512 of 16);

/// Asks for a cache line early.
#[inline(always)]
pub fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it reads nothing, and every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(_address.cast());
    }
}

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
