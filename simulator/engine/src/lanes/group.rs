//! What a core runs on when it runs lanes: each trace's memory, peripherals and clock.

use super::memory::Memory;
use super::word::Lanes;
use super::{MOST_LANES, Set};
use crate::bus::{Bus, Port};
use crate::chips::Chip;
use crate::domain::{Decision, Domain};
use crate::fault::Cause;
use crate::host_cpu::Vectors;
use crate::numbers::Numbers;
use crate::observer::{Activity, Observer};
use crate::terms::{Sink, Terms, Traces};
use crate::wires::Wires;
use crate::word::{Registers, Shift, Word};

pub struct Peripherals {
    pub chip: Box<dyn Chip>,
    pub wires: Wires,
}

pub struct Group<'a, V: Vectors> {
    pub memory: Memory<'a, V>,
    pub peripherals: Vec<Peripherals>,
    /// Each lane's cycle count, when the core's own clock was last at 0.
    pub clocks: [u64; MOST_LANES],
    /// The lanes that are running. Their registers are beside those of lanes that mean nothing.
    pub running: Set,
    /// The first of them.
    pub leader: usize,
    /// Lanes that did what only the plain path can do, and that it has to run from the start.
    pub left: Set,
    /// Whether some lane's peripheral has signalled an event.
    pub has_event: bool,
    /// The lanes that go another way than the leading one, at the instruction that comes next.
    pub parting: Set,
    pub registers: Option<Box<Registers<Lanes<V>>>>,
    /// The return addresses of the calls that have begun since the snapshot.
    pub calls: Vec<u32>,
    /// Where other lanes wait. The core pauses when it is no longer behind them.
    pub waiting_at: Progress,
    pub paused: bool,
    /// The lowest and the highest address of an instruction that has run.
    pub code: [u32; 2],
    /// The start and the length of the addresses at which it just runs on.
    pub free_run: [u32; 2],
    /// See [`Traces::predicate`].
    pub is_blending: bool,
    pub executes: Lanes<V>,
}

/// A guess at how far the code has come: a call is behind its caller, and then the lower address.
/// Traces that have parted meet again if the one that is behind always runs.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Progress(u64);

impl Progress {
    pub const END: Self = Self(u64::MAX);

    #[inline(always)]
    pub fn at(calls: &[u32], address: u32) -> Self {
        Self(u64::from(!(calls.len() as u32 + 1)) << 32 | u64::from(address))
    }
}

#[cold]
fn not_in_lanes() -> Cause {
    Cause::new("the plain path decides what this does")
}

