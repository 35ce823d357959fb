//! Collectives in two levels: within each group of ranks that are close, and between one leader of
//! each. The groups are hosts, or else the NUMA nodes of one host, or else the caches of one node.
//!
//! It has no algorithm of its own. Each level is a communicator with its own choice of components,
//! and so this one may divide a group again.

mod collectives;
mod levels;
mod pipeline;
mod placement;
mod staging;

use std::rc::Rc;

use tessera_sdk::coll::{self, Component, ComponentHandle, ModuleHandle};
use tessera_sdk::{CommunicatorHandle, HostHandle, Result};

use crate::collectives::Module;
use crate::placement::Placement;

tessera_sdk::export_component! {
    /// Collectives within each host, NUMA node and cache, and then between them.
    framework: coll, name: "han", priority: 45, open: open, opens_per_worker: true,
    tolerates_failures: true,
}
tessera_sdk::needed_for!(Hierarchy);

fn open(host: &'static HostHandle) -> Result<ComponentHandle> {
    Ok(ComponentHandle::new(Han { host }))
}

struct Han {
    host: &'static HostHandle,
}

impl Component for Han {
    fn query(self: &Rc<Self>, communicator: &CommunicatorHandle) -> Result<ModuleHandle> {
        if communicator.remote_size().is_some() {
            return Err(coll::decline("it is an intercommunicator"));
        }
        let mut placement = by_host(communicator)?;
        let spans_hosts = placement.group_count() > 1;
        if !spans_hosts {
            placement = by_part_of_host(communicator)?;
        }
        match placement.group_count() {
            1 => Err(coll::decline("its ranks are on one host, and are not divided there")),
            groups if groups < communicator.size() => {
                Ok(ModuleHandle::of(self.host, Module::new(self.host, placement, spans_hosts)))
            }
            _ if spans_hosts => Err(coll::decline("no two ranks share a host")),
            _ => Err(coll::decline("no two ranks share a part of their host")),
        }
    }

    fn takes_device_buffers(&self) -> bool {
        true
    }
}

fn by_host(communicator: &CommunicatorHandle) -> Result<Placement> {
    let (pattern, size) = (communicator.host_pattern()?, communicator.size());
    if pattern.hosts > 0 {
        return Ok(Placement::dealt(size, pattern.ranks_in_a_row, pattern.hosts));
    }
    let hosts = (0..size).map(|rank| communicator.host_of(rank));
    Ok(Placement::labelled(&hosts.collect::<Result<Vec<_>>>()?))
}

/// By the largest kind of part of which the ranks are in several.
fn by_part_of_host(communicator: &CommunicatorHandle) -> Result<Placement> {
    let localities = (0..communicator.size()).map(|rank| communicator.locality(rank));
    let localities = localities.collect::<Result<Vec<_>>>()?;
    let (nodes, caches): (Vec<_>, Vec<_>) =
        localities.iter().map(|it| (it.numa_node, it.cache)).unzip();
    let spans_nodes = nodes.iter().any(|&node| node != nodes[0]);
    Ok(Placement::labelled(if spans_nodes { &nodes } else { &caches }))
}
