//! One-sided calls on the puts, gets and atomics of a btl.
//!
//! Each rank registers its part of a window, and a few words that hold its locks. An origin then
//! does everything by itself, one operation of the btl for each run of bytes, so the target helps
//! only as far as the btl needs it to.

mod cards;
mod deferred;
mod directory;
mod elements;
mod fabric;
mod lock;
mod network;
mod registrations;
mod updates;
mod window;

use std::rc::Rc;

use fabric::Fabric;
use lock::Locks;
use network::Network;
use registrations::Registrations;
use tessera_osc_common::mapped_ranks;
use tessera_sdk::btl::{BtlHandle, Reach, RemoteHandle};
use tessera_sdk::osc::{Component, ComponentHandle, Flavor, Part, WindowHandle};
use tessera_sdk::tracing::info;
use tessera_sdk::{CommunicatorHandle, HostHandle, OperationKind, Primitive, Result, error, fail};
use updates::AtomicSizes;
use window::RdmaWindow;

tessera_sdk::export_component! {
    /// One-sided calls on the puts, gets and atomics of a network.
    framework: osc, name: "rdma", priority: 30, open: open, opens_per_worker: true,
}

tessera_sdk::needed_for!(Network);

fn open(host: &'static HostHandle) -> Result<ComponentHandle> {
    if host.demands_every_byte() {
        fail!(UNSUPPORTED_OPERATION, "a datatype component must see every byte");
    }
    let mut transports = host.transports()?;
    transports.sort_by_key(|btl| std::cmp::Reverse(btl.merit().exclusivity));
    let rdma = transports.iter().find_map(|btl| Rdma::on(host, btl));
    rdma.map(ComponentHandle::new)
        .ok_or_else(|| error!(UNSUPPORTED_OPERATION, "no btl has puts, gets and atomics"))
}

struct Rdma {
    host: &'static HostHandle,
    remote: RemoteHandle,
    reach: Reach,
    /// The start of the btl's name.
    name: [u64; 3],
    atomic_sizes: AtomicSizes,
}

impl Component for Rdma {
    fn open(
        self: &Rc<Self>,
        communicator: &CommunicatorHandle,
        flavor: Flavor,
        parts: &[Part],
    ) -> Result<Option<WindowHandle>> {
        let (own, mapped) = (&parts[communicator.rank()], mapped_ranks(communicator, parts));
        self.host.block_on(self.set_up(communicator, flavor, own, Some(mapped)))
    }

    fn open_unlisted(
        self: &Rc<Self>,
        communicator: &CommunicatorHandle,
        flavor: Flavor,
        own: &Part,
    ) -> Result<Option<WindowHandle>> {
        self.host.block_on(self.set_up(communicator, flavor, own, None))
    }
}

impl Rdma {
    fn on(host: &'static HostHandle, btl: &BtlHandle) -> Option<Self> {
        let remote = btl.remote()?;
        let has_locks = remote.can_compare_and_swap(Primitive::U64)
            && lock::OPERATIONS.iter().all(|&kind| remote.can_accumulate(kind, Primitive::U64));
        let name: [u8; 24] =
            std::array::from_fn(|at| btl.name().as_bytes().get(at).copied().unwrap_or(0));
        let (name, atomic_sizes) = (bytemuck::cast(name), AtomicSizes::of(&remote));
        has_locks.then(|| Self { host, remote, reach: btl.merit().reach, name, atomic_sizes })
    }

    /// Only a window that lists its ranks knows which of them are `mapped`.
    async fn set_up(
        &self,
        communicator: &CommunicatorHandle,
        flavor: Flavor,
        own: &Part,
        mapped: Option<Vec<usize>>,
    ) -> Result<Option<WindowHandle>> {
        let Some(sizes) = self.agree(communicator).await? else {
            info!("declining a window, as no one btl with atomics joins all its ranks");
            return Ok(None);
        };
        let fabric = Rc::new(Fabric::new(self.host, self.remote.clone()));
        let registrations = Registrations::new(&fabric, communicator, own, mapped.is_some());
        let Some(registrations) = registrations.await? else {
            info!("declining a window, as some rank cannot register its memory");
            return Ok(None);
        };
        let locks = Locks::new(fabric.clone(), communicator.clone());
        let network = Network { fabric, registrations, locks, deferred: Default::default() };
        let mapped = mapped.unwrap_or_else(|| vec![communicator.rank()]);
        Ok(Some(WindowHandle::new(RdmaWindow::new(
            network,
            sizes,
            mapped,
            flavor == Flavor::DYNAMIC,
        ))))
    }

    /// The atomics that all ranks have, if one btl joins them.
    async fn agree(&self, communicator: &CommunicatorHandle) -> Result<Option<AtomicSizes>> {
        // Hosts may have one btl, and yet be on different networks.
        let is_joined =
            self.remote.reaches(communicator.process(0)) && self.reaches(communicator)?;
        // The bits of a name and of its complement all survive only if every rank has that name.
        let names = [self.name, self.name.map(|word| !word)].concat();
        let mut common = [&[is_joined.into(), self.atomic_sizes.0 as u64], &names[..]].concat();
        communicator.allreduce(self.host, &mut common, OperationKind::BAND).await?;
        Ok((common[0] != 0 && common[2..] == names).then_some(AtomicSizes(common[1] as usize)))
    }

    fn reaches(&self, communicator: &CommunicatorHandle) -> Result<bool> {
        Ok(match self.reach {
            Reach::NETWORK => communicator.size() <= lock::MOST_RANKS,
            Reach::HOST => communicator.shares_memory()?,
            _ => communicator.size() == 1,
        })
    }
}
