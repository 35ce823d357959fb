//! Lets an origin check an access to a dynamic window by itself.
//!
//! Each rank keeps a journal of what it attaches and detaches in its own memory, and says where in
//! the control segment. An origin keeps a copy of the regions, and reads the journal's new entries
//! after a detach or before it refuses an access.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use tessera_osc_common::Regions;
use tessera_sdk::{Buffer, Result, Span};

use crate::control::Control;
use crate::cross_memory::{Direction, Process, foreign};

/// An address, and the length that was attached there or [`DETACHED`].
type Entry = [usize; 2];
const DETACHED: usize = usize::MAX;

/// A journal with this many entries for each region starts again, with only the regions.
const ENTRIES_PER_REGION: usize = 4;
/// One that is no longer than this costs its readers no more than a new one would.
const SHORT_JOURNAL: usize = 32;

#[derive(Default)]
pub struct Directory {
    own: RefCell<Regions>,
    journal: RefCell<Vec<Entry>>,
    copies_by_rank: RefCell<BTreeMap<usize, Copy>>,
}

#[derive(Default)]
struct Copy {
    regions: Regions,
    detachments: usize,
    edition: usize,
    entries_read: usize,
}

impl Directory {
    pub fn attach(&self, control: &Control, memory: Span<'_>) -> Result<()> {
        self.change(control, [memory.address().expose_provenance(), memory.len()])
    }

    pub fn detach(&self, control: &Control, address: usize) -> Result<()> {
        self.change(control, [address, DETACHED])
    }

    /// Refuses `elements` unless their `owner`, or else this process, has attached them.
    pub fn check(
        &self,
        control: &Control,
        owner: Option<&Process>,
        elements: &Buffer<'_>,
    ) -> Result<()> {
        let Some(owner) = owner else { return self.own.borrow().check(elements, control.rank) };
        let rank = owner.rank as usize;
        let is_known = self.copies_by_rank.borrow().get(&rank).is_some_and(|copy| {
            copy.detachments == control.part(rank).detachments.load(Relaxed)
                && copy.regions.check(elements, rank).is_ok()
        });
        if is_known {
            return Ok(());
        }
        // Other threads come in while this one waits, so the copy is away from the map meanwhile.
        let mut copy = self.copies_by_rank.borrow_mut().remove(&rank).unwrap_or_default();
        control.with_lock(rank, || copy.catch_up(control, owner))?;
        let result = copy.regions.check(elements, rank);
        self.copies_by_rank.borrow_mut().insert(rank, copy);
        result
    }

    fn change(&self, control: &Control, entry: Entry) -> Result<()> {
        control.with_lock(control.rank, || {
            let (own, journal) = (&mut *self.own.borrow_mut(), &mut *self.journal.borrow_mut());
            let part = control.part(control.rank);
            apply(own, entry)?;
            journal.push(entry);
            if entry[1] == DETACHED {
                part.detachments.store(part.detachments.load(Relaxed) + 1, Relaxed);
            }
            if journal.len() > SHORT_JOURNAL.max(ENTRIES_PER_REGION * own.count()) {
                journal.clear();
                journal.extend(own.iter().map(|(start, len)| [start, len]));
                journal.shrink_to(2 * SHORT_JOURNAL.max(ENTRIES_PER_REGION * own.count()));
                part.journal_edition.store(part.journal_edition.load(Relaxed) + 1, Relaxed);
            }
            part.journal_address.store(journal.as_ptr().expose_provenance(), Relaxed);
            part.journal_len.store(journal.len(), Relaxed);
            Ok(())
        })
    }
}

impl Copy {
    /// The caller holds the owner's lock.
    fn catch_up(&mut self, control: &Control, owner: &Process) -> Result<()> {
        let part = control.part(owner.rank as usize);
        let edition = part.journal_edition.load(Relaxed);
        if edition != self.edition {
            *self = Self { edition, ..Self::default() };
        }
        let mut news: Vec<Entry> = vec![[0; 2]; part.journal_len.load(Relaxed) - self.entries_read];
        let local = Span::of_mut(bytemuck::cast_slice_mut(&mut news));
        let address = part.journal_address.load(Relaxed) + self.entries_read * size_of::<Entry>();
        owner.copy(Direction::Read, &[local], &[foreign(address, local.len())])?;
        self.entries_read += news.len();
        self.detachments = part.detachments.load(Relaxed);
        news.into_iter().try_for_each(|entry| apply(&mut self.regions, entry))
    }
}

fn apply(regions: &mut Regions, [address, len]: Entry) -> Result<()> {
    if len == DETACHED { regions.detach(address) } else { regions.attach(address, len) }
}
