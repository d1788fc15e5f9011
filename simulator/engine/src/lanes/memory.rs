//! The memory of a group of traces: a snapshot's, and over it the words that they have written.
//!
//! The request is kept as one more region. Each byte also says in which lanes it is a constant of
//! the program, so that a translation can rely on it.

use std::borrow::Cow;
use std::ops::RangeInclusive;

use super::block::Condition;
use super::set::Set;
use super::vector::{LANES, Vector};
use crate::bus::Bus;
use crate::host_cpu::Vectors;
use crate::word::Word;

/// What is known of a word, in whole bytes. The default is a known zero.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Tag {
    pub unknown: u32,
    /// Zero in the unknown bytes.
    pub value: u32,
}

impl Tag {
    pub fn new(value: u32, unknown: u32) -> Self {
        let unknown =
            u32::from_le_bytes(unknown.to_le_bytes().map(|b| if b == 0 { 0 } else { 255 }));
        Self { unknown, value: value & !unknown }
    }

    /// What is known of a word that may be either.
    pub fn or(self, other: Self) -> Self {
        Self::new(self.value, self.unknown | other.unknown | self.value ^ other.value)
    }
}

/// Bytes within a word.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Field {
    pub index: u32,
    pub region: u8,
    pub offset: u8,
    pub bytes: u8,
}

impl Field {
    /// `offset` counts from the start of the region.
    #[inline(always)]
    fn at(region: u8, offset: u32, bytes: u32) -> Self {
        Self { index: offset / 4, region, offset: offset as u8 % 4, bytes: bytes as u8 }
    }

    pub fn whole_word(self) -> Self {
        Self { offset: 0, bytes: 4, ..self }
    }

    #[inline(always)]
    pub fn shift(self) -> u32 {
        8 * u32::from(self.offset)
    }

    #[inline(always)]
    pub fn mask(self) -> u32 {
        u32::MAX.low(8 * u32::from(self.bytes)) << self.shift()
    }
}

#[derive(Clone, Copy)]
pub struct Cell {
    pub values: Vector,
    /// For each byte.
    known: [Set; 4],
}

impl Cell {
    /// Notes a store, of whose bytes those with a bit in `known` are constants.
    #[inline(always)]
    pub fn mark(&mut self, lanes: Set, field: Field, known: u8) {
        for byte in 0..field.bytes {
            let set = &mut self.known[usize::from(field.offset + byte) % 4];
            *set = if known >> byte & 1 != 0 { *set | lanes } else { *set - lanes };
        }
    }

    /// The bytes that are not a constant in every one of these lanes.
    #[inline(always)]
    fn unknown(&self, lanes: Set) -> u32 {
        u32::from_le_bytes(self.known.map(|known| if (lanes - known).is_empty() { 0 } else { 255 }))
    }
}

struct Region<'a> {
    start: u32,
    words: Cow<'a, [[u8; 4]]>,
    /// For each word, its place in [`Memory::cells`], or 0. Empty for flash.
    places: Box<[u32]>,
}

pub struct Memory<'a> {
    /// The last is the request.
    regions: Vec<Region<'a>>,
    /// The first is not used.
    cells: Vec<Cell>,
    /// The word that each of those stands for.
    origins: Vec<Field>,
    /// The bytes of the request that are not the same in all requests.
    varying: Vec<usize>,
}

