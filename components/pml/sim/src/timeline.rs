//! This rank's virtual clock, and its line to the simulator.
//!
//! The program reaches it through libc too, outside the library's lock, so it has its own.

use std::io;
use std::sync::{Mutex, PoisonError};

use tessera_sdk::hook::{Activity, ActivityKind};
use tessera_sim_wire::{
    Action, Answer, Connection, Costs, News, Operation, Question, Reply, Step, Welcome,
};

/// A poll takes this long at least, or a polling loop would never end.
const SHORTEST_POLL: f64 = 1e-9;
/// After this many readings in a row, reading the clock takes twice as long, and so on.
const READINGS_TO_GROW: u32 = 1000;

static TIMELINE: Mutex<Option<Timeline>> = Mutex::new(None);

pub struct Timeline {
    pub costs: Costs,
    pub epochs: [u64; 2],
    /// Whether the call in progress is a probe.
    pub is_probing: bool,
    /// What the hooks have not been told yet.
    pub activities: Vec<Activity>,
    connection: Connection,
    own_speed: Option<f64>,
    now: f64,
    idle_polls: u32,
    idle_readings: u32,
}

impl Timeline {
    pub fn begin(connection: Connection, Welcome { costs, epochs, own_speed, .. }: Welcome) {
        *TIMELINE.lock().unwrap_or_else(PoisonError::into_inner) = Some(Self {
            costs,
            epochs,
            is_probing: false,
            activities: Vec::new(),
            connection,
            own_speed,
            now: 0.0,
            idle_polls: 0,
            idle_readings: 0,
        });
    }

    /// Runs `body`, if the timeline has begun.
    pub fn with<R>(body: impl FnOnce(&mut Self) -> R) -> Option<R> {
        TIMELINE.lock().unwrap_or_else(PoisonError::into_inner).as_mut().map(body)
    }

    pub fn now(&self) -> f64 {
        self.now
    }

    pub fn charge(&mut self, seconds: f64) {
        self.now += seconds;
    }

    pub fn charge_poll(&mut self) {
        let cost = if self.is_probing { self.costs.probe } else { self.costs.test };
        self.charge(cost.max(SHORTEST_POLL) * f64::from(1 + self.idle_polls));
        self.idle_polls += u32::from(self.costs.polls_grow);
    }

    pub fn charge_clock_reading(&mut self) {
        self.charge(
            self.costs.clock_reading * f64::from(1 + self.idle_readings / READINGS_TO_GROW),
        );
        self.idle_readings += u32::from(self.costs.polls_grow);
    }

    pub fn sleep(&mut self, seconds: f64) -> io::Result<()> {
        let start = self.now;
        self.charge(seconds);
        self.note(ActivityKind::SLEEPING, start, 0.0);
        self.ask(Question::Pause).map(drop)
    }

    /// Charges for seconds of the real processor.
    pub fn compute_for(&mut self, seconds: f64) -> io::Result<()> {
        if seconds < self.costs.shortest_computation {
            return Ok(());
        }
        self.compute(seconds * self.costs.real_speed)
    }

    pub fn compute(&mut self, flops: f64) -> io::Result<()> {
        if !(flops > 0.0 && flops.is_finite()) {
            return Ok(());
        }
        let start = self.now;
        match self.own_speed {
            Some(speed) => self.charge(flops / speed),
            None => _ = self.ask(Question::Compute { flops })?,
        }
        self.note(ActivityKind::COMPUTING, start, flops);
        Ok(())
    }

    /// Writes down a step that needs no answer.
    pub fn act(&mut self, action: Action, payload: &[u8]) -> io::Result<()> {
        (self.idle_polls, self.idle_readings) = (0, 0);
        self.connection.send(&Step { at: self.now, action }, payload)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.connection.flush()
    }

    /// Asks something that brings no news.
    pub fn ask(&mut self, question: Question) -> io::Result<Answer> {
        self.ask_for_news(question, |_, _, _| {})
    }

    pub fn ask_for_news(
        &mut self,
        question: Question,
        mut take: impl FnMut(Operation, News, &[u8]),
    ) -> io::Result<Answer> {
        self.connection.send(&Step { at: self.now, action: Action::Ask(question) }, &[])?;
        self.flush()?;
        let mut overhead = 0.0;
        loop {
            match self.connection.receive()? {
                (Reply::News(operation, news), payload) => {
                    if let News::Received { message, was_detached: true } = &news {
                        overhead += self.costs.receive.cost(message.size);
                    }
                    (self.idle_polls, self.idle_readings) = (0, 0);
                    take(operation, news, &payload);
                }
                (Reply::Answer(time, answer), _) => {
                    self.now = time + overhead;
                    return Ok(answer);
                }
            }
        }
    }

    fn note(&mut self, kind: ActivityKind, start: f64, flops: f64) {
        match self.activities.last_mut() {
            Some(last) if last.kind == kind => {
                (last.end, last.flops) = (self.now, last.flops + flops)
            }
            _ => self.activities.push(Activity {
                kind,
                start,
                end: self.now,
                flops,
                ..Activity::default()
            }),
        }
    }
}
