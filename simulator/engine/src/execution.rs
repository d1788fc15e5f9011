//! A core as it runs: what all instruction sets share. Each adds its instructions as methods.
//!
//! Everything is inlined into one loop, so hooks that its domain ignores disappear. See `loops.rs`.

use crate::bus::{Bus, Port};
use crate::domain::{Decision, Domain};
use crate::fault::{Cause, Fault};
use crate::observer::{Access, Activity, Transfer};
use crate::word::{Registers, Word};

/// What a power model needs to know of a core's construction. Each core's state says so.
pub trait Layout {
    /// The width of its data bus.
    const WORD_BYTES: u32;
    /// The registers that lie in pairs, of which one disturbs the other.
    const PAIRED: std::ops::Range<u8> = 0..0;
}

pub struct Execution<'a, D: Domain + ?Sized, State> {
    /// What the core holds besides data.
    pub state: &'a mut State,
    pub registers: &'a mut Registers<D::Word>,
    pub port: Port<'a>,
    pub domain: &'a mut D,
}

/// Runs a core, and any work that the chip does beside it, until the deadline on the bus.
#[inline(always)]
pub fn run<D: Domain + ?Sized, State: Copy>(
    state: &mut State,
    registers: &mut Registers,
    bus: &mut Bus,
    domain: &mut D,
    run_to_deadline: impl Fn(&mut Execution<D, State>) -> Result<(), Fault>,
) -> Result<(), Fault> {
    let deadline = bus.wires.clock.deadline;
    domain.with_registers(
        registers,
        #[inline(always)]
        |domain, registers| loop {
            // While the chip works beside the core, they take turns, an instruction at a time.
            if bus.wires.background.is_some() {
                bus.wires.clock.deadline = deadline.min(bus.wires.clock.now + 1);
            }
            // These copies can stay in the host's registers.
            let (mut copy, mut clock) = (*state, bus.wires.clock);
            let port = Port { clock: &mut clock, bus };
            let outcome =
                run_to_deadline(&mut Execution { state: &mut copy, registers, port, domain });
            (*state, bus.wires.clock.now) = (copy, clock.now);
            if outcome.is_err() || domain.has_stopped() || bus.wires.background.is_none() {
                return outcome;
            }
            for (cycles_ago, work) in bus.run_background() {
                domain.background(cycles_ago, work);
            }
            if bus.wires.event.is_some() || bus.wires.clock.now >= deadline {
                return Ok(());
            }
            bus.wires.clock.deadline = deadline;
        },
    )
}

impl<W: Word, D: Domain<Word = W> + ?Sized, State: Layout> Execution<'_, D, State> {
    #[inline(always)]
    pub fn has_time(&self) -> bool {
        self.port.clock.now < self.port.clock.deadline && !self.domain.has_stopped()
    }

    /// Ends a cycle.
    #[inline(always)]
    pub fn tick(&mut self, activity: Activity) {
        self.port.clock.now += 1;
        self.domain.cycle(activity);
    }

    #[inline(always)]
    pub fn wait(&mut self, cycles: u32, activity: Activity) {
        for _ in 0..cycles {
            self.tick(activity);
        }
    }

    #[inline(always)]
    pub fn get(&mut self, register: u8) -> W {
        self.domain.input(self.registers[register]);
        self.touch(register);
        self.registers[register]
    }

    #[inline(always)]
    pub fn set_register(&mut self, register: u8, value: W) {
        let old = self.registers[register];
        let new = self.domain.predicated(old, value);
        self.domain.register(register, old, new);
        self.registers[register] = new;
        self.touch(register);
    }

    #[inline(always)]
    fn touch(&mut self, register: u8) {
        if State::PAIRED.contains(&register) {
            let (value, neighbour) = (self.registers[register], self.registers[register ^ 1]);
            self.domain.neighbours(register, value, neighbour);
        }
    }

    /// For `sub r, r` and the like, where the register's value makes no difference, so zeros are
    /// used. See [`Word::HAS_SECRETS`].
    #[inline(always)]
    pub fn cancelled_inputs(&mut self, register: u8) -> (W, W) {
        self.domain.operands(self.registers[register], self.registers[register]);
        (W::ZERO, W::ZERO)
    }

    /// `bytes` is 1, 2 or 4.
    #[inline(always)]
    pub fn read_memory(&mut self, address: W, bytes: u32) -> Result<W, Cause> {
        let value = self.domain.load(&mut self.port, address, bytes)?;
        self.show(Access::Read, address, bytes, value, 0);
        Ok(value)
    }

    #[inline(always)]
    pub fn write_memory(&mut self, address: W, bytes: u32, value: W) -> Result<(), Cause> {
        self.finish_write(address, bytes, value, 0)
    }

    /// As `write_memory`, for a store whose data cycle was `ago` cycles ago.
    #[inline(always)]
    pub fn finish_write(
        &mut self,
        address: W,
        bytes: u32,
        value: W,
        ago: u32,
    ) -> Result<(), Cause> {
        let value = value.low(8 * bytes);
        self.show(Access::Write, address, bytes, value, ago);
        self.domain.store(&mut self.port, address, bytes, value)
    }

    /// Reports a load or a store.
    #[inline(always)]
    pub fn show(&mut self, access: Access, address: W, bytes: u32, value: W, ago: u32) {
        self.domain.memory(access, address, bytes, value);
        let word_bytes = State::WORD_BYTES;
        let transfer = Transfer { access, address, bytes, value, word_bytes, ago };
        self.domain.transfer(self.port.bus, transfer);
    }

    /// Returns the address if it is not a multiple of `bytes`.
    #[inline(always)]
    pub fn check_alignment(&mut self, address: W, bytes: u32) -> Result<(), u32> {
        match self.domain.decide(Decision::Address, address & (bytes - 1)) {
            0 => Ok(()),
            _ => Err(self.domain.decide(Decision::Address, address)),
        }
    }
}
