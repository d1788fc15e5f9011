//! MSP430FR5969: the watchdog, the clock system, the ports, eUSCI_A0 and the multiplier.
//!
//! The pins are those of NewAE's schematic for the CW308T-MSP430FR5.

mod clocks;
mod multiplier;

use super::{Chip, Written, baud_problem, first_unmet};
use crate::board::Board;
use crate::fault::Cause;
use crate::secrets::ChipSecrets;
use crate::wires::Wires;
use clocks::Clocks;
use multiplier::Multiplier;

const PERIPHERALS: std::ops::Range<u32> = 0x100..0x1000;
const SFRIFG1: u32 = 0x102;
const PM5CTL0: u32 = 0x130;
const LOCKLPM5: u16 = 1;

const WDTCTL: u32 = 0x15c;
const WDT_PASSWORD: u16 = 0x5a;
const WDT_READS_AS: u16 = 0x6900;
const WDTCNTCL: u16 = 1 << 3;
const WDTTMSEL: u16 = 1 << 4;
const WDTHOLD: u16 = 1 << 7;

/// P1 and P2 are the bytes of port A, and P3 and P4 those of port B. Then port J.
const PORTS: [u32; 3] = [0x200, 0x220, 0x320];
const IN: usize = 0;
const OUT: usize = 1;
const DIR: usize = 2;
const SEL0: usize = 5;
const SEL1: usize = 6;

/// An index into [`PORTS`], and a bit.
type Pin = (usize, u32);
const TRIGGER_PIN: Pin = (0, 1);
const TX_PIN: Pin = (0, 8);
const RX_PIN: Pin = (0, 9);
const HFXIN_PIN: Pin = (2, 6);

const UCA0CTLW0: u32 = 0x5c0;
const UCA0BRW: u32 = 0x5c6;
const UCA0MCTLW: u32 = 0x5c8;
const UCA0STATW: u32 = 0x5ca;
const UCA0RXBUF: u32 = 0x5cc;
const UCA0TXBUF: u32 = 0x5ce;
const UCA0IFG: u32 = 0x5dc;
const UCSWRST: u16 = 1;
const UCSSEL_SMCLK: u16 = 1 << 7;
/// Parity, MSB first, seven bits, the multiprocessor modes and SPI.
const NOT_8N1: u16 = 1 << 15 | 1 << 13 | 1 << 12 | 7 << 8;
const UCOS16: u16 = 1;

#[derive(Clone)]
pub struct Msp430Fr {
    host_baud: u32,
    watchdog: u16,
    pins_locked: bool,
    clocks: Clocks,
    ports: [[u16; 7]; 3],
    uart_control: u16,
    prescaler: u16,
    modulation: u16,
    multiplier: Multiplier,
}

impl Msp430Fr {
    pub fn new(board: &Board) -> Self {
        let mut port = [0; 7];
        port[OUT] = 0xffff; // undefined at reset, so a driver must not count on zero
        Self {
            host_baud: board.baud,
            watchdog: 4,
            pins_locked: true,
            clocks: Clocks::new(board.clock_hz),
            ports: [port; 3],
            uart_control: UCSWRST,
            prescaler: 0,
            modulation: 0,
            multiplier: Multiplier::default(),
        }
    }

    fn pin_bit(&self, (port, bit): Pin, register: usize) -> bool {
        self.ports[port][register] >> bit & 1 != 0
    }

    /// 0 is plain input or output.
    fn pin_function(&self, pin: Pin) -> u8 {
        u8::from(self.pin_bit(pin, SEL1)) << 1 | u8::from(self.pin_bit(pin, SEL0))
    }

    fn pins_unlocked(&self) -> (bool, &'static str) {
        (!self.pins_locked, "every pin is still held by LOCKLPM5 (PM5CTL0)")
    }

    fn uart_held(&self) -> bool {
        self.uart_control & UCSWRST != 0
    }

    /// Clock cycles for each bit. UCBRS lengthens as many bits in eight as it has ones.
    fn uart_divisor(&self) -> u32 {
        let (prescaler, modulation) = (u32::from(self.prescaler), u32::from(self.modulation));
        let oversampled = self.modulation & UCOS16 != 0;
        let whole = if oversampled { 16 * prescaler + (modulation >> 4 & 15) } else { prescaler };
        whole + u32::from((modulation >> 8).count_ones() > 4)
    }

    /// A register that reading does not change.
    fn setting(&self, address: u32) -> Option<u16> {
        Some(match address {
            SFRIFG1 => self.clocks.interrupt_flags,
            PM5CTL0 => self.pins_locked.into(),
            WDTCTL => WDT_READS_AS | self.watchdog,
            clocks::FIRST..=clocks::LAST => self.clocks.read(address),
            UCA0CTLW0 => self.uart_control,
            UCA0BRW => self.prescaler,
            UCA0MCTLW => self.modulation,
            _ => match port_register(address)? {
                (port, IN) => self.ports[port][OUT],
                (port, register) => self.ports[port][register],
            },
        })
    }

