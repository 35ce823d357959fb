//! Describes collective calls: those that move data, and those that make or use an object together.

use tessera_hook_calls::{self as calls, Data, Pattern};
use tessera_hook_records::check::{Blocks, Collective, Record};
use tessera_sdk::OperationKind;
use tessera_sdk::coll::Root;
use tessera_sdk::hook::{ArgumentsHandle, Call, Procedure};

use crate::log::{Elements, Log, Scope};
use crate::work::{Usage, Work};

/// The calls that all ranks of a communicator, a window or a file make together, and that move no
/// data between them. Those that free a communicator are left out: no library makes them wait.
const ON_OBJECTS: &[&str] = &[
    "Cart_create",
    "Cart_sub",
    "Comm_create",
    "Comm_dup",
    "Comm_dup_with_info",
    "Comm_idup",
    "Comm_idup_with_info",
    "Comm_split",
    "Comm_split_type",
    "Dist_graph_create",
    "Dist_graph_create_adjacent",
    "File_close",
    "File_open",
    "File_preallocate",
    "File_seek_shared",
    "File_set_atomicity",
    "File_set_info",
    "File_set_size",
    "File_set_view",
    "File_sync",
    "Graph_create",
    "Intercomm_create",
    "Intercomm_merge",
    "Win_allocate",
    "Win_allocate_shared",
    "Win_create",
    "Win_create_dynamic",
    "Win_fence",
    "Win_free",
];

/// `MPI_MODE_NOPRECEDE | MPI_MODE_NOSUCCEED`, which all ranks must give alike.
const SHARED_ASSERTIONS: i64 = crate::epochs::NOPRECEDE | crate::epochs::NOSUCCEED;

/// Whether a procedure is collective over its first communicator, window or file. `name` lacks `MPI_`
/// and `_c`.
pub fn is_on_object(name: &str) -> bool {
    let name = name.trim_end_matches("_begin");
    ON_OBJECTS.contains(&name)
        || name.starts_with("File_") && (name.ends_with("_all") || name.ends_with("_ordered"))
}

/// Adds such a call to its work.
pub fn add_call_on_object(log: &mut Log, call: &Call<'_>, object: usize, work: &mut Work) {
    let Some(scope) = log.scope(call.arguments, object) else { return };
    let given = |name| call.arguments.integer(call.procedure.position(name)?, 0);
    let assertions = given("assert").map(|assert| assert & SHARED_ASSERTIONS);
    let (flags, synchronises) = (assertions.or(given("amode")), assertions.is_some());
    let collective = Collective {
        site: work.site,
        scope: scope.id,
        flags,
        synchronises,
        ..Collective::default()
    };
    work.records.push(Record::Collective(collective));
    work.scope = Some(scope);
}

/// A collective that moves data. Each `usize` is the position of a parameter.
#[derive(Clone, Copy)]
pub struct Moving {
    call: calls::Collective,
    send: Side,
    receive: Side,
    reduction: Option<usize>,
}

#[derive(Clone, Copy)]
struct Side {
    data: Option<Data>,
    buffer: Option<usize>,
    displacements: Option<usize>,
}

/// A call that is being described.
struct Reading<'a> {
    log: &'a mut Log,
    arguments: &'a ArgumentsHandle,
    work: &'a mut Work,
    peers: usize,
}

impl Moving {
    pub fn of(procedure: &Procedure, call: calls::Collective) -> Self {
        let at = |name, other| procedure.position(name).or(procedure.position(other));
        let side = |data, buffer, displacements| Side {
            data,
            buffer: at(buffer, "buffer"),
            displacements: at(displacements, "displs"),
        };
        let (send, receive) =
            (side(call.send, "sendbuf", "sdispls"), side(call.receive, "recvbuf", "rdispls"));
        Self { call, send, receive, reduction: procedure.position("op") }
    }

    pub fn describe(&self, log: &mut Log, call: &Call<'_>) -> Work {
        let (arguments, mut work) = (call.arguments, Work::at(log.site(call)));
        let Some(scope) = log.scope(arguments, self.call.comm) else { return work };
        let mut record = Collective { site: work.site, scope: scope.id, ..Collective::default() };
        let root = self.call.root.and_then(|root| arguments.integer(root, 0));
        let is_root_across =
            scope.members.remote_size().is_some() && root == Some(Root::THIS_PROCESS.0.into());
        record.root = if is_root_across {
            Some(log.host.process().rank)
        } else {
            root.and_then(|it| scope.peer(it))
        };
        // The others of an intercommunicator's root give no more than the communicator.
        if !self.call.is_among_neighbours && (root.is_none() || record.root.is_some()) {
            let reduction = self
                .reduction
                .and_then(|op| arguments.integer(op, 0))
                .map(|op| OperationKind(op as i32));
            record.reduction =
                reduction.map(|op| if op.name().is_some() { op.0 } else { OperationKind::USER.0 });
            let is_root = record.root == Some(log.host.process().rank);
            let mut reading =
                Reading { log, arguments, work: &mut work, peers: scope.members.peer_count() };
            (record.sent, record.received) =
                self.read(&mut reading, &scope, is_root, !is_root_across).unwrap_or_default();
            let is_from_all = matches!(
                self.call.pattern,
                Pattern::Allreduce | Pattern::Allgather | Pattern::Alltoall
            ) && matches!(record.received, Blocks::Each(_))
                && self.receive.data.is_some_and(|data| data.bytes(arguments) > 0);
            record.synchronises = scope.members.remote_size().is_none()
                && (self.call.pattern == Pattern::Barrier || is_from_all);
        }
        work.records.push(Record::Collective(record));
        work.scope = Some(scope);
        work
    }

