//! ATxmega128D4 as the ChipWhisperer wires it: the clock system, the ports and USARTC0.

use super::{Chip, Written, baud_problem, drive_trigger, first_unmet};
use crate::avr::DATA_SPACE;
use crate::board::Board;
use crate::fault::Cause;
use crate::secrets::ChipSecrets;
use crate::wires::Wires;

const GPIOR0: u32 = 0x00;
const GPIOR3: u32 = 0x03;

const CCP: u32 = 0x34;
const IOREG_SIGNATURE: u8 = 0xd8;
const UNLOCKED_CYCLES: u64 = 4;

const CLK_CTRL: u32 = 0x40;
const CLK_PSCTRL: u32 = 0x41;
const CLK_LOCK: u32 = 0x42;
const OSC_CTRL: u32 = 0x50;
const OSC_STATUS: u32 = 0x51;
const OSC_XOSCCTRL: u32 = 0x52;
const OSC_PLLCTRL: u32 = 0x55;
/// A source's number in CLK.CTRL is also its bit in OSC.CTRL and OSC.STATUS.
const RC2M: u8 = 0;
const RC32M: u8 = 1;
const RC32K: u8 = 2;
const XOSC: u8 = 3;
const PLL: u8 = 4;
const XOSCSEL: u8 = 0x0f;

const PR_PRGEN: u32 = 0x70;
const PR_PRPC: u32 = 0x73;
const PR_PRPF: u32 = 0x76;
/// In PR.PRPC and in PORTC.REMAP.
const USART0: u8 = 0x10;

const VPORT0: u32 = 0x10;
const VPORT3_END: u32 = 0x1f;
const PORTCFG_VPCTRLA: u32 = 0xb2;
const PORTCFG_VPCTRLB: u32 = 0xb3;
const PORTA: u32 = 0x600;
const PORTE_END: u32 = 0x69f;
const PORT_BYTES: u32 = 0x20;
const DIR: u32 = 0;
const OUT: u32 = 4;
const IN: u32 = 8;
const INTFLAGS: u32 = 0x0c;
const REMAP: u32 = 0x0e;
const PIN0CTRL: u32 = 0x10;
const PIN7CTRL: u32 = 0x17;
const INPUT_SENSE: u8 = 7;
const WIRED: u8 = 0x20;
const INVERTED: u8 = 0x40;
const TRIGGER_PORT: usize = 0;
const TRIGGER_PIN: usize = 0;
const SERIAL_PORT: usize = 2;
const RX_PIN: usize = 2;
const TX_PIN: usize = 3;

const USART_DATA: u32 = 0x8a0;
const USART_STATUS: u32 = 0x8a1;
const USART_CTRLA: u32 = 0x8a3;
const USART_CTRLB: u32 = 0x8a4;
const USART_CTRLC: u32 = 0x8a5;
const USART_BAUDCTRLA: u32 = 0x8a6;
const USART_BAUDCTRLB: u32 = 0x8a7;
const DREIF: u8 = 0x20;
const TXCIF: u8 = 0x40;
const RXCIF: u8 = 0x80;
const CLK2X: u8 = 0x04;
const TXEN: u8 = 0x08;
const RXEN: u8 = 0x10;
const ASYNCHRONOUS_8N1: u8 = 0x03;

#[derive(Clone, Copy, Default)]
struct Port {
    direction: u8,
    output: u8,
    remap: u8,
    pin_control: [u8; 8],
}

impl Port {
    fn is_output(&self, pin: usize) -> bool {
        self.direction >> pin & 1 != 0
    }

    fn pin_has(&self, pin: usize, control: u8) -> bool {
        self.pin_control[pin] & control != 0
    }

    fn read(&self, offset: u32) -> Option<u8> {
        Some(match offset {
            DIR..OUT => self.direction,
            OUT..IN => self.output,
            IN => self.output & self.direction,
            REMAP => self.remap,
            PIN0CTRL..=PIN7CTRL => self.pin_control[(offset - PIN0CTRL) as usize],
            _ => return None,
        })
    }

    fn write(&mut self, offset: u32, value: u8) -> Option<()> {
        // DIR and OUT are each followed by addresses that set, clear and toggle their bits.
        let changed =
            |old: u8| [value, old | value, old & !value, old ^ value][offset as usize % 4];
        match offset {
            DIR..OUT => self.direction = changed(self.direction),
            OUT..IN => self.output = changed(self.output),
            REMAP => self.remap = value,
            PIN0CTRL..=PIN7CTRL => self.pin_control[(offset - PIN0CTRL) as usize] = value,
            _ => return None,
        }
        Some(())
    }
}

