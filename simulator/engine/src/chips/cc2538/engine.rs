//! The AES engine, a cycle at a time: its key store, its two DMA channels, and ECB and CBC with
//! 128-bit keys. docs/hardware-aes.md says what TI documents and what is assumed.

use std::ops::Range;

use super::aes::{self, Block, States};
use crate::bus::Bus;
use crate::chips::Written;
use crate::fault::Cause;
use crate::observer::{Access, Background};

pub const REGISTERS: Range<u32> = 0x4008_b000..0x4008_b800;
pub const IV: Range<u32> = 0x4008_b540..0x4008_b550;
pub const DMAC_CH0_EXTADDR: u32 = 0x4008_b004;
pub const DMAC_CH1_EXTADDR: u32 = 0x4008_b024;
const DMAC_CH0_CTRL: u32 = 0x4008_b000;
const DMAC_CH0_DMALENGTH: u32 = 0x4008_b00c;
const DMAC_STATUS: u32 = 0x4008_b018;
const DMAC_SWRES: u32 = 0x4008_b01c;
const DMAC_CH1_CTRL: u32 = 0x4008_b020;
const DMAC_CH1_DMALENGTH: u32 = 0x4008_b02c;
const KEY_STORE_WRITE_AREA: u32 = 0x4008_b400;
const KEY_STORE_WRITTEN_AREA: u32 = 0x4008_b404;
const KEY_STORE_SIZE: u32 = 0x4008_b408;
const KEY_STORE_READ_AREA: u32 = 0x4008_b40c;
const AES_CTRL: u32 = 0x4008_b550;
const AES_C_LENGTH_0: u32 = 0x4008_b554;
const AES_C_LENGTH_1: u32 = 0x4008_b558;
const CTRL_ALG_SEL: u32 = 0x4008_b700;
const CTRL_SW_RESET: u32 = 0x4008_b740;
const CTRL_INT_CFG: u32 = 0x4008_b780;
const CTRL_INT_EN: u32 = 0x4008_b784;
const CTRL_INT_CLR: u32 = 0x4008_b788;
const CTRL_INT_STAT: u32 = 0x4008_b790;

const TO_KEY_STORE: u32 = 1;
const TO_AES: u32 = 2;
const SIZE_128: u32 = 1;
const ENCRYPT: u32 = 1 << 2;
const CBC: u32 = 1 << 5;
/// CTR, CBC-MAC, GCM, CCM, and saving the context.
const OTHER_MODES: u32 = 0x3fff_ffc0;
const RESULT_AV: u32 = 1;
const DMA_IN_DONE: u32 = 1 << 1;
const KEY_ST_RD_ERR: u32 = 1 << 29;
const KEY_ST_WR_ERR: u32 = 1 << 30;
const DMA_BUS_ERR: u32 = 1 << 31;

// Assumed, in cycles. A block takes one to load, its ten rounds, and one to unload.
const ROUND_CYCLES: i32 = 3;
const BLOCK_CYCLES: i32 = 2 + 10 * ROUND_CYCLES;
const KEY_READ_CYCLES: u32 = 4;
/// Before a burst's four words, which take one each.
const BURST_DELAY: usize = 2;

const IN: usize = 0;
const OUT: usize = 1;

#[derive(Clone, Copy, Default)]
struct Channel {
    control: u32,
    address: u32,
    left: u32,
}

impl Channel {
    fn is_active(self) -> bool {
        self.control & 1 != 0 && self.left != 0
    }
}

/// One block on its way to or from memory.
#[derive(Clone, Copy)]
struct Burst {
    channel: usize,
    cycle: usize,
    block: Block,
}

/// One block in the cipher.
#[derive(Clone)]
struct Pass {
    states: States,
    result: Block,
    /// Negative while the key for decryption is computed.
    cycle: i32,
}

#[derive(Clone, Default)]
pub struct Engine {
    destination: u32,
    events: u32,
    /// The two events that are not errors are seen only as enabled, level interrupts.
    level: u32,
    enabled: u32,

    channels: [Channel; 2],
    burst: Option<Burst>,

    areas: [Option<Block>; 8],
    /// As written, if it was. It is 128 bits after reset.
    key_size: Option<u32>,
    write_areas: u32,
    read_area: u32,
    read_wait: u32,

