//! Runs batches of serial requests, each from the same snapshot, and watches the trigger.

use crate::counts::{Counts, Entry, Log};
use crate::fault::Fault;
use crate::flow::Flow;
use crate::front_end::{Digitiser, FrontEnd};
use crate::lanes::Lanes;
use crate::loops::Runner;
use crate::machine::Machine;
use crate::power::{Power, PowerModel};
use crate::terms::{LOOK_BACK, Term, Terms};
use crate::wires::Event;

/// One entry for each request, except where noted.
#[derive(Default)]
pub struct Batch {
    /// Everything that the target sent, one reply after another.
    pub replies: Vec<u8>,
    pub reply_lengths: Vec<u32>,
    /// Between the trigger's edges, or 0 if it never rose.
    pub cycles: Vec<u32>,
    /// From [`follow`]: a hash of the instructions run between the edges.
    pub flows: Vec<u64>,
    /// From [`Recorder::record`]: whether the trace reached the ADC's limits.
    pub clipped: Vec<bool>,
    /// From [`Recorder::record`]: how many of all the traces ran in lanes.
    pub in_lanes: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Watch {
    WhileTriggered,
    /// From the rising edge, whether or not the trigger falls first, as a scope records.
    Cycles(u64),
}

/// The cycles at which the trigger rose and fell, for one request.
#[derive(Clone, Copy, Default)]
pub(crate) struct Edges {
    pub rose: Option<u64>,
    fell: Option<u64>,
}

/// One entry of a [`Batch`].
pub(crate) struct Served {
    reply: Vec<u8>,
    cycles: u32,
    /// Whether the trigger rose.
    pub has_trace: bool,
    pub clipped: bool,
}

impl Edges {
    pub fn note(&mut self, event: Event, now: u64) -> Result<(), &'static str> {
        match event {
            Event::TriggerRose if self.rose.is_some() => {
                return Err("the trigger rose twice for one request");
            }
            Event::TriggerRose => self.rose = Some(now),
            Event::TriggerFell => self.fell = Some(now),
            Event::Idle | Event::Returned => {}
        }
        Ok(())
    }

    pub fn served(&self, reply: Vec<u8>) -> Result<Served, &'static str> {
        let cycles = match (self.rose, self.fell) {
            (None, _) => 0,
            (Some(start), Some(end)) if end >= start => (end - start) as u32,
            _ => return Err("the trigger was still high when the reply ended"),
        };
        Ok(Served { reply, cycles, has_trace: self.rose.is_some(), clipped: false })
    }
}

impl Batch {
    fn push(&mut self, served: Served) {
        self.cycles.push(served.cycles);
        self.reply_lengths.push(served.reply.len() as u32);
        self.replies.extend(served.reply);
    }
}

/// Runs one request to its end. When the trigger rises, `start` gets the address of the next
/// instruction.
fn serve<O: Runner>(
    machine: &mut Machine,
    request: &[u8],
    observer: &mut O,
    start: impl Fn(&mut O, u32),
    watch: Watch,
) -> Result<Served, Fault> {
    let deadline = machine.cycles() + machine.cycle_limit;
    machine.bus.wires.to_target.extend(request);
    let mut edges = Edges::default();
    loop {
        let event = match (edges.rose, watch) {
            (Some(_), Watch::WhileTriggered) if edges.fell.is_none() => {
                Some(machine.next_event_or_end(observer, deadline)?)
            }
            (Some(start), Watch::Cycles(count)) if machine.cycles() < start + count => {
                machine.bus.wires.paced = true;
                let event = machine.run(observer, start + count)?;
                machine.bus.wires.paced = false;
                event
            }
            _ => Some(machine.next_event_or_end(&mut (), deadline)?),
        };
        let Some(event) = event else { continue };
        edges.note(event, machine.cycles()).map_err(|cause| machine.fault(cause))?;
        match event {
            Event::TriggerRose => start(observer, machine.pc()),
            Event::Idle => break,
            _ => {}
        }
    }
    let reply = std::mem::take(&mut machine.bus.wires.to_host);
    edges.served(reply).map_err(|cause| machine.fault(cause))
}

/// Counts cycles and follows the flow of each request, without modelling power.
pub fn follow<'a>(
    snapshot: &Machine,
    requests: impl Iterator<Item = &'a [u8]>,
) -> Result<Batch, Fault> {
    let (mut batch, mut machine) = (Batch::default(), snapshot.clone());
    for request in requests {
        let mut flow = Flow::default();
        machine.restore(snapshot);
        batch.push(serve(&mut machine, request, &mut flow, |_, _| {}, Watch::WhileTriggered)?);
        batch.flows.push(flow.digest);
    }
    Ok(batch)
}

/// For each request, a seed for its noise and a row of `width` samples to fill.
pub struct Recording<'a> {
    pub requests: &'a [&'a [u8]],
    pub seeds: &'a [u64],
    pub width: usize,
    pub samples: &'a mut [i16],
}

/// Records each request from the same snapshot. It gets faster with use, and threads can share it.
pub struct Recorder {
    pub(crate) snapshot: Machine,
    pub(crate) model: PowerModel,
    pub(crate) front_end: FrontEnd,
    lanes: Lanes,
}

impl Recorder {
    pub fn new(snapshot: Machine, model: PowerModel, front_end: FrontEnd) -> Self {
        Self { lanes: Lanes::new(&snapshot, &model), snapshot, model, front_end }
    }

