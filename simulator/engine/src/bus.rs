//! The address space: flash or FRAM, RAM, and everything else handed to the chip's peripherals.
//!
//! Addresses are those of an ELF file, so an AVR's data space starts at 0x800000.

use std::sync::Arc;

use crate::board::Board;
use crate::chips::{self, Chip};
use crate::fault::Cause;
use crate::observer::Background;
use crate::wires::{Clock, Wires};
use crate::word::Word;

/// The cycles that a chip's memory system adds to those of its core.
#[derive(Clone, Copy)]
pub struct MemoryTiming {
    /// For a load straight after a store, while the RAM is still being written.
    pub load_after_store: u32,
    /// For the bus matrix to grant an idle bus. A single store is buffered, and does not wait.
    pub idle_bus: u32,
    /// Whether it has a cache for data in flash. That saves only wait states, so it adds no cycles.
    pub flash_cache: bool,
}

#[derive(Clone)]
pub struct Bus {
    pub flash_start: u32,
    /// Shared by all copies, since it cannot change. Empty on a chip that has FRAM instead.
    pub flash: Arc<[u8]>,
    /// At `flash_start`. Empty on a chip that has flash.
    pub fram: Box<[u8]>,
    ram_start: u32,
    ram: Box<[u8]>,
    /// More RAM, wherever a program that is for no board has its data.
    pub extra: Vec<(u32, Box<[u8]>)>,
    /// `None` for a core alone.
    pub chip: Option<Box<dyn Chip>>,
    pub timing: MemoryTiming,
    pub wires: Wires,
}

/// RAM is not zero at power-up, and start-up code that relies on that should fail here too.
const RAM_AT_POWER_UP: u8 = 0xa5;
const ERASED_FLASH: u8 = 0xff;

fn span(start: u32, address: u32, length: usize) -> std::ops::Range<usize> {
    let offset = address.wrapping_sub(start) as usize;
    offset..offset.saturating_add(length)
}

impl Bus {
    /// `image` is what a programmer would write, from the start of flash.
    pub fn new(board: &Board, image: &[u8]) -> Result<Self, String> {
        if image.len() > board.flash_bytes as usize {
            return Err(format!(
                "an image of {} bytes does not fit {} of flash",
                image.len(),
                board.flash_bytes
            ));
        }
        let mut program = image.to_vec();
        program.resize(board.flash_bytes as usize, ERASED_FLASH);
        let (flash, fram) = if board.fram { (vec![], program) } else { (program, vec![]) };
        let chip = chips::new(board, &flash)?;
        Ok(Self {
            flash_start: board.flash_start,
            flash: flash.into(),
            fram: fram.into(),
            ram_start: board.ram_start,
            ram: vec![RAM_AT_POWER_UP; board.ram_bytes as usize].into(),
            extra: Vec::new(),
            chip,
            timing: chips::memory_timing(&board.chip),
            wires: Wires::new(board.clock_hz, board.baud),
        })
    }

    /// Takes the state of a copy of this bus, without allocating RAM again.
    pub fn restore(&mut self, snapshot: &Self) {
        self.ram.copy_from_slice(&snapshot.ram);
        self.fram.copy_from_slice(&snapshot.fram);
        self.extra.clone_from(&snapshot.extra);
        self.chip = snapshot.chip.clone();
        self.wires.clone_from(&snapshot.wires);
    }

    /// RAM, flash or FRAM, with no side effect.
    #[inline(always)]
    pub fn memory(&self, address: u32, length: usize) -> Option<&[u8]> {
        self.ram
            .get(span(self.ram_start, address, length))
            .or_else(|| self.flash.get(span(self.flash_start, address, length)))
            .or_else(|| self.fram.get(span(self.flash_start, address, length)))
            .or_else(|| {
                self.extra.iter().find_map(|(start, ram)| ram.get(span(*start, address, length)))
            })
    }

    /// Returns 1 or 0.
    #[inline(always)]
    pub fn is_flash<W: Word>(&self, address: W) -> W {
        if !W::HAS_SECRETS {
            return address.minus(self.flash_start).is_below(self.flash.len() as u32);
        }
        // Comparing with each end shows when the secret bits make no difference.
        let end = self.flash_start.saturating_add(self.flash.len() as u32);
        !address.is_below(self.flash_start) & address.is_below(end)
    }

    /// The aligned word of memory that holds the byte at `address`. `None` if that is no memory.
    #[inline(always)]
    pub fn word_around(&self, address: u32, word_bytes: u32) -> Option<u32> {
        let (length, mut word) = (word_bytes as usize, [0; 4]);
        let Some(memory) = self.memory(address - address % word_bytes, length) else {
            return self.partial_word_around(address, word_bytes);
        };
        word[..length].copy_from_slice(memory);
        Some(u32::from_le_bytes(word))
    }

    /// A program's section may end within a word. The rest reads as zero.
    #[inline(never)]
    fn partial_word_around(&self, address: u32, word_bytes: u32) -> Option<u32> {
        self.memory(address, 1)?;
        let byte = |lane| self.memory(address - address % word_bytes + lane, 1).map_or(0, |b| b[0]);
        Some((0..word_bytes).map(|lane| u32::from(byte(lane)) << (8 * lane)).sum())
    }

