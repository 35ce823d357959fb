//! The choice of transports for a peer.

use std::cell::OnceCell;
use std::cmp::Reverse;

use tessera_sdk::btl::{BtlHandle, EndpointHandle, Merit, Reach, RemoteHandle, Sizes};
use tessera_sdk::tracing::info;
use tessera_sdk::{HostHandle, ProcessId, Result, fail};

use crate::Ob1;
use crate::direct::Direct;
use crate::peer::Peer;
use crate::stripes::Stripes;
use crate::wire::MAX_EAGER_SIZE;

/// The transport that carries every envelope to a peer, and so keeps them in order.
pub struct Path {
    pub endpoint: EndpointHandle,
    pub sizes: Sizes,
    /// A message of fewer bytes is one frame.
    pub one_frame_below: usize,
    /// The peer's `whole_below` when no send waits.
    pub whole_below: usize,
    /// Whether the endpoint may hold small frames back.
    pub gathers: bool,
    /// The transport's access to memory. Striping over several goes before it.
    pub remote: Option<RemoteHandle>,
    /// The endpoints of all transports that are as exclusive, this one first.
    equals: Box<[(EndpointHandle, Merit)]>,
    stripes: OnceCell<Stripes>,
    pub direct: OnceCell<Option<Box<Direct>>>,
}

impl Path {
    /// All the ways that a long message may take. They are found when the first one is sent.
    pub fn stripes(&self) -> &Stripes {
        self.stripes.get_or_init(|| Stripes::new(&self.equals))
    }
}

impl Ob1 {
    #[inline]
    pub fn path<'a>(&self, peer: &'a Peer) -> Result<&'a Path> {
        match peer.path.get() {
            Some(path) => Ok(path),
            None => self.connect(peer),
        }
    }

    /// The path for an answer, whose failure no call can return.
    #[inline]
    pub fn return_path<'a>(&self, peer: &'a Peer) -> &'a Path {
        self.path(peer).unwrap_or_else(|error| self.host.abort(error))
    }

    #[cold]
    fn connect<'a>(&self, peer: &'a Peer) -> Result<&'a Path> {
        for (index, transport) in self.transports.iter().enumerate() {
            let Some(endpoint) = self.endpoint(transport, peer.process)? else { continue };
            let mut equals = vec![(endpoint.clone(), transport.merit())];
            let is_equal = |other: &&BtlHandle| {
                other.merit().exclusivity == transport.merit().exclusivity
                    && peer.process != self.host.process()
            };
            for other in self.transports[index + 1..].iter().take_while(is_equal) {
                equals.extend(self.endpoint(other, peer.process)?.map(|it| (it, other.merit())));
            }
            let (mut sizes, gathers) = (endpoint.sizes(), endpoint.gathers());
            sizes.eager_limit = sizes.eager_limit.min(MAX_EAGER_SIZE);
            let one_frame_below = match self.checks_bytes {
                true => 0,
                false => {
                    (2 * sizes.min_piece - 1).min(sizes.max_payload).min(sizes.eager_limit) + 1
                }
            };
            // The shortest path completes a send without asking whether its frame has left.
            let whole_below = if gathers { 0 } else { one_frame_below };
            peer.whole_below.set(whole_below);
            return Ok(peer.path.get_or_init(|| Path {
                endpoint,
                sizes,
                one_frame_below,
                whole_below,
                gathers,
                remote: if equals.len() == 1 { transport.remote() } else { None },
                equals: equals.into(),
                stripes: OnceCell::new(),
                direct: OnceCell::new(),
            }));
        }
        let process = peer.process;
        let (peer, names) = (self.describe(process), names(&self.transports));
        let remedy = match self.host.shares_memory_with(process) {
            Ok(false) => {
                "; ranks of one host in different network namespaces need mpi_open_to_network"
            }
            _ => "",
        };
        fail!(
            OTHER,
            "no btl reaches {peer}: this process has {names}, and both need the same one{remedy}"
        )
    }

    fn endpoint(
        &self,
        transport: &BtlHandle,
        process: ProcessId,
    ) -> Result<Option<EndpointHandle>> {
        let endpoint = transport.connect(process).map_err(|error| {
            let (btl, peer) = (transport.name(), self.describe(process));
            error.context(format_args!("btl {btl} cannot reach {peer}"))
        })?;
        Ok(endpoint
            .inspect(|_| info!("btl {} reaches {}", transport.name(), self.describe(process))))
    }
}

/// The open transports, the best first. It fails if they cannot join up this job.
pub fn ranked_transports(host: &HostHandle) -> Result<Box<[BtlHandle]>> {
    let mut transports = host.transports()?;
    transports.sort_by_key(|transport| {
        let merit = transport.merit();
        (Reverse(merit.exclusivity), merit.latency, Reverse(merit.bandwidth))
    });
    let reaches = |reach| transports.iter().any(|transport| transport.merit().reach == reach);
    let (whom, remedy) = if !reaches(Reach::PROCESS) {
        ("this process itself", "self")
    } else if host.job_size() > host.local_size() && !reaches(Reach::NETWORK) {
        ("the ranks on other hosts", "tcp")
    } else if host.local_size() > 1 && !reaches(Reach::HOST) && !reaches(Reach::NETWORK) {
        ("the other ranks on this host", "sm")
    } else {
        return Ok(transports.into());
    };
    let names = names(&transports);
    fail!(OTHER, "no btl reaches {whom}: this process has {names}, and needs btl {remedy} too")
}

fn names(transports: &[BtlHandle]) -> String {
    let names: Vec<_> = transports.iter().map(BtlHandle::name).collect();
    if names.is_empty() { "none".into() } else { names.join(",") }
}
