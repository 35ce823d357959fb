//! Long contiguous messages within a host, which either process can move by itself.
//!
//! The two share out a message through a [ledger]. The sender takes bytes from its front, and sends
//! them as frames or writes them straight to the receiver's buffer. The receiver takes bytes from its
//! back, and reads them straight from the sender's. So whoever is inside MPI does the work.
//!
//! When both are, frames may be the quicker [way](choice). A process then copies directly only after
//! the other has kept it waiting for as long as such a copy takes.

mod choice;
mod delivery;
mod intake;
mod ledger;

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;
use std::time::{Duration, Instant};

use choice::{Choices, Way};
use delivery::Delivery;
use intake::{Entries, Intake};
use ledger::Share;
use tessera_sdk::Doorbell;
use tessera_sdk::btl::NeighbourHandle;

use crate::Ob1;
use crate::peer::Peer;

/// A shorter message takes little longer than the ledger would.
pub const LEAST_SIZE: usize = 64 << 10;
/// The first copy for an absent process. Each further one is twice as long.
const SHORTEST_COPY: usize = 32 << 10;
/// Other work gets a turn after this much.
pub const LONGEST_COPY: usize = 512 << 10;

/// The direct transfers between this process and one other.
pub struct Direct {
    neighbour: NeighbourHandle,
    doorbell: Doorbell,
    entries: Entries,
    choices: Choices,
    pub intakes: RefCell<VecDeque<Intake>>,
    pub deliveries: RefCell<VecDeque<Delivery>>,
    silence: Absence,
    congestion: Absence,
    /// The least that one of the shortest copies has taken.
    quickest_copy: Cell<Option<Duration>>,
    is_listed: Cell<bool>,
}

/// For how long the other process has not done its part.
#[derive(Default)]
struct Absence {
    since: Cell<Option<Instant>>,
    /// The bytes that this one has copied for it since.
    copied: Cell<usize>,
}

impl Absence {
    fn end(&self) {
        self.since.set(None);
        self.copied.set(0);
    }
}

impl Direct {
    /// How much of a message to copy now, if any.
    fn next_copy(&self, way: Way, share: Share<'_>, absence: &Absence) -> Option<usize> {
        // Ever shorter copies let both processes finish together, though one may be slower.
        if way == Way::Direct {
            return Some((share.untaken() / 2).clamp(2 * SHORTEST_COPY, LONGEST_COPY));
        }
        let now = Instant::now();
        let since = absence.since.get().unwrap_or(now);
        absence.since.set(Some(since));
        (now - since >= self.quickest_copy.get().unwrap_or_default())
            .then(|| (absence.copied.get() + SHORTEST_COPY).min(LONGEST_COPY))
    }

    /// Makes a copy of `len` bytes, and says whether it could.
    fn timed_copy(&self, len: usize, absence: &Absence, copy: impl FnOnce() -> bool) -> bool {
        let start = (SHORTEST_COPY / 2..=SHORTEST_COPY).contains(&len).then(Instant::now);
        let is_copied = copy();
        if let Some(took) = start.filter(|_| is_copied).map(|start| start.elapsed()) {
            self.quickest_copy.update(|quickest| Some(quickest.unwrap_or(took).min(took)));
        }
        absence.copied.update(|copied| copied + len);
        is_copied
    }
}

impl Ob1 {
    /// There is none unless the transport gives access to the peer's memory.
    pub fn direct<'a>(&self, peer: &'a Peer) -> Option<&'a Direct> {
        let path = self.path(peer).ok()?;
        let open = || {
            let neighbour = (!self.checks_bytes).then(|| path.endpoint.neighbour())??;
            Some(Box::new(Direct {
                neighbour,
                doorbell: self.host.doorbell(peer.process).ok()?,
                entries: Entries::default(),
                choices: Choices::new(self.host.process(), peer.process),
                intakes: RefCell::default(),
                deliveries: RefCell::default(),
                silence: Absence::default(),
                congestion: Absence::default(),
                quickest_copy: Cell::new(None),
                is_listed: Cell::new(false),
            }))
        };
        path.direct.get_or_init(open).as_deref()
    }

    fn list_as_copying(&self, peer: &Rc<Peer>, direct: &Direct) {
        if !direct.is_listed.replace(true) {
            self.copying.borrow_mut().push(peer.clone());
        }
    }

    /// Takes a step with each peer, and says whether the wait should go on polling.
    #[inline(never)]
    pub fn advance_direct_transfers(&self) -> bool {
        let mut is_busy = false;
        self.copying.borrow_mut().retain(|peer| {
            let Some(direct) = self.direct(peer) else { return false };
            // Reading comes first, since it leaves the bytes in the cache of whoever needs them.
            let has_read = direct.read_next();
            is_busy |= has_read.is_some();
            is_busy |= self.deliver_next(peer, direct, has_read != Some(true));
            is_busy |= self.finish_intakes(peer, direct) | direct.finish_deliveries();
            let is_idle =
                direct.intakes.borrow().is_empty() && direct.deliveries.borrow().is_empty();
            direct.is_listed.set(!is_idle);
            !is_idle
        });
        is_busy
    }
}
