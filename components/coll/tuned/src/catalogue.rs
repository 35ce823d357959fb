//! Every algorithm, by the name and number that Open MPI gives it.
//!
//! One entry makes an operation's enum, its parameter, its metric and its method of the module.

use tessera_coll_algorithms::{
    Reduction, allgather, allreduce, alltoall, barrier, bcast, gather, reduce, reduce_scatter,
    scan, scatter,
};
use tessera_sdk::Result;
use tessera_sdk::coll::{Call, Collectives, Kind};
use tessera_sdk::parameter::{Choices, Name};

use crate::module::Module;

/// The number that stands for no particular algorithm.
pub const AUTOMATIC: i32 = 0;

/// A collective that has several algorithms.
pub struct Operation {
    pub kind: Kind,
    pub name: &'static str,
    pub algorithms: &'static [Name],
    pub needs: fn(i32) -> Needs,
    forced: fn() -> i32,
}

impl Operation {
    pub fn forced_algorithm(&self) -> Option<i32> {
        Some((self.forced)()).filter(|&algorithm| algorithm != AUTOMATIC)
    }
}

/// What a call must have for an algorithm to take it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs {
    Nothing,
    Commutativity,
    TwoRanks,
    EvenRanks,
    PowerOfTwoRanks,
}

macro_rules! catalogue {
    (|$team:ident, $call:ident| $(
        $kind:ident, $method:ident, $choice:ident, $parameter:ident, $metric:ident, $arguments:tt {
            $($number:literal $variant:ident $name:literal $(| $alias:literal)* => $function:path $(where $needs:ident)?,)+
        }
    )+) => {
        pub const OPERATIONS: &[Operation] = &[$($kind),+];

        $(
            const $kind: Operation = Operation {
                kind: Kind::$kind,
                name: stringify!($method),
                algorithms: $choice::NAMES,
                needs: |algorithm| match algorithm {
                    $($($number => Needs::$needs,)?)+
                    _ => Needs::Nothing,
                },
                forced: || $parameter.get().number(),
            };

            tessera_sdk::choices! {
                pub enum $choice {
                    Automatic = 0 => "automatic" | "ignore",
                    $($variant = $number => $name $(| $alias)*),+
                }
            }

            tessera_sdk::parameter! {
                #[doc = concat!("The algorithm of every ", stringify!($method), " that it can take.")]
                static $parameter: Choice<$choice> = $choice::Automatic, level 5;
            }

            tessera_sdk::metric! {
                #[doc = concat!("The algorithm of the last ", stringify!($method), " that this component began.")]
                static $metric: State<$choice>;
            }
        )+

        impl Collectives for Module {
            fn supplies(&self, kind: Kind) -> bool {
                OPERATIONS.iter().any(|operation| operation.kind == kind)
            }

            fn is_forced(&self, kind: Kind) -> bool {
                OPERATIONS.iter().any(|operation| operation.kind == kind && operation.forced_algorithm().is_some())
            }

            $(async fn $method(&self, $call: &Call<'_>) -> Result<()> {
                let (algorithm, team) = self.prepare(&$kind, $call).await?;
                let $team = &team;
                team.outcome(match algorithm {
                    $($number => {
                        $metric.set($choice::$variant);
                        $function $arguments.await
                    })+
                    _ => unreachable!("rules and parameters hold only known algorithms"),
                })
            })+
        }
    };
}

