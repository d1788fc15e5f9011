//! The CC2538 as the CW308 wires it: the clocks, port B with its pin routing, UART1 and the AES
//! engine.

mod aes;
mod engine;
mod secrets;

use super::cortex_system::CortexSystem;
use super::latches::Latches;
use super::{Chip, Written, baud_problem, drive_trigger, first_unmet};
use crate::board::Board;
use crate::bus::Bus;
use crate::fault::Cause;
use crate::observer::Background;
use crate::secrets::ChipSecrets;
use crate::wires::Wires;
use engine::Engine;

const CLOCK_CTRL: u32 = 0x400d_2000;
const CLOCK_STA: u32 = 0x400d_2004;
const RCGCUART: u32 = 0x400d_2028;
const RCGCSEC: u32 = 0x400d_2048;
const SRSEC: u32 = 0x400d_2054;
const UART1_GATE: u32 = 1 << 1;
const AES_GATE: u32 = 1 << 1;
const ON_RC_OSCILLATOR: u32 = 1 << 16;
const BOTH_STABLE: u32 = 3 << 18;
const RC_HZ: u32 = 16_000_000;
/// Where each clock's divider is in `CLOCK_CTRL`.
const SYS_DIV: u32 = 0;
const IO_DIV: u32 = 8;

const UART1: std::ops::Range<u32> = 0x4000_d000..0x4000_e000;
const UART1_DR: u32 = 0x4000_d000;
const UART1_FR: u32 = 0x4000_d018;
const UART1_IBRD: u32 = 0x4000_d024;
const UART1_FBRD: u32 = 0x4000_d028;
const UART1_LCRH: u32 = 0x4000_d02c;
const UART1_CTL: u32 = 0x4000_d030;
const UART1_CC: u32 = 0x4000_dfc8;
const UARTEN: u32 = 1;
const HIGH_SPEED: u32 = 1 << 5;
const BOTH_WAYS: u32 = 3 << 8;

/// Bits 9 to 2 of the address choose the pins.
const GPIO_B_DATA: std::ops::Range<u32> = 0x400d_a000..0x400d_a400;
const GPIO_B_DIR: u32 = 0x400d_a400;
const GPIO_B_AFSEL: u32 = 0x400d_a420;
const IOC_PB0_SEL: u32 = 0x400d_4020;
const IOC_PB0_OVER: u32 = 0x400d_40a0;
const IOC_UARTRXD_UART1: u32 = 0x400d_4108;
const UART1_TXD: u32 = 2;
const ANALOGUE: u32 = 1;
const OUTPUT_ENABLE: u32 = 8;
const TRIGGER_PIN: u32 = 2;
const RX_PIN: u32 = 4;
const TX_PIN: u32 = 5;

/// From the end of flash: the word that marks the image valid, then its vector table's address.
const CCA_IMAGE_VALID: usize = 40;

const KEPT: &[std::ops::Range<u32>] = &[
    UART1_IBRD..UART1_CTL,
    0x4000_d034..0x4000_d03c, // UART1's FIFO levels and interrupt mask
    UART1_CC..UART1_CC + 4,
    RCGCUART..RCGCUART + 12, // with the gates for sleep
    RCGCSEC..SRSEC + 4,
    0x400d_3008..0x400d_300c, // the flash's cache mode: no wait state is modelled in any
    0x400d_4000..0x400d_4150, // pin routing
    0x400d_9000..0x400d_9424, // port A
    GPIO_B_DIR..GPIO_B_AFSEL + 4,
    0x400d_b000..0x400d_b424, // port C
    0x400d_c000..0x400d_c424, // port D
];

#[derive(Clone)]
pub struct Cc2538 {
    scope_hz: u32,
    host_baud: u32,
    /// Whether the boot ROM would start the vector table at the start of flash.
    boots: bool,
    clocks: u32,
    uart_control: u32,
    /// In 64ths, as of the last write to LCRH.
    divisor: u32,
    levels: u32,
    kept: Latches,
    system: CortexSystem,
    engine: Engine,
}

impl Cc2538 {
    pub fn new(board: &Board, flash: &[u8]) -> Self {
        let valid = [0, board.flash_start].map(u32::to_le_bytes).concat();
        Self {
            scope_hz: board.clock_hz,
            host_baud: board.baud,
            boots: flash.last_chunk::<CCA_IMAGE_VALID>().is_some_and(|cca| cca.starts_with(&valid)),
            clocks: 0x0103_0101,
            uart_control: BOTH_WAYS,
            divisor: 0,
            levels: 0,
            kept: Latches::new(KEPT),
            system: CortexSystem::new(board),
            engine: Engine::default(),
        }
    }

    fn get(&self, address: u32) -> u32 {
        self.kept.read(address).unwrap_or(0)
    }

    /// The dividers count from the crystal's input, which is twice the RC oscillator's rate.
    fn hertz(&self, divider: u32) -> u32 {
        let shift = self.clocks >> divider & 7;
        match self.clocks & ON_RC_OSCILLATOR {
            0 => self.scope_hz >> shift,
            _ => RC_HZ >> shift.saturating_sub(1),
        }
    }

    fn uart_is_clocked(&self) -> bool {
        self.get(RCGCUART) & UART1_GATE != 0
    }

    fn engine_runs(&self) -> bool {
        self.get(RCGCSEC) & !self.get(SRSEC) & AES_GATE != 0
    }

    fn is_digital(&self, pin: u32) -> bool {
        self.get(IOC_PB0_OVER + 4 * pin) & ANALOGUE == 0
    }

    fn belongs_to_peripheral(&self, pin: u32) -> bool {
        self.get(GPIO_B_AFSEL) >> pin & 1 != 0
    }

