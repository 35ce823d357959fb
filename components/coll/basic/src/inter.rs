//! Collectives between two groups. Where they can, the groups' first ranks talk for them, and
//! each group does the rest by a collective of its own.

use tessera_coll_algorithms::{Reduction, Team};
use tessera_sdk::coll::{Blocks, BlocksMut, Call, Collectives, Kind, Root};
use tessera_sdk::{
    Buffer, BufferMut, CommunicatorHandle, Permission, Result, Scratch, batch, error,
};

const LEADER: usize = 0;
const LOCAL_ROOT: Root = Root(LEADER as i32);

pub struct Inter;

impl Collectives for Inter {
    fn supplies(&self, kind: Kind) -> bool {
        !matches!(
            kind,
            Kind::SCAN | Kind::EXSCAN | Kind::NEIGHBOR_ALLGATHER | Kind::NEIGHBOR_ALLTOALL
        )
    }

    async fn barrier(&self, call: &Call<'_>) -> Result<()> {
        let group = Group::new(call)?;
        group.perform(Call::barrier(&group.local)).await;
        group.swap(Buffer::EMPTY, Buffer::EMPTY).await;
        group.perform(Call::barrier(&group.local)).await;
        group.outcome()
    }

    async fn bcast(&self, call: &Call<'_>) -> Result<()> {
        let (group, buffer) = (Group::new(call)?, call.receive.whole());
        match call.root {
            Root::NONE => {}
            Root::THIS_PROCESS => group.across.send(buffer, LEADER).await,
            root => {
                if group.is_leader() {
                    group.across.receive(buffer, root.rank()).await;
                }
                group.bcast(buffer).await;
            }
        }
        group.outcome()
    }

    async fn gather(&self, call: &Call<'_>) -> Result<()> {
        self.gatherv(call).await
    }

    async fn gatherv(&self, call: &Call<'_>) -> Result<()> {
        match call.root {
            Root::NONE => Ok(()),
            Root::THIS_PROCESS => with_every_rank(call, None, Some(call.receive)).await,
            root => call.communicator.send(call.send.whole(), root.rank(), call.tag).await,
        }
    }

    async fn scatter(&self, call: &Call<'_>) -> Result<()> {
        self.scatterv(call).await
    }

    async fn scatterv(&self, call: &Call<'_>) -> Result<()> {
        match call.root {
            Root::NONE => Ok(()),
            Root::THIS_PROCESS => with_every_rank(call, Some(call.send), None).await,
            root => call
                .communicator
                .receive(call.receive.whole(), root.rank(), call.tag)
                .await
                .map(drop),
        }
    }

    async fn allgather(&self, call: &Call<'_>) -> Result<()> {
        let (group, send) = (Group::new(call)?, call.send.whole());
        if group.is_alone() {
            group.swap(send, call.receive.whole()).await;
            return group.outcome();
        }
        let gathered = Scratch::bytes(group.at_leader(send.size() * group.local.size()))?;
        let all = if group.is_leader() {
            Blocks::equal(gathered.buffer(), send.size())
        } else {
            Blocks::NONE
        };
        group
            .perform(Call::new(Kind::GATHER, &group.local, call.send, all).rooted(LOCAL_ROOT))
            .await;
        group.swap(gathered.buffer(), call.receive.whole()).await;
        group.bcast(call.receive.whole()).await;
        group.outcome()
    }

    async fn allgatherv(&self, call: &Call<'_>) -> Result<()> {
        let copies = vec![call.send.whole(); call.communicator.peer_count()];
        with_every_rank(call, Some(Blocks::listed(&copies)), Some(call.receive)).await
    }

    async fn alltoall(&self, call: &Call<'_>) -> Result<()> {
        self.alltoallv(call).await
    }

    async fn alltoallv(&self, call: &Call<'_>) -> Result<()> {
        with_every_rank(call, Some(call.send), Some(call.receive)).await
    }

