//! Translates loads and stores. `None` means that only the plain path can make one.
//!
//! Lanes share the serial line, which is therefore run here. Each has its own other peripherals.

use super::block::{Action, Condition, Slot};
use super::graph;
use super::memory::Field;
use super::symbol::Symbol;
use super::translator::Translator;
use crate::bus::Port;
use crate::chips::Chip;
use crate::domain::Decision;
use crate::wires::Wires;
use crate::word::Word;

/// It stands for a byte of the request or the reply, to see that the UART passes that on unchanged.
const PROBE: u8 = 0xa5;

/// A word of memory that the block has used.
pub struct Seen {
    /// In the lane that the translation follows.
    value: u32,
    unknown: u32,
    /// The bytes that it has read or written.
    bytes: u32,
    /// Since the last store.
    loaded: Option<Slot>,
    stored: Option<(Field, Symbol)>,
}

impl Translator<'_> {
    /// The core has already decided how the address is aligned.
    pub fn load(&mut self, port: &mut Port, address: Symbol, bytes: u32) -> Option<Symbol> {
        if self.start.memory.locate(address.value, bytes).is_none() {
            return Some(self.read_peripheral(port, address, bytes)?.low(8 * bytes));
        }
        if address.value.is_multiple_of(bytes) {
            return self.read(address, bytes);
        }
        (0..bytes).try_fold(Symbol::ZERO, |value, byte| {
            Some(value | self.read(address.plus(byte), 1)? << (8 * byte))
        })
    }

    pub fn store(
        &mut self,
        port: &mut Port,
        address: Symbol,
        bytes: u32,
        value: Symbol,
    ) -> Option<()> {
        if self.start.memory.locate(address.value, bytes).is_none() {
            return self.write_peripheral(port, address, bytes, value);
        }
        if address.value.is_multiple_of(bytes) {
            return self.write(address, bytes, value);
        }
        (0..bytes)
            .try_for_each(|byte| self.write(address.plus(byte), 1, (value >> (8 * byte)).low(8)))
    }

    /// For bytes within one word of memory.
    pub fn read(&mut self, address: Symbol, bytes: u32) -> Option<Symbol> {
        let field = self.start.memory.locate(address.value, bytes)?;
        let is_writable = self.start.memory.is_writable(field.region);
        if address.is_known() && !(is_writable && self.has_scattered) {
            return Some(self.read_field(field));
        }
        let action =
            Action::Gather { region: field.region, stores: self.stores * u16::from(is_writable) };
        let word = Symbol::new(self.seen(field).value, u32::MAX, || {
            graph::shared(action, [address & !3, Symbol::ZERO])
        });
        Some((word >> ((address & 3) << 3)).low(8 * bytes))
    }

    fn seen(&mut self, field: Field) -> &mut Seen {
        let value = self.start.memory.word(self.start.lanes.leader(), field);
        self.words.entry(field.whole_word()).or_insert(Seen {
            value,
            unknown: 0,
            bytes: 0,
            loaded: None,
            stored: None,
        })
    }

    fn read_field(&mut self, field: Field) -> Symbol {
        let (memory, word) = (self.start.memory, field.whole_word());
        let bytes = field.mask() & !self.seen(field).bytes;
        if bytes != 0 && memory.is_writable(field.region) {
            let tag = memory.tag(self.start.lanes, word, bytes);
            self.conditions.push(Condition { word, bytes, tag });
            self.seen(field).unknown |= tag.unknown;
        }
        let seen = self.seen(field);
        seen.bytes |= bytes;
        if let Some((_, value)) = seen.stored.filter(|&(last, _)| last == field) {
            return value;
        }
        // Bytes that it has not seen may be anything.
        let load = || graph::add(Action::Load(word), [Symbol::ZERO; 2]);
        let unknown = if seen.unknown & field.mask() == 0 { 0 } else { seen.unknown | !seen.bytes };
        let whole = Symbol::new(seen.value, unknown, || *seen.loaded.get_or_insert_with(load));
        (whole & field.mask()) >> field.shift()
    }

    fn write(&mut self, address: Symbol, bytes: u32, value: Symbol) -> Option<()> {
        let memory = self.start.memory;
        let field =
            memory.locate(address.value, bytes).filter(|at| memory.is_writable(at.region))?;
        if address.is_known() {
            let unknown = value.unknown().to_le_bytes();
            let known = (0..4).map(|byte| u8::from(unknown[byte] == 0) << byte).sum();
            graph::add(Action::Store { field, known }, [value << field.shift(), Symbol::ZERO]);
        } else {
            // Any word may have changed. The next block's conditions will find out which.
            graph::add(
                Action::Scatter { region: field.region, bytes: field.bytes },
                [address, value],
            );
            (self.has_scattered, self.ends) = (true, true);
        }
        (self.stores, self.has_effects) = (self.stores + 1, true);
        let (seen, mask) = (self.seen(field), field.mask());
        seen.value = seen.value & !mask | value.value << field.shift();
        seen.unknown = seen.unknown & !mask | value.unknown() << field.shift();
        (seen.bytes, seen.loaded, seen.stored) = (seen.bytes | mask, None, Some((field, value)));
        Some(())
    }

    fn read_peripheral(&mut self, port: &mut Port, address: Symbol, bytes: u32) -> Option<Symbol> {
        let address = self.decide(Decision::Address, address);
        let had_byte = self.situation.unread > 0;
        let Some(value) =
            self.use_line(port, |chip, wires| chip.read(address, bytes as usize, wires))
        else {
            let action = Action::ReadChip { bytes: bytes as u8, cycle: self.reach_chip(port) };
            return Some(Symbol::new(0, u32::MAX, || {
                graph::add(action, [address.into(), Symbol::ZERO])
            }));
        };
        if !had_byte || !port.bus.wires.to_target.is_empty() {
            return Some(value?.into());
        }
        let byte = self.start.memory.request_byte(self.situation.received);
        self.situation.received += 1;
        self.situation.unread -= 1;
        (value? == PROBE.into()).then(|| self.read_field(byte))
    }

    fn write_peripheral(
        &mut self,
        port: &mut Port,
        address: Symbol,
        bytes: u32,
        value: Symbol,
    ) -> Option<()> {
        let address = self.decide(Decision::Address, address);
        let write = |chip: &mut dyn Chip, wires: &mut Wires| {
            chip.write(address, bytes as usize, PROBE.into(), wires)
        };
        self.has_effects = true;
        if self.use_line(port, write).is_none() {
            let action = Action::WriteChip { bytes: bytes as u8, cycle: self.reach_chip(port) };
            graph::add(action, [address.into(), value]);
            return Some(());
        }
        graph::add(Action::Send(self.situation.sent), [value, Symbol::ZERO]);
        self.situation.sent += 1;
        (std::mem::take(&mut port.bus.wires.to_host) == [PROBE]).then_some(())
    }

    /// Tries an access on a copy of the snapshot's chip. Returns `None` if it leaves the line alone.
    fn use_line<R>(
        &mut self,
        port: &mut Port,
        access: impl FnOnce(&mut dyn Chip, &mut Wires) -> R,
    ) -> Option<R> {
        let (mut chip, mut wires) = (port.bus.chip.clone()?, port.bus.wires.clone());
        (wires.clock.now, wires.line_was_used) = (port.clock.now, false);
        wires.to_target.resize((self.situation.unread > 0).into(), PROBE);
        let result = access(chip.as_mut(), &mut wires);
        wires.line_was_used.then(|| {
            self.ends |= wires.event.is_some();
            port.bus.wires = wires;
            result
        })
    }

    /// Returns the cycle. The block ends, since the chip may signal an event.
    fn reach_chip(&mut self, port: &Port) -> u16 {
        (self.reaches_chip, self.has_effects, self.ends) = (true, true, true);
        (port.clock.now - self.first_cycle) as u16
    }
}
