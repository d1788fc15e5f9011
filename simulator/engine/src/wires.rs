//! What joins a target to the scope: the serial line and the trigger. Also keeps the time.

use std::collections::VecDeque;

/// Why a run paused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    TriggerRose,
    TriggerFell,
    /// The firmware is waiting for a byte that the host has not sent.
    Idle,
    /// A function started by `Machine::call` returned.
    Returned,
}

/// More status reads in a row than any driver makes between two bytes.
const IDLE_POLLS: u32 = 16;
/// Start bit, eight data bits, stop bit.
const BITS_PER_BYTE: u64 = 10;

/// A running core works on a copy of this, which can stay in the host's registers.
#[derive(Clone, Copy, Debug, Default)]
pub struct Clock {
    pub now: u64,
    /// The core stops before the first instruction at or after this cycle.
    pub deadline: u64,
}

/// The state of the serial line, apart from its bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Line {
    next_arrival: u64,
    sent_until: u64,
    polls: u32,
    has_sent: bool,
}

impl Line {
    /// As it would be at cycle `to`, if it is now cycle `from`.
    pub fn moved(self, from: u64, to: u64) -> Self {
        let moved = |cycle: u64| cycle.saturating_sub(from) + to;
        Self { next_arrival: moved(self.next_arrival), sent_until: moved(self.sent_until), ..self }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Wires {
    pub clock: Clock,
    /// The clock that the scope supplies.
    pub scope_hz: u32,
    pub event: Option<Event>,
    pub to_target: VecDeque<u8>,
    pub to_host: Vec<u8>,
    /// Whether bytes take their real time. Waits are skipped unless a trace would show them.
    pub paced: bool,
    /// While a peripheral has work of its own, the next cycle that it has to run.
    pub background: Option<u64>,
    /// Whether [`crate::chips::Chip::serial_problem`] finds none. The chip keeps this up to date.
    pub link_works: bool,
    pub line: Line,
    /// Set by all that reads or changes the line. Lanes share one, and so need to know.
    pub line_was_used: bool,
    byte_cycles: u64,
    trigger: bool,
}

impl Wires {
    pub fn new(clock_hz: u32, baud: u32) -> Self {
        Self {
            scope_hz: clock_hz,
            byte_cycles: BITS_PER_BYTE * u64::from(clock_hz) / u64::from(baud),
            ..Self::default()
        }
    }

    pub fn signal(&mut self, event: Event) {
        self.event = Some(event);
        self.clock.deadline = 0;
    }

    /// Pauses the core after this instruction, so that the chip can work beside it from now on.
    pub fn start_background(&mut self) {
        self.background.get_or_insert(self.clock.now);
        self.clock.deadline = 0;
    }

    pub fn drive_trigger(&mut self, high: bool) {
        if high != self.trigger {
            self.trigger = high;
            self.signal(if high { Event::TriggerRose } else { Event::TriggerFell });
        }
    }

    /// Notes a read of the UART's status. A receiver that is not set up loses what is sent.
    pub fn poll(&mut self) {
        if !self.link_works {
            self.to_target.clear();
        }
        // While bytes take their time, a wait to send one makes any number of reads.
        self.used_line().polls = if self.paced { 0 } else { self.line.polls.saturating_add(1) };
        if self.line.polls >= IDLE_POLLS && self.to_target.is_empty() {
            self.line.polls = 0;
            self.signal(Event::Idle);
        }
    }

    pub fn can_receive(&mut self) -> bool {
        let arrival = self.used_line().next_arrival;
        !self.to_target.is_empty() && self.has_come(arrival)
    }

    pub fn receive(&mut self) -> u8 {
        self.used_line().polls = 0;
        if self.paced {
            self.line.next_arrival = self.clock.now + self.byte_cycles;
        }
        self.to_target.pop_front().unwrap_or(0)
    }

    /// A UART holds one byte while it shifts out another.
    pub fn can_send(&mut self) -> bool {
        let end = self.used_line().sent_until;
        self.has_come(end.saturating_sub(self.byte_cycles))
    }

    pub fn all_sent(&mut self) -> bool {
        let end = self.used_line().sent_until;
        self.has_come(end)
    }

    /// A flag that [`Wires::send`] sets, and that a chip may clear.
    pub fn has_sent(&mut self) -> &mut bool {
        &mut self.used_line().has_sent
    }

    pub fn send(&mut self, byte: u8) {
        (self.used_line().polls, self.line.has_sent) = (0, true);
        if self.paced {
            self.line.sent_until = self.line.sent_until.max(self.clock.now) + self.byte_cycles;
        }
        if self.link_works {
            self.to_host.push(byte);
        }
    }

    fn used_line(&mut self) -> &mut Line {
        self.line_was_used = true;
        &mut self.line
    }

    fn has_come(&self, cycle: u64) -> bool {
        !self.paced || self.clock.now >= cycle
    }
}
