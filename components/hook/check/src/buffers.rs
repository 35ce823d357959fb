//! The buffers of pending operations: none may be changed, nor used by another that conflicts with it.
//!
//! A buffer that is read has a checksum. One that is written has one too, while the operation works on a
//! [`StandIn`], since the library's own stores could not be told from the program's otherwise.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tessera_hook_records::check::{Intervals, Kind, Record, SiteId};
use tessera_sdk::hook::ArgumentsHandle;

use crate::log::Log;
use crate::memory::{StandIn, is_mapped};
use crate::work::{Buffer, Usage, Work};

/// A place gets no more stand-ins once a receive has left so many bytes of one unused.
const MOST_UNUSED: u64 = 256 << 10;

pub type WatchId = u64;

#[derive(Default)]
pub struct Buffers {
    looks_for_changes: bool,
    watches: FxHashMap<WatchId, Watch>,
    next: WatchId,
    read: Intervals,
    written: Intervals,
    /// The memory of this rank's windows.
    pub exposed: Intervals,
    without_stand_ins: FxHashSet<SiteId>,
    /// Those of receives whose requests were freed, each with its checksum when it was last copied back.
    abandoned: Vec<(Rc<StandIn>, u32)>,
}

struct Watch {
    buffer: Buffer,
    site: SiteId,
    /// What its checksum must still be, if that is known.
    checksum: Option<u32>,
}

impl Buffers {
    pub fn new(looks_for_changes: bool) -> Self {
        Self { looks_for_changes, ..Self::default() }
    }

    /// Gives the buffers of a call that has not begun their stand-ins. Those that other operations or
    /// other ranks can reach get none, so that the program goes on as it would have.
    pub fn add_stand_ins(&mut self, arguments: &ArgumentsHandle, work: &mut Work) {
        if self.looks_for_changes
            && !self.without_stand_ins.contains(&work.site)
            && !has_own_overlap(work)
        {
            for buffer in work
                .buffers
                .iter_mut()
                .filter(|it| it.is_written() && self.conflict(it).is_none() && !self.is_exposed(it))
            {
                buffer.stand_in =
                    StandIn::redirect(arguments, buffer.parameter, &buffer.memory).map(Rc::new);
            }
        }
    }

    /// Compares the buffers of operations that start with each other, and with those that are pending.
    pub fn check(&mut self, log: &mut Log, work: &Work) {
        if has_own_overlap(work) {
            log.find(
                Kind::BufferOverlap,
                &[work.site],
                "A call writes to memory that it also uses for other data.",
            );
        }
        for buffer in &work.buffers {
            if let Some(watch) = self.conflict(buffer).and_then(|id| self.watches.get_mut(&id)) {
                let verb = |buffer: &Buffer| if buffer.is_written() { "writes" } else { "reads" };
                let text = format!(
                    "The second call {} memory that the first still {}.",
                    verb(buffer),
                    verb(&watch.buffer)
                );
                log.find(Kind::BufferOverlap, &[watch.site, work.site], text);
                watch.checksum = None;
            }
            if buffer.usage != Usage::Received
                && buffer.region().runs().len() == 1
                && !is_mapped(&buffer.region().hull)
            {
                log.find(
                    Kind::InvalidBuffer,
                    &[work.site],
                    "A buffer reaches into memory that the process does not have.",
                );
            }
        }
    }

    fn conflict(&self, buffer: &Buffer) -> Option<WatchId> {
        let region = buffer.region();
        let read = buffer.is_written().then(|| self.read.overlapping(&region.hull));
        let mut near = self.written.overlapping(&region.hull).chain(read.into_iter().flatten());
        near.find(|id| self.watches[id].buffer.region().overlaps(region))
    }

