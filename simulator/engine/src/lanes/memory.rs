//! The memory of a group of traces: a snapshot's, and over it the words that they have written.

use std::ops::RangeInclusive;

use super::Set;
use super::word::Lanes;
use crate::bus::Bus;
use crate::host_cpu::Vectors;
use crate::numbers::Numbers;
use crate::word::{Shift, Word};

struct Region<'a> {
    start: u32,
    words: &'a [[u8; 4]],
    /// For each word, its place in [`Memory::written`], or 0. Empty for flash.
    places: Box<[u32]>,
}

pub struct Memory<'a, V: Vectors> {
    regions: Vec<Region<'a>>,
    /// The first is not used.
    written: Vec<Lanes<V>>,
    /// The region and the index of each of those.
    origins: Vec<(usize, usize)>,
}

/// Where some lanes' addresses lead.
#[derive(Clone, Copy)]
pub struct Location<V: Vectors> {
    region: usize,
    /// In words, in each lane.
    indices: Lanes<V>,
    /// The index, if all of those lanes have the same.
    common: Option<usize>,
    /// The lanes whose addresses are not in the leading lane's region.
    pub outside: Set,
}

impl<'a, V: Vectors> Memory<'a, V> {
    /// Returns `None` if a memory does not start at a whole word.
    pub fn new(bus: &'a Bus) -> Option<Self> {
        let region = |(start, bytes, is_writable): (u32, &'a [u8], bool)| {
            let words = bytes.as_chunks().0;
            let places = vec![0; if is_writable { words.len() } else { 0 }].into();
            (start % 4 == 0).then_some(Region { start, words, places })
        };
        let regions = bus.contents().filter(|(_, bytes, _)| !bytes.is_empty()).map(region);
        let regions = regions.collect::<Option<_>>()?;
        Some(Self { regions, written: vec![Lanes::ZERO], origins: Vec::new() })
    }

    /// Goes back to the snapshot.
    pub fn restore(&mut self) {
        for (region, index) in self.origins.drain(..) {
            self.regions[region].places[index] = 0;
        }
        self.written.truncate(1);
    }

    pub fn has_written(&self, addresses: RangeInclusive<u32>) -> bool {
        let address =
            |&(region, index): &(usize, usize)| self.regions[region].start + 4 * index as u32;
        self.origins.iter().map(address).any(|address| addresses.contains(&address))
    }

    /// Returns `None` if the leading lane's address is in no memory.
    #[inline(always)]
    pub fn locate(&self, lanes: Set, leading: u32, address: Lanes<V>) -> Option<Location<V>> {
        for (region, Region { start, words, .. }) in self.regions.iter().enumerate() {
            let index = leading.wrapping_sub(*start) >> 2;
            if (index as usize) < words.len() {
                let indices = address.minus(*start) >> 2;
                if (indices.differences(index) & lanes).is_empty() {
                    let common = Some(index as usize);
                    return Some(Location { region, indices, common, outside: Set::NONE });
                }
                let outside = indices.is_below(words.len() as u32).differences(1) & lanes;
                return Some(Location { region, indices, common: None, outside });
            }
        }
        None
    }

    /// The whole word.
    #[inline(always)]
    pub fn read(&self, at: Location<V>) -> Lanes<V> {
        let Region { words, places, .. } = &self.regions[at.region];
        let Some(index) = at.common else { return self.gather(at.region, &at.indices) };
        match places.get(index) {
            None | Some(0) => u32::from_le_bytes(words[index]).into(),
            Some(&place) => self.written[place as usize],
        }
    }

    #[inline(never)]
    fn gather(&self, region: usize, indices: &Lanes<V>) -> Lanes<V> {
        let region = &self.regions[region];
        Lanes::of_each(|lane| self.word_of(lane, region, indices.of(lane) as usize).unwrap_or(0))
    }

    pub fn writable_word(&self, lane: usize, address: u32) -> Option<u32> {
        let mut writable = self.regions.iter().filter(|region| !region.places.is_empty());
        writable.find_map(|region| {
            self.word_of(lane, region, address.wrapping_sub(region.start) as usize / 4)
        })
    }

    #[inline(always)]
    fn word_of(&self, lane: usize, region: &Region, index: usize) -> Option<u32> {
        match region.places.get(index) {
            None | Some(0) => region.words.get(index).map(|&word| u32::from_le_bytes(word)),
            Some(&place) => Some(self.written[place as usize].of(lane)),
        }
    }

    /// Changes `bytes` bytes of the word, from the one at `address`. Returns `None` for flash.
    #[inline(always)]
    pub fn write(
        &mut self,
        lanes: Set,
        at: Location<V>,
        (address, bytes): (Lanes<V>, u32),
        value: Lanes<V>,
    ) -> Option<()> {
        let shift = (address & 3) << 3;
        let kept = !Lanes::from(u32::MAX.low(8 * bytes)).shift(Shift::Left, shift);
        let value = value.shift(Shift::Left, shift);
        let Some(index) = at.common else {
            return self.scatter(lanes - at.outside, at.region, &[at.indices, kept, value]);
        };
        let word = self.word_mut(at.region, index)?;
        word.take(lanes, *word & kept | value);
        Some(())
    }

    #[inline(never)]
    fn scatter(&mut self, lanes: Set, region: usize, parts: &[Lanes<V>; 3]) -> Option<()> {
        for lane in lanes {
            let [index, kept, value] = [0, 1, 2].map(|part| parts[part].of(lane));
            let word = self.word_mut(region, index as usize)?.lane_mut(lane);
            *word = *word & kept | value;
        }
        Some(())
    }

    #[inline(always)]
    fn word_mut(&mut self, region: usize, index: usize) -> Option<&mut Lanes<V>> {
        let place = match *self.regions[region].places.get(index)? {
            0 => self.copy_word(region, index),
            place => place as usize,
        };
        Some(&mut self.written[place])
    }

    #[inline(never)]
    fn copy_word(&mut self, region: usize, index: usize) -> usize {
        let Region { words, places, .. } = &mut self.regions[region];
        let word = u32::from_le_bytes(words[index]);
        places[index] = self.written.len() as u32;
        self.written.push(Lanes::of_each(|_| word));
        self.origins.push((region, index));
        self.written.len() - 1
    }
}
