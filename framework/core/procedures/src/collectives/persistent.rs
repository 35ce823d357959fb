//! Persistent collectives, which ranks may start in different orders.
//!
//! Shared memory and the hierarchy take only calls that all ranks make in one order. So each gets a
//! communicator of its own at its first start. One that has none goes by messages, under its own tag.

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tessera_engine::{Communicator, Reservation, create};
use tessera_sdk::Result;

use crate::collectives::collective::Collective;

tessera_sdk::parameter! {
    /// How many of a process's persistent collectives can use shared memory and the hierarchy at a time.
    // Each maps as much as a communicator does.
    static MPI_PRIVATE_COLLECTIVES: Integer = 64, level 6, range 0..=1 << 20;
}

static PLACES_TAKEN: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Persistent {
    collective: Collective,
    comm: Rc<Communicator>,
    tag: Reservation,
    /// It is taken as the request is made, so that the order of starts does not change who gets one.
    place: Option<Place>,
    private: OnceCell<Option<Rc<Communicator>>>,
}

/// The right to a private communicator.
struct Place;

impl Persistent {
    pub fn new(collective: Collective, comm: &Rc<Communicator>) -> Result<Self> {
        let (tag, comm) = (comm.reserve_collective_tag()?, comm.clone());
        let could_gain = comm.size() > 1 && !comm.is_inter() && collective.edges.is_none();
        let (place, private) =
            if could_gain { (Place::take(), OnceCell::new()) } else { (None, None.into()) };
        Ok(Self { collective, comm, tag, place, private })
    }

    pub async fn perform(self: Rc<Self>) -> Result<()> {
        let Self { collective, comm, place, .. } = &*self;
        let tag = self.tag.tag(0);
        // A report on a hang names the program's communicator.
        comm.begin_collective(collective.kind, collective.root, tag)?;
        let private = match self.private.get() {
            Some(private) => private,
            None => {
                let made = Box::pin(create::private_duplicate(comm, tag, place.is_some())).await?;
                self.private.get_or_init(|| made)
            }
        };
        let (comm, tag) = match private {
            Some(private) => (private, private.next_nonblocking_tag(collective.kind)),
            None => (comm, tag),
        };
        collective.perform(comm, tag, private.is_some()).await
    }
}

impl Place {
    fn take() -> Option<Self> {
        let limit = MPI_PRIVATE_COLLECTIVES.get() as usize;
        let one_more = |taken| (taken < limit).then_some(taken + 1);
        PLACES_TAKEN.fetch_update(Relaxed, Relaxed, one_more).ok().map(|_| Self)
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        PLACES_TAKEN.fetch_sub(1, Relaxed);
    }
}