    /// What this rank sends and receives. Unless it `has_block`, it is the root of an intercommunicator.
    fn read(
        &self,
        reading: &mut Reading<'_>,
        scope: &Scope,
        is_root: bool,
        has_block: bool,
    ) -> Option<(Blocks, Blocks)> {
        let Self { send, receive, .. } = self;
        let (is_in_place, rank) = (self.call.is_in_place(reading.arguments), scope.members.rank());
        let written = if is_in_place { Usage::Updated } else { Usage::Filled };
        let read = (!is_in_place).then_some(Usage::Read);
        let has_own_buffer = has_block && !is_in_place;
        Some(match self.call.pattern {
            Pattern::Barrier => return None,
            Pattern::Bcast if is_root => (reading.one(send, read)?, Blocks::None),
            Pattern::Bcast => (Blocks::None, reading.one(receive, Some(written))?),
            Pattern::Reduce => (
                if has_block { reading.one(send, read)? } else { Blocks::None },
                if is_root { reading.one(receive, Some(written))? } else { Blocks::None },
            ),
            Pattern::Exscan if rank == 0 => (reading.one(send, read)?, reading.one(receive, None)?),
            Pattern::Allreduce | Pattern::Scan | Pattern::Exscan => {
                (reading.one(send, read)?, reading.one(receive, Some(written))?)
            }
            Pattern::Gather => (
                if has_own_buffer { reading.one(send, read)? } else { Blocks::None },
                if is_root { reading.for_each_peer(receive, written)? } else { Blocks::None },
            ),
            Pattern::Scatter => (
                if is_root { reading.for_each_peer(send, Usage::Read)? } else { Blocks::None },
                if has_own_buffer { reading.one(receive, Some(written))? } else { Blocks::None },
            ),
            Pattern::Allgather if is_in_place => (
                Blocks::Each(reading.block(receive, rank)?.amount),
                reading.for_each_peer(receive, written)?,
            ),
            Pattern::Allgather => {
                (reading.one(send, read)?, reading.for_each_peer(receive, written)?)
            }
            Pattern::Alltoall if is_in_place => {
                reading.for_each_peer(receive, written).map(|it| (it.clone(), it))?
            }
            Pattern::Alltoall => (
                reading.for_each_peer(send, Usage::Read)?,
                reading.for_each_peer(receive, written)?,
            ),
            // Each group of an intercommunicator cuts the data up in its own way.
            Pattern::ReduceScatter if scope.members.remote_size().is_some() => return None,
            Pattern::ReduceScatter => {
                let whole = Side {
                    buffer: if is_in_place { receive.buffer } else { send.buffer },
                    ..*receive
                };
                let (sent, own) = (
                    reading.for_each_peer(&whole, read.unwrap_or(written))?,
                    reading.block(receive, rank)?,
                );
                reading.work.uses(
                    reading.arguments,
                    receive.buffer.filter(|_| !is_in_place),
                    written,
                    &own,
                );
                (sent, Blocks::Each(own.amount))
            }
        })
    }
}

impl Reading<'_> {
    fn block(&mut self, side: &Side, peer: usize) -> Option<Elements> {
        self.log.elements(self.arguments, side.data.as_ref()?, peer)
    }

    /// A side that has one block, and a buffer for it if it has a `usage`.
    fn one(&mut self, side: &Side, usage: Option<Usage>) -> Option<Blocks> {
        let elements = self.block(side, 0)?;
        usage
            .into_iter()
            .for_each(|usage| self.work.uses(self.arguments, side.buffer, usage, &elements));
        Some(Blocks::Each(elements.amount))
    }

    fn for_each_peer(&mut self, side: &Side, usage: Usage) -> Option<Blocks> {
        let data = side.data?;
        if !data.has_counts {
            let mut all = self.block(side, 0)?;
            let each = all.amount;
            all.amount.count = each.count.checked_mul(self.peers as u64)?;
            self.work.uses(self.arguments, side.buffer, usage, &all);
            return Some(Blocks::Each(each));
        }
        let (mut blocks, mut next) = (Vec::new(), 0_i64);
        for peer in 0..self.peers {
            let elements = self.block(side, peer)?;
            let unit =
                elements.layout.as_ref().filter(|_| !data.has_datatypes).map_or(1, |it| it.extent);
            let displacement =
                side.displacements.map_or(Some(next), |it| self.arguments.integer(it, peer))?;
            next = displacement.checked_add_unsigned(elements.amount.count)?;
            blocks.push((displacement.checked_mul(unit)?, elements));
        }
        self.work.uses_blocks(self.arguments, side.buffer, usage, &blocks);
        Some(Blocks::ByPeer(blocks.into_iter().map(|(_, elements)| elements.amount).collect()))
    }
}
