//! A communicator, as components see it.

use std::rc::Rc;

use tessera_sdk::coll::Layer;
use tessera_sdk::pml::{ChannelHandle, Completion};
use tessera_sdk::{CommunicatorHandle, HostPattern, Locality, ProcessId, Result, Task, Waker};

use super::{Communicator, Joint, create};
use crate::{hierarchy, library};

// SAFETY: `abandon` waits for its completion.
#[allow(unsafe_code)]
unsafe impl tessera_sdk::Communicator for Communicator {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size()
    }

    fn remote_size(&self) -> Option<usize> {
        self.is_inter().then_some(self.peer_count)
    }

    fn process(&self, rank: usize) -> ProcessId {
        self.peer_group().process(rank)
    }

    fn host_of(&self, rank: usize) -> Result<u64> {
        let (platform, process) = (self.worker.platform(), self.process(rank));
        // The launcher's table costs no look-up, but its numbers mean nothing to another job.
        if self.is_in_own_job() {
            return platform.host_of(process.rank).map(u64::from);
        }
        platform.memory_domain(process)
    }

    fn shares_memory(&self) -> Result<bool> {
        if !self.worker.platform().has_real_hosts() {
            return Ok(false);
        }
        let library = library::get()?;
        let own_host = library.job.host_of(library.process.rank);
        if self.is_in_own_job()
            && self.processes().any(|process| library.job.host_of(process.rank) != own_host)
        {
            return Ok(false);
        }
        let own_domain = library.card(library.process)?.memory_domain;
        for process in self.processes() {
            if library.card(process)?.memory_domain != own_domain {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn channel(&self) -> &ChannelHandle {
        self.guarded_channel()
    }

    fn local(&self) -> Option<CommunicatorHandle> {
        self.local.as_ref().map(Self::to_handle)
    }

    fn next_tag(&self) -> i32 {
        self.next_tag()
    }

    fn collectives(self: &Rc<Self>) -> Result<&[Layer]> {
        self.layers()
    }

    fn subset(self: &Rc<Self>, ranks: &[usize], tag: i32) -> Task<'static, CommunicatorHandle> {
        let (parent, ranks) = (self.clone(), ranks.to_vec());
        Task::new(async move {
            let subset = create::subset(&parent, &ranks, tag).await?;
            subset.serve(&parent, Joint::Collectives);
            Ok(subset.to_handle())
        })
    }

    fn abandon(&self, completion: &Completion) {
        self.cancel(completion);
        self.worker.wait_until(|| completion.is_done());
    }

    fn waker(&self) -> Option<Waker> {
        self.worker.waker()
    }

    fn host_pattern(&self) -> Result<HostPattern> {
        if !self.is_in_own_job() {
            return Ok(HostPattern::default());
        }
        self.peer_group().host_pattern(self.worker.platform())
    }

    fn locality(&self, rank: usize) -> Result<Locality> {
        let is_arranged = hierarchy::suits(self.peer_count)
            && self.worker.platform().has_real_hosts()
            && self.host_pattern()?.hosts == 1;
        if !is_arranged {
            return Ok(Locality::default());
        }
        let (numa_node, cache) = library::get()?.card(self.process(rank))?.locality;
        Ok(Locality { numa_node, cache })
    }

    fn is_private(&self) -> bool {
        self.is_private.get()
    }

    fn is_impaired(&self) -> bool {
        self.is_impaired()
    }

    fn check_rank(self: &Rc<Self>, rank: usize) -> Result<()> {
        self.check_partner(rank)
    }

    fn check_wait(&self, seconds: f64) -> Result<()> {
        self.check_patience(seconds, |_| true)
    }
}
