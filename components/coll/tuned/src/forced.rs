//! The segment and the fan-out of an algorithm that the user has forced.

use tessera_coll_algorithms::Tuning;
use tessera_sdk::coll::Kind;

use crate::catalogue::{Bcast, Reduce};

tessera_sdk::parameter! {
    /// The bytes in each step of a forced algorithm's pipeline, or 0 for no pipeline.
    static SEGMENT: Size = 64 << 10, level 5;
    /// A forced algorithm's number of chains, radix, or number of peers served at once.
    static FANOUT: Integer = Tuning::DEFAULT.fanout as i64, level 5, range 1..=1 << 20;
}

// Open MPI's names for the same, one operation at a time.
tessera_sdk::parameter! {
    /// Replaces coll_tuned_segment for bcast, unless it is -1.
    static BCAST_ALGORITHM_SEGMENTSIZE: Integer = -1, level 6, range -1..=i32::MAX as i64;
    /// Replaces coll_tuned_segment for reduce, unless it is -1.
    static REDUCE_ALGORITHM_SEGMENTSIZE: Integer = -1, level 6, range -1..=i32::MAX as i64;
    /// Replaces coll_tuned_segment for allreduce, unless it is -1.
    static ALLREDUCE_ALGORITHM_SEGMENTSIZE: Integer = -1, level 6, range -1..=i32::MAX as i64;
    /// Replaces coll_tuned_fanout for bcast's chain, unless it is 0.
    static BCAST_ALGORITHM_CHAIN_FANOUT: Integer = 0, level 6, range 0..=1 << 20;
    /// Replaces coll_tuned_fanout for bcast's knomial, unless it is 0.
    static BCAST_ALGORITHM_KNOMIAL_RADIX: Integer = 0, level 6, range 0..=1 << 20;
    /// Replaces coll_tuned_fanout for reduce's chain, unless it is 0.
    static REDUCE_ALGORITHM_CHAIN_FANOUT: Integer = 0, level 6, range 0..=1 << 20;
    /// Replaces coll_tuned_fanout for reduce's knomial, unless it is 0.
    static REDUCE_ALGORITHM_TREE_FANOUT: Integer = 0, level 6, range 0..=1 << 20;
    /// Replaces coll_tuned_fanout for alltoall, unless it is 0.
    static ALLTOALL_ALGORITHM_MAX_REQUESTS: Integer = 0, level 6, range 0..=1 << 20;
    /// Replaces coll_tuned_fanout for scatter, unless it is 0.
    static SCATTER_ALGORITHM_MAX_REQUESTS: Integer = 0, level 6, range 0..=1 << 20;
}

pub fn tuning(kind: Kind, algorithm: i32) -> Tuning {
    let segment = match kind {
        Kind::BCAST => BCAST_ALGORITHM_SEGMENTSIZE.get(),
        Kind::REDUCE => REDUCE_ALGORITHM_SEGMENTSIZE.get(),
        Kind::ALLREDUCE => ALLREDUCE_ALGORITHM_SEGMENTSIZE.get(),
        _ => -1,
    };
    let fanout = match kind {
        Kind::BCAST if algorithm == Bcast::Chain as i32 => BCAST_ALGORITHM_CHAIN_FANOUT.get(),
        Kind::BCAST => BCAST_ALGORITHM_KNOMIAL_RADIX.get(),
        Kind::REDUCE if algorithm == Reduce::Chain as i32 => REDUCE_ALGORITHM_CHAIN_FANOUT.get(),
        Kind::REDUCE => REDUCE_ALGORITHM_TREE_FANOUT.get(),
        Kind::ALLTOALL => ALLTOALL_ALGORITHM_MAX_REQUESTS.get(),
        Kind::SCATTER => SCATTER_ALGORITHM_MAX_REQUESTS.get(),
        _ => 0,
    };
    Tuning {
        segment: segment.try_into().unwrap_or(SEGMENT.get()),
        fanout: if fanout > 0 { fanout } else { FANOUT.get() } as usize,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operations_own_settings_reach_only_their_algorithm() {
        BCAST_ALGORITHM_SEGMENTSIZE.set(0);
        BCAST_ALGORITHM_CHAIN_FANOUT.set(2);
        REDUCE_ALGORITHM_TREE_FANOUT.set(8);
        for (kind, algorithm, segment, fanout) in [
            (Kind::BCAST, Bcast::Chain as i32, 0, 2),
            (Kind::BCAST, Bcast::Knomial as i32, 0, 4),
            (Kind::REDUCE, Reduce::Chain as i32, 64 << 10, 4),
            (Kind::REDUCE, Reduce::Knomial as i32, 64 << 10, 8),
        ] {
            assert_eq!(tuning(kind, algorithm), Tuning { segment, fanout });
        }
    }
}