    /// RAM or FRAM.
    #[inline(always)]
    pub fn ram_mut(&mut self, address: u32, length: usize) -> Option<&mut [u8]> {
        self.ram
            .get_mut(span(self.ram_start, address, length))
            .or_else(|| self.fram.get_mut(span(self.flash_start, address, length)))
            .or_else(|| {
                self.extra
                    .iter_mut()
                    .find_map(|(start, ram)| ram.get_mut(span(*start, address, length)))
            })
    }

    /// The start and the bytes of each memory, and whether it can be written.
    pub fn contents(&self) -> impl Iterator<Item = (u32, &[u8], bool)> {
        let extra = self.extra.iter().map(|(start, ram)| (*start, &**ram, true));
        let (ram, flash) = (self.ram_start, self.flash_start);
        [(ram, &*self.ram, true), (flash, &*self.flash, false), (flash, &*self.fram, true)]
            .into_iter()
            .chain(extra)
    }

    /// The start and the size of each memory that can be written.
    pub fn writable(&self) -> impl Iterator<Item = (u32, usize)> {
        self.contents().filter(|memory| memory.2).map(|(start, bytes, _)| (start, bytes.len()))
    }

    /// The addresses of each memory.
    pub fn memories(&self) -> impl Iterator<Item = std::ops::Range<u32>> {
        let all = self.writable().chain([(self.flash_start, self.flash.len())]);
        all.map(|(start, bytes)| start..start.saturating_add(bytes as u32))
    }

    /// Brings the chip's own work up to the present. Returns what it did, and how many cycles ago.
    #[inline(never)]
    pub fn run_background(&mut self) -> Vec<(usize, Background)> {
        let (now, mut done) = (self.wires.clock.now, Vec::new());
        let Some(mut chip) = self.chip.take() else { return done };
        while let Some(cycle) = self.wires.background.filter(|&cycle| cycle < now) {
            let mut report = |work| done.push(((now - cycle) as usize, work));
            self.wires.background = chip.background_cycle(self, &mut report).then_some(cycle + 1);
        }
        self.chip = Some(chip);
        done
    }

    #[inline(never)]
    fn read_peripheral(&mut self, address: u32, bytes: usize) -> Result<u32, Cause> {
        let value = self.chip.as_mut().and_then(|chip| chip.read(address, bytes, &mut self.wires));
        value.ok_or_else(|| self.nothing_at("read", address))
    }

    #[inline(never)]
    fn write_peripheral(&mut self, address: u32, bytes: usize, value: u32) -> Result<(), Cause> {
        let chip = self.chip.as_mut();
        let outcome = chip.and_then(|chip| chip.write(address, bytes, value, &mut self.wires));
        outcome.unwrap_or_else(|| Err(self.nothing_at("wrote", address)))
    }

    #[cold]
    fn nothing_at(&self, verb: &str, address: u32) -> Cause {
        const NEAR: u32 = 0x1000;
        let ram_end = self.ram_start + self.ram.len() as u32;
        let likely = if self.memory(address, 1).is_some()
            && address.wrapping_sub(self.ram_start) >= self.ram.len() as u32
        {
            "which is flash: a pointer to constant data?"
        } else if address < NEAR {
            "where there is nothing: a null pointer?"
        } else if self.ram_start.wrapping_sub(address) < NEAR {
            "just below RAM: a stack overflow?"
        } else if address.abs_diff(ram_end) < NEAR {
            "past the end of RAM: a buffer overrun, or an image for a larger chip?"
        } else {
            "where nothing is modelled: a wild pointer, or a peripheral that the simulator lacks"
        };
        Cause::new(format!("it {verb} {address:#010x}, {likely}"))
    }
}

/// A running core's access to the bus, with its own copy of the clock.
pub struct Port<'a> {
    pub bus: &'a mut Bus,
    pub clock: &'a mut Clock,
}

impl Port<'_> {
    #[inline(always)]
    pub fn read(&mut self, address: u32, bytes: u32) -> Result<u32, Cause> {
        let (length, mut word) = (bytes as usize, [0; 4]);
        let Some(memory) = self.bus.memory(address, length) else {
            return Ok(self.lend_clock(|bus| bus.read_peripheral(address, length))?.low(8 * bytes));
        };
        word[..length].copy_from_slice(memory);
        Ok(u32::from_le_bytes(word))
    }

    #[inline(always)]
    pub fn write(&mut self, address: u32, bytes: u32, value: u32) -> Result<(), Cause> {
        let length = bytes as usize;
        let Some(memory) = self.bus.ram_mut(address, length) else {
            return self.lend_clock(|bus| bus.write_peripheral(address, length, value));
        };
        memory.copy_from_slice(&value.to_le_bytes()[..length]);
        Ok(())
    }

    /// The peripherals may bring the deadline forward.
    #[inline(always)]
    fn lend_clock<R>(&mut self, access: impl FnOnce(&mut Bus) -> R) -> R {
        self.bus.wires.clock.now = self.clock.now;
        let result = access(self.bus);
        self.clock.deadline = self.bus.wires.clock.deadline;
        result
    }
}
