//! Which copy of a core's loop each domain runs on.
//!
//! A copy with a domain inlined into it is fast, but takes long to compile. So only the domains
//! that run many requests have one. The others share a copy that calls each hook through a pointer.

use crate::bus::Bus;
use crate::cores::{Core, Cpu};
use crate::counts::{Counts, Log};
use crate::domain::Domain;
use crate::fault::Fault;
use crate::flow::Flow;
use crate::host_cpu::HostCpu;
use crate::observer::Observer;
use crate::parking::UsesMemory;
use crate::power::Power;
use crate::profiler::Profiler;
use crate::secrets::Tracker;
use crate::terms::Terms;
use crate::values::Values;

/// A domain that a machine can run. This is not generic, so its loops are compiled only here.
pub trait Runner {
    fn run_core(&mut self, host_cpu: HostCpu, core: &mut Core, bus: &mut Bus) -> Result<(), Fault>;
}

/// A domain, with its choice of loop.
pub trait Loop {
    /// See [`Cpu::run`].
    fn run(&mut self, host_cpu: HostCpu, cpu: &mut impl Cpu, bus: &mut Bus) -> Result<(), Fault>;
}

macro_rules! runners {
    ($($run:ident: $($domain:ty),+;)+) => {$($(
        impl Runner for $domain {
            #[inline(never)]
            fn run_core(&mut self, host_cpu: HostCpu, core: &mut Core, bus: &mut Bus) -> Result<(), Fault> {
                core.run(host_cpu, bus, self)
            }
        }

        impl Loop for $domain {
            fn run(&mut self, host_cpu: HostCpu, cpu: &mut impl Cpu, bus: &mut Bus) -> Result<(), Fault> {
                $run(host_cpu, cpu, bus, self)
            }
        }
    )+)+};
}

runners! {
    own_loop: (), Flow;
    own_modern_loop: Terms<Power>, Terms<Counts<'_>>;
    shared_loop: Terms<Log>, Profiler, UsesMemory, Values;
    tracking_loop: Tracker;
}

#[inline(never)]
fn tracking_loop(
    _: HostCpu,
    cpu: &mut impl Cpu,
    bus: &mut Bus,
    tracker: &mut Tracker,
) -> Result<(), Fault> {
    Tracker::run(tracker, cpu, bus)
}

#[inline(never)]
fn own_loop(
    _: HostCpu,
    cpu: &mut impl Cpu,
    bus: &mut Bus,
    domain: &mut (impl Domain + Default),
) -> Result<(), Fault> {
    run_as_local(cpu, bus, domain)
}

/// For an observer that counts bits, which needs the host's newer instructions to be fast.
#[inline(never)]
fn own_modern_loop(
    host_cpu: HostCpu,
    cpu: &mut impl Cpu,
    bus: &mut Bus,
    observer: &mut (impl Observer + Default),
) -> Result<(), Fault> {
    let outcome = host_cpu.run_unless_old(
        #[inline(always)]
        || run_as_local(cpu, bus, observer),
    );
    outcome.unwrap_or_else(|| shared_loop(host_cpu, cpu, bus, observer))
}

#[inline(never)]
fn shared_loop(
    _: HostCpu,
    cpu: &mut impl Cpu,
    bus: &mut Bus,
    observer: &mut dyn Observer,
) -> Result<(), Fault> {
    cpu.run(bus, observer)
}

/// As a local, the domain's state can stay in the host's registers.
#[inline(always)]
fn run_as_local(
    cpu: &mut impl Cpu,
    bus: &mut Bus,
    domain: &mut (impl Domain + Default),
) -> Result<(), Fault> {
    let mut local = std::mem::take(domain);
    let outcome = cpu.run(bus, &mut local);
    *domain = local;
    outcome
}