catalogue! { |team, call|
    BARRIER, barrier, Barrier, BARRIER_ALGORITHM, LAST_BARRIER, (team) {
        1 Linear "linear" => barrier::linear,
        2 DoubleRing "double_ring" => barrier::double_ring,
        3 RecursiveDoubling "recursive_doubling" => barrier::recursive_doubling,
        4 Bruck "bruck" => barrier::bruck,
        5 TwoProc "two_proc" => barrier::bruck where TwoRanks,
        6 Tree "tree" => barrier::tree,
    }
    BCAST, bcast, Bcast, BCAST_ALGORITHM, LAST_BCAST,
    (team, call.receive.whole(), call.root.rank()) {
        1 Linear "basic_linear" | "linear" => bcast::linear,
        2 Chain "chain" => bcast::chain,
        3 Pipeline "pipeline" => bcast::pipeline,
        4 SplitBinaryTree "split_binary_tree" => bcast::split_binary_tree,
        5 BinaryTree "binary_tree" => bcast::binary_tree,
        6 Binomial "binomial" => bcast::binomial,
        7 Knomial "knomial" => bcast::knomial,
        8 ScatterAllgather "scatter_allgather" => bcast::scatter_allgather,
        9 ScatterAllgatherRing "scatter_allgather_ring" => bcast::scatter_allgather_ring,
    }
    GATHER, gather, Gather, GATHER_ALGORITHM, LAST_GATHER,
    (team, call.send.whole(), call.receive, call.root.rank()) {
        1 Linear "basic_linear" | "linear" => gather::linear,
        2 Binomial "binomial" => gather::binomial,
        3 LinearSync "linear_sync" => gather::linear_sync,
    }
    SCATTER, scatter, Scatter, SCATTER_ALGORITHM, LAST_SCATTER,
    (team, call.send, call.receive.whole(), call.root.rank()) {
        1 Linear "basic_linear" | "linear" => scatter::linear,
        2 Binomial "binomial" => scatter::binomial,
        3 LinearNb "linear_nb" => scatter::linear_nb,
    }
    ALLGATHER, allgather, Allgather, ALLGATHER_ALGORITHM, LAST_ALLGATHER,
    (team, call.send.whole(), call.receive) {
        1 Linear "linear" => allgather::linear,
        2 Bruck "bruck" | "bruck-k-fanout" => allgather::bruck,
        3 RecursiveDoubling "recursive_doubling" => allgather::recursive_doubling where PowerOfTwoRanks,
        4 Ring "ring" => allgather::ring,
        5 Neighbor "neighbor" => allgather::neighbor where EvenRanks,
        6 TwoProc "two_proc" => allgather::ring where TwoRanks,
        7 Sparbit "sparbit" => allgather::sparbit,
        8 Direct "direct" | "direct-messaging" => allgather::direct,
    }
    ALLGATHERV, allgatherv, Allgatherv, ALLGATHERV_ALGORITHM, LAST_ALLGATHERV,
    (team, call.send.whole(), call.receive) {
        1 Direct "direct" | "default" => allgather::direct,
        2 Bruck "bruck" => allgather::bruck,
        3 Ring "ring" => allgather::ring,
        4 Neighbor "neighbor" => allgather::neighbor where EvenRanks,
        5 TwoProc "two_proc" => allgather::ring where TwoRanks,
        6 Sparbit "sparbit" => allgather::sparbit,
    }
    ALLTOALL, alltoall, Alltoall, ALLTOALL_ALGORITHM, LAST_ALLTOALL, (team, call) {
        1 Linear "linear" => alltoall::linear,
        2 Pairwise "pairwise" => alltoall::pairwise,
        3 ModifiedBruck "modified_bruck" => alltoall::bruck,
        4 LinearSync "linear_sync" => alltoall::linear_sync,
        5 TwoProc "two_proc" => alltoall::pairwise where TwoRanks,
    }
    ALLTOALLV, alltoallv, Alltoallv, ALLTOALLV_ALGORITHM, LAST_ALLTOALLV, (team, call) {
        1 Linear "basic_linear" | "linear" => alltoall::linear,
        2 Pairwise "pairwise" => alltoall::pairwise,
        3 LinearSync "linear_sync" => alltoall::linear_sync,
    }
    REDUCE, reduce, Reduce, REDUCE_ALGORITHM, LAST_REDUCE,
    (team, Reduction::of(call), call.root.rank()) {
        1 Linear "linear" => reduce::linear,
        2 Chain "chain" => reduce::chain,
        3 Pipeline "pipeline" => reduce::pipeline,
        4 Binary "binary" => reduce::binary,
        5 Binomial "binomial" => reduce::binomial,
        6 InOrderBinary "in-order_binary" | "in_order_binary" => reduce::in_order_binary,
        7 Rabenseifner "rabenseifner" => reduce::rabenseifner,
        8 Knomial "knomial" => reduce::knomial,
    }
    ALLREDUCE, allreduce, Allreduce, ALLREDUCE_ALGORITHM, LAST_ALLREDUCE,
    (team, Reduction::of(call)) {
        1 Linear "basic_linear" | "linear" => allreduce::linear,
        2 Nonoverlapping "nonoverlapping" => allreduce::nonoverlapping,
        3 RecursiveDoubling "recursive_doubling" => allreduce::recursive_doubling,
        4 Ring "ring" => allreduce::ring where Commutativity,
        5 SegmentedRing "segmented_ring" => allreduce::segmented_ring where Commutativity,
        6 Rabenseifner "rabenseifner" => allreduce::rabenseifner,
        7 AllgatherReduce "allgather_reduce" => allreduce::allgather_reduce,
    }
    REDUCE_SCATTER, reduce_scatter, ReduceScatter, REDUCE_SCATTER_ALGORITHM, LAST_REDUCE_SCATTER,
    (team, Reduction::of(call), call.send) {
        1 Nonoverlapping "non-overlapping" | "nonoverlapping" => reduce_scatter::nonoverlapping,
        2 RecursiveHalving "recursive_halving" => reduce_scatter::recursive_halving where Commutativity,
        3 Ring "ring" => reduce_scatter::ring where Commutativity,
        4 Butterfly "butterfly" => reduce_scatter::butterfly,
    }
    SCAN, scan, Scan, SCAN_ALGORITHM, LAST_SCAN, (team, Reduction::of(call)) {
        1 Linear "linear" => scan::linear,
        2 RecursiveDoubling "recursive_doubling" => scan::recursive_doubling,
    }
    EXSCAN, exscan, Exscan, EXSCAN_ALGORITHM, LAST_EXSCAN, (team, Reduction::of(call)) {
        1 Linear "linear" => scan::exclusive_linear,
        2 RecursiveDoubling "recursive_doubling" => scan::exclusive_recursive_doubling,
    }
}
