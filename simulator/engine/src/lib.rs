//! A microcontroller simulator that counts cycles and models the power drawn in each.
//!
//! A [`Machine`] is a core, its memory and its peripherals. `cores.rs` has the table of cores. Each
//! instruction is written once, for any kind of value: see `word.rs` and `domain.rs`.
//!
//! What a core executes is shown to an [`Observer`]. [`recorder`] uses observers to turn serial
//! requests into power traces, by the terms in `terms.rs`. [`lanes`] runs several of those at
//! once. [`secrets`] follows secret data through a call, and [`profiler`] says where the cycles go.

mod arm;
mod avr;
mod board;
mod bus;
mod chips;
mod cores;
pub mod counts;
mod domain;
mod execution;
mod fault;
mod flow;
mod front_end;
mod held;
mod host_cpu;
mod lanes;
mod loops;
mod machine;
mod msp430;
mod noise;
mod numbers;
mod observer;
mod parking;
mod power;
pub mod profiler;
pub mod recorder;
mod riscv;
pub mod secrets;
mod terms;
pub mod values;
mod wires;
mod word;

pub use board::Board;
pub use fault::Fault;
pub use flow::Flow;
pub use front_end::FrontEnd;
pub use host_cpu::HostCpu;
pub use machine::Machine;
pub use observer::{Access, Activity, Observer};
pub use power::PowerModel;
pub use terms::Term;