    fn write_engine(&mut self, address: u32, bytes: usize, value: u32) -> Written {
        if !self.engine_runs() {
            Some(Err(Cause::new(
                "it wrote to the AES engine, which has no clock or is held in reset (SYS_CTRL_RCGCSEC, SYS_CTRL_SRSEC)",
            )))
        } else if bytes != 4 {
            Some(Err(Cause::new("it wrote part of one of the AES engine's 32-bit registers")))
        } else {
            self.engine.write(address, value)
        }
    }

    /// Applies what follows from a change of set-up.
    fn settle(&mut self, wires: &mut Wires) -> Result<(), Cause> {
        if self.get(SRSEC) & AES_GATE != 0 {
            self.engine = Engine::default();
        }
        self.wake_engine(wires);
        wires.link_works = self.serial_problem().is_none();
        let high = self.levels >> TRIGGER_PIN & 1 != 0 && self.trigger_problem().is_none();
        drive_trigger(wires, high, self.hertz(SYS_DIV), 0)
    }

    fn wake_engine(&self, wires: &mut Wires) {
        if self.engine.has_work() && self.engine_runs() {
            wires.start_background();
        }
    }
}

impl Chip for Cc2538 {
    fn read(&mut self, address: u32, _: usize, wires: &mut Wires) -> Option<u32> {
        Some(match address {
            UART1_FR => {
                wires.poll();
                u32::from(!wires.all_sent()) << 3
                    | u32::from(!wires.can_receive()) << 4
                    | if wires.can_send() { 1 << 7 } else { 1 << 5 }
            }
            UART1_DR => wires.receive().into(),
            UART1_CTL => self.uart_control,
            CLOCK_CTRL => self.clocks,
            CLOCK_STA => self.clocks & 0x0303_0707 | BOTH_STABLE,
            _ if engine::REGISTERS.contains(&address) => {
                self.engine.read(address)? * u32::from(self.engine_runs())
            }
            _ if GPIO_B_DATA.contains(&address) => self.levels & address >> 2 & 0xff,
            _ => self.kept.read(address).or_else(|| self.system.read(address, wires.clock.now))?,
        })
    }

    fn write(&mut self, address: u32, bytes: usize, value: u32, wires: &mut Wires) -> Written {
        match address {
            UART1_DR => {
                wires.send(value as u8);
                return Some(Ok(()));
            }
            _ if engine::REGISTERS.contains(&address) => {
                let outcome = self.write_engine(address, bytes, value);
                self.wake_engine(wires);
                return outcome;
            }
            _ if UART1.contains(&address) && !self.uart_is_clocked() => {}
            UART1_FR => {} // read-only, but TI's driver writes it
            UART1_CTL => self.uart_control = value,
            CLOCK_CTRL => self.clocks = value,
            _ if GPIO_B_DATA.contains(&address) => {
                self.levels ^= (self.levels ^ value) & address >> 2 & 0xff;
            }
            _ if !self.kept.write(address, value) => {
                return self.system.write(address, value, wires.clock.now);
            }
            UART1_LCRH => {
                self.divisor = (self.get(UART1_IBRD) & 0xffff) << 6 | self.get(UART1_FBRD) & 63;
            }
            _ => {}
        }
        Some(self.settle(wires))
    }

    fn background_cycle(&mut self, bus: &mut Bus, report: &mut dyn FnMut(Background)) -> bool {
        self.engine_runs() && {
            self.engine.cycle(bus, report);
            self.engine.has_work()
        }
    }

    fn secrets(&self) -> Option<Box<dyn ChipSecrets>> {
        Some(Box::new(secrets::EngineSecrets::default()))
    }

    fn serial_problem(&self) -> Option<String> {
        const FORMAT: u32 = 0x6b;
        const EIGHT_BITS_NO_PARITY: u32 = 0x60;
        let routed = |pin| self.belongs_to_peripheral(pin) && self.is_digital(pin);
        let sends = self.get(IOC_PB0_SEL + 4 * TX_PIN) == UART1_TXD
            && self.get(IOC_PB0_OVER + 4 * TX_PIN) & OUTPUT_ENABLE != 0;
        let hertz = self.hertz(if self.get(UART1_CC) & 1 == 0 { SYS_DIV } else { IO_DIV });
        let samples_per_bit = if self.uart_control & HIGH_SPEED == 0 { 16 } else { 8 };
        first_unmet([
            (
                self.boots,
                "the CCA does not name a valid image at the start of flash, so the ROM would not start it",
            ),
            (self.uart_is_clocked(), "UART1 has no clock (SYS_CTRL_RCGCUART)"),
            (
                routed(TX_PIN) && sends,
                "PB5 is not given to UART1 (GPIO_AFSEL, IOC_PB5_SEL, IOC_PB5_OVER)",
            ),
            (
                routed(RX_PIN) && self.get(IOC_UARTRXD_UART1) == 8 + RX_PIN,
                "PB4 is not given to UART1 (GPIO_AFSEL, IOC_UARTRXD_UART1)",
            ),
            (
                self.uart_control & !HIGH_SPEED == UARTEN | BOTH_WAYS,
                "UART1 is not enabled both ways, as a plain UART",
            ),
            (self.get(UART1_LCRH) & FORMAT == EIGHT_BITS_NO_PARITY, "UART1 is not set to 8N1"),
        ])
        .or_else(|| baud_problem(hertz, f64::from(self.divisor * samples_per_bit) / 64.0, self.host_baud))
    }

    fn trigger_problem(&self) -> Option<String> {
        let is_gpio = !self.belongs_to_peripheral(TRIGGER_PIN) && self.is_digital(TRIGGER_PIN);
        let is_output = self.get(GPIO_B_DIR) >> TRIGGER_PIN & 1 != 0;
        first_unmet([(is_gpio && is_output, "PB2 is not an output")])
    }
}
