//! Collectives in the shared memory of one host.
//!
//! The ranks of a communicator map one [board](board::Board), and every collective is a number of
//! rounds on it: a rank writes its data, posts a notice, and reads the data of those whose notices
//! it has seen. Each byte crosses between two cores once, and no message is matched. The component
//! knows nothing of transports, and uses the modules below it only to set itself up.

mod board;
mod mapping;
mod movement;
mod packed;
mod pair;
mod partial;
mod protocol;
mod reducer;
mod reduction;
mod rooted;
mod signature;
mod tree;
mod vector;

use std::cell::{Cell, OnceCell};
use std::pin::pin;
use std::rc::Rc;

use tessera_sdk::coll::{self, Call, Collectives, Form, Kind, ModuleHandle};
use tessera_sdk::{CommunicatorHandle, HostHandle, Result, Turnstile};

use board::Board;

tessera_sdk::export_component! {
    /// Barrier, bcast, gather, scatter, allgather, alltoall and the reductions, in shared memory.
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
    /// Unfinished calls use the board one at a time, in the order in which they were started.
    turnstile: Turnstile,
    /// `None` if some rank could not map it.
    board: OnceCell<Option<Box<Board>>>,
}

impl Collectives for Module {
    fn supplies(&self, kind: Kind) -> bool {
        use Kind as K;
        let moves = [K::BARRIER, K::BCAST, K::ALLGATHER, K::ALLGATHERV, K::ALLTOALL, K::ALLTOALLV];
        let reduces = [K::REDUCE, K::ALLREDUCE, K::REDUCE_SCATTER, K::SCAN, K::EXSCAN];
        moves.contains(&kind) || [K::GATHER, K::SCATTER].contains(&kind) || reduces.contains(&kind)
    }

    async fn barrier(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, movement::barrier).await
    }

    async fn bcast(&self, call: &Call<'_>) -> Result<()> {
        // A message can be read while its sender computes, and the board cannot be filled then.
        let is_long = call.receive.whole().size() > OVERLAP_LIMIT.get();
        if call.form == Form::NONBLOCKING && is_long {
            return call.pass_down().await;
        }
        self.perform(call, movement::bcast).await
    }

    async fn gather(&self, call: &Call<'_>) -> Result<()> {
        if call.send.whole().size() > rooted::LONGEST_BLOCK {
            return call.pass_down().await;
        }
        self.perform(call, rooted::gather).await
    }

    async fn scatter(&self, call: &Call<'_>) -> Result<()> {
        let is_root = call.communicator.rank() == call.root.rank();
        let block = if is_root { call.send.block(0).size() } else { call.receive.whole().size() };
        if block > rooted::LONGEST_BLOCK {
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
        self.perform(call, vector::allgatherv).await
    }

    async fn alltoallv(&self, call: &Call<'_>) -> Result<()> {
        self.perform(call, vector::alltoallv).await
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
}

impl Module {
    #[inline(always)]
    async fn perform(
        &self,
        call: &Call<'_>,
        algorithm: impl AsyncFnOnce(&Board, &Call<'_>) -> Result<()>,
    ) -> Result<()> {
        if !call.is_ordered || self.calls_before_mapping.get() > 0 && self.stays_unmapped(call) {
            return call.pass_down().await;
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
            return call.phase(*call).await;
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
        let maps_at_once = reduction::depends_on_grouping(call);
        self.calls_before_mapping.update(|calls| if maps_at_once { 0 } else { calls - 1 });
        !maps_at_once
    }
}
