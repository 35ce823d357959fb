//! Where one rank's time goes, in ticks of the clock.

use std::mem;

use tessera_hook_calls::{PerProcedure, Role};
use tessera_hook_records::profile::{
    Identity, Label, MAX_NAMES, OTHER_CATEGORIES, Sheet, Slot, State, Tally, Times, Use,
};
use tessera_sdk::HostHandle;
use tessera_sdk::hook::{Call, Procedure};

use crate::ongoing::Ongoing;
use crate::sites::{Objects, Sites};
use crate::volume::{Effect, Volume};

/// A shorter pause, in seconds, is taken for the time that data needs on its way.
const SHORTEST_WAIT: f64 = 10e-6;
/// The most bytes of a category's name that are kept.
const LONGEST_NAME: usize = 4096;

pub struct Ledger {
    sheet: Sheet,
    state: Slot<State>,
    helped: Slot<f64>,
    stage: Stage,
    ongoing: Ongoing<Begun>,
    categories: Vec<(String, Slot<Times>)>,
    category: Slot<Times>,
    entries: PerProcedure<Entry>,
    sites: Sites,
    volume: Volume,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// Hooks see only the end of the call that starts MPI, so it is left out.
    Starting,
    Counting,
    Paused,
}

#[derive(Clone, Copy)]
struct Begun {
    start: f64,
    tally: Slot<Tally>,
    object: u32,
}

struct Entry {
    role: Role,
    effect: Effect,
    objects: Objects,
    used_for: Use,
    is_poll: bool,
    is_pcontrol: bool,
}

impl Ledger {
    pub fn new(
        host: &'static HostHandle,
        mut sheet: Sheet,
        identity: Identity,
        seconds_per_tick: f64,
    ) -> Self {
        let state: Slot<State> = sheet.add(&Label::Rank(identity));
        let category = sheet.add(&Label::Category(String::new()));
        *sheet.at(state) =
            State { seconds_per_tick, since: 0.0, is_counting: 0, category: category.0, site: 0 };
        Self {
            volume: Volume::new(host.process(), &mut sheet),
            helped: sheet.add(&Label::Helper),
            sheet,
            state,
            stage: Stage::Starting,
            ongoing: Ongoing::new(),
            categories: vec![(String::new(), category)],
            category,
            entries: PerProcedure::default(),
            sites: Sites::new(host),
        }
    }

    /// It reads the clock last, since finding a place for the first time takes long.
    #[inline(always)]
    pub fn enter(&mut self, call: &Call<'_>, now: impl FnOnce() -> f64) {
        let entry = self.entries.get(call.procedure, || Entry::of(call.procedure));
        let (tally, object) =
            self.sites.enter(call, &entry.objects, entry.used_for, &mut self.sheet);
        self.volume.enter(&entry.effect, call.arguments);
        let now = now();
        self.book_if_outside(now);
        self.ongoing.begin(call.thread, Begun { start: now, tally, object });
        self.sheet.at(self.state).site = tally.0;
    }

    #[inline(always)]
    pub fn exit(&mut self, call: &Call<'_>, has_succeeded: bool, now: f64) {
        let Some(Begun { start, tally, object }) = self.ongoing.end(call.thread) else { return };
        let entry = self.entries.get(call.procedure, || Entry::of(call.procedure));
        let (is_counted, ticks, mut bytes) = (self.stage == Stage::Counting, now - start, 0);
        if has_succeeded {
            self.sites.exit(call, &entry.objects, object);
            bytes = self.volume.exit(&entry.effect, call.arguments, is_counted, &mut self.sheet);
        }
        if is_counted {
            let waiting =
                if entry.is_poll && !entry.role.has_found(call.arguments) { ticks } else { 0.0 };
            self.sheet.at(tally).add(Tally {
                calls: 1,
                seconds: ticks,
                waiting,
                longest: ticks,
                bytes,
            });
        }
        let (still_going, used_for, is_pcontrol) =
            (self.ongoing.last(), entry.used_for, entry.is_pcontrol);
        self.sheet.at(self.state).site = still_going.map_or(0, |call| call.tally.0);
        // Time is in MPI while any thread is, and goes to the call that ends last.
        if still_going.is_none() || is_pcontrol {
            self.book(used_for, now);
        }
        if is_pcontrol || self.stage == Stage::Starting {
            self.set_stage(self.stage.after(is_pcontrol.then_some(call)));
        }
    }

    /// The call that began last has waited for so long with nothing to do.
    pub fn note_idleness(&mut self, seconds: f64) {
        if let (Some(call), Stage::Counting, true) =
            (self.ongoing.last(), self.stage, seconds >= SHORTEST_WAIT)
        {
            let ticks = seconds / self.sheet.at(self.state).seconds_per_tick;
            self.sheet.at(call.tally).waiting += ticks;
        }
    }

    pub fn note_help(&mut self, seconds: f64) {
        if self.stage == Stage::Counting {
            *self.sheet.at(self.helped) += seconds;
        }
    }

    pub fn set_category(&mut self, name: &str, now: f64) {
        self.book_if_outside(now);
        let name = &name[..name.floor_char_boundary(LONGEST_NAME)];
        let find =
            |name: &str| self.categories.iter().find(|(known, _)| known == name).map(|it| it.1);
        let has_room = self.categories.len() < MAX_NAMES || find(name).is_some();
        let name = if has_room { name } else { OTHER_CATEGORIES };
        self.category = find(name).unwrap_or_else(|| {
            let times = self.sheet.add(&Label::Category(name.into()));
            self.categories.push((name.into(), times));
            times
        });
        self.sheet.at(self.state).category = self.category.0;
    }

    pub fn stop(&mut self, now: f64, seconds_per_tick: f64) {
        self.book_if_outside(now);
        self.set_stage(Stage::Paused);
        self.sheet.at(self.state).seconds_per_tick = seconds_per_tick;
    }

    pub fn into_bytes(self) -> Vec<u8> {
        self.sheet.into_bytes()
    }

    fn set_stage(&mut self, stage: Stage) {
        self.stage = stage;
        self.sheet.at(self.state).is_counting = (stage == Stage::Counting).into();
    }

    #[inline(always)]
    fn book_if_outside(&mut self, now: f64) {
        if self.ongoing.last().is_none() {
            self.book(Use::Outside, now);
        }
    }

    #[inline(always)]
    fn book(&mut self, used_for: Use, now: f64) {
        let ticks = now - mem::replace(&mut self.sheet.at(self.state).since, now);
        if self.stage == Stage::Counting {
            self.sheet.at(self.category).0[used_for as usize] += ticks;
        }
    }
}

impl Stage {
    /// What it is once a call has ended, which may be one of `MPI_Pcontrol`.
    #[cold]
    #[inline(never)]
    fn after(self, pcontrol: Option<&Call<'_>>) -> Self {
        match (self, pcontrol.and_then(|call| call.arguments.integer(0, 0))) {
            (_, Some(0)) => Self::Paused,
            (Self::Starting, _) | (_, Some(1)) => Self::Counting,
            (stage, _) => stage,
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
        let (effect, objects) = (Effect::of(role), Objects::of(procedure));
        Self {
            role,
            effect,
            objects,
            used_for,
            is_poll: role.is_poll(),
            is_pcontrol: name == "MPI_Pcontrol",
        }
    }
}
