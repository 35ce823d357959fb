//! How much data a collective moves.

use serde::{Deserialize, Serialize};
use tessera_sdk::hook::{ArgumentsHandle, Procedure};

use crate::Data;

/// `MPI_IN_PLACE` in the standard ABI.
const IN_PLACE: i64 = 1;

/// Traces store these by their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pattern {
    Barrier,
    Bcast,
    Reduce,
    Allreduce,
    Scan,
    Exscan,
    Gather,
    Allgather,
    Scatter,
    Alltoall,
    ReduceScatter,
}

/// A collective procedure. Each `usize` is the position of a parameter.
#[derive(Clone, Copy)]
pub struct Collective {
    pub pattern: Pattern,
    /// Whether each rank's block has a size of its own.
    pub is_irregular: bool,
    pub is_among_neighbours: bool,
    pub comm: usize,
    pub root: Option<usize>,
    pub send: Option<Data>,
    pub receive: Option<Data>,
    /// The buffer that may be `MPI_IN_PLACE`.
    optional_buffer: Option<usize>,
}

impl Collective {
    /// `name` is the procedure's, without `MPI_` and `_c`.
    pub(crate) fn of(procedure: &Procedure, name: &str) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let name = name.trim_start_matches('i').trim_end_matches("_init");
        let pattern = match name.trim_start_matches("neighbor_") {
            "barrier" => Pattern::Barrier,
            "bcast" => Pattern::Bcast,
            "reduce" => Pattern::Reduce,
            "allreduce" => Pattern::Allreduce,
            "scan" => Pattern::Scan,
            "exscan" => Pattern::Exscan,
            "gather" | "gatherv" => Pattern::Gather,
            "allgather" | "allgatherv" => Pattern::Allgather,
            "scatter" | "scatterv" => Pattern::Scatter,
            "alltoall" | "alltoallv" | "alltoallw" => Pattern::Alltoall,
            "reduce_scatter" | "reduce_scatter_block" => Pattern::ReduceScatter,
            _ => return None,
        };
        let send = Data::find(
            procedure,
            &["sendcounts", "sendcount", "count"],
            &["sendtypes", "sendtype", "datatype"],
        );
        let receive = Data::find(
            procedure,
            &["recvcounts", "recvcount", "count"],
            &["recvtypes", "recvtype", "datatype"],
        );
        let optional_buffer = if pattern == Pattern::Scatter { "recvbuf" } else { "sendbuf" };
        Some(Self {
            pattern,
            is_irregular: [send, receive].iter().flatten().any(|data| data.has_counts),
            is_among_neighbours: name.starts_with("neighbor_"),
            comm: procedure.position("comm")?,
            root: procedure.position("root"),
            send,
            receive,
            optional_buffer: procedure.position(optional_buffer),
        })
    }

    /// The bytes that this rank gives to the operation, or that it gets from a broadcast or scatter.
    #[inline(always)]
    pub fn bytes(&self, arguments: &ArgumentsHandle) -> u64 {
        use Pattern::{Allreduce, Bcast, Exscan, Reduce, Scan};
        match (self.pattern, &self.send) {
            (Bcast | Reduce | Allreduce | Scan | Exscan, Some(data)) => data.bytes(arguments),
            _ => self.bytes_of_blocks(arguments),
        }
    }

    fn bytes_of_blocks(&self, arguments: &ArgumentsHandle) -> u64 {
        let all = |data: Option<Data>| blocks(data, self, arguments).fold(0, u64::saturating_add);
        let own = |data: Option<Data>| {
            let rank = arguments.communicator(self.comm).map_or(0, |comm| comm.rank());
            data.map_or(0, |data| data.bytes_for(arguments, rank))
        };
        let one = |data: Option<Data>| data.map_or(0, |data| data.bytes(arguments));
        match self.pattern {
            Pattern::Gather | Pattern::Allgather if self.is_in_place(arguments) => {
                own(self.receive)
            }
            Pattern::Scatter if self.is_in_place(arguments) => own(self.send),
            Pattern::Scatter => one(self.receive),
            Pattern::Alltoall => all(self.outgoing(arguments)),
            Pattern::ReduceScatter => all(self.receive),
            _ => one(self.send),
        }
    }

    /// The bytes for each peer, in a scatter's root or an all-to-all.
    pub fn sent_blocks(&self, arguments: &ArgumentsHandle) -> Vec<u64> {
        blocks(self.outgoing(arguments), self, arguments).collect()
    }

    /// The bytes from each peer, in a gather's root, an all-gather, an all-to-all or a reduction
    /// that is scattered.
    pub fn received_blocks(&self, arguments: &ArgumentsHandle) -> Vec<u64> {
        blocks(self.receive, self, arguments).collect()
    }

    fn outgoing(&self, arguments: &ArgumentsHandle) -> Option<Data> {
        let is_swapped = self.pattern == Pattern::Alltoall && self.is_in_place(arguments);
        if is_swapped { self.receive } else { self.send }
    }

    pub fn is_in_place(&self, arguments: &ArgumentsHandle) -> bool {
        self.optional_buffer.is_some_and(|buffer| arguments.integer(buffer, 0) == Some(IN_PLACE))
    }
}

/// A hook is not told how many neighbours there are, so their equal blocks count as one.
fn blocks<'a>(
    data: Option<Data>,
    collective: &Collective,
    arguments: &'a ArgumentsHandle,
) -> impl Iterator<Item = u64> + 'a {
    let count = match data {
        Some(data) if data.has_counts => data.block_count(arguments),
        _ if collective.is_among_neighbours => Some(1),
        _ => arguments.communicator(collective.comm).map(|comm| comm.peer_count()),
    };
    let equal = data.filter(|data| !data.has_counts).map(|data| data.bytes(arguments));
    (0..count.unwrap_or(0))
        .filter_map(move |peer| equal.or_else(|| Some(data?.bytes_for(arguments, peer))))
}
