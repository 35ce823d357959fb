//! Collectives in the shared memory of one host.
//!
//! The ranks of a communicator map one [board](board::Board), and every collective is a number of
//! rounds on it: a rank writes its data, posts a notice, and reads the data of those whose notices
//! it has seen. Each byte crosses between two cores once, and no message is matched. The component
//! knows nothing of transports, and uses the modules below it only to set itself up.

mod board;
mod lanes;
mod mapping;
mod movement;
mod packed;
mod pair;
mod partial;
mod pipe;
mod plan;
mod protocol;
mod reducer;
mod reduction;
mod rooted;
mod round;
mod signature;
mod tree;
mod vector;

use std::cell::{Cell, OnceCell};
use std::pin::pin;
use std::rc::Rc;

use tessera_sdk::coll::{self, Call, Collectives, Form, Kind, ModuleHandle};
use tessera_sdk::{CommunicatorHandle, HostHandle, Result, Task, Turnstile};

use board::Board;

tessera_sdk::export_component! {
    /// The collectives of one host, in shared memory.
    framework: coll, name: "sm", priority: 40, open: open, opens_per_worker: true,
    tolerates_failures: true,
}

tessera_sdk::parameter! {
    /// How many collectives a communicator leaves to other components before it maps shared memory.
    // Mapping takes about 40 µs, and then saves between 0.2 and 13 µs a call.
    static CALLS_BEFORE_MAPPING: Integer = 16, level 5, range 0..=1 << 30;
    /// A longer nonblocking broadcast is left to other components, whose messages need no help from a
    /// root that computes. All ranks need the same value.
    // The board takes this much before its first reader must come. At twice it, both ways are as quick.
    static OVERLAP_LIMIT: Size = 128 << 10, level 6;
    /// The most ranks whose neighbourhood collectives go through shared memory, where each rank waits for
    /// all. More send messages, and wait only for their neighbours. All ranks need the same value.
    // Up to here a rank of a grid has about half of the others as its neighbours.
    static NEIGHBOURHOOD_RANKS: Size = 8, level 6;
}

fn open(host: &'static HostHandle) -> Result<coll::ComponentHandle> {
    Ok(coll::ComponentHandle::new(Component { host }))
}

struct Component {
    host: &'static HostHandle,
}

impl coll::Component for Component {
    fn query(self: &Rc<Self>, communicator: &CommunicatorHandle) -> Result<ModuleHandle> {
        if communicator.remote_size().is_some() || communicator.size() == 1 {
            return Err(coll::decline("it serves one group of several ranks"));
        }
        if self.host.demands_every_byte() {
            return Err(coll::decline("the datatype component must see every message"));
        }
        if !communicator.shares_memory()? {
            return Err(coll::decline("the ranks do not share memory"));
        }
        let module = Module {
            host: self.host,
            calls_before_mapping: Cell::new(CALLS_BEFORE_MAPPING.get() as u32),
            takes_neighbourhoods: communicator.size() <= NEIGHBOURHOOD_RANKS.get(),
            turnstile: Turnstile::default(),
            board: OnceCell::new(),
        };
        Ok(ModuleHandle::of(self.host, module))
    }

    fn takes_device_buffers(&self) -> bool {
        true
    }
}

struct Module {
    host: &'static HostHandle,
    calls_before_mapping: Cell<u32>,
    takes_neighbourhoods: bool,
    /// Unfinished calls use the board one at a time, in the order in which they were started.
    turnstile: Turnstile,
    /// `None` if some rank could not map it.
    board: OnceCell<Option<Box<Board>>>,
}

impl Collectives for Module {
    fn supplies(&self, kind: Kind) -> bool {
        match kind {
            // A round saves at most a tenth of a microsecond, and messages let a rank run further ahead.
            Kind::GATHERV | Kind::SCATTERV => false,
            Kind::NEIGHBOR_ALLGATHER | Kind::NEIGHBOR_ALLTOALL => self.takes_neighbourhoods,
            _ => true,
        }
    }

