//! Which calls go to libfabric, and how their data gets there.

use std::cell::OnceCell;
use std::rc::Rc;

use tessera_fabric::{Arithmetic, Block, Endpoint, Work};
use tessera_sdk::coll::{Call, Collectives, Kind};
use tessera_sdk::{Buffer, Result, Turnstile};

use crate::Ofi;
use crate::group::Group;

tessera_sdk::parameter! {
    /// The most bytes of a bcast or an allreduce that libfabric is given.
    static MAX_SIZE: Size = 8 << 10, level 4, range 0..=1 << 20;
}

tessera_sdk::metric! {
    /// Collectives that libfabric has performed.
    static CALLS: Counter;
}

pub struct Module {
    component: Rc<Ofi>,
    /// The first call forms it, unless some rank cannot.
    group: OnceCell<Option<Rc<Group>>>,
    /// libfabric tells collectives apart by their order.
    turnstile: Turnstile,
}

impl Collectives for Module {
    fn supplies(&self, kind: Kind) -> bool {
        matches!(kind, Kind::BARRIER | Kind::BCAST | Kind::ALLREDUCE)
    }

    async fn barrier(&self, call: &Call<'_>) -> Result<()> {
        if !call.is_ordered {
            return call.pass_down().await;
        }
        let ranks = call.communicator.size();
        self.perform(call, Work::Barrier, |it| it.has_barrier(ranks), |_| Ok(())).await
    }

    async fn bcast(&self, call: &Call<'_>) -> Result<()> {
        let (buffer, ranks) = (call.receive.whole(), call.communicator.size());
        let (size, root) = (buffer.size(), call.root.rank());
        if !suits(call) {
            return call.pass_down().await;
        }
        let (mut data, is_root) =
            (Block::new(size.next_multiple_of(ranks)), call.communicator.rank() == root);
        if is_root {
            Buffer::of_mut(&mut data[..size]).copy_from(&buffer)?;
        }
        let unpack = |data: &[u8]| {
            if is_root { Ok(()) } else { buffer.copy_from(&Buffer::of(&data[..size])) }
        };
        let len = data.len();
        let is_offered = |endpoint: &Endpoint| endpoint.has_broadcast(len, ranks);
        self.perform(call, Work::Broadcast { root, data }, is_offered, unpack).await
    }

    async fn allreduce(&self, call: &Call<'_>) -> Result<()> {
        let (operand, result) = (call.send.whole(), call.receive.whole());
        let primitive = result.datatype().map(|datatype| datatype.layout.primitive);
        let arithmetic = primitive.and_then(|it| Arithmetic::new(call.operation().kind(), it));
        let Some(arithmetic) = arithmetic.filter(|_| suits(call)) else {
            return call.pass_down().await;
        };
        let (size, ranks) = (result.size(), call.communicator.size());
        let mut halves = Block::new(2 * size);
        Buffer::of_mut(&mut halves[..size]).copy_from(&operand)?;
        let is_offered = |endpoint: &Endpoint| {
            endpoint
                .allreduce_limit(arithmetic, ranks)
                .is_some_and(|most| size / arithmetic.size <= most)
        };
        let unpack = |halves: &[u8]| result.copy_from(&Buffer::of(&halves[size..]));
        self.perform(call, Work::Allreduce { arithmetic, halves }, is_offered, unpack).await
    }
}

impl Module {
    pub fn new(component: Rc<Ofi>) -> Self {
        Self { component, group: OnceCell::new(), turnstile: Turnstile::default() }
    }

    /// Has libfabric do `work` if it offers that, and otherwise the modules below do `call`.
    async fn perform(
        &self,
        call: &Call<'_>,
        work: Work,
        is_offered: impl FnOnce(&Endpoint) -> bool,
        unpack: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let turn = self.turnstile.turn(self.component.host).await;
        if self.group.get().is_none() {
            _ = self.group.set(Group::form(&self.component, call).await?);
        }
        match self.group.get().and_then(Option::as_ref).filter(|group| group.offers(is_offered)) {
            Some(group) => {
                CALLS.increment();
                unpack(&group.perform(work).await?)
            }
            None => {
                drop(turn);
                call.phase(*call).await
            }
        }
    }
}

fn suits(call: &Call<'_>) -> bool {
    call.is_ordered && (1..=MAX_SIZE.get()).contains(&call.receive.whole().size())
}