    key: Option<Block>,
    has_decryption_key: bool,
    mode: u32,
    iv: Block,
    length: u32,
    blocks_left: u64,
    input: Option<Block>,
    pass: Option<Pass>,
    state: Block,
    output: Option<Block>,
}

fn word(block: &mut Block, index: usize) -> &mut [u8; 4] {
    block[4 * index..].first_chunk_mut().expect("a block has four words")
}

fn channel_at(address: u32) -> usize {
    usize::from(address >= DMAC_CH1_CTRL)
}

fn require(holds: bool, otherwise: &str) -> Result<(), Cause> {
    if holds { Ok(()) } else { Err(Cause::new(otherwise)) }
}

impl Engine {
    pub fn read(&mut self, address: u32) -> Option<u32> {
        let channel = self.channels[channel_at(address)];
        Some(match address {
            CTRL_INT_STAT => self.events & (!3 | (self.enabled * self.level)),
            DMAC_CH0_CTRL | DMAC_CH1_CTRL => channel.control,
            DMAC_CH0_EXTADDR | DMAC_CH1_EXTADDR => channel.address,
            DMAC_CH0_DMALENGTH | DMAC_CH1_DMALENGTH => channel.left,
            DMAC_STATUS => {
                let [reads, writes] = self.channels.map(|channel| u32::from(channel.is_active()));
                reads | writes << 1 | u32::from(self.events & DMA_BUS_ERR != 0) << 17
            }
            KEY_STORE_WRITE_AREA => self.write_areas,
            KEY_STORE_WRITTEN_AREA => self.written_areas(),
            KEY_STORE_SIZE => self.key_size.unwrap_or(SIZE_128),
            KEY_STORE_READ_AREA => self.read_area | u32::from(self.read_wait != 0) << 31,
            AES_CTRL => {
                let size = if self.key.is_some() { SIZE_128 << 3 } else { 0 };
                self.mode | size | u32::from(self.pass.is_none()) << 31
            }
            CTRL_ALG_SEL => self.destination,
            CTRL_INT_CFG => self.level,
            CTRL_INT_EN => self.enabled,
            DMAC_SWRES | AES_C_LENGTH_0 | AES_C_LENGTH_1 | CTRL_SW_RESET | CTRL_INT_CLR => 0,
            _ if IV.contains(&address) => u32::from_le_bytes(*self.iv_word(address)),
            _ => return None,
        })
    }

    pub fn write(&mut self, address: u32, value: u32) -> Written {
        let channel = channel_at(address);
        match address {
            DMAC_CH0_CTRL | DMAC_CH1_CTRL => self.channels[channel].control = value & 3,
            DMAC_CH0_EXTADDR | DMAC_CH1_EXTADDR => self.channels[channel].address = value,
            DMAC_CH0_DMALENGTH | DMAC_CH1_DMALENGTH => {
                return Some(self.start_transfer(channel, value & 0xffff));
            }
            DMAC_SWRES | CTRL_SW_RESET if value & 1 == 0 => {}
            DMAC_SWRES => self.stop_transfers(),
            CTRL_SW_RESET => (self.events, self.areas) = (0, [None; 8]),
            KEY_STORE_WRITE_AREA => self.write_areas = value & 0xff,
            KEY_STORE_WRITTEN_AREA => {
                (0..8)
                    .filter(|area| value >> area & 1 != 0)
                    .for_each(|area| self.areas[area] = None);
            }
            KEY_STORE_SIZE => (self.key_size, self.areas) = (Some(value & 3), [None; 8]),
            CTRL_ALG_SEL => return Some(self.select(value)),
            CTRL_INT_CFG => self.level = value & 1,
            CTRL_INT_EN => self.enabled = value & 3,
            CTRL_INT_CLR => self.events &= !value,
            KEY_STORE_READ_AREA | AES_CTRL | AES_C_LENGTH_0 | AES_C_LENGTH_1 => {
                return Some(self.write_context(address, value));
            }
            _ => return IV.contains(&address).then(|| self.write_context(address, value)),
        }
        Some(Ok(()))
    }