impl<V: Vectors> Group<'_, V> {
    pub fn begin_run(&mut self, lanes: Set) {
        (self.running, self.leader, self.parting) = (lanes, lanes.leader(), Set::NONE);
        (self.has_event, self.paused, self.free_run) = (false, false, [0, 0]);
    }

    /// Notes that the core has come to `address`, which may end a call.
    pub fn arrive_at(&mut self, address: u32) {
        self.calls.pop_if(|&mut return_address| return_address == address);
    }

    /// Returns whether other lanes should now run. If not, it finds the addresses that need no
    /// second look.
    #[inline(never)]
    fn looks_around(&mut self, address: u32) -> bool {
        self.arrive_at(address);
        if Progress::at(&self.calls, address) >= self.waiting_at {
            return true;
        }
        self.code = [self.code[0].min(address), self.code[1].max(address)];
        let ahead = self.waiting_at.0 - Progress::at(&self.calls, 0).0;
        let end = ahead.min(u64::from(self.code[1]) + 1) as u32;
        self.free_run = [self.code[0], end.wrapping_sub(self.code[0])];
        false
    }

    /// The leading lane is never among them.
    #[inline(always)]
    fn leave(&mut self, lanes: Set) {
        if !lanes.is_empty() {
            (self.running, self.left) = (self.running - lanes, self.left | lanes);
        }
    }

    /// The leading lane's value. The lanes that have another leave.
    #[inline(always)]
    fn agree(&mut self, word: Lanes<V>) -> u32 {
        let value = self.typical(word);
        self.leave(word.differences(value) & self.running);
        value
    }

    /// For bytes within one word. The bits above them mean nothing.
    #[inline(always)]
    fn read(&mut self, address: Lanes<V>) -> Option<Lanes<V>> {
        let at = self.memory.locate(self.running, self.typical(address), address)?;
        let mut word = self.memory.read(at);
        if !at.outside.is_empty() {
            word = self.read_elsewhere(at.outside, address, word);
        }
        Some(word.shift(Shift::Right, (address & 3) << 3))
    }

    /// Lanes may read RAM and FRAM at once, which have the same timing and the same terms.
    #[cold]
    #[inline(never)]
    fn read_elsewhere(&mut self, lanes: Set, address: Lanes<V>, mut word: Lanes<V>) -> Lanes<V> {
        let leader_is_in_ram =
            self.memory.writable_word(self.leader, self.typical(address)).is_some();
        for lane in lanes {
            match self.memory.writable_word(lane, address.of(lane)).filter(|_| leader_is_in_ram) {
                Some(value) => *word.lane_mut(lane) = value,
                None => self.leave(Set::only(lane)),
            }
        }
        word
    }

    #[inline(always)]
    fn write(&mut self, address: Lanes<V>, bytes: u32, value: Lanes<V>) -> Option<()> {
        let at = self.memory.locate(self.running, self.typical(address), address)?;
        self.leave(at.outside);
        self.memory.write(self.running, at, (address, bytes), value)
    }

    /// A load that is not aligned, or that goes to a peripheral.
    #[inline(always)]
    fn load_slowly(&mut self, now: u64, address: Lanes<V>, bytes: u32) -> Option<Lanes<V>> {
        let mut value = Lanes::ZERO;
        if self.memory.locate(self.running, self.typical(address), address).is_some() {
            for byte in 0..bytes {
                value = value | self.read(address.plus(byte))?.low(8) << (8 * byte);
            }
        } else {
            let address = self.agree(address);
            self.reach_chips(now, |lane, chip, wires| {
                *value.lane_mut(lane) = chip.read(address, bytes as usize, wires)?;
                Some(())
            })?;
        }
        Some(value)
    }

    #[inline(always)]
    fn store_slowly(
        &mut self,
        now: u64,
        (address, bytes): (Lanes<V>, u32),
        value: Lanes<V>,
    ) -> Option<()> {
        if self.memory.locate(self.running, self.typical(address), address).is_some() {
            for byte in 0..bytes {
                self.write(address.plus(byte), 1, (value >> (8 * byte)).low(8))?;
            }
            return Some(());
        }
        let address = self.agree(address);
        self.reach_chips(now, |lane, chip, wires| {
            chip.write(address, bytes as usize, value.of(lane), wires)?.ok()
        })
    }

    /// Work beside the core, such as DMA, is left to the plain path.
    #[inline(always)]
    fn reach_chips(
        &mut self,
        now: u64,
        mut access: impl FnMut(usize, &mut dyn Chip, &mut Wires) -> Option<()>,
    ) -> Option<()> {
        for lane in self.running {
            let Peripherals { chip, wires } = &mut self.peripherals[lane];
            wires.clock.now = self.clocks[lane] + now;
            access(lane, chip.as_mut(), wires).filter(|()| wires.background.is_none())?;
            if wires.event.is_some() {
                (self.has_event, self.paused) = (true, true);
            }
        }
        Some(())
    }
}

impl<V: Vectors> Observer<Lanes<V>> for Group<'_, V> {
    #[inline(always)]
    fn call(&mut self, return_address: u32) {
        self.calls.push(return_address);
        self.may_return();
    }

    #[inline(always)]
    fn may_return(&mut self) {
        self.free_run = [0, 0];
    }

    #[inline(always)]
    fn cycle(&mut self, _: Activity) {
        self.is_blending = false;
    }

    #[inline(always)]
    fn has_stopped(&self) -> bool {
        self.paused
    }
}

