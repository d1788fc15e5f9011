//! MPY32, the hardware multiplier, without its fractional and saturating modes.
//!
//! The core does not wait for it. A word of the result that is read too early still has its old
//! value, and one that is not ready when the next operand is written never arrives.

use crate::fault::Cause;
use crate::secrets::{ChipSecrets, all_if};

pub const FIRST: u32 = 0x4c0;
pub const LAST: u32 = CONTROL;

/// MPY, MPYS, MAC and MACS. The address of the first operand chooses the operation.
const OP1: u32 = 0x4c0;
const OP2: u32 = 0x4c8;
const RESLO: u32 = 0x4ca;
const RESHI: u32 = 0x4cc;
const SUMEXT: u32 = 0x4ce;
/// The same four, each as a low and a high word.
const OP1_32: u32 = 0x4d0;
const OP2L: u32 = 0x4e0;
const OP2H: u32 = 0x4e2;
const RES0: u32 = 0x4e4;
const CONTROL: u32 = 0x4ec;

const SIGNED: u16 = 1;
const ACCUMULATE: u16 = 2;
/// MPYFRAC, MPYSAT and MPYDLYWRTEN.
const UNMODELLED: u16 = 1 << 2 | 1 << 3 | 1 << 8;

/// RES0 to RES3, SUMEXT and the carry.
type Outputs<T> = [T; 6];
const EXTENSION: usize = 4;
const CARRY: usize = 5;

/// Cycles from a write to each output, for a first operand of 16 bits and of 32.
const AFTER_OP2: [Outputs<u64>; 2] = [[3, 3, 4, 4, 3, 3], [3, 5, 6, 7, 7, 7]];
const AFTER_OP2L: [Outputs<u64>; 2] = [[3, 5, 6, 7, 7, 7], [3, 8, 10, 11, 11, 11]];
const AFTER_OP2H: [Outputs<u64>; 2] = [[0, 3, 4, 4, 4, 4], [0, 3, 5, 6, 6, 6]];

#[derive(Clone, Copy, Default)]
struct Factor {
    words: [u16; 2],
    wide: bool,
}

impl Factor {
    fn extended(self, signed: bool) -> u64 {
        let value = u32::from(self.words[1]) << 16 | u32::from(self.words[0]);
        match (self.wide, signed) {
            (false, false) => self.words[0].into(),
            (false, true) => self.words[0] as i16 as u64,
            (true, false) => value.into(),
            (true, true) => value as i32 as u64,
        }
    }
}

#[derive(Clone, Default)]
pub struct Multiplier {
    mode: u16,
    first: Factor,
    second: Factor,
    old: Outputs<u16>,
    new: Outputs<u16>,
    ready_at: Outputs<u64>,
    /// When OP2L was written, until OP2H follows.
    half_started: Option<u64>,
}

impl Multiplier {
    pub fn factor(&self, address: u32) -> Option<u32> {
        matches!(address, OP2 | OP2L | OP2H).then(|| self.first.extended(false) as u32)
    }

    pub fn read(&self, address: u32, now: u64) -> u16 {
        match address {
            ..OP2 => self.first.words[0],
            OP2 | OP2L => self.second.words[0],
            OP2H => self.second.words[1],
            RESLO => self.output(0, now),
            RESHI => self.output(1, now),
            SUMEXT => self.output(EXTENSION, now),
            OP1_32..OP2L => self.first.words[address as usize / 2 % 2],
            CONTROL => {
                self.output(CARRY, now)
                    | self.mode << 4
                    | u16::from(self.first.wide) << 6
                    | u16::from(self.second.wide) << 7
            }
            _ => self.output((address - RES0) as usize / 2, now),
        }
    }