    /// The key, the IV, the mode or the length.
    fn write_context(&mut self, address: u32, value: u32) -> Result<(), Cause> {
        require(
            self.pass.is_none(),
            "it changed the AES engine's set-up in the middle of a block",
        )?;
        match address {
            KEY_STORE_READ_AREA => (self.read_area, self.read_wait) = (value & 15, KEY_READ_CYCLES),
            AES_CTRL => {
                require(
                    value & OTHER_MODES == 0,
                    "it asked the AES engine for more than ECB or CBC, which is not modelled",
                )?;
                self.mode = value & (ENCRYPT | CBC);
            }
            AES_C_LENGTH_0 => {
                require(
                    value.is_multiple_of(16),
                    "it gave the AES engine part of a block as its length",
                )?;
                self.length = value;
            }
            AES_C_LENGTH_1 => require(value == 0, "it gave the AES engine a length of over 4 GB")?,
            _ => *self.iv_word(address) = value.to_le_bytes(),
        }
        if (AES_CTRL..=AES_C_LENGTH_1).contains(&address) {
            // A length of 0 has no end.
            self.blocks_left = if self.length == 0 { u64::MAX } else { (self.length / 16).into() };
        }
        Ok(())
    }

    fn iv_word(&mut self, address: u32) -> &mut [u8; 4] {
        word(&mut self.iv, (address - IV.start) as usize / 4)
    }

    fn written_areas(&self) -> u32 {
        (0..8).map(|area| u32::from(self.areas[area].is_some()) << area).sum()
    }

    fn select(&mut self, destination: u32) -> Result<(), Cause> {
        require(
            destination <= TO_AES,
            "it sent the AES engine's DMA to the hash, a tag or two places (CTRL_ALG_SEL), which is not modelled",
        )?;
        require(
            destination == self.destination || self.channels.iter().all(|one| !one.is_active()),
            "it changed CTRL_ALG_SEL before the AES engine's DMA had finished",
        )?;
        self.destination = destination;
        Ok(())
    }

    fn start_transfer(&mut self, channel: usize, bytes: u32) -> Result<(), Cause> {
        let Channel { control, address, left } = self.channels[channel];
        require(
            left == 0,
            "it restarted one of the AES engine's DMA channels before it had finished",
        )?;
        if bytes == 0 {
            return Ok(());
        }
        require(control & 1 != 0, "it gave a length to a DMA channel that is not enabled")?;
        match (self.destination, channel) {
            (TO_KEY_STORE, IN) => {
                let size = self.key_size.unwrap_or(SIZE_128);
                require(
                    size == SIZE_128,
                    "it stored a key that is not of 128 bits, which is not modelled",
                )?;
                require(address % 4 == 0, "it stored a key from an address that is not aligned")?;
                let areas = self.write_areas;
                let in_a_row = (areas + (areas & areas.wrapping_neg())) & areas == 0;
                if !in_a_row
                    || bytes != 16 * areas.count_ones()
                    || areas & self.written_areas() != 0
                {
                    self.events |= KEY_ST_WR_ERR | DMA_IN_DONE | RESULT_AV;
                    return Ok(());
                }
            }
            (TO_AES, _) => {
                require(bytes.is_multiple_of(16), "it gave the AES engine's DMA part of a block")?;
                require(
                    self.key.is_some() || self.read_wait != 0,
                    "it started the AES engine with no key read from the store (KEY_STORE_READ_AREA)",
                )?;
            }
            _ => {
                return Err(Cause::new(
                    "it started a DMA channel that leads nowhere (CTRL_ALG_SEL)",
                ));
            }
        }
        self.channels[channel].left = bytes;
        Ok(())
    }

    fn stop_transfers(&mut self) {
        (self.channels, self.burst) = Default::default();
    }

    /// Whether a cycle would change anything.
    pub fn has_work(&self) -> bool {
        let passing = self.pass.as_ref().is_some_and(|pass| !self.is_held(pass));
        self.read_wait != 0 || passing || self.can_start_pass() || self.next_burst().is_some()
    }

    pub fn cycle(&mut self, bus: &mut Bus, report: &mut dyn FnMut(Background)) {
        self.run_cipher(report);
        self.run_dma(bus, report);
        if self.read_wait == 1 {
            self.key = self.areas.get(self.read_area as usize).copied().flatten();
            self.has_decryption_key = false;
            self.events |=
                if self.key.is_none() && self.read_area != 8 { KEY_ST_RD_ERR } else { 0 };
        }
        self.read_wait = self.read_wait.saturating_sub(1);
    }

