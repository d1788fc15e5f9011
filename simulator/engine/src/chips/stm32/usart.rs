//! One USART, of either generation.

use super::family::Generation;
use crate::wires::Wires;

const WORDS: usize = 11;
pub const BYTES: u32 = 4 * WORDS as u32;
const RE: u32 = 1 << 2;
const TE: u32 = 1 << 3;
/// Parity, either word-length bit, and oversampling by 8.
const NOT_8N1: u32 = 1 << 10 | 1 << 12 | 1 << 15 | 1 << 28;

/// The word at which each generation has these registers, and its enable bit.
#[derive(Clone)]
struct Layout {
    status: usize,
    received: usize,
    transmit: usize,
    divisor: usize,
    control: usize,
    enable: u32,
}

#[derive(Clone)]
pub struct Usart {
    generation: Generation,
    layout: Layout,
    registers: [u32; WORDS],
}

impl Usart {
    pub fn new(generation: Generation) -> Self {
        let layout = match generation {
            Generation::Older => Layout {
                status: 0,
                received: 1,
                transmit: 1,
                divisor: 2,
                control: 3,
                enable: 1 << 13,
            },
            Generation::Newer => {
                Layout { status: 7, received: 9, transmit: 10, divisor: 3, control: 0, enable: 1 }
            }
        };
        Self { generation, layout, registers: [0; WORDS] }
    }

    fn control(&self) -> u32 {
        self.registers[self.layout.control]
    }

    pub fn is_enabled_both_ways(&self) -> bool {
        let wanted = self.layout.enable | RE | TE;
        self.control() & wanted == wanted
    }

    pub fn is_8n1(&self) -> bool {
        self.control() & NOT_8N1 == 0
    }

    pub fn divisor(&self) -> u32 {
        self.registers[self.layout.divisor] & 0xffff
    }

    pub fn is_transmit(&self, offset: u32) -> bool {
        offset as usize / 4 == self.layout.transmit
    }

    pub fn read(&self, offset: u32, wires: &mut Wires) -> u32 {
        let index = offset as usize / 4;
        if index == self.layout.status {
            wires.poll();
            // The newer USART acknowledges each direction's switch.
            let acknowledged = match self.generation {
                Generation::Older => 0,
                Generation::Newer => (self.control() & TE) << 18 | (self.control() & RE) << 20,
            };
            u32::from(wires.can_receive()) << 5
                | u32::from(wires.all_sent()) << 6
                | u32::from(wires.can_send()) << 7
                | acknowledged
        } else if index == self.layout.received {
            wires.receive().into()
        } else {
            self.registers[index]
        }
    }

    /// To any register but the transmitter's.
    pub fn configure(&mut self, offset: u32, value: u32) {
        let index = offset as usize / 4;
        let locked = self.generation == Generation::Newer
            && index == self.layout.divisor
            && self.control() & self.layout.enable != 0;
        if !locked {
            self.registers[index] = value;
        }
    }
}
