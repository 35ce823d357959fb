//! Persistent collectives, which ranks may start in different orders.
//!
//! Shared memory and the hierarchy take only calls that all ranks make in one order. So each gets a
//! communicator of its own at its first start. One that has none goes by messages, under its own tag.
//! A module may then make a plan, which later starts only step.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tessera_engine::{Communicator, Plan, Reporter, Reservation, create};
use tessera_sdk::{Result, Task};

use crate::collectives::collective::{Collective, Venue};

tessera_sdk::parameter! {
    /// How many of a process's persistent collectives can use shared memory and the hierarchy at a time.
    // Each maps as much as a communicator does.
    static MPI_PRIVATE_COLLECTIVES: Integer = 64, level 6, range 0..=1 << 20;
    /// Whether a persistent collective may keep a plan, so that its starts have less to do.
    static MPI_PLAN_COLLECTIVES: Flag = true, level 7;
}

static PLACES_TAKEN: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Persistent {
    /// It borrows from the fields that follow, and so is dropped first.
    plan: OnceCell<Task<'static>>,
    unplanned_starts: Cell<u32>,
    collective: Collective,
    venue: Venue,
    tag: Reservation,
    /// It is taken as the request is made, so that the order of starts does not change who gets one.
    place: Option<Place>,
    private: OnceCell<Option<Venue>>,
}

/// The right to a private communicator.
struct Place;

impl Persistent {
    pub fn new(collective: Collective, comm: &Rc<Communicator>) -> Result<Self> {
        let (tag, venue) = (comm.reserve_collective_tag()?, Venue::of(comm));
        // The hierarchy has nothing for a neighbourhood.
        let could_gain = comm.size() > 1
            && !comm.is_inter()
            && (collective.edges.is_none() || comm.to_handle().shares_memory()?);
        let (place, private) =
            if could_gain { (Place::take(), OnceCell::new()) } else { (None, None.into()) };
        let (plan, unplanned_starts) = Default::default();
        Ok(Self { plan, unplanned_starts, collective, venue, tag, place, private })
    }

    #[inline(always)]
    fn task_on<'a>(&'a self, private: Option<&'a Venue>) -> Task<'a> {
        let Self { collective, plan, .. } = self;
        let Some(private) = private else {
            return self.unplanned_task(&self.venue, self.tag.tag(0), false);
        };
        let (comm, tag) = (&private.comm, private.comm.next_nonblocking_tag(collective.kind));
        match plan.get().or_else(|| self.ask_for_plan(private, tag)) {
            Some(plan) if !comm.is_impaired() && !comm.may_use_devices() => {
                // SAFETY: a request is started again only when its last task has finished.
                #[allow(unsafe_code)]
                collective.keep_from_the_helper(unsafe { plan.lend() })
            }
            _ => self.unplanned_task(private, tag, true),
        }
    }

    #[inline(never)]
    fn unplanned_task<'a>(&'a self, venue: &'a Venue, tag: i32, is_ordered: bool) -> Task<'a> {
        self.collective.task(venue, tag, is_ordered)
    }

    /// A module may have a plan only after some starts, so it is asked again, ever more seldom.
    #[inline(never)]
    fn ask_for_plan(&self, private: &Venue, tag: i32) -> Option<&Task<'static>> {
        let earlier = self.unplanned_starts.replace(self.unplanned_starts.get().wrapping_add(1));
        if !earlier.is_power_of_two()
            || !MPI_PLAN_COLLECTIVES.get()
            || private.comm.may_use_devices()
        {
            return None;
        }
        let Collective { kind, root, .. } = self.collective;
        let stack = private.comm.begin_collective(kind, root, tag).ok()?;
        let plan = self.collective.plan(private, stack)?;
        // SAFETY: its request keeps `self` in place, and the plan is dropped before what it borrows.
        #[allow(unsafe_code)]
        let plan = unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(plan) };
        Some(self.plan.get_or_init(|| plan))
    }

    async fn perform_first(&self) -> Result<()> {
        let (comm, wants) = (&self.venue.comm, self.place.is_some());
        let made = create::private_duplicate(comm, self.tag.tag(0), wants).await?;
        self.task_on(self.private.get_or_init(|| made.as_ref().map(Venue::of)).as_ref()).await
    }
}

impl Plan for Persistent {
    fn task(&self) -> Task<'_> {
        let Collective { kind, root, .. } = self.collective;
        // A report on a hang names the program's communicator.
        match (self.venue.comm.begin_collective(kind, root, self.tag.tag(0)), self.private.get()) {
            (Err(error), _) => Task::new(async { Err(error) }),
            (Ok(_), Some(private)) => self.task_on(private.as_ref()),
            (Ok(_), None) => Task::new(self.perform_first()),
        }
    }

    fn owner(&self) -> Rc<dyn Reporter> {
        self.venue.comm.clone()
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
