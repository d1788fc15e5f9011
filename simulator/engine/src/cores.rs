//! The table of cores, and what a machine needs of each.

use crate::bus::Bus;
use crate::domain::Domain;
use crate::fault::{Cause, Fault};
use crate::host_cpu::HostCpu;
use crate::loops::Loop;
use crate::word::Registers;
use crate::{arm, avr, msp430, riscv};

/// An instruction set. A clone is a snapshot, and may share what never changes, such as decoded
/// code.
pub trait Cpu {
    /// The address of the next instruction, in bytes.
    fn pc(&self) -> u32;
    /// In an order that each core documents.
    fn registers(&self) -> Vec<u32>;
    fn set_registers(&mut self, values: &[u32]) -> Result<(), Cause>;
    /// Prepares a call that follows the core's ABI and ends with [`crate::wires::Event::Returned`].
    /// Each argument is the size of a pointer.
    fn call(&mut self, bus: &mut Bus, function: u32, arguments: &[u32]) -> Result<(), Cause>;
    /// The size and the text of the instruction that `code` starts with. `None` for an instruction
    /// set that has a disassembler library.
    fn list(&self, _code: &[u8], _address: u32) -> Option<(u32, String)> {
        None
    }
    /// Whether all that it holds, besides its registers, is the same. Only lanes ask.
    fn is_in_step_with(&self, other: &Self) -> bool
    where
        Self: Sized,
    {
        self.pc() == other.pc()
    }
    /// Runs until the deadline on the bus, which an event brings forward. Must be inlined, with
    /// all that it calls on the hot path: see [`HostCpu::run`].
    fn run<D: Domain + ?Sized>(&mut self, bus: &mut Bus, domain: &mut D) -> Result<(), Fault>
    where
        Self: Sized;
}

/// Each module has a [`Cpu`] with `new(model, bus, image_bytes)`, and a `Model`: the record of all
/// that differs between its cores. Enums let each one's loop be compiled for a domain.
macro_rules! cores {
    ($($module:ident::$cpu:ident { $($name:literal => $model:ident,)+ })+) => {
        pub enum Model {
            $($cpu(&'static $module::Model),)+
        }

        impl Model {
            pub fn named(name: &str) -> Result<Self, String> {
                match name {
                    $($($name => Ok(Self::$cpu(&$module::model::$model)),)+)+
                    _ => Err(format!("the simulator has no core named {name:?}")),
                }
            }
        }

        #[derive(Clone)]
        pub enum Core {
            $($cpu($module::$cpu),)+
        }

        impl Core {
            pub fn new(model: Model, bus: &Bus, image_bytes: usize) -> Self {
                match model {
                    $(Model::$cpu(model) => Self::$cpu($module::$cpu::new(model, bus, image_bytes)),)+
                }
            }

            pub fn cpu(&self) -> &dyn Cpu {
                match self { $(Self::$cpu(cpu) => cpu,)+ }
            }

            pub fn cpu_mut(&mut self) -> &mut dyn Cpu {
                match self { $(Self::$cpu(cpu) => cpu,)+ }
            }

            /// All its registers, in its own layout.
            pub fn bank(&self) -> &Registers {
                match self { $(Self::$cpu(cpu) => &cpu.registers,)+ }
            }

            pub fn is_in_step_with(&self, other: &Self) -> bool {
                match (self, other) {
                    $((Self::$cpu(cpu), Self::$cpu(other)) => cpu.is_in_step_with(other),)+
                    _ => false,
                }
            }

            pub fn run(
                &mut self,
                host_cpu: HostCpu,
                bus: &mut Bus,
                runner: &mut impl Loop,
            ) -> Result<(), Fault> {
                match self { $(Self::$cpu(cpu) => runner.run(host_cpu, cpu, bus),)+ }
            }
        }
    };
}

cores! {
    arm::Arm {
        "cortex-m0" => M0,
        "cortex-m0plus" => M0_PLUS,
        "cortex-m3" => M3,
        "cortex-m4" => M4,
        "cortex-m7" => M7,
        "cortex-m23" => M23,
        "cortex-m33" => M33,
    }
    avr::Avr {
        "avr-mega" => MEGA,
        "avr-mega-256k" => MEGA_256K,
        "avr-xmega" => XMEGA,
    }
    msp430::Msp430 {
        "msp430" => CPUX,
    }
    riscv::RiscV {
        "rv32imc" => IBEX,
    }
}