    /// Records in lanes where it can, and the other traces one at a time.
    pub fn record(&self, mut recording: Recording) -> Result<Batch, Fault> {
        let Self { snapshot, model, front_end, lanes } = self;
        let mut all: Vec<_> = recording.requests.iter().map(|_| None).collect();
        lanes.record(self, &mut recording, &mut all);
        let mut batch = Batch { in_lanes: all.iter().flatten().count(), ..Batch::default() };
        let Recording { requests, seeds, width, samples } = recording;
        let (cycles, mut plain) = (front_end.cycles(width), None);
        for (index, (served, row)) in all.into_iter().zip(samples.chunks_mut(width)).enumerate() {
            let served = match served {
                Some(served) => served,
                None => {
                    let (machine, terms, digitiser) = plain.get_or_insert_with(|| {
                        let terms = Terms::new(Power::new(model, cycles));
                        (snapshot.clone(), terms, Digitiser::new(front_end, model, width))
                    });
                    machine.restore(snapshot);
                    let watch = watch_for(cycles);
                    let served = serve(machine, requests[index], terms, Terms::start, watch)?;
                    let clipped = served.has_trace
                        && digitise(machine, &mut terms.sink, digitiser, seeds[index], row);
                    Served { clipped, ..served }
                }
            };
            batch.clipped.push(served.clipped);
            batch.push(served);
        }
        Ok(batch)
    }
}

/// What a machine did with one request, in cycles from its start.
#[derive(Default)]
pub struct Watched {
    pub reply: Vec<u8>,
    /// Each change of the trigger, and whether it rose.
    pub edges: Vec<(u64, bool)>,
    /// The edges at which a row of samples begins.
    pub starts: Vec<u64>,
    pub cycles: u64,
}

/// Serves a request as a chip does, keeping its state. As a scope's segments do, each of the rows of
/// `samples` begins at the next rising edge, or falling one, after the row before it is full.
pub fn watch(
    machine: &mut Machine,
    request: &[u8],
    (model, front_end): (&PowerModel, &FrontEnd),
    (seeds, rising): (&[u64], bool),
    width: usize,
    samples: &mut [i16],
) -> Result<Watched, Fault> {
    let mut digitiser = Digitiser::new(front_end, model, width);
    let cycles = front_end.cycles(width);
    let mut terms = Terms::new(Power::new(model, cycles));
    let mut rows = seeds.iter().zip(samples.chunks_exact_mut(width));
    let (mut watched, first) = (Watched::default(), machine.cycles());
    let deadline = first + machine.cycle_limit;
    machine.bus.wires.to_target.extend(request);
    let edge = |machine: &Machine, event| (machine.cycles() - first, event == Event::TriggerRose);
    loop {
        let event = machine.next_event_or_end(&mut (), deadline)?;
        if event == Event::Idle {
            break;
        }
        let (cycle, rose) = edge(machine, event);
        watched.edges.push((cycle, rose));
        if let Some((&seed, row)) = (rose == rising).then(|| rows.next()).flatten() {
            watched.starts.push(cycle);
            terms.start(machine.pc());
            let end = machine.cycles() + cycles as u64 + LOOK_BACK;
            machine.bus.wires.paced = true;
            while let Some(event) = machine.run(&mut terms, end)? {
                watched.edges.push(edge(machine, event));
            }
            machine.bus.wires.paced = false;
            digitise(machine, &mut terms.sink, &mut digitiser, seed, row);
        }
    }
    watched.cycles = machine.cycles() - first;
    watched.reply = std::mem::take(&mut machine.bus.wires.to_host);
    Ok(watched)
}

fn watch_for(cycles: usize) -> Watch {
    Watch::Cycles(cycles as u64 + LOOK_BACK)
}

/// Returns whether the trace reached the ADC's limits.
fn digitise(
    machine: &Machine,
    power: &mut Power,
    digitiser: &mut Digitiser<u32>,
    seed: u64,
    trace: &mut [i16],
) -> bool {
    machine.host_cpu.run(
        #[inline(always)]
        || {
            power.finish();
            let mut pass = digitiser.begin(&[seed]);
            digitiser.digitise(&mut pass, &mut power.steps, std::mem::take, &mut [trace]);
            pass.clipped != 0
        },
    )
}

/// As [`Recorder::record`], but keeps the terms' counts and the instruction's address for each of `cycles`.
pub fn count<'a>(
    snapshot: &Machine,
    requests: impl Iterator<Item = &'a [u8]>,
    cycles: usize,
    counts: &mut [u8],
    addresses: &mut [u32],
) -> Result<Batch, Fault> {
    let (mut batch, mut machine) = (Batch::default(), snapshot.clone());
    let rows =
        counts.chunks_exact_mut(cycles * Term::COUNT).zip(addresses.chunks_exact_mut(cycles));
    for (request, (counts, addresses)) in requests.zip(rows) {
        let mut terms = Terms::new(Counts::new(counts, addresses));
        machine.restore(snapshot);
        batch.push(serve(&mut machine, request, &mut terms, Terms::start, watch_for(cycles))?);
    }
    Ok(batch)
}

/// Counts the terms of one call, whose arguments are already in place.
pub fn count_call(
    machine: &mut Machine,
    function: u32,
    counts: &mut [u8],
    addresses: &mut [u32],
) -> Result<bool, Fault> {
    let mut terms = Terms::new(Counts::new(counts, addresses));
    terms.start(function);
    machine.observe_call(function, &mut terms)
}

/// As [`count_call`], but returns every event too.
pub fn log_call(machine: &mut Machine, function: u32) -> Result<(bool, Vec<Entry>), Fault> {
    let mut terms = Terms::new(Log::default());
    terms.start(function);
    Ok((machine.observe_call(function, &mut terms)?, terms.sink.entries))
}
