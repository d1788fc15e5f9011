//! What a group of traces runs on: each one's registers, memory, peripherals, reply and power.

use super::block::{FIRST_TEMPORARY, MOST_ARGUMENTS};
use super::memory::Memory;
use super::set::Set;
use super::vector::{LANES, Vector};
use super::window::Window;
use crate::chips::Chip;
use crate::machine::Machine;
use crate::wires::Wires;

pub struct Peripherals {
    pub chip: Box<dyn Chip>,
    pub wires: Wires,
}

pub struct Group<'a> {
    snapshot: &'a Machine,
    pub slots: Vec<Vector>,
    pub arguments: [Vector; MOST_ARGUMENTS],
    pub memory: Memory<'a>,
    pub peripherals: Vec<Peripherals>,
    /// For each byte.
    pub replies: Vec<Vector>,
    pub power: Window,
    /// For lanes that are at different cycles of their records. It is added a lane at a time.
    pub aside: [Vector; 16],
    /// Cycles since the trigger rose, or since the snapshot until then.
    pub clocks: Vector,
    /// The cycle at which each of those was 0.
    pub origins: [u64; LANES],
    /// Lanes that did what only the plain path can do, and that it has to run from the start.
    pub left: Set,
}

impl<'a> Group<'a> {
    /// Returns `None` for a machine that cannot run in lanes.
    pub fn new(snapshot: &'a Machine, requests: &[&[u8]]) -> Option<Self> {
        let wires = &snapshot.bus.wires;
        let is_busy = wires.background.is_some() || wires.event.is_some();
        if is_busy || !wires.link_works || !wires.to_target.is_empty() || !wires.to_host.is_empty()
        {
            return None;
        }
        Some(Self {
            snapshot,
            slots: vec![Vector::ZERO; FIRST_TEMPORARY.into()],
            arguments: [Vector::ZERO; _],
            memory: Memory::new(&snapshot.bus, requests)?,
            peripherals: Vec::new(),
            replies: Vec::new(),
            power: Window::default(),
            aside: [Vector::ZERO; _],
            clocks: Vector::ZERO,
            origins: [0; LANES],
            left: Set::NONE,
        })
    }

    /// Goes back to the snapshot, with a request for each lane.
    pub fn begin(&mut self, requests: &[&[u8]]) {
        let bus = &self.snapshot.bus;
        self.memory.begin(requests);
        self.power.clear();
        self.peripherals.clear();
        for chip in requests.iter().flat_map(|_| bus.chip.clone()) {
            self.peripherals.push(Peripherals { chip, wires: bus.wires.clone() });
        }
        (self.clocks, self.origins) = (Vector::ZERO, [self.snapshot.cycles(); LANES]);
        self.left = Set::NONE;
    }

    pub fn now(&self, lane: usize) -> u64 {
        self.origins[lane] + u64::from(self.clocks.0[lane])
    }

    /// Makes an access in each lane, `cycle` cycles from now. Lanes leave if it fails, if it uses
    /// or breaks the serial line, or if it starts work beside the core, such as DMA.
    #[inline(never)]
    pub fn reach_chips(
        &mut self,
        lanes: Set,
        cycle: u16,
        mut access: impl FnMut(usize, &mut dyn Chip, &mut Wires) -> Option<()>,
    ) {
        for lane in lanes - self.left {
            let now = self.now(lane) + u64::from(cycle);
            let Peripherals { chip, wires } = &mut self.peripherals[lane];
            (wires.clock.now, wires.line_was_used) = (now, false);
            let has_failed = access(lane, chip.as_mut(), wires).is_none();
            if has_failed || wires.line_was_used || !wires.link_works || wires.background.is_some()
            {
                self.leave(Set::only(lane));
            }
        }
    }

    #[inline(always)]
    pub fn leave(&mut self, lanes: Set) {
        self.left = self.left | lanes;
    }
}
