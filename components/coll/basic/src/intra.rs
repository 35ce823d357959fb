//! Collectives within one group.

use tessera_coll_algorithms::{
    Reduction, Team, allgather, allreduce, alltoall, barrier, bcast, gather, reduce,
    reduce_scatter, scan, scatter,
};
use tessera_sdk::Result;
use tessera_sdk::coll::{Call, Collectives, Kind};

use crate::neighbourhood;

pub struct Intra;

impl Collectives for Intra {
    fn supplies(&self, _: Kind) -> bool {
        true
    }

    async fn barrier(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(barrier::linear(&team).await)
    }

    async fn bcast(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(bcast::linear(&team, call.receive.whole(), call.root.rank()).await)
    }

    async fn gather(&self, call: &Call<'_>) -> Result<()> {
        self.gatherv(call).await
    }

    async fn gatherv(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(gather::linear(&team, call.send.whole(), call.receive, call.root.rank()).await)
    }

    async fn scatter(&self, call: &Call<'_>) -> Result<()> {
        self.scatterv(call).await
    }

    async fn scatterv(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(
            scatter::linear(&team, call.send, call.receive.whole(), call.root.rank()).await,
        )
    }

    async fn allgather(&self, call: &Call<'_>) -> Result<()> {
        self.allgatherv(call).await
    }

    async fn allgatherv(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(allgather::ring(&team, call.send.whole(), call.receive).await)
    }

    async fn alltoall(&self, call: &Call<'_>) -> Result<()> {
        self.alltoallv(call).await
    }

    async fn alltoallv(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(alltoall::linear(&team, call).await)
    }

    async fn reduce(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(reduce::linear(&team, Reduction::of(call), call.root.rank()).await)
    }

    async fn allreduce(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(allreduce::linear(&team, Reduction::of(call)).await)
    }

    async fn reduce_scatter(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(reduce_scatter::nonoverlapping(&team, Reduction::of(call), call.send).await)
    }

    async fn scan(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(scan::linear(&team, Reduction::of(call)).await)
    }

    async fn exscan(&self, call: &Call<'_>) -> Result<()> {
        let team = Team::new(call);
        team.outcome(scan::exclusive_linear(&team, Reduction::of(call)).await)
    }

    async fn neighbor_allgather(&self, call: &Call<'_>) -> Result<()> {
        neighbourhood::exchange(call).await
    }

    async fn neighbor_alltoall(&self, call: &Call<'_>) -> Result<()> {
        neighbourhood::exchange(call).await
    }
}
