//! Loads and stores, and the core's own registers in I/O space.

use super::Execution;
use super::instruction::{EIND, Instruction, Op, RAMPZ, STACK, Z};
use super::{DATA_SPACE, alu, pop_address, push_address};
use crate::domain::{Decision, Domain};
use crate::fault::Cause;
use crate::observer::{Access, Activity, Latch};
use crate::word::Word;

/// Addresses in I/O space. With under 64 KB of data, RAMPD, RAMPX and RAMPY have no bits.
mod io {
    pub const RAMPD: u32 = 0x38;
    pub const RAMPZ: u32 = 0x3b;
    pub const EIND: u32 = 0x3c;
    pub const SPL: u32 = 0x3d;
    pub const SPH: u32 = 0x3e;
    pub const SREG: u32 = 0x3f;
    pub const END: u32 = 0x1000;
}

/// How a load or a store finds its address.
#[derive(Clone, Copy)]
pub enum Mode {
    Direct,
    InIoSpace,
    Displaced,
    ThenIncremented,
    Decremented,
    Pushed,
    Popped,
}

impl<W: Word, D: Domain<Word = W> + ?Sized> Execution<'_, D> {
    #[inline(always)]
    pub fn load(&mut self, i: &Instruction, mode: Mode) -> Result<(), Cause> {
        let address = self.address(i, mode);
        let in_sram = if self.is_io(address) { 0 } else { self.state.model.sram_load };
        self.wait(u32::from(i.cycles) - 1 + in_sram, Activity::Load);
        let value = self.read(address)?;
        self.set_register(i.d, value);
        self.tick(Activity::Load);
        Ok(())
    }

    #[inline(always)]
    pub fn store(&mut self, i: &Instruction, mode: Mode) -> Result<(), Cause> {
        let address = self.address(i, mode);
        self.wait_for_last_cycle(i, Activity::Store);
        let value = self.get(i.d);
        self.drive_latch(Latch::B, i.d);
        self.write(address, value)?;
        self.tick(Activity::Store);
        Ok(())
    }

    #[inline(always)]
    pub fn load_program(&mut self, i: &Instruction) -> Result<(), Cause> {
        let extended = i.op == Op::Elpm;
        let page = if extended { self.registers[RAMPZ] } else { W::ZERO };
        let address = page << 16 | self.pair(Z);
        self.domain.operands(address, i.k.into());
        if i.k != 0 {
            let next = address.plus(W::ONE);
            self.set_pair(Z, next);
            if extended {
                self.registers[RAMPZ] = next >> 16 & self.state.model.rampz_bits;
            }
        }
        self.wait_for_last_cycle(i, Activity::Load);
        let value = self.domain.load_flash(self.port.bus, address).map_err(past_flash)?;
        self.show(Access::Read, address, 1, value, 0);
        self.set_register(i.d, value);
        self.tick(Activity::Load);
        Ok(())
    }

    #[inline(always)]
    fn address(&mut self, i: &Instruction, mode: Mode) -> W {
        match mode {
            Mode::Direct | Mode::InIoSpace => {
                self.domain.operands(W::ZERO, i.k.into());
                if matches!(mode, Mode::Direct) { i.k.into() } else { self.io_address(i.k) }
            }
            Mode::Displaced => self.pointer_plus(i, i.k),
            Mode::ThenIncremented => {
                let (before, after) = (self.pair(i.r), self.pointer_plus(i, 1));
                self.set_pair(i.r, after);
                before
            }
            Mode::Decremented => {
                let address = self.pointer_plus(i, 0xffff);
                self.set_pair(i.r, address);
                address
            }
            Mode::Pushed => push_address(self.registers),
            Mode::Popped => pop_address(self.registers),
        }
    }

    /// From I/O space to the data space.
    #[inline(always)]
    pub fn io_address(&self, address: u32) -> W {
        (self.state.model.io_start + address).into()
    }

    #[inline(always)]
    fn pointer_plus(&mut self, i: &Instruction, offset: u32) -> W {
        let pointer = self.pair(i.r);
        self.domain.operands(pointer, offset.into());
        pointer.plus(offset).low(16)
    }

    #[inline(always)]
    fn is_io(&mut self, address: W) -> bool {
        self.domain.decide(Decision::Address, (address >> io::END.ilog2()).is_zero()) != 0
    }

    /// The address in I/O space, if it is that of one of the core's own registers.
    #[inline(always)]
    fn own_register(&mut self, address: W) -> Option<u32> {
        let start = self.state.model.io_start;
        let own = (address ^ (start + io::RAMPD)) >> 3; // zero for the eight from RAMPD to SREG
        let is_own = self.domain.decide(Decision::Address, own.is_zero()) != 0;
        is_own.then(|| self.domain.decide(Decision::Address, address) - start)
    }

    #[inline(always)]
    pub fn read(&mut self, address: W) -> Result<W, Cause> {
        let on_bus = address | DATA_SPACE;
        let value = match self.own_register(address) {
            None => return self.read_memory(on_bus, 1),
            Some(io::RAMPZ) => self.registers[RAMPZ],
            Some(io::EIND) => self.registers[EIND],
            Some(io::SPL) => self.registers[STACK],
            Some(io::SPH) => self.registers[STACK] >> 8,
            Some(io::SREG) => alu::status(self.registers),
            Some(_) => W::ZERO,
        };
        let value = value.found_at(address).low(8);
        self.show(Access::Read, on_bus, 1, value, 0);
        Ok(value)
    }

    #[inline(always)]
    pub fn write(&mut self, address: W, value: W) -> Result<(), Cause> {
        let on_bus = address | DATA_SPACE;
        let Some(register) = self.own_register(address) else {
            return self.write_memory(on_bus, 1, value);
        };
        self.show(Access::Write, on_bus, 1, value, 0);
        let (value, stack) = (value.found_at(address).low(8), self.registers[STACK]);
        match register {
            io::RAMPZ => self.registers[RAMPZ] = value & self.state.model.rampz_bits,
            io::EIND => self.registers[EIND] = value & self.state.model.eind_bits,
            io::SPL => self.registers[STACK] = stack & 0xff00 | value,
            io::SPH => self.registers[STACK] = stack & 0x00ff | value << 8,
            io::SREG => {
                alu::set_status(self.registers, value);
                self.domain.flags(value);
            }
            _ => {}
        }
        Ok(())
    }
}

#[cold]
fn past_flash(address: u32) -> Cause {
    Cause::new(format!(
        "it read {address:#010x}, past the end of flash: RAMPZ left from earlier use?"
    ))
}
