//! The ATSAM4S as the ChipWhisperer-Husky wires it: the watchdog, the clocks, PIOA and UART0.

use super::cortex_system::CortexSystem;
use super::latches::Latches;
use super::{Chip, Written, baud_problem, drive_trigger, first_unmet};
use crate::board::Board;
use crate::fault::Cause;
use crate::wires::Wires;

const PMC_PCER0: u32 = 0x400e_0410;
const PMC_PCDR0: u32 = 0x400e_0414;
const PMC_PCSR0: u32 = 0x400e_0418;
const CKGR_MOR: u32 = 0x400e_0420;
const PMC_MCKR: u32 = 0x400e_0430;
const PMC_SR: u32 = 0x400e_0468;
const UART0_ID: u32 = 8;
const MOR_KEY: u32 = 0x37;
const MOSCXTEN: u32 = 1;
const MOSCXTBY: u32 = 1 << 1;
const MOSCRCEN: u32 = 1 << 3;
const MOSCSEL: u32 = 1 << 24;
const MOSCXTS: u32 = 1;
const MCKRDY: u32 = 1 << 3;
const MOSCSELS: u32 = 1 << 16;
const MOSCRCS: u32 = 1 << 17;
const SLOW_HZ: u32 = 32_000;

const UART0_CR: u32 = 0x400e_0600;
const UART0_MR: u32 = 0x400e_0604;
const UART0_SR: u32 = 0x400e_0614;
const UART0_RHR: u32 = 0x400e_0618;
const UART0_THR: u32 = 0x400e_061c;
const UART0_BRGR: u32 = 0x400e_0620;

const EEFC_FMR: u32 = 0x400e_0a00;
const WDT_MR: u32 = 0x400e_1454;
const WDDIS: u32 = 1 << 15;

/// Each of these is three registers: one sets bits, the next clears them, the third reads them.
const PIOA_ENABLE: u32 = 0x400e_0e00;
const PIOA_OUTPUT: u32 = 0x400e_0e10;
const PIOA_LEVEL: u32 = 0x400e_0e30;
const PIOA_OPEN_DRAIN: u32 = 0x400e_0e50;
const PIOA_PDSR: u32 = 0x400e_0e3c;
const PIOA_ABCDSR1: u32 = 0x400e_0e70;
const PIOA_ABCDSR2: u32 = 0x400e_0e74;
const TRIGGER_PIN: u32 = 7;
const RX_PIN: u32 = 9;
const TX_PIN: u32 = 10;

const INERT: &[std::ops::Range<u32>] = &[
    0x400e_04e4..0x400e_04e8, // write protection of the clocks
    0x400e_060c..0x400e_0610, // disabling UART0's interrupts
    0x400e_0720..0x400e_0724, // and its DMA
    0x400e_0e20..0x400e_0e2c, // PIOA's input filters
    0x400e_0e44..0x400e_0e48, // disabling its interrupts
    0x400e_0e60..0x400e_0e9c, // its pull-ups, pull-downs and the choice of peripheral
    0x400e_1000..0x400e_1100, // PIOB
    0x400e_1424..0x400e_1428, // the supply controller's status: on the internal slow clock
];

#[derive(Clone)]
pub struct Sam4s {
    scope_hz: u32,
    host_baud: u32,
    /// It can be written only once.
    watchdog: Option<u32>,
    flash_mode: u32,
    clocked: u32,
    oscillators: u32,
    master_clock: u32,
    receiving: bool,
    transmitting: bool,
    uart_mode: u32,
    divisor: u32,
    /// One bit for each pin.
    pio_enabled: u32,
    outputs: u32,
    levels: u32,
    open_drain: u32,
    inert: Latches,
    system: CortexSystem,
}

impl Sam4s {
    pub fn new(board: &Board) -> Self {
        Self {
            scope_hz: board.clock_hz,
            host_baud: board.baud,
            watchdog: None,
            flash_mode: 0x0400_0000,
            clocked: 0,
            oscillators: MOSCRCEN,
            master_clock: 1,
            receiving: false,
            transmitting: false,
            uart_mode: 0,
            divisor: 0,
            pio_enabled: u32::MAX,
            outputs: 0,
            levels: 0,
            open_drain: 0,
            inert: Latches::new(INERT),
            system: CortexSystem::new(board),
        }
    }

    /// The board has no crystal, so the external clock comes only in bypass mode.
    fn scope_clock_ready(&self) -> bool {
        self.oscillators & (MOSCXTEN | MOSCXTBY) == MOSCXTBY
    }

    fn core_hz(&self) -> u32 {
        let source = match (self.master_clock & 3, self.oscillators & MOSCSEL) {
            (0, _) => SLOW_HZ,
            (_, 0) => 4_000_000 * (1 + (self.oscillators >> 4 & 3)),
            (_, _) => self.scope_hz,
        };
        source / [1, 2, 4, 8, 16, 32, 64, 3][self.master_clock as usize >> 4 & 7]
    }

    fn check_clocks(&self) -> Result<(), Cause> {
        let main_runs = match self.oscillators & MOSCSEL {
            0 => self.oscillators & MOSCRCEN != 0,
            _ => self.scope_clock_ready(),
        };
        match self.master_clock & 3 {
            2 | 3 => Err(Cause::new("it ran the core from a PLL, which is not modelled")),
            1 if !main_runs => Err(Cause::new(
                "it stopped its own clock: the scope's comes only in bypass mode (CKGR_MOR)",
            )),
            _ => Ok(()),
        }
    }