    fn configure(&mut self, address: u32, bytes: usize, value: u16) -> Result<(), Cause> {
        let (aligned, shift) = (address & !1, 8 * (address & 1));
        let old = self.setting(aligned).ok_or_else(|| {
            Cause::new(format!("it wrote {address:#06x}, in a peripheral that the simulator lacks"))
        })?;
        let word = if bytes == 2 { value } else { old & !(0xff << shift) | value << shift };
        match aligned {
            SFRIFG1 => self.clocks.interrupt_flags = word,
            PM5CTL0 => self.pins_locked &= word & LOCKLPM5 != 0,
            WDTCTL if bytes != 2 || word >> 8 != WDT_PASSWORD => {
                return Err(Cause::new(
                    "it wrote WDTCTL without its password, which resets the chip",
                ));
            }
            WDTCTL => self.watchdog = word & 0xff & !WDTCNTCL,
            clocks::FIRST..=clocks::LAST => self.clocks.write(aligned, bytes, word)?,
            // The UART's set-up can change only while it is held in reset.
            UCA0CTLW0 if self.uart_held() || word & UCSWRST != 0 => self.uart_control = word,
            UCA0BRW if self.uart_held() => self.prescaler = word,
            UCA0MCTLW if self.uart_held() => self.modulation = word,
            _ => {
                if let Some((port, register)) = port_register(aligned) {
                    self.ports[port][register] = word;
                }
            }
        }
        Ok(())
    }

    /// Applies what follows from a change of set-up.
    fn settle(&mut self, wires: &mut Wires) {
        let clock_arrives = !self.pins_locked && self.pin_function(HFXIN_PIN) == 1;
        self.clocks.settle(clock_arrives, wires.clock.now);
        wires.link_works = self.serial_problem().is_none();
        wires.drive_trigger(self.pin_bit(TRIGGER_PIN, OUT) && self.trigger_problem().is_none());
    }
}

fn port_register(address: u32) -> Option<(usize, usize)> {
    let port = PORTS.iter().position(|&start| start == address & !0x1f)?;
    let register = (address & 0x1f) as usize / 2;
    (register <= SEL1).then_some((port, register))
}

impl Chip for Msp430Fr {
    fn read(&mut self, address: u32, _: usize, wires: &mut Wires) -> Option<u32> {
        let aligned = address & !1;
        let word = match aligned {
            UCA0IFG => {
                wires.poll();
                u16::from(wires.can_receive()) | u16::from(wires.can_send()) << 1
            }
            UCA0RXBUF => wires.receive().into(),
            UCA0STATW => (!wires.all_sent()).into(),
            multiplier::FIRST..=multiplier::LAST => self.multiplier.read(aligned, wires.clock.now),
            _ => self.setting(aligned)?,
        };
        Some(u32::from(word) >> (8 * (address & 1)))
    }

    fn write(&mut self, address: u32, bytes: usize, value: u32, wires: &mut Wires) -> Written {
        Some(match address {
            UCA0TXBUF => {
                wires.send(value as u8);
                Ok(())
            }
            multiplier::FIRST..=multiplier::LAST => {
                self.multiplier.write(address, bytes, value as u16, wires.clock.now)
            }
            _ if PERIPHERALS.contains(&address) => {
                self.configure(address, bytes, value as u16).map(|()| self.settle(wires))
            }
            _ => return None,
        })
    }

    fn factor(&self, address: u32) -> Option<u32> {
        self.multiplier.factor(address)
    }

    fn secrets(&self) -> Option<Box<dyn ChipSecrets>> {
        Some(Box::new(multiplier::MultiplierSecrets::default()))
    }

    fn serial_problem(&self) -> Option<String> {
        first_unmet([
            (
                self.watchdog & (WDTHOLD | WDTTMSEL) != 0,
                "the watchdog is still running (WDTCTL), and would reset the chip as it waits",
            ),
            self.pins_unlocked(),
            (self.pin_function(TX_PIN) == 2, "P2.0 is not set to eUSCI_A0's function"),
            (self.pin_function(RX_PIN) == 2, "P2.1 is not set to eUSCI_A0's function"),
            (!self.uart_held(), "eUSCI_A0 is still held in reset (UCSWRST)"),
            (self.uart_control & UCSSEL_SMCLK != 0, "eUSCI_A0 is not clocked from SMCLK"),
            (self.uart_control & NOT_8N1 == 0, "eUSCI_A0 is not set to be an 8N1 UART"),
        ])
        .or_else(|| self.clocks.problem())
        .or_else(|| baud_problem(self.clocks.smclk_hz(), self.uart_divisor(), self.host_baud))
    }

    fn trigger_problem(&self) -> Option<String> {
        first_unmet([
            self.pins_unlocked(),
            (self.pin_function(TRIGGER_PIN) == 0, "P1.1 is given to a peripheral"),
            (self.pin_bit(TRIGGER_PIN, DIR), "P1.1 is not an output"),
        ])
    }
}
