//! Which worker a new communicator is to have.
//!
//! All its members use the worker of one index. Each proposes one in the exchange that creates the
//! communicator, and all draw the same conclusion from what they gather.

use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::{Pod, Zeroable};
use tessera_arguments::constants::THREAD_MULTIPLE;
use tessera_sdk::Result;

use super::Joint;
use crate::library::{self, Library};
use crate::worker::MAX_WORKERS;
use crate::{Communicator, Group, Worker, collective, datatype, frameworks};

tessera_sdk::parameter! {
    /// The most workers that a rank spreads its communicators over at MPI_THREAD_MULTIPLE. Threads on
    /// different workers communicate at the same time. With 0 there is one for each of its cores,
    /// since more could not run at once.
    static MPI_WORKERS: Size = 0, level 4, range 0..=MAX_WORKERS;
}

/// How many of the user's communicators each worker has, or is about to get.
static LOADS: [AtomicUsize; MAX_WORKERS] = [const { AtomicUsize::new(0) }; _];

/// Counts one communicator against a worker, until it is dropped.
pub(crate) struct Load(usize);

impl Load {
    pub fn on(worker: usize) -> Self {
        LOADS[worker].fetch_add(1, Relaxed);
        Self(worker)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        LOADS[self.0].fetch_sub(1, Relaxed);
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Proposal {
    /// How many workers the process may use. With none, the communicator stays with its parent.
    workers: u8,
    least_loaded: u8,
    /// Whether it needs no exchange of that worker's addresses.
    has_addresses: u16,
}

/// The worker that a communicator is to move to, before the user gets it.
#[derive(Clone, Copy)]
pub(crate) struct Destination {
    pub index: usize,
    pub needs_addresses: bool,
}

impl Proposal {
    pub const STAY: Self = Self { workers: 0, least_loaded: 0, has_addresses: 0 };

    /// For a communicator that is made inside `worker`, from processes of `group`. Keep the load during
    /// the exchange, so that another thread's communicator goes elsewhere.
    pub fn new(worker: &'static Worker, group: &Group) -> Result<(Self, Option<Load>)> {
        let library = library::get()?;
        if library::thread_level() < THREAD_MULTIPLE || !group.is_within(library.process.job) {
            return Ok((Self::STAY, None));
        }
        let workers = wanted_workers(library);
        if workers == 1 || !components_allow_more(worker) {
            return Ok((Self::STAY, None));
        }
        let index = (0..workers).min_by_key(|&index| LOADS[index].load(Relaxed)).unwrap_or(0);
        let has_addresses = library.is_ready(index).into();
        let proposal = Self { workers: workers as u8, least_loaded: index as u8, has_addresses };
        Ok((proposal, Some(Load::on(index))))
    }

    /// The first member has its way, as far as the others can follow.
    pub fn settle(mut all: impl Iterator<Item = Self> + Clone) -> Option<Destination> {
        let workers = all.clone().map(|proposal| proposal.workers).min()?;
        let index = all.clone().next()?.least_loaded.checked_rem(workers)?;
        let is_ready = |it: Self| it.least_loaded == index && it.has_addresses != 0;
        Some(Destination { index: index.into(), needs_addresses: index > 0 && !all.all(is_ready) })
    }
}

impl Communicator {
    /// A move may take another exchange, to which a member that `parent` has failed on never comes.
    pub(super) fn depend_until_moved(self: &Rc<Self>, parent: &Rc<Self>) {
        if self.destination.get().is_some_and(|destination| destination.needs_addresses) {
            self.serve(parent, Joint::Collectives);
        }
    }
}

fn wanted_workers(library: &Library) -> usize {
    if let chosen @ 1.. = MPI_WORKERS.get() {
        return chosen;
    }
    // Ranks that are not bound share their cores.
    let own = own_cores().max(cores_at_start());
    let share = own.max(library.job.cores_on_host() as usize) / library.job.local_size() as usize;
    share.min(own).clamp(1, MAX_WORKERS)
}

/// An OpenMP runtime may narrow a thread's cores later on, while a program may widen them.
pub(crate) fn cores_at_start() -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    *CORES.get_or_init(own_cores)
}

fn own_cores() -> usize {
    rustix::thread::sched_getaffinity(None).map_or(1, |cores| cores.count() as usize)
}

/// Opens the components that are otherwise left until their first use, since any may object.
fn components_allow_more(worker: &'static Worker) -> bool {
    let open_all = || {
        collective::components(worker)?;
        datatype::components(worker)?;
        frameworks::osc_components(worker)?;
        frameworks::io_components(worker).map(drop)
    };
    frameworks::all_open_per_worker()
        && (worker.index() > 0 || open_all().is_ok() && frameworks::all_open_per_worker())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settle(proposals: &[(u8, u8, u16)]) -> Option<(usize, bool)> {
        let proposal = |&(workers, least_loaded, has_addresses)| Proposal {
            workers,
            least_loaded,
            has_addresses,
        };
        Proposal::settle(proposals.iter().map(proposal)).map(|it| (it.index, it.needs_addresses))
    }

    #[test]
    fn members_agree_on_a_worker_that_all_can_have() {
        assert_eq!(settle(&[(4, 3, 1), (4, 3, 1)]), Some((3, false)));
        assert_eq!(settle(&[(4, 3, 1), (4, 3, 0)]), Some((3, true)));
        assert_eq!(settle(&[(4, 3, 1), (2, 1, 1)]), Some((1, true)));
        assert_eq!(settle(&[(4, 2, 0), (2, 1, 0)]), Some((0, false)));
        assert_eq!(settle(&[(4, 3, 1), (0, 0, 0)]), None);
    }
}
