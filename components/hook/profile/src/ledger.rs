//! Where one rank's time goes. Times are the clock's ticks, and become seconds in the account.

use std::mem;

use serde::{Deserialize, Serialize};
use tessera_hook_calls::{PerProcedure, Role};
use tessera_sdk::ProcessId;
use tessera_sdk::hook::{Call, Procedure};

use crate::volume::{Traffic, Volume};

/// A program that makes up a name for each step must not fill the memory.
pub const MAX_CATEGORIES: usize = 256;
pub const OTHER_CATEGORIES: &str = "(further categories)";

/// What time is spent on. [`Times`] has them in this order.
#[derive(Clone, Copy)]
enum Use {
    Outside,
    Messages,
    Collectives,
    Windows,
    Files,
    OtherCalls,
}

/// Seconds for each [`Use`].
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Times(pub [f64; 6]);

/// All calls of one procedure.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    pub calls: u64,
    pub seconds: f64,
    pub longest: f64,
    pub bytes: u64,
}

/// What a rank tells rank 0 at the end.
#[derive(Default, Serialize, Deserialize)]
pub struct Account {
    pub host: String,
    /// The first has the empty name, and holds what has no category.
    pub categories: Vec<(String, Times)>,
    pub procedures: Vec<(String, Tally)>,
    pub traffic: Traffic,
}

pub struct Ledger {
    state: State,
    /// When the time that is not yet booked began.
    since: f64,
    /// The thread and the start of each call that is going on.
    begun: Vec<(usize, f64)>,
    categories: Vec<(String, Times)>,
    category: usize,
    entries: PerProcedure<Entry>,
    volume: Volume,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Hooks see only the end of the call that starts MPI, so it is left out.
    Starting,
    Counting,
    Paused,
}

struct Entry {
    name: &'static str,
    role: Role,
    used_for: Use,
    moves_data: bool,
    is_pcontrol: bool,
    tally: Tally,
}

impl Ledger {
    pub fn new(process: ProcessId) -> Self {
        Self {
            state: State::Starting,
            since: 0.0,
            begun: Vec::new(),
            categories: vec![Default::default()],
            category: 0,
            entries: PerProcedure::default(),
            volume: Volume::new(process),
        }
    }

    #[inline]
    pub fn enter(&mut self, call: &Call<'_>, now: f64) {
        if self.begun.is_empty() {
            self.book(Use::Outside, now);
        }
        self.begun.push((call.thread, now));
        if self.volume.has_plans() {
            let entry = self.entries.get(call.procedure, || Entry::of(call.procedure));
            self.volume.enter(&entry.role, call.arguments);
        }
    }

    #[inline]
    pub fn exit(&mut self, call: &Call<'_>, has_succeeded: bool, now: f64) {
        let start = match self.begun.iter().rposition(|&(thread, _)| thread == call.thread) {
            Some(place) if place + 1 == self.begun.len() => self.begun.swap_remove(place).1,
            Some(place) => self.begun.remove(place).1,
            None => return,
        };
        let entry = self.entries.get(call.procedure, || Entry::of(call.procedure));
        let is_counted = self.state == State::Counting;
        let bytes = match has_succeeded && entry.moves_data {
            true => self.volume.exit(&entry.role, call.arguments, is_counted),
            false => 0,
        };
        if is_counted {
            let seconds = now - start;
            entry.tally.add(Tally { calls: 1, seconds, longest: seconds, bytes });
        }
        let (used_for, is_pcontrol) = (entry.used_for, entry.is_pcontrol);
        // Time is in MPI while any thread is, and goes to the call that ends last.
        if self.begun.is_empty() || is_pcontrol {
            self.book(used_for, now);
        }
        self.state = match (self.state, is_pcontrol.then(|| call.arguments.integer(0, 0))) {
            (_, Some(Some(0))) => State::Paused,
            (State::Starting, _) | (_, Some(Some(1))) => State::Counting,
            (state, _) => state,
        };
    }

    pub fn set_category(&mut self, name: &str, now: f64) {
        if self.begun.is_empty() {
            self.book(Use::Outside, now);
        }
        let find = |name: &str| self.categories.iter().position(|(known, _)| known == name);
        let has_room = self.categories.len() < MAX_CATEGORIES || find(name).is_some();
        let name = if has_room { name } else { OTHER_CATEGORIES };
        self.category = find(name).unwrap_or(self.categories.len());
        if self.category == self.categories.len() {
            self.categories.push((name.into(), Times::default()));
        }
    }

    pub fn close(&mut self, host: String, now: f64, seconds_per_tick: f64) -> Account {
        if self.begun.is_empty() {
            self.book(Use::Outside, now);
        }
        let categories = self.categories.iter().map(|(name, Times(ticks))| {
            (name.clone(), Times(ticks.map(|ticks| ticks * seconds_per_tick)))
        });
        let called = self.entries.values().filter(|entry| entry.tally.calls > 0);
        let procedures = called.map(|&Entry { name, tally, .. }| {
            let [seconds, longest] = [tally.seconds, tally.longest].map(|it| it * seconds_per_tick);
            (name.into(), Tally { seconds, longest, ..tally })
        });
        let (categories, procedures) = (categories.collect(), procedures.collect());
        Account { host, categories, procedures, traffic: self.volume.take_traffic() }
    }

    #[inline]
    fn book(&mut self, used_for: Use, now: f64) {
        let seconds = now - mem::replace(&mut self.since, now);
        if self.state == State::Counting {
            self.categories[self.category].1.0[used_for as usize] += seconds;
        }
    }
}

impl Entry {
    #[cold]
    fn of(procedure: &Procedure) -> Self {
        let (name, role) = (procedure.name(), Role::of(procedure));
        let used_for = match role {
            _ if name.starts_with("MPI_File_") => Use::Files,
            _ if procedure.position("win").is_some() => Use::Windows,
            Role::Collective(..) => Use::Collectives,
            Role::Other => Use::OtherCalls,
            _ => Use::Messages,
        };
        let moves_data = !matches!(role, Role::Other | Role::Complete(_) | Role::Poll { .. });
        let is_pcontrol = name == "MPI_Pcontrol";
        Self { name, role, used_for, moves_data, is_pcontrol, tally: Tally::default() }
    }
}

impl Times {
    pub fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, seconds)| *sum += seconds);
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn outside(&self) -> f64 {
        self.0[Use::Outside as usize]
    }
}

impl Tally {
    #[inline]
    pub fn add(&mut self, other: Self) {
        self.calls += other.calls;
        self.seconds += other.seconds;
        if other.longest > self.longest {
            self.longest = other.longest;
        }
        self.bytes = self.bytes.saturating_add(other.bytes);
    }
}
