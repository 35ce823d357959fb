//! One rank's sheet, in seconds and source lines.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use tessera_hook_records::profile::{
    Flow, Identity, Label, Object, Sheet, Sizes, State, Tally, Times, Use,
};

use crate::stack::{self, Frame};
use crate::symbols::Symbols;

#[derive(Default)]
pub struct Account {
    pub identity: Identity,
    /// When its last call began or ended, in seconds since 1970.
    pub last_seen: f64,
    pub categories: Vec<(String, Times)>,
    pub sites: BTreeMap<Site, Tally>,
    /// By the name of a communicator, a window or a file.
    pub objects: BTreeMap<String, Tally>,
    /// By the ranks that data flows from and to.
    pub flows: Vec<((usize, usize), Flow)>,
    pub sizes: Vec<[u64; 2]>,
    pub helper_seconds: f64,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Site {
    pub call: String,
    /// "solver.c:41", or without debug information "solver+0x11c8".
    pub place: String,
    pub function: Option<String>,
    #[serde(skip)]
    pub is_collective: bool,
}

/// The places that have been looked up, which are much the same for all ranks.
#[derive(Default)]
pub struct Names {
    symbols: Symbols,
    frames: HashMap<Vec<u8>, Option<Frame>>,
}

impl Account {
    /// Nothing if the rank has died as it started. If it was still counting, it is taken to have gone on
    /// with what it did until `end`.
    pub fn read(sheet: &[u8], end: f64, names: &mut Names) -> Result<Option<Self>> {
        let mut entries = Sheet::read(sheet)?.into_iter();
        let Some(first) = entries.next() else { return Ok(None) };
        let state: State = first.counters()?;
        let Label::Rank(identity) = first.label else { bail!("it is damaged") };
        let (rank, tick) = (identity.rank, state.seconds_per_tick);
        let last_seen = identity.origin + state.since * tick;
        let unbooked = if state.is_counting == 1 && !identity.is_virtual {
            (end - last_seen).max(0.0)
        } else {
            0.0
        };
        let (mut account, mut category, mut last_use) =
            (Self { identity, last_seen, ..Self::default() }, 0, Use::Outside);
        for entry in entries {
            match &entry.label {
                Label::Rank(_) => bail!("it is damaged"),
                Label::Category(name) => {
                    category = if entry.slot == state.category {
                        account.categories.len()
                    } else {
                        category
                    };
                    account.categories.push((
                        name.clone(),
                        Times(entry.counters::<Times>()?.0.map(|ticks| ticks * tick)),
                    ));
                }
                Label::Site { call, place, used_for, object } => {
                    let ticks: Tally = entry.counters()?;
                    let [seconds, waiting, longest] =
                        [ticks.seconds, ticks.waiting, ticks.longest].map(|ticks| ticks * tick);
                    let mut tally = Tally { seconds, waiting, longest, ..ticks };
                    if entry.slot == state.site && state.is_counting == 1 {
                        last_use = *used_for;
                        tally.add(Tally {
                            calls: 1,
                            seconds: unbooked,
                            waiting: unbooked,
                            longest: unbooked,
                            bytes: 0,
                        });
                    }
                    tally.waiting = tally.waiting.min(tally.seconds);
                    if tally.calls > 0 {
                        account
                            .sites
                            .entry(names.site(call, place, *used_for == Use::Collectives))
                            .or_default()
                            .add(tally);
                        object.iter().for_each(|it| {
                            account.objects.entry(names.object(it)).or_default().add(tally)
                        });
                    }
                }
                &Label::Peer(peer) => {
                    let ([sent, fetched], peer) = (entry.counters::<[Flow; 2]>()?, peer as usize);
                    let flows = [((rank, peer), sent), ((peer, rank), fetched)];
                    account.flows.extend(flows.into_iter().filter(|(_, flow)| flow.messages > 0));
                }
                Label::Helper => account.helper_seconds = entry.counters()?,
                Label::Sizes => {
                    let sizes: Sizes = entry.counters()?;
                    account.sizes = sizes
                        [..sizes.iter().rposition(|it| *it != [0, 0]).map_or(0, |last| last + 1)]
                        .into();
                }
            }
        }
        account.categories.get_mut(category).context("it is damaged")?.1.0[last_use as usize] +=
            unbooked;
        Ok(Some(account))
    }
}

impl Names {
    fn site(&mut self, call: &str, place: &[u8], is_collective: bool) -> Site {
        let frame = self
            .frames
            .entry(place.into())
            .or_insert_with(|| stack::resolve(&mut self.symbols, place).into_iter().next())
            .as_ref();
        let place = frame.and_then(Frame::place).unwrap_or_else(|| "an unknown place".into());
        Site {
            call: call.into(),
            place,
            function: frame.filter(|it| it.source.function.is_some()).map(Frame::function),
            is_collective,
        }
    }

    fn object(&mut self, object: &Object) -> String {
        match object {
            Object::Named(name) => name.clone(),
            Object::Made { call, place } => format!("from {}", self.site(call, place, false)),
        }
    }
}

impl std::fmt::Display for Site {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} at {}", self.call, self.place)?;
        self.function.iter().try_for_each(|function| write!(out, " in {function}"))
    }
}