#[derive(Clone, Default)]
pub struct Xmega {
    scope_clock_hz: u32,
    host_baud: u32,
    general_purpose: [u8; 4],
    /// The first cycle at which protected registers are locked again.
    locked_from: u64,
    clock_source: u8,
    clock_locked: bool,
    oscillators: u8,
    external_control: u8,
    pll_control: u8,
    power_reduction: [u8; 7],
    virtual_ports: [u8; 2],
    ports: [Port; 5],
    /// From CTRLA to BAUDCTRLB.
    usart_settings: [u8; 5],
}

impl Xmega {
    pub fn new(board: &Board) -> Self {
        Self {
            scope_clock_hz: board.clock_hz,
            host_baud: board.baud,
            clock_source: RC2M,
            oscillators: 1 << RC2M,
            usart_settings: [0, 0, ASYNCHRONOUS_8N1, 0, 0],
            ..Self::default()
        }
    }

    /// The board has no crystal, so the external source starts only as a clock input.
    fn ready_oscillators(&self) -> u8 {
        self.oscillators & !(u8::from(self.external_control & XOSCSEL != 0) << XOSC)
    }

    fn clock_hz(&self) -> u32 {
        match self.clock_source {
            RC2M => 2_000_000,
            RC32M => 32_000_000,
            RC32K => 32_768,
            _ => self.scope_clock_hz,
        }
    }

    fn usart_clocked(&self) -> bool {
        self.power_reduction[(PR_PRPC - PR_PRGEN) as usize] & USART0 == 0
    }

    fn usart(&self, register: u32) -> u8 {
        self.usart_settings[(register - USART_CTRLA) as usize]
    }

    /// To the nearest cycle, since a negative BSCALE gives fractions.
    fn cycles_per_bit(&self) -> u32 {
        let high = self.usart(USART_BAUDCTRLB);
        let select = u32::from(high & 15) << 8 | u32::from(self.usart(USART_BAUDCTRLA));
        let samples = if self.usart(USART_CTRLB) & CLK2X == 0 { 16 } else { 8 };
        match high as i8 >> 4 {
            scale @ 0.. => (samples * (select + 1)) << scale,
            scale => samples + ((2 * samples * select) >> -scale).div_ceil(2),
        }
    }

    fn usart_status(&self, wires: &mut Wires) -> u8 {
        wires.poll();
        if !self.usart_clocked() {
            return 0;
        }
        (u8::from(wires.can_receive()) * RXCIF)
            | (u8::from(*wires.has_sent() && wires.all_sent()) * TXCIF)
            | (u8::from(wires.can_send()) * DREIF)
    }

    /// The port and the offset in it that an address names, directly or through a virtual port.
    fn port_register(&self, address: u32) -> Option<(usize, u32)> {
        let (port, offset) = match address {
            PORTA..=PORTE_END => ((address - PORTA) / PORT_BYTES, address % PORT_BYTES),
            VPORT0..=VPORT3_END => {
                let mapping = u16::from_le_bytes(self.virtual_ports) >> ((address - VPORT0) & !3);
                (u32::from(mapping & 15), [DIR, OUT, IN, INTFLAGS][address as usize % 4])
            }
            _ => return None,
        };
        ((port as usize) < self.ports.len()).then_some((port as usize, offset))
    }

    fn trigger_is_high(&self) -> bool {
        let port = &self.ports[TRIGGER_PORT];
        (port.output >> TRIGGER_PIN & 1 != 0) != port.pin_has(TRIGGER_PIN, INVERTED)
            && self.trigger_problem().is_none()
    }
}

impl Chip for Xmega {
    fn read(&mut self, address: u32, _: usize, wires: &mut Wires) -> Option<u32> {
        let address = address.checked_sub(DATA_SPACE)?;
        let value = match address {
            USART_STATUS => self.usart_status(wires),
            USART_DATA => wires.receive(),
            USART_CTRLA..=USART_BAUDCTRLB => self.usart(address),
            GPIOR0..=GPIOR3 => self.general_purpose[address as usize],
            CCP => u8::from(wires.clock.now < self.locked_from),
            CLK_CTRL => self.clock_source,
            CLK_PSCTRL => 0,
            CLK_LOCK => self.clock_locked.into(),
            OSC_CTRL => self.oscillators,
            OSC_STATUS => self.ready_oscillators(),
            OSC_XOSCCTRL => self.external_control,
            OSC_PLLCTRL => self.pll_control,
            PR_PRGEN..=PR_PRPF => self.power_reduction[(address - PR_PRGEN) as usize],
            PORTCFG_VPCTRLA | PORTCFG_VPCTRLB => self.virtual_ports[address as usize % 2],
            _ => {
                let (port, offset) = self.port_register(address)?;
                self.ports[port].read(offset)?
            }
        };
        Some(value.into())
    }