    /// Watches the buffers of operations that are about to start, and outlast their call.
    pub fn watch(&mut self, work: &Work) -> Range<WatchId> {
        let (first, has_own_overlap) = (self.next, has_own_overlap(work));
        for buffer in &work.buffers {
            let is_alone = !has_own_overlap && self.conflict(buffer).is_none();
            if let Some(stand_in) = &buffer.stand_in {
                stand_in.copy_in();
                if buffer.usage == Usage::Filled && is_alone && is_mapped(&buffer.region().hull) {
                    buffer.memory.poison();
                }
            }
            let must_stay = self.looks_for_changes
                && is_alone
                && (!buffer.is_written() || buffer.stand_in.is_some());
            let checksum = must_stay.then(|| buffer.memory.checksum()).flatten();
            let id = self.next;
            self.intervals_of(buffer).insert(&buffer.region().hull, id);
            self.watches.insert(id, Watch { buffer: buffer.clone(), site: work.site, checksum });
            self.next += 1;
        }
        first..self.next
    }

    pub fn is_watched(&self, id: WatchId) -> bool {
        self.watches.contains_key(&id)
    }

    /// An operation is complete, as the call at `end` has found. `received` is its status's bytes.
    pub fn release(&mut self, log: &mut Log, id: WatchId, end: SiteId, received: Option<usize>) {
        let Some(Watch { buffer, site, checksum }) = self.remove(id) else { return };
        match checksum.map(|before| buffer.memory.checksum().map(|now| now == before)) {
            None | Some(Some(true)) => {}
            Some(None) => log.find(
                Kind::InvalidBuffer,
                &[site, end],
                "A buffer was freed between these calls, while its operation was pending.",
            ),
            Some(Some(false)) => {
                let role = if buffer.is_written() {
                    "that an operation receives into"
                } else {
                    "that an operation sends"
                };
                let text = format!(
                    "A buffer {role} was changed between these calls, while that was pending."
                );
                log.find(Kind::BufferChanged, &[site, end], text);
            }
        }
        let Some(stand_in) = &buffer.stand_in else { return };
        let received = received.filter(|_| buffer.usage == Usage::Received);
        stand_in.copy_back(received.unwrap_or(usize::MAX));
        let size = buffer.region().size();
        if received.is_some_and(|received| size.saturating_sub(2 * received as u64) > MOST_UNUSED) {
            self.without_stand_ins.insert(site);
        }
    }

    /// An operation's request has been freed, so no call will tell when it is complete.
    pub fn abandon(&mut self, id: WatchId) {
        let Some(Watch { buffer, site, .. }) = self.remove(id) else { return };
        if let Some(stand_in) = buffer.stand_in {
            let checksum = stand_in.checksum();
            if buffer.usage != Usage::Received || buffer.memory.checksum() != Some(checksum) {
                stand_in.copy_back(usize::MAX);
            }
            self.without_stand_ins.insert(site);
            self.abandoned.push((stand_in, checksum));
        }
    }

    /// Passes on whatever has arrived for such operations. It is for the end of every call.
    pub fn serve_abandoned(&mut self) {
        for (stand_in, checksum) in &mut self.abandoned {
            if std::mem::replace(checksum, stand_in.checksum()) != *checksum {
                stand_in.copy_back(usize::MAX);
            }
        }
    }

    /// Records that a buffer is accessed now, as far as it lies in a window.
    pub fn note_local_access(&self, log: &mut Log, site: SiteId, buffer: &Buffer) {
        if self.is_exposed(buffer) {
            for &(address, data) in &*buffer.blocks {
                log.put_now(&Record::LocalAccess {
                    site,
                    address,
                    data,
                    is_write: buffer.is_written(),
                });
            }
        }
    }

    fn is_exposed(&self, buffer: &Buffer) -> bool {
        self.exposed.overlapping(&buffer.region().hull).next().is_some()
    }

    fn remove(&mut self, id: WatchId) -> Option<Watch> {
        let watch = self.watches.remove(&id)?;
        self.intervals_of(&watch.buffer).remove(&watch.buffer.region().hull, id);
        Some(watch)
    }

    fn intervals_of(&mut self, buffer: &Buffer) -> &mut Intervals {
        if buffer.is_written() { &mut self.written } else { &mut self.read }
    }
}

fn has_own_overlap(work: &Work) -> bool {
    let mut written = work.buffers.iter().filter(|buffer| buffer.is_written());
    written.any(|buffer| {
        let mut others = work.buffers.iter().filter(|other| other.parameter != buffer.parameter);
        buffer.region().overlaps_itself()
            || others.any(|other| other.region().overlaps(buffer.region()))
    })
}