    fn pin_bits(&mut self, address: u32) -> Option<&mut u32> {
        match address & !15 {
            PIOA_ENABLE => Some(&mut self.pio_enabled),
            PIOA_OUTPUT => Some(&mut self.outputs),
            PIOA_LEVEL => Some(&mut self.levels),
            PIOA_OPEN_DRAIN => Some(&mut self.open_drain),
            _ => None,
        }
    }

    /// Peripheral A is UART0 on both pins.
    fn routed_to_uart(&self, pin: u32) -> bool {
        let choice = |address| self.inert.read(address).unwrap_or(0);
        (self.pio_enabled | choice(PIOA_ABCDSR1) | choice(PIOA_ABCDSR2)) >> pin & 1 == 0
    }

    fn command_uart(&mut self, value: u32) {
        // Each direction has a reset, an enable and a disable bit.
        let after = |on: bool, [reset, enable, disable]: [u32; 3]| {
            let is_set = |bit: u32| value >> bit & 1 != 0;
            (on && !is_set(reset) || is_set(enable)) && !is_set(disable)
        };
        self.receiving = after(self.receiving, [2, 4, 5]);
        self.transmitting = after(self.transmitting, [3, 6, 7]);
    }

    /// Applies what follows from a change of set-up.
    fn settle(&mut self, wires: &mut Wires) -> Result<(), Cause> {
        self.check_clocks()?;
        wires.link_works = self.serial_problem().is_none();
        let high = self.levels >> TRIGGER_PIN & 1 != 0 && self.trigger_problem().is_none();
        drive_trigger(wires, high, self.core_hz(), self.flash_mode >> 8 & 15)
    }
}

impl Chip for Sam4s {
    fn read(&mut self, address: u32, _: usize, wires: &mut Wires) -> Option<u32> {
        Some(match address {
            UART0_SR => {
                wires.poll();
                u32::from(wires.can_receive())
                    | u32::from(wires.can_send()) << 1
                    | u32::from(wires.all_sent()) << 9
            }
            UART0_RHR => wires.receive().into(),
            UART0_MR => self.uart_mode,
            UART0_BRGR => self.divisor,
            PMC_PCSR0 => self.clocked,
            CKGR_MOR => self.oscillators,
            PMC_MCKR => self.master_clock,
            PMC_SR => {
                let internal = if self.oscillators & MOSCRCEN != 0 { MOSCRCS } else { 0 };
                let external = if self.scope_clock_ready() { MOSCXTS } else { 0 };
                MCKRDY | MOSCSELS | internal | external
            }
            EEFC_FMR => self.flash_mode,
            WDT_MR => self.watchdog.unwrap_or(0x3fff_2fff),
            PIOA_PDSR => self.levels,
            _ => match self.pin_bits(address) {
                Some(bits) => *bits,
                None => self
                    .inert
                    .read(address)
                    .or_else(|| self.system.read(address, wires.clock.now))?,
            },
        })
    }

    fn write(&mut self, address: u32, _: usize, value: u32, wires: &mut Wires) -> Written {
        match address {
            UART0_THR => {
                wires.send(value as u8);
                return Some(Ok(()));
            }
            UART0_CR => self.command_uart(value),
            UART0_MR => self.uart_mode = value,
            UART0_BRGR => self.divisor = value & 0xffff,
            PMC_PCER0 => self.clocked |= value,
            PMC_PCDR0 => self.clocked &= !value,
            CKGR_MOR if value >> 16 & 0xff != MOR_KEY => {}
            CKGR_MOR => self.oscillators = value & !0xff_0000,
            PMC_MCKR => self.master_clock = value,
            EEFC_FMR => self.flash_mode = value,
            WDT_MR => self.watchdog = self.watchdog.or(Some(value)),
            _ if self.inert.write(address, value) => {}
            _ => match (self.pin_bits(address), address & 15) {
                (Some(bits), 0) => *bits |= value,
                (Some(bits), 4) => *bits &= !value,
                _ => return self.system.write(address, value, wires.clock.now),
            },
        }
        Some(self.settle(wires))
    }

    fn serial_problem(&self) -> Option<String> {
        const PARITY_AND_LOOPBACK: u32 = 7 << 9 | 3 << 14;
        const NO_PARITY: u32 = 4 << 9;
        first_unmet([
            (
                self.watchdog.is_some_and(|mode| mode & WDDIS != 0),
                "the watchdog is running, and would reset the chip (WDT_MR)",
            ),
            (self.clocked >> UART0_ID & 1 != 0, "UART0 has no clock (PMC_PCER0)"),
            (self.routed_to_uart(TX_PIN), "PA10 is not given to UART0 (PIO_PDR)"),
            (self.routed_to_uart(RX_PIN), "PA9 is not given to UART0 (PIO_PDR)"),
            (self.receiving && self.transmitting, "UART0 is not enabled both ways"),
            (self.uart_mode & PARITY_AND_LOOPBACK == NO_PARITY, "UART0 is not set to 8N1"),
        ])
        .or_else(|| baud_problem(self.core_hz(), 16 * self.divisor, self.host_baud))
    }

    fn trigger_problem(&self) -> Option<String> {
        first_unmet([
            ((self.pio_enabled & self.outputs) >> TRIGGER_PIN & 1 != 0, "PA7 is not an output"),
            (self.open_drain >> TRIGGER_PIN & 1 == 0, "PA7 is open-drain"),
        ])
    }
}