    async fn reduce(&self, call: &Call<'_>) -> Result<()> {
        let group = Group::new(call)?;
        match call.root {
            Root::NONE => {}
            Root::THIS_PROCESS => group.across.receive(call.receive.whole(), LEADER).await,
            root => {
                let result = group.reduce(Reduction::of(call)).await?;
                if group.is_leader() {
                    group.across.send(result.buffer(), root.rank()).await;
                }
            }
        }
        group.outcome()
    }

    async fn allreduce(&self, call: &Call<'_>) -> Result<()> {
        let group = Group::new(call)?;
        if group.is_alone() {
            group.swap(call.send.whole(), call.receive.whole()).await;
            return group.outcome();
        }
        let ours = group.reduce(Reduction::of(call)).await?;
        group.swap(ours.buffer(), call.receive.whole()).await;
        group.bcast(call.receive.whole()).await;
        group.outcome()
    }

    async fn reduce_scatter(&self, call: &Call<'_>) -> Result<()> {
        let (group, reduction) = (Group::new(call)?, Reduction::of(call));
        let ours = group.reduce(reduction).await?;
        let theirs = reduction.scratch(ours.buffer().count())?;
        group.swap(ours.buffer(), theirs.buffer()).await;
        let (mut blocks, mut end) = (Vec::new(), 0);
        for rank in 0..group.at_leader(group.local.size()) {
            let start = end;
            end += call.send.block(rank).count();
            blocks.push(theirs.buffer().elements(start..end).read_only());
        }
        let scatter =
            Call::new(Kind::SCATTERV, &group.local, Blocks::listed(&blocks), call.receive);
        group.perform(scatter.rooted(LOCAL_ROOT)).await;
        group.outcome()
    }
}

/// One message to and from each rank of the other group, all at once.
async fn with_every_rank(
    call: &Call<'_>,
    send: Option<Blocks<'_>>,
    receive: Option<BlocksMut<'_>>,
) -> Result<()> {
    let size = call.communicator.peer_count();
    let transfers = batch!(call.communicator, 2 * size, call.tag);
    if let Some(blocks) = receive {
        (0..size).for_each(|rank| transfers.receive(blocks.block(rank), rank));
    }
    if let Some(blocks) = send {
        (0..size).for_each(|rank| transfers.send(blocks.block(rank), rank));
    }
    transfers.finish().await
}

/// The local group's part in a call.
struct Group<'a> {
    local: CommunicatorHandle,
    across: Team<'a>,
    tag: i32,
}

impl<'a> Group<'a> {
    fn new(call: &Call<'a>) -> Result<Self> {
        let local =
            call.communicator.local().ok_or_else(|| error!(COMM, "it has only one group"))?;
        Ok(Self { local, across: Team::new(call), tag: call.tag })
    }

    fn is_leader(&self) -> bool {
        self.across.rank == LEADER
    }

    /// As a manager of workers often is.
    fn is_alone(&self) -> bool {
        self.local.size() == 1
    }

    fn at_leader(&self, amount: usize) -> usize {
        if self.is_leader() { amount } else { 0 }
    }

    async fn swap(&self, send: Buffer<'_, impl Permission>, receive: BufferMut<'_>) {
        if self.is_leader() {
            self.across.exchange(send, LEADER, receive, LEADER).await;
        }
    }

    async fn bcast(&self, buffer: BufferMut<'_>) {
        if !self.is_alone() {
            self.perform(Call::bcast(&self.local, buffer, LOCAL_ROOT)).await;
        }
    }

    /// The reduction of the group's inputs, at the leader.
    async fn reduce<'r>(&self, reduction: Reduction<'r>) -> Result<Scratch<'r>> {
        let Reduction { input, operation, .. } = reduction;
        let result = reduction.scratch(self.at_leader(input.count()))?;
        let reduce =
            Call::reduction(Kind::REDUCE, &self.local, Some(input), result.buffer(), operation);
        self.perform(reduce.rooted(LOCAL_ROOT)).await;
        Ok(result)
    }

    async fn perform(&self, local_call: Call<'_>) {
        self.across.note(async { local_call.tagged(self.tag)?.start().await }.await);
    }

    fn outcome(&self) -> Result<()> {
        self.across.outcome(Ok(()))
    }
}
