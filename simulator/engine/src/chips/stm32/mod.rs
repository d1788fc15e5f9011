//! The STM32F0, F1, F3 and F4 as the ChipWhisperer wires them: the clock tree, GPIOA and USART1.

mod clocks;
pub mod family;
mod gpio;
mod usart;

use super::cortex_system::CortexSystem;
use super::latches::Latches;
use super::{Chip, Written, baud_problem, drive_trigger, first_unmet};
use crate::board::Board;
use crate::fault::Cause;
use crate::wires::Wires;
use clocks::Clocks;
use family::{Family, Generation};
use gpio::{Mode, Port};
use usart::Usart;

const TX_PIN: u32 = 9;
const RX_PIN: u32 = 10;

#[derive(Clone)]
pub struct Stm32 {
    family: &'static Family,
    host_baud: u32,
    clocks: Clocks,
    port: Port,
    usart: Usart,
    flash_access: u32,
    inert: Latches,
    system: CortexSystem,
}

/// The offset of `address` in a peripheral, if it is one of that peripheral's registers.
fn within(base: u32, bytes: u32, address: u32) -> Option<u32> {
    let offset = address.wrapping_sub(base);
    (offset < bytes && offset.is_multiple_of(4)).then_some(offset)
}

/// The register and the bit that an address in the peripherals' bit-band alias stands for.
fn bit_band(address: u32) -> Option<(u32, u32)> {
    let bit = within(0x4200_0000, 0x0200_0000, address)? / 4;
    Some((0x4000_0000 + bit / 32 * 4, bit % 32))
}

impl Stm32 {
    pub fn new(family: &'static Family, board: &Board) -> Self {
        Self {
            family,
            host_baud: board.baud,
            clocks: Clocks::new(family, board.clock_hz),
            port: Port::new(family.gpio),
            usart: Usart::new(family.usart),
            flash_access: 0,
            inert: Latches::new(family.inert),
            system: CortexSystem::new(board),
        }
    }

    fn port_clocked(&self) -> bool {
        self.clocks.is_open(&self.family.gpioa_gate)
    }

    fn usart_clocked(&self) -> bool {
        self.clocks.is_open(&self.family.usart1_gate)
    }

    fn port_clock_problem(&self) -> Option<String> {
        (!self.port_clocked())
            .then(|| format!("GPIOA has no clock ({})", self.family.gpioa_gate.name))
    }

    fn routed_to_usart(&self, pin: u32) -> bool {
        match (self.family.gpio, self.port.mode(pin)) {
            (Generation::Older, Mode::Input) => pin == RX_PIN,
            (Generation::Older, Mode::Alternate(_)) => true,
            (_, mode) => mode == Mode::Alternate(Some(self.family.usart1_function)),
        }
    }

    fn write_port(&mut self, offset: u32, value: u32, wires: &mut Wires) -> Result<(), Cause> {
        self.port.write(offset, value);
        let high = self.port.drives_high(self.family.trigger_pin);
        drive_trigger(wires, high, self.clocks.core_hz(), self.flash_access & 7)
    }
}

impl Chip for Stm32 {
    fn read(&mut self, address: u32, _: usize, wires: &mut Wires) -> Option<u32> {
        let family = self.family;
        if let Some(offset) = within(family.usart1, usart::BYTES, address) {
            let value = self.usart.read(offset, wires);
            Some(if self.usart_clocked() { value } else { 0 })
        } else if let Some(offset) = within(family.gpioa, gpio::BYTES, address) {
            Some(if self.port_clocked() { self.port.read(offset) } else { 0 })
        } else if let Some(offset) = within(family.rcc, clocks::BYTES, address) {
            Some(self.clocks.read(offset))
        } else if address == family.flash_access_control {
            Some(self.flash_access)
        } else if let Some((register, bit)) = bit_band(address).filter(|_| family.bit_band) {
            Some(self.read(register, 4, wires)? >> bit & 1)
        } else {
            self.inert.read(address).or_else(|| self.system.read(address, wires.clock.now))
        }
    }

    fn write(&mut self, address: u32, _: usize, value: u32, wires: &mut Wires) -> Written {
        let (family, mut result) = (self.family, Ok(()));
        if let Some(offset) = within(family.usart1, usart::BYTES, address) {
            if self.usart.is_transmit(offset) {
                wires.send(value as u8);
                return Some(Ok(()));
            } else if self.usart_clocked() {
                self.usart.configure(offset, value);
            }
        } else if let Some(offset) = within(family.gpioa, gpio::BYTES, address) {
            if self.port_clocked() {
                result = self.write_port(offset, value, wires);
            }
        } else if let Some(offset) = within(family.rcc, clocks::BYTES, address) {
            result = self.clocks.write(offset, value);
        } else if address == family.flash_access_control {
            self.flash_access = value;
        } else if let Some((register, bit)) = bit_band(address).filter(|_| family.bit_band) {
            let others = self.read(register, 4, wires)? & !(1 << bit);
            return self.write(register, 4, others | (value & 1) << bit, wires);
        } else if !self.inert.write(address, value) {
            return self.system.write(address, value, wires.clock.now);
        }
        wires.link_works = self.serial_problem().is_none();
        Some(result)
    }

    fn serial_problem(&self) -> Option<String> {
        if !self.usart_clocked() {
            return Some(format!("USART1 has no clock ({})", self.family.usart1_gate.name));
        }
        self.port_clock_problem()
            .or_else(|| {
                first_unmet([
                    (self.routed_to_usart(TX_PIN), "PA9 is not set to USART1's alternate function"),
                    (self.routed_to_usart(RX_PIN), "PA10 is not set up as USART1's input"),
                    (self.usart.is_enabled_both_ways(), "USART1 is not enabled both ways"),
                    (self.usart.is_8n1(), "USART1 is not set to 8N1 with oversampling by 16"),
                ])
            })
            .or_else(|| baud_problem(self.clocks.usart_hz(), self.usart.divisor(), self.host_baud))
    }

    fn trigger_problem(&self) -> Option<String> {
        let pin = self.family.trigger_pin;
        self.port_clock_problem().or_else(|| match self.port.mode(pin) {
            Mode::Output => None,
            Mode::OpenDrain => Some(format!("PA{pin} is open-drain")),
            _ => Some(format!("PA{pin} is not an output")),
        })
    }
}
