//! Where one rank's time goes. Times are the clock's ticks, and become seconds in the account.

use std::mem;

use serde::{Deserialize, Serialize};
use tessera_hook_calls::{PerProcedure, Role};
use tessera_sdk::ProcessId;
use tessera_sdk::hook::{Call, Procedure};

use crate::ongoing::Ongoing;
use crate::volume::{Effect, Traffic, Volume};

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
    ongoing: Ongoing,
    /// What has been booked since the category was last set.
    booked: Times,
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
    effect: Effect,
    used_for: Use,
    is_pcontrol: bool,
    tally: Tally,
}

impl Ledger {
    pub fn new(process: ProcessId) -> Self {
        Self {
            state: State::Starting,
            since: 0.0,
            ongoing: Ongoing::default(),
            booked: Times::default(),
            categories: vec![Default::default()],
            category: 0,
            entries: PerProcedure::default(),
            volume: Volume::new(process),
        }
    }

    #[inline(always)]
    pub fn enter(&mut self, call: &Call<'_>, now: f64) {
        self.book_if_outside(now);
        self.ongoing.begin(call.thread, now);
        if self.volume.has_plans() {
            self.revise_plans(call);
        }
    }

    #[inline(never)]
    fn revise_plans(&mut self, call: &Call<'_>) {
        let entry = self.entries.get(call.procedure, || Entry::of(call.procedure));
        self.volume.enter(&entry.effect, call.arguments);
    }

    #[inline(always)]
    pub fn exit(&mut self, call: &Call<'_>, has_succeeded: bool, now: f64) {
        let Some(start) = self.ongoing.end(call.thread) else { return };
        let entry = self.entries.get(call.procedure, || Entry::of(call.procedure));
        let is_counted = self.state == State::Counting;
        if is_counted {
            entry.tally.add(Tally {
                calls: 1,
                seconds: now - start,
                longest: now - start,
                bytes: 0,
            });
        }
        // Time is in MPI while any thread is, and goes to the call that ends last.
        if self.ongoing.is_empty() || entry.is_pcontrol {
            let ticks = now - mem::replace(&mut self.since, now);
            self.booked.0[entry.used_for as usize] += if is_counted { ticks } else { 0.0 };
        }
        if entry.is_pcontrol || self.state == State::Starting {
            self.state = self.state.after(entry.is_pcontrol.then_some(call));
        }
        if has_succeeded {
            let bytes = self.volume.exit(&entry.effect, call.arguments, is_counted);
            entry.tally.bytes = entry.tally.bytes.saturating_add(bytes);
        }
    }

    pub fn set_category(&mut self, name: &str, now: f64) {
        self.settle(now);
        let find = |name: &str| self.categories.iter().position(|(known, _)| known == name);
        let has_room = self.categories.len() < MAX_CATEGORIES || find(name).is_some();
        let name = if has_room { name } else { OTHER_CATEGORIES };
        self.category = find(name).unwrap_or(self.categories.len());
        if self.category == self.categories.len() {
            self.categories.push((name.into(), Times::default()));
        }
    }

    pub fn close(&mut self, host: String, now: f64, seconds_per_tick: f64) -> Account {
        self.settle(now);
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

    /// Gives the category all that is booked.
    fn settle(&mut self, now: f64) {
        self.book_if_outside(now);
        self.categories[self.category].1.add(&mem::take(&mut self.booked));
    }

    #[inline(always)]
    fn book_if_outside(&mut self, now: f64) {
        if self.ongoing.is_empty() {
            let ticks = now - mem::replace(&mut self.since, now);
            if self.state == State::Counting {
                self.booked.0[Use::Outside as usize] += ticks;
            }
        }
    }
}

impl State {
    /// What it is once a call has ended, which may be one of `MPI_Pcontrol`.
    #[cold]
    #[inline(never)]
    fn after(self, pcontrol: Option<&Call<'_>>) -> Self {
        match (self, pcontrol.and_then(|call| call.arguments.integer(0, 0))) {
            (_, Some(0)) => Self::Paused,
            (Self::Starting, _) | (_, Some(1)) => Self::Counting,
            (state, _) => state,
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
        let is_pcontrol = name == "MPI_Pcontrol";
        Self { name, effect: Effect::of(role), used_for, is_pcontrol, tally: Tally::default() }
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
