//! The module: which calls go through the two levels, and when.

use std::cell::OnceCell;

use tessera_sdk::coll::{Call, Collectives, Kind};
use tessera_sdk::{HostHandle, Result, Turnstile};

use crate::levels::{Levels, Steps};
use crate::placement::Placement;

tessera_sdk::parameter! {
    /// The longest reduction on one host that goes through its caches and NUMA nodes in turn. Longer
    /// ones are left to coll/sm, where all ranks share the arithmetic.
    static HOST_REDUCTION_LIMIT: Size = 64 << 10, level 5;
}

pub struct Module {
    host: &'static HostHandle,
    placement: Placement,
    /// Whether the groups are hosts, and not parts of one.
    spans_hosts: bool,
    /// Made by the first call.
    levels: OnceCell<Levels>,
    /// Calls go one at a time, so that their steps start in the same order on every rank.
    turnstile: Turnstile,
}

impl Module {
    pub fn new(host: &'static HostHandle, placement: Placement, spans_hosts: bool) -> Self {
        Self {
            host,
            placement,
            spans_hosts,
            levels: OnceCell::new(),
            turnstile: Turnstile::default(),
        }
    }

    async fn perform<'a>(
        &'a self,
        call: &'a Call<'a>,
        collective: impl AsyncFnOnce(&Steps<'a>) -> Result<()>,
    ) -> Result<()> {
        let needs_rank_order = call.operation.is_some_and(|operation| !operation.is_commutative());
        let is_long_on_one_host = !self.spans_hosts
            && call.operation.is_some()
            && call.send.whole().size() > HOST_REDUCTION_LIMIT.get();
        if !call.is_ordered
            || is_long_on_one_host
            || needs_rank_order && !self.placement.is_in_rank_order()
        {
            return call.pass_down().await;
        }
        let _turn = self.turnstile.turn(self.host).await;
        let levels = match self.levels.get() {
            Some(levels) => levels,
            None => {
                let levels = Box::pin(Levels::new(call, &self.placement)).await?;
                self.levels.get_or_init(|| levels)
            }
        };
        let steps = Steps::new(call, &self.placement, levels);
        steps.outcome(collective(&steps).await)
    }
}

impl Collectives for Module {
    fn supplies(&self, kind: Kind) -> bool {
        use Kind as K;
        // Within a host the others gain nothing by more copies, and the barrier of coll/sm follows
        // the hierarchy itself.
        matches!(kind, K::BCAST | K::REDUCE | K::ALLREDUCE)
            || self.spans_hosts
                && matches!(kind, K::BARRIER | K::GATHER | K::SCATTER | K::ALLGATHER)
    }

    async fn barrier(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, Steps::barrier).await
    }

    async fn bcast(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, Steps::bcast).await
    }

    async fn reduce(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, Steps::reduce).await
    }

    async fn allreduce(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, Steps::allreduce).await
    }

    async fn gather(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, Steps::gather).await
    }

    async fn scatter(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, Steps::scatter).await
    }

    async fn allgather(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, Steps::allgather).await
    }
}