    fn write(&mut self, address: u32, _: usize, value: u32, wires: &mut Wires) -> Written {
        let (address, value) = (address.checked_sub(DATA_SPACE)?, value as u8);
        let unmodelled = |what| Some(Err(Cause::new(format!("it {what}, which is not modelled"))));
        // Any write uses up the signature.
        let unlocked = wires.clock.now < std::mem::take(&mut self.locked_from);
        match address {
            USART_DATA => {
                wires.send(value);
                return Some(Ok(()));
            }
            USART_STATUS..=USART_BAUDCTRLB if !self.usart_clocked() => {}
            USART_STATUS => *wires.has_sent() &= value & TXCIF == 0 || !wires.all_sent(),
            USART_CTRLA if value != 0 => return unmodelled("enabled a USART interrupt"),
            USART_CTRLA..=USART_BAUDCTRLB => {
                self.usart_settings[(address - USART_CTRLA) as usize] = value
            }
            GPIOR0..=GPIOR3 => self.general_purpose[address as usize] = value,
            CCP if value == IOREG_SIGNATURE => {
                wires.line_was_used = true; // sending a byte would use the signature up
                self.locked_from = wires.clock.now + 1 + UNLOCKED_CYCLES
            }
            CCP => {}
            CLK_CTRL..=CLK_LOCK if !unlocked || self.clock_locked => {}
            CLK_CTRL if self.ready_oscillators() >> (value & 7) & 1 == 0 => {}
            CLK_CTRL => self.clock_source = value & 7,
            CLK_PSCTRL if value != 0 => return unmodelled("divided the system clock"),
            CLK_PSCTRL => {}
            CLK_LOCK => self.clock_locked = value & 1 != 0,
            OSC_CTRL if value >> PLL & 1 != 0 => return unmodelled("started the PLL"),
            // The source in use cannot be stopped, nor a running one changed.
            OSC_CTRL => self.oscillators = value & 15 | 1 << self.clock_source,
            OSC_XOSCCTRL if self.oscillators >> XOSC & 1 != 0 => {}
            OSC_XOSCCTRL => self.external_control = value,
            OSC_PLLCTRL => self.pll_control = value,
            PR_PRGEN..=PR_PRPF => self.power_reduction[(address - PR_PRGEN) as usize] = value,
            PORTCFG_VPCTRLA | PORTCFG_VPCTRLB => self.virtual_ports[address as usize % 2] = value,
            _ => {
                let (port, offset) = self.port_register(address)?;
                self.ports[port].write(offset, value)?;
                if let Err(cause) = drive_trigger(wires, self.trigger_is_high(), self.clock_hz(), 0)
                {
                    return Some(Err(cause));
                }
            }
        }
        wires.link_works = self.serial_problem().is_none();
        Some(Ok(()))
    }

    fn secrets(&self) -> Option<Box<dyn ChipSecrets>> {
        Some(Box::new(IoSecrets([0; 64])))
    }

    fn serial_problem(&self) -> Option<String> {
        let port = &self.ports[SERIAL_PORT];
        let listens = port.pin_control[RX_PIN] & INPUT_SENSE != INPUT_SENSE;
        first_unmet([
            (self.usart_clocked(), "USARTC0 has no clock (PR.PRPC)"),
            (port.remap & USART0 == 0, "USARTC0 is moved away from PC2 and PC3 (PORTC.REMAP)"),
            (port.is_output(TX_PIN), "PC3 is not an output"),
            (!port.is_output(RX_PIN) && listens, "PC2 is not an input"),
            (!port.pin_has(TX_PIN, INVERTED | WIRED), "PC3 is inverted or drives only one way"),
            (!port.pin_has(RX_PIN, INVERTED), "PC2 is inverted"),
            (
                self.usart(USART_CTRLB) & (RXEN | TXEN) == RXEN | TXEN,
                "USARTC0 is not enabled both ways",
            ),
            (self.usart(USART_CTRLC) == ASYNCHRONOUS_8N1, "USARTC0 is not set to asynchronous 8N1"),
        ])
        .or_else(|| baud_problem(self.clock_hz(), self.cycles_per_bit(), self.host_baud))
    }

    fn trigger_problem(&self) -> Option<String> {
        let port = &self.ports[TRIGGER_PORT];
        first_unmet([
            (port.is_output(TRIGGER_PIN), "PA0 is not an output"),
            (!port.pin_has(TRIGGER_PIN, WIRED), "PA0 drives only one way (PORTA.PIN0CTRL)"),
        ])
    }
}

/// The secret bits of the registers that `in` and `out` reach, such as GPIOR0.
struct IoSecrets([u32; 64]);

impl ChipSecrets for IoSecrets {
    fn follows(&self, address: u32) -> bool {
        (GPIOR0..=GPIOR3).contains(&address.wrapping_sub(DATA_SPACE))
    }

    fn read(&self, address: u32) -> u32 {
        self.0.get(address.wrapping_sub(DATA_SPACE) as usize).copied().unwrap_or(0)
    }

    fn write(&mut self, address: u32, secret: u32) {
        if let Some(register) = self.0.get_mut(address.wrapping_sub(DATA_SPACE) as usize) {
            *register = secret;
        }
    }
}