    fn plan<'a>(&'a self, call: &Call<'a>) -> Option<Task<'a>> {
        let board = self.board.get()?.as_deref().filter(|board| !board.has_failed.get())?;
        let plan = match call.kind {
            Kind::BARRIER => movement::plan_barrier(board, call),
            Kind::REDUCE | Kind::ALLREDUCE => return reduction::plan(board, call),
            Kind::BCAST if !is_left_for_overlap(call) => movement::plan_bcast(board, call),
            Kind::GATHER if rooted::takes(call) => rooted::plan_gather(board, call),
            Kind::SCATTER if rooted::takes(call) => rooted::plan_scatter(board, call),
            Kind::ALLGATHER => movement::plan_allgather(board, call),
            Kind::ALLTOALL => movement::plan_alltoall(board, call),
            Kind::ALLGATHERV
            | Kind::ALLTOALLV
            | Kind::NEIGHBOR_ALLGATHER
            | Kind::NEIGHBOR_ALLTOALL => vector::plan(board, call),
            Kind::REDUCE_SCATTER => partial::plan_reduce_scatter(board, call),
            Kind::SCAN | Kind::EXSCAN => partial::plan_scan(board, call),
            _ => None,
        };
        plan.map(plan::Plan::into_task)
    }

    async fn barrier(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, movement::barrier).await
    }

    async fn bcast(&self, call: &Call<'_>) -> Result<()> {
        if is_left_for_overlap(call) {
            return call.pass_down().await;
        }
        self.perform(call, movement::bcast).await
    }

    async fn gather(&self, call: &Call<'_>) -> Result<()> {
        if !rooted::takes(call) {
            return call.pass_down().await;
        }
        self.perform(call, rooted::gather).await
    }

    async fn scatter(&self, call: &Call<'_>) -> Result<()> {
        if !rooted::takes(call) {
            return call.pass_down().await;
        }
        self.perform(call, rooted::scatter).await
    }

    async fn reduce(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, reduction::reduce).await
    }

    async fn allreduce(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, reduction::reduce).await
    }

    async fn allgather(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, movement::allgather).await
    }

    async fn alltoall(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, movement::alltoall).await
    }

    async fn allgatherv(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, vector::exchange).await
    }

    async fn alltoallv(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, vector::exchange).await
    }

    async fn reduce_scatter(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, partial::reduce_scatter).await
    }

    async fn scan(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, partial::scan).await
    }

    async fn exscan(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, partial::scan).await
    }

    async fn neighbor_allgather(&self, call: &Call<'_>) -> Result<()> {
        self.neighbor_alltoall(call).await
    }

    async fn neighbor_alltoall(&self, call: &Call<'_>) -> Result<()> {
        // Long blocks must leave at once, and only a persistent call knows beforehand that it has none.
        if call.form == Form::NONBLOCKING && !call.communicator.is_private() {
            return call.pass_down().await;
        }
        self.perform(call, vector::exchange).await
    }
}

/// A broadcast's message can be read while its sender computes, and the board cannot be filled then.
#[inline(always)]
fn is_left_for_overlap(call: &Call<'_>) -> bool {
    call.form == Form::NONBLOCKING && call.receive.whole().size() > OVERLAP_LIMIT.get()
}

fn without_board<'a>(call: &'a Call<'_>, below: impl FnOnce() -> Task<'a>) -> Task<'a> {
    if reduction::suits_messages(call) { Task::new(reduction::by_messages(call)) } else { below() }
}

impl Module {
    #[inline(always)]
    async fn perform(
        &self,
        call: &Call<'_>,
        algorithm: impl AsyncFnOnce(&Board, &Call<'_>) -> Result<()>,
    ) -> Result<()> {
        if !call.is_ordered {
            return call.pass_down().await;
        }
        if self.calls_before_mapping.get() > 0 && self.stays_unmapped(call) {
            return without_board(call, || call.pass_down()).await;
        }
        let turn = self.turnstile.turn(self.host).await;
        let board = match self.board.get() {
            Some(board) => board,
            None => {
                let board = Box::pin(mapping::map(self.host, call)).await?;
                self.board.get_or_init(|| board)
            }
        };
        let Some(board) = board else {
            drop(turn);
            return without_board(call, || call.phase(*call)).await;
        };
        if call.communicator.is_impaired() {
            call.communicator.check_rank(board.rank())?;
        }
        board.unless_hopeless(call.communicator, pin!(algorithm(board, call))).await
    }

    /// Counts a call on a communicator that may never be used enough to repay a mapping.
    #[cold]
    fn stays_unmapped(&self, call: &Call<'_>) -> bool {
        // A sum must not change in its last bits when this component takes over.
        let maps_at_once = reduction::depends_on_grouping(call) && !reduction::suits_messages(call);
        self.calls_before_mapping.update(|calls| if maps_at_once { 0 } else { calls - 1 });
        !maps_at_once
    }
}
