//! Turns a window's operations into requests.

use std::cell::Cell;
use std::rc::Rc;

use tessera_sdk::osc::{Accumulate, Flavor, LockKind, Part, Target, Update, Window};
use tessera_sdk::{
    Buffer, BufferMut, CommunicatorHandle, Datatype, HostHandle, Result, Span, SpanMut, Task, until,
};

use crate::link::{FRAME_SIZE, Link};
use crate::memory::Memory;
use crate::origin::Origin;
use crate::poller::{Poller, Roles};
use crate::protocol::{Place, Request};
use crate::server::Server;

tessera_sdk::parameter! {
    /// The largest put or get that is copied through a frame. Larger ones are messages of their
    /// own.
    static COPY_LIMIT: Size = 2 << 10, level 5, range 0..=1 << 20;
}

pub struct MessageWindow {
    host: &'static HostHandle,
    roles: Rc<Roles>,
    poller: Rc<Poller>,
    /// The ranks whose parts the user can load from and store to.
    mapped_ranks: Vec<usize>,
}

/// Some bytes of a rank, and the datatype that it must know to find them.
#[derive(Clone, Copy)]
struct Destination<'a> {
    rank: usize,
    place: Place,
    datatype: Option<&'a Datatype>,
}

impl Window for MessageWindow {
    fn put(&self, origin: &Buffer<'_>, target: &Target<'_>) -> Result<()> {
        self.send_to(origin, Destination::of(target, origin.size()))
    }

    fn get(&self, origin: &BufferMut<'_>, target: &Target<'_>) -> Result<()> {
        self.fetch_from(origin, Destination::of(target, target.size()))
    }

    fn put_bytes(&self, origin: Span<'_>, rank: usize, offset: usize) -> Result<()> {
        self.send_to(&origin.into(), Destination::bytes(rank, offset, origin.len()))
    }

    fn get_bytes(&self, origin: SpanMut<'_>, rank: usize, offset: usize) -> Result<()> {
        self.fetch_from(&origin.into(), Destination::bytes(rank, offset, origin.len()))
    }

    fn accumulate(&self, accumulate: &Accumulate<'_>) -> Result<()> {
        let Accumulate { update, operands, results, target } = accumulate;
        self.update(Destination::of(target, accumulate.size()), *update, results, operands)
    }

    fn fetch_and_op(
        &self,
        rank: usize,
        offset: usize,
        update: Update,
        result: SpanMut<'_>,
        operand: Span<'_>,
    ) -> Result<()> {
        let element = Destination::bytes(rank, offset, result.len());
        self.update(element, update, &result.into(), &operand.into())
    }

    fn compare_and_swap(
        &self,
        rank: usize,
        offset: usize,
        result: SpanMut<'_>,
        expected: Span<'_>,
        new: Span<'_>,
    ) -> Result<()> {
        let len = result.len();
        let link = self.origin().link_with_room(rank, 2 * len);
        let mut frame = link.add(Request::CompareAndSwap(Place::Bytes { offset, len }));
        frame.add_span(expected);
        frame.add_span(new);
        frame.fetch_into(&result.into(), 0..len);
        Ok(())
    }

    fn completion(&self, rank: usize) -> Result<Option<Task<'static>>> {
        let Some(link) = self.origin().link(rank) else { return Ok(None) };
        link.send_if_idle();
        let frame = link.last_borrower();
        Ok((!link.is_answered(frame)).then(|| {
            Task::new(async move {
                until(|| link.is_answered(frame)).await;
                link.take_failure()
            })
        }))
    }

    fn flush(&self, rank: usize) -> Result<()> {
        self.origin().await_replies(self.origin().link(rank).as_slice(), Link::send)
    }

    fn flush_all(&self) -> Result<()> {
        self.origin().await_replies(&self.origin().links(), Link::send)
    }

    fn flush_local(&self, rank: usize) -> Result<()> {
        self.origin().await_replies(self.origin().link(rank).as_slice(), local_completion)
    }

    fn flush_local_all(&self) -> Result<()> {
        self.origin().await_replies(&self.origin().links(), local_completion)
    }

    /// It waits for the lock, as a program that takes several may rely on their order.
    fn lock(&self, rank: usize, kind: LockKind) -> Result<()> {
        let is_exclusive = kind == LockKind::EXCLUSIVE;
        self.origin().link_with_room(rank, 0).add(Request::Lock { is_exclusive });
        self.flush(rank)
    }

    fn unlock(&self, rank: usize, _kind: LockKind) -> Result<()> {
        self.origin().link_with_room(rank, 0).add(Request::Unlock);
        self.flush(rank)
    }

    fn lock_all(&self) -> Result<()> {
        self.origin().locks_on_use.set(true);
        let links: Vec<_> =
            self.mapped_ranks.iter().map(|&rank| self.origin().link_with_room(rank, 0)).collect();
        self.origin().await_replies(&links, Link::send)
    }

    fn unlock_all(&self) -> Result<()> {
        self.origin().locks_on_use.set(false);
        for rank in self.origin().locked_ranks() {
            let link = self.origin().link_with_room(rank, 0);
            link.is_locked.set(false);
            link.add(Request::Unlock);
        }
        self.flush_all()
    }

    fn attach(&self, memory: SpanMut<'_>) -> Result<()> {
        self.roles.server.memory().attach(memory)
    }

    fn detach(&self, address: usize) -> Result<()> {
        self.roles.server.memory().detach(address)
    }

    fn close(&self) -> Result<()> {
        self.host.wait_until(|| self.roles.server.is_idle());
        self.poller.remove(&self.roles);
        Ok(())
    }
}