    fn can_start_pass(&self) -> bool {
        let is_set_up = self.key.is_some() && self.read_wait == 0 && self.blocks_left != 0;
        is_set_up && self.input.is_some() && self.pass.is_none()
    }

    /// A result stays in the cipher until the last one has been taken.
    fn is_held(&self, pass: &Pass) -> bool {
        pass.cycle == BLOCK_CYCLES - 1 && self.output.is_some()
    }

    fn start_pass(&mut self) -> Option<Pass> {
        let (key, input) = (self.key?, self.input.take()?);
        let chain = if self.mode & CBC != 0 { self.iv } else { [0; 16] };
        self.blocks_left -= 1;
        let (pass, ciphertext) = if self.mode & ENCRYPT != 0 {
            let states = aes::encrypt(key, aes::xor(input, chain));
            (Pass { states, result: states[10], cycle: 0 }, states[10])
        } else {
            let states = aes::decrypt(key, input);
            let was_ready = std::mem::replace(&mut self.has_decryption_key, true);
            let cycle = if was_ready { 0 } else { -BLOCK_CYCLES };
            (Pass { states, result: aes::xor(states[10], chain), cycle }, input)
        };
        if self.mode & CBC != 0 {
            self.iv = ciphertext;
        }
        Some(pass)
    }

    fn run_cipher(&mut self, report: &mut dyn FnMut(Background)) {
        if self.can_start_pass() {
            self.pass = self.start_pass();
        }
        let Some(pass) = &mut self.pass else { return };
        if pass.cycle >= 0 && pass.cycle % ROUND_CYCLES == 0 {
            let next = pass.states[(pass.cycle / ROUND_CYCLES) as usize];
            let changed = u128::from_le_bytes(aes::xor(self.state, next));
            report(Background::Register { changed_bits: changed.count_ones() });
            self.state = next;
        }
        if pass.cycle < BLOCK_CYCLES - 1 {
            pass.cycle += 1;
        } else if self.output.is_none() {
            (self.output, self.pass) = (Some(pass.result), None);
        }
    }

    fn next_burst(&self) -> Option<Burst> {
        let fresh = |channel: usize, block| {
            self.channels[channel].is_active().then_some(Burst { channel, cycle: 0, block })
        };
        self.burst
            .or_else(|| fresh(OUT, self.output?))
            .or_else(|| fresh(IN, [0; 16]).filter(|_| self.input.is_none()))
    }

    fn run_dma(&mut self, bus: &mut Bus, report: &mut dyn FnMut(Background)) {
        let Some(mut burst) = self.next_burst() else { return };
        if let Some(index) = burst.cycle.checked_sub(BURST_DELAY) {
            let (channel, bytes) =
                (&mut self.channels[burst.channel], word(&mut burst.block, index));
            let address = channel.address;
            let moved = if burst.channel == IN {
                bus.memory(address, 4)
                    .map(|from| bytes.copy_from_slice(from))
                    .and(Some(Access::Read))
            } else {
                bus.ram_mut(address, 4).map(|to| to.copy_from_slice(bytes)).and(Some(Access::Write))
            };
            let Some(access) = moved else {
                self.events |= DMA_BUS_ERR | RESULT_AV;
                return self.stop_transfers();
            };
            report(Background::Transfer { access, address, value: u32::from_le_bytes(*bytes) });
            (channel.address, channel.left) = (address.wrapping_add(4), channel.left - 4);
        }
        burst.cycle += 1;
        self.burst = (burst.cycle < BURST_DELAY + 4).then_some(burst);
        if self.burst.is_none() {
            self.end_burst(burst);
        }
    }

    fn end_burst(&mut self, Burst { channel, block, .. }: Burst) {
        let events = if channel == OUT {
            self.output = None;
            RESULT_AV
        } else if self.destination == TO_KEY_STORE {
            if let Some(area) = self.areas.get_mut(self.write_areas.trailing_zeros() as usize) {
                *area = Some(block);
            }
            self.write_areas &= self.write_areas.wrapping_sub(1);
            DMA_IN_DONE | RESULT_AV
        } else {
            self.input = Some(block);
            DMA_IN_DONE
        };
        if self.channels[channel].left == 0 {
            self.events |= events;
        }
    }
}
