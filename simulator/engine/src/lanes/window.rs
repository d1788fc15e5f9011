//! The lanes' power, for those cycles of the record that have begun but are not yet digitised.

use super::set::Set;
use super::vector::Vector;

#[derive(Default)]
pub struct Window {
    /// The cycle of the first of them.
    pub start: usize,
    cycles: Vec<Vector>,
    /// The last call of [`Window::take`] gave out this many.
    taken: usize,
}

impl Window {
    pub fn clear(&mut self) {
        self.cycles.clear();
        (self.start, self.taken) = (0, 0);
    }

    /// From one cycle of the record up to another.
    #[inline(always)]
    pub fn cycles(&mut self, first: usize, end: usize) -> &mut [Vector] {
        if self.cycles.len() < end - self.start {
            self.cycles.resize(end - self.start, Vector::ZERO);
        }
        &mut self.cycles[first - self.start..end - self.start]
    }

    /// Returns the cycles up to `end`, which [`Window::drop_taken`] then removes.
    pub fn take(&mut self, end: usize) -> &mut [Vector] {
        self.taken = end - self.start;
        self.cycles(self.start, end)
    }

    pub fn drop_taken(&mut self) {
        self.start += self.cycles.drain(..std::mem::take(&mut self.taken)).len();
    }

    /// Adds `more` to each lane's own cycles, from its cycle in `firsts` plus `offset`. The window
    /// must reach that far.
    #[inline(never)]
    pub fn add_apart(&mut self, lanes: Set, firsts: &Vector, offset: usize, more: &[Vector]) {
        for lane in lanes {
            let first = offset.wrapping_add(firsts.0[lane] as usize) - self.start;
            for (sum, more) in self.cycles[first..].iter_mut().zip(more) {
                sum.0[lane] = sum.0[lane].wrapping_add(more.0[lane]);
            }
        }
    }
}