    pub fn write(&mut self, address: u32, bytes: usize, value: u16, now: u64) -> Result<(), Cause> {
        if !address.is_multiple_of(2) {
            return Err(Cause::new(
                "it wrote a high byte of the multiplier, which is not modelled",
            ));
        }
        if address != OP2H {
            self.interrupt(now);
        }
        match address {
            ..OP2 => {
                self.mode = (address - OP1) as u16 / 2;
                (self.first.words[0], self.first.wide) = (self.operand(bytes, value), false);
            }
            OP1_32..OP2L => {
                let word = address as usize / 2 % 2;
                self.mode = (address - OP1_32) as u16 / 4;
                (self.first.words[word], self.first.wide) = (self.operand(bytes, value), word == 1);
            }
            OP2 => {
                (self.second.words[0], self.second.wide) = (self.operand(bytes, value), false);
                self.multiply(self.after(AFTER_OP2, now));
            }
            OP2L => {
                (self.second.words[0], self.second.wide) = (self.operand(bytes, value), true);
                self.half_started = Some(now);
                let mut ready_at = [u64::MAX; 6];
                ready_at[0] = self.after(AFTER_OP2L, now)[0]; // it needs no high word
                self.multiply(ready_at);
            }
            OP2H => {
                if let Some(start) = self.half_started.take() {
                    self.second.words[1] = self.operand(bytes, value);
                    let (low, high) = (self.after(AFTER_OP2L, start), self.after(AFTER_OP2H, now));
                    self.multiply(std::array::from_fn(|i| low[i].max(high[i])));
                }
            }
            RESLO => self.new[0] = value,
            RESHI => self.new[1] = value,
            SUMEXT => {}
            CONTROL if value & UNMODELLED != 0 => {
                return Err(Cause::new(
                    "it chose the multiplier's fractional, saturating or delayed mode, which is not modelled",
                ));
            }
            CONTROL => {
                (self.new[CARRY], self.mode) = (value & 1, value >> 4 & 3);
                (self.first.wide, self.second.wide) = (value & 1 << 6 != 0, value & 1 << 7 != 0);
            }
            _ => self.new[(address - RES0) as usize / 2] = value,
        }
        Ok(())
    }

    fn output(&self, index: usize, now: u64) -> u16 {
        if now >= self.ready_at[index] { self.new[index] } else { self.old[index] }
    }

    /// Keeps what has arrived by now.
    fn interrupt(&mut self, now: u64) {
        self.old = std::array::from_fn(|index| self.output(index, now));
        (self.new, self.ready_at, self.half_started) = (self.old, [0; 6], None);
    }

    fn operand(&self, bytes: usize, value: u16) -> u16 {
        if bytes == 1 && self.mode & SIGNED != 0 { value as i8 as u16 } else { value }
    }

    fn after(&self, delays: [Outputs<u64>; 2], start: u64) -> Outputs<u64> {
        delays[usize::from(self.first.wide)].map(|delay| start + delay)
    }

    fn multiply(&mut self, ready_at: Outputs<u64>) {
        let (signed, accumulate) = (self.mode & SIGNED != 0, self.mode & ACCUMULATE != 0);
        let product = self.first.extended(signed).wrapping_mul(self.second.extended(signed));
        let before = self.old[..4].iter().rfold(0, |sum, &word| sum << 16 | u64::from(word));
        let addend = if accumulate { before } else { 0 };
        let sum = product.wrapping_add(addend);

        // With two 16-bit operands, the sign and the carry are those of a 32-bit result.
        let unused_bits = if self.first.wide || self.second.wide { 0 } else { 32 };
        let (top, carry) = (product << unused_bits).overflowing_add(addend << unused_bits);
        let negative = signed && (top as i64) < 0;
        let extension = if signed { u16::from(negative).wrapping_neg() } else { carry.into() };
        let carry = if accumulate { carry } else { negative };

        let word = |index: u32| (sum >> (16 * index)) as u16;
        self.new = [word(0), word(1), word(2), word(3), extension, carry.into()];
        self.ready_at = ready_at;
    }
}

/// Which of the multiplier's registers hold anything secret.
#[derive(Default)]
pub struct MultiplierSecrets {
    accumulates: bool,
    first: bool,
    second: bool,
    results: [bool; 4],
}

impl ChipSecrets for MultiplierSecrets {
    fn follows(&self, address: u32) -> bool {
        (FIRST..=LAST).contains(&address)
    }

    fn read(&self, address: u32) -> u32 {
        all_if(match address & !1 {
            OP1..OP2 | OP1_32..OP2L => self.first,
            OP2 | OP2L | OP2H => self.second,
            RESLO..=SUMEXT | RES0..=CONTROL => self.results.contains(&true),
            _ => false,
        })
    }

    fn write(&mut self, address: u32, secret: u32) {
        let secret = secret != 0;
        let accumulates = |mode: u32| mode as u16 & ACCUMULATE != 0;
        match address {
            OP1..OP2 => (self.first, self.accumulates) = (secret, accumulates((address - OP1) / 2)),
            OP1_32..OP2L => {
                let high_word = address & 2 != 0;
                self.first = secret || high_word && self.first;
                self.accumulates = accumulates((address - OP1_32) / 4);
            }
            OP2 | OP2L | OP2H => {
                self.second = secret || address == OP2H && self.second;
                let carried = self.accumulates && self.results.contains(&true);
                self.results = [self.first || self.second || carried; 4];
            }
            RESLO | RESHI => self.results[(address - RESLO) as usize / 2] = secret,
            RES0..CONTROL => self.results[(address - RES0) as usize / 2] = secret,
            CONTROL => self.results[0] |= secret,
            _ => {}
        }
    }
}