impl<'a> Memory<'a> {
    /// Returns `None` if a memory does not start at a whole word.
    pub fn new(bus: &'a Bus, requests: &[&[u8]]) -> Option<Self> {
        let region = |start: u32, words: Cow<'a, [_]>, is_writable| {
            let places = vec![0; if is_writable { words.len() } else { 0 }].into();
            start.is_multiple_of(4).then_some(Region { start, words, places })
        };
        let mut first = requests.first()?.to_vec();
        let mut differences = vec![0; first.len()];
        for request in requests {
            for (difference, (a, b)) in differences.iter_mut().zip(first.iter().zip(*request)) {
                *difference |= a ^ b;
            }
        }
        let varying = (0..first.len()).filter(|&byte| differences[byte] != 0).collect();
        first.resize(first.len().next_multiple_of(4), 0);
        let regions = bus.contents().filter(|(_, bytes, _)| !bytes.is_empty());
        let regions = regions
            .map(|(start, bytes, is_writable)| {
                region(start, bytes.as_chunks().0.into(), is_writable)
            })
            .chain([region(0, first.as_chunks().0.to_vec().into(), true)]);
        let cells = vec![Cell { values: Vector::ZERO, known: [Set::NONE; 4] }];
        let regions = regions.collect::<Option<Vec<_>>>().filter(|all| all.len() < 256)?;
        Some(Self { regions, cells, origins: Vec::new(), varying })
    }

    /// Goes back to the snapshot, with a request for each lane.
    pub fn begin(&mut self, requests: &[&[u8]]) {
        for word in self.origins.drain(..) {
            self.regions[usize::from(word.region)].places[word.index as usize] = 0;
        }
        self.cells.truncate(1);
        for index in 0..self.varying.len() {
            let byte = self.varying[index];
            let field = self.request_byte(byte as u32);
            let cell = self.cell_mut(field);
            cell.mark(Set::ALL, field, 0);
            for (word, request) in cell.values.0.iter_mut().zip(requests) {
                *word = *word & !field.mask() | u32::from(request[byte]) << field.shift();
            }
        }
    }

    pub fn request_byte(&self, index: u32) -> Field {
        Field::at(self.regions.len() as u8 - 1, index, 1)
    }

    pub fn has_written(&self, addresses: RangeInclusive<u32>) -> bool {
        let stored = self.origins.iter().filter(|word| word.region != self.request_byte(0).region);
        let address = |word: &Field| self.regions[usize::from(word.region)].start + 4 * word.index;
        stored.map(address).any(|address| addresses.contains(&address))
    }

    /// Returns `None` for an address that is in no memory.
    pub fn locate(&self, address: u32, bytes: u32) -> Option<Field> {
        (0..self.request_byte(0).region).find_map(|region| self.locate_in(region, address, bytes))
    }

    #[inline(always)]
    fn locate_in(&self, region: u8, address: u32, bytes: u32) -> Option<Field> {
        let Region { start, words, .. } = &self.regions[usize::from(region)];
        let field = Field::at(region, address.wrapping_sub(*start), bytes);
        ((field.index as usize) < words.len()).then_some(field)
    }

    /// As `locate`, in a memory that has the timing and the terms of `region`, as RAM and FRAM do.
    #[inline(always)]
    pub fn locate_like(&self, region: u8, address: u32, bytes: u32) -> Option<Field> {
        self.locate_in(region, address, bytes).or_else(|| {
            let field = self.locate(address, bytes)?;
            (self.is_writable(region) && self.is_writable(field.region)).then_some(field)
        })
    }

    #[inline(always)]
    pub fn is_writable(&self, region: u8) -> bool {
        !self.regions[usize::from(region)].places.is_empty()
    }

    /// The start and the words of a region that cannot be written.
    #[inline(always)]
    pub fn constants(&self, region: u8) -> Option<(u32, &[[u8; 4]])> {
        let Region { start, words, places } = &self.regions[usize::from(region)];
        places.is_empty().then_some((*start, words))
    }

    /// The error is the snapshot's word, if no lane has written to it.
    #[inline(always)]
    pub fn cell(&self, field: Field) -> Result<&Cell, u32> {
        let Region { words, places, .. } = &self.regions[usize::from(field.region)];
        match places.get(field.index as usize) {
            None | Some(0) => Err(u32::from_le_bytes(words[field.index as usize])),
            Some(&place) => Ok(&self.cells[place as usize]),
        }
    }

    /// The whole word.
    #[inline(always)]
    pub fn word(&self, lane: usize, field: Field) -> u32 {
        self.cell(field).map_or_else(|word| word, |cell| cell.values.0[lane % LANES])
    }

    /// Not for flash.
    #[inline(always)]
    pub fn cell_mut(&mut self, field: Field) -> &mut Cell {
        let place = match self.regions[usize::from(field.region)].places[field.index as usize] {
            0 => self.add_cell(field),
            place => place as usize,
        };
        &mut self.cells[place]
    }

    #[inline(never)]
    fn add_cell(&mut self, field: Field) -> usize {
        let Region { words, places, .. } = &mut self.regions[usize::from(field.region)];
        let word = u32::from_le_bytes(words[field.index as usize]);
        places[field.index as usize] = self.cells.len() as u32;
        self.cells.push(Cell { values: Vector([word; LANES]), known: [Set::ALL; 4] });
        self.origins.push(field);
        self.cells.len() - 1
    }

    /// What these lanes know of the `bytes` of a word. The other bytes count as zero.
    #[inline(never)]
    pub fn tag(&self, lanes: Set, word: Field, bytes: u32) -> Tag {
        let value = self.word(lanes.leader(), word);
        let unknown = self.cell(word).map_or(0, |cell| {
            lanes.fold(cell.unknown(lanes), |unknown, lane| unknown | cell.values.0[lane] ^ value)
        });
        Tag::new(value & bytes, unknown & bytes)
    }

    #[inline(always)]
    pub fn meets_all<V: Vectors>(&self, lanes: Set, conditions: &[Condition]) -> bool {
        // A closure would not get the host's vector instructions.
        for condition in conditions {
            if !self.meets::<V>(lanes, condition) {
                return false;
            }
        }
        true
    }

    /// Whether [`Memory::tag`] gives the condition's.
    #[inline(always)]
    fn meets<V: Vectors>(&self, lanes: Set, condition: &Condition) -> bool {
        let Condition { word, bytes, tag } = *condition;
        match self.cell(word) {
            Err(value) => tag == Tag { unknown: 0, value: value & bytes },
            Ok(cell) => {
                let (unknown, known) = (cell.unknown(lanes) & bytes, bytes & !tag.unknown);
                let agrees = unknown & known == 0
                    && (known == 0
                        || (lanes - cell.values.those_with::<V>(known, tag.value)).is_empty());
                agrees && (unknown == tag.unknown || self.tag(lanes, word, bytes) == tag)
            }
        }
    }
}
