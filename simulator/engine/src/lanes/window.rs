//! The lanes' power, for those cycles of the record that have begun but are not yet digitised.

use super::set::Set;
use super::vector::Vector;

#[derive(Default)]
pub struct Window {
    /// The cycle of the record that `cycles` begins with.
    start: usize,
    cycles: Vec<Vector>,
    /// Where the cycles that have been taken end.
    pub taken: usize,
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

    /// Returns the next cycles, up to `end`.
    pub fn take(&mut self, end: usize) -> &mut [Vector] {
        let first = std::mem::replace(&mut self.taken, end);
        self.cycles(first, end)
    }

    /// It waits until that is worth moving the others for, since one lane may be far ahead.
    pub fn drop_taken(&mut self) {
        if 2 * (self.taken - self.start) >= self.cycles.len() {
            self.start += self.cycles.drain(..self.taken - self.start).len();
        }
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