impl MessageWindow {
    pub fn new(
        host: &'static HostHandle,
        poller: Rc<Poller>,
        communicator: &CommunicatorHandle,
        flavor: Flavor,
        own: &Part,
        mapped_ranks: Vec<usize>,
    ) -> Self {
        let memory = Memory::new(host, communicator.rank(), own, flavor == Flavor::DYNAMIC);
        let roles = Rc::new(Roles {
            origin: Origin::new(host, communicator.clone()),
            server: Server::new(host, communicator.clone(), memory),
            is_recent: Cell::new(false),
        });
        poller.add(&roles);
        Self { host, roles, poller, mapped_ranks }
    }

    fn origin(&self) -> &Origin {
        self.poller.note_use(&self.roles);
        &self.roles.origin
    }

    fn send_to(&self, origin: &Buffer<'_>, target: Destination<'_>) -> Result<()> {
        let (place, len) = (target.place, target.place.len());
        if is_copied(len) {
            let data = origin.access()?;
            return self.link_to(target, len).add(Request::Put(place)).add_packed(&data, 0..len);
        }
        let link = self.link_to(target, 0);
        link.add(Request::PutBulk(place)).send_bulk(origin);
        link.send_if_idle();
        Ok(())
    }

    fn fetch_from(&self, origin: &BufferMut<'_>, target: Destination<'_>) -> Result<()> {
        let (place, len) = (target.place, target.place.len());
        if is_copied(len) {
            self.link_to(target, len).add(Request::Get(place)).fetch_into(origin, 0..len);
            return Ok(());
        }
        let link = self.link_to(target, 0);
        link.add(Request::GetBulk(place)).receive_bulk(origin);
        link.send_if_idle();
        Ok(())
    }

    /// An accumulate goes in pieces of whole elements, so the target needs no room beyond the
    /// frame.
    fn update(
        &self,
        target: Destination<'_>,
        update: Update,
        results: &BufferMut<'_>,
        operands: &Buffer<'_>,
    ) -> Result<()> {
        let (has_operands, fetches) = (operands.size() > 0, results.size() > 0);
        let (operation, primitive) = (update.operation.0, update.primitive.0);
        let (operands, size) = (operands.access()?, target.place.len());
        let piece = FRAME_SIZE.get() - FRAME_SIZE.get() % update.primitive.size();
        for start in (0..size).step_by(piece) {
            let range = start..size.min(start + piece);
            let place = target.place.piece(start, range.len());
            let link = self.link_to(target, range.len());
            let mut frame = link.add(Request::Accumulate {
                place,
                operation,
                primitive,
                has_operands,
                fetches,
            });
            if fetches {
                frame.fetch_into(results, range.clone());
            }
            if has_operands {
                frame.add_packed(&operands, range)?;
            }
        }
        Ok(())
    }

    fn link_to(&self, target: Destination<'_>, len: usize) -> Rc<Link> {
        let link = self.origin().link_with_room(target.rank, len);
        if let Some(datatype) = target.datatype {
            link.describe(datatype);
        }
        link
    }
}

impl<'a> Destination<'a> {
    /// The first `len` packed bytes of `target`.
    fn of(target: &Target<'a>, len: usize) -> Self {
        let Target { rank, offset, count, datatype } = *target;
        if datatype.layout.is_dense {
            let start = offset.wrapping_add_signed(datatype.layout.true_lower_bound);
            return Self::bytes(rank, start, len);
        }
        let place = Place::Typed { offset, count, position: 0, len };
        Self { rank, place, datatype: Some(datatype) }
    }

    fn bytes(rank: usize, offset: usize, len: usize) -> Self {
        Self { rank, place: Place::Bytes { offset, len }, datatype: None }
    }
}

fn is_copied(len: usize) -> bool {
    len <= COPY_LIMIT.get().min(FRAME_SIZE.get())
}

/// Starts what is open, and names the frame that frees the user's buffers.
fn local_completion(link: &Link) -> u64 {
    link.send_if_idle();
    link.last_borrower()
}
