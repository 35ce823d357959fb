//! The module: which calls go through the two levels, and when.

use std::cell::OnceCell;

use tessera_sdk::coll::{Call, Collectives, Kind};
use tessera_sdk::{HostHandle, Result, Turnstile};

use crate::levels::{Levels, Steps};
use crate::placement::Placement;

pub struct Module {
    host: &'static HostHandle,
    placement: Placement,
    /// Made by the first call.
    levels: OnceCell<Levels>,
    /// Calls go one at a time, so that their steps start in the same order on every rank.
    turnstile: Turnstile,
}

impl Module {
    pub fn new(host: &'static HostHandle, placement: Placement) -> Self {
        Self { host, placement, levels: OnceCell::new(), turnstile: Turnstile::default() }
    }

    async fn perform<'a>(
        &'a self,
        call: &'a Call<'a>,
        collective: impl AsyncFnOnce(&Steps<'a>) -> Result<()>,
    ) -> Result<()> {
        let needs_rank_order = call.operation.is_some_and(|operation| !operation.is_commutative());
        if !call.is_ordered || needs_rank_order && !self.placement.is_in_rank_order {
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
        matches!(
            kind,
            K::BARRIER
                | K::BCAST
                | K::REDUCE
                | K::ALLREDUCE
                | K::GATHER
                | K::SCATTER
                | K::ALLGATHER
        )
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