impl<V: Vectors> Traces for Group<'_, V> {
    type Word = Lanes<V>;

    #[inline(always)]
    fn typical(&self, word: Lanes<V>) -> u32 {
        word.of(self.leader)
    }

    #[inline(always)]
    fn predicate(&self) -> Option<Lanes<V>> {
        self.is_blending.then_some(self.executes)
    }

    #[inline(always)]
    fn word_around(&mut self, _: &Bus, address: Lanes<V>, bytes: u32) -> Option<Lanes<V>> {
        Some(self.read(address & !(bytes - 1))?.low(8 * bytes))
    }

    #[inline(always)]
    fn factor(&self, _: &Bus, address: u32) -> Option<Lanes<V>> {
        let of_lane = |lane: usize| self.peripherals.get(lane)?.chip.factor(address);
        of_lane(self.leader)?;
        Some(Lanes::of_each(|lane| of_lane(lane).unwrap_or(0)))
    }
}

impl<V: Vectors, S: Sink<Lanes<V>>> Domain for Terms<S, Group<'_, V>> {
    type Word = Lanes<V>;
    const HAS_LANES: bool = true;

    #[inline(always)]
    fn with_registers<R>(
        &mut self,
        _: &mut Registers,
        work: impl FnOnce(&mut Self, &mut Registers<Lanes<V>>) -> R,
    ) -> R {
        let mut registers = self.traces.registers.take().expect("a strand lends them");
        let result = work(self, &mut registers);
        self.traces.registers = Some(registers);
        result
    }

    #[inline(always)]
    fn pauses_before(&mut self, address: u32, choice: Option<Lanes<V>>) -> bool {
        let group = &mut self.traces;
        let [start, length] = group.free_run;
        if address.wrapping_sub(start) >= length && group.looks_around(address) {
            group.paused = true;
            return true;
        }
        if let Some(choice) = choice {
            let parting = choice.differences(group.typical(choice)) & group.running;
            if !parting.is_empty() {
                (group.parting, group.paused) = (parting, true);
                return true;
            }
        }
        false
    }

    #[inline(always)]
    fn blend(&mut self, condition: Lanes<V>) {
        (self.traces.is_blending, self.traces.executes) = (true, Lanes::ZERO.minus(condition));
    }

    #[inline(always)]
    fn predicated(&mut self, old: Lanes<V>, new: Lanes<V>) -> Lanes<V> {
        self.unless_skipped(new, old)
    }

    #[inline(always)]
    fn decide(&mut self, _: Decision, word: Lanes<V>) -> u32 {
        self.traces.agree(word)
    }

    #[inline(always)]
    fn begin_predicate(&mut self, condition: Lanes<V>, _: Decision) -> Option<bool> {
        Some(self.traces.agree(condition) != 0)
    }

    #[inline(always)]
    fn load_flash(&mut self, bus: &Bus, address: Lanes<V>) -> Result<Lanes<V>, u32> {
        let typical = self.traces.typical(address);
        let byte = if bus.is_flash(typical) != 0 { self.traces.read(address) } else { None };
        Ok(byte.ok_or(typical)?.low(8))
    }

    /// The core has already decided how the address is aligned.
    #[inline(always)]
    fn load(&mut self, port: &mut Port, address: Lanes<V>, bytes: u32) -> Result<Lanes<V>, Cause> {
        let (group, now) = (&mut self.traces, port.clock.now);
        let mut value = None;
        if group.typical(address) & (bytes - 1) == 0 {
            value = group.read(address);
        }
        if value.is_none() {
            value = Lanes::<V>::apart(
                #[inline(always)]
                move || group.load_slowly(now, address, bytes),
            );
        }
        Ok(value.ok_or_else(not_in_lanes)?.low(8 * bytes))
    }

    #[inline(always)]
    fn store(
        &mut self,
        port: &mut Port,
        address: Lanes<V>,
        bytes: u32,
        value: Lanes<V>,
    ) -> Result<(), Cause> {
        let (group, now) = (&mut self.traces, port.clock.now);
        let is_aligned = group.typical(address) & (bytes - 1) == 0;
        if is_aligned && group.write(address, bytes, value).is_some() {
            return Ok(());
        }
        let stored = Lanes::<V>::apart(
            #[inline(always)]
            move || group.store_slowly(now, (address, bytes), value),
        );
        stored.ok_or_else(not_in_lanes)
    }
}
