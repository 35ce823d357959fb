//! The sending side.

use std::cell::{Cell, RefCell};
use std::collections::VecDeque;
use std::rc::Rc;

use tessera_arguments::{Address, RequestId};
use tessera_engine::tags::TagSpace;
use tessera_engine::{
    Behaviour, Communicator, Datatype, Info, Reporter, Request, Reservation, Shared, hang,
};
use tessera_sdk::pml::{Completer, Envelope, SendMode};
use tessera_sdk::{Buffer, Result, Task, fail, until};

use super::bundle::{self, Bundle};
use super::{Introduction, Partitions, finish_piece, with_side};
use crate::messaging::check;

pub(super) struct Sender {
    pub partitions: Partitions,
    pub tag: i32,
    pub is_active: Cell<bool>,
    tags: Reservation,
    pub is_ready: Box<[Cell<bool>]>,
    not_ready: Cell<usize>,
    /// The short partitions that have not left yet.
    bundle: RefCell<Bundle>,
    /// The messages that may not have finished, each with its bundle if it is one.
    messages: RefCell<VecDeque<(RequestId, Bundle)>>,
}

pub fn psend_init(
    buf: Address,
    partitions: i32,
    count: i64,
    datatype: &Shared<Datatype>,
    dest: i32,
    tag: i32,
    comm: &Rc<Communicator>,
    _hints: Option<&Shared<Info>>,
) -> Result<RequestId> {
    let partitions = Partitions::check(
        buf,
        partitions,
        count,
        datatype,
        check::destination(comm, dest, tag)?,
        comm,
    )?;
    let tags = comm.reserve_partition_tags(partitions.number as u32)?;
    if let Some(dest) = partitions.peer {
        let introduction: Introduction =
            [tags.first_number() as usize, partitions.number, partitions.bytes_each()];
        let (worker, comm, tag) =
            (comm.worker(), comm.to_handle(), TagSpace::PartitionSetup.tag(tag as u32));
        worker
            .spawn(Task::new(async move { comm.send(Buffer::of(&introduction), dest, tag).await }));
    }
    let is_ready = vec![Cell::new(false); partitions.number].into();
    let (is_active, not_ready, bundle, messages) = Default::default();
    let sender =
        Rc::new(Sender { partitions, tag, is_active, tags, is_ready, not_ready, bundle, messages });
    hang::explain_in_reports(comm.worker(), Rc::<Sender>::downgrade(&sender));
    Request::inactive(comm.requests(), sender)
}

#[inline]
pub fn pready(partition: i32, request: RequestId) -> Result<()> {
    mark_ready([partition], request)
}

pub fn pready_range(low: i32, high: i32, request: RequestId) -> Result<()> {
    mark_ready(low..=high, request)
}

pub fn pready_list(partitions: &[i32], request: RequestId) -> Result<()> {
    mark_ready(partitions.iter().copied(), request)
}

fn mark_ready(partitions: impl IntoIterator<Item = i32>, handle: RequestId) -> Result<()> {
    with_side(handle, "send", |sender: &Sender, request| {
        if !request.is_active() {
            fail!(REQUEST, "the partitioned send has not been started");
        }
        partitions
            .into_iter()
            .try_for_each(|partition| sender.mark_ready(sender.partitions.index(partition)?))
    })
}

impl Sender {
    #[inline]
    fn mark_ready(&self, index: usize) -> Result<()> {
        if self.is_ready[index].get() {
            fail!(ARG, "partition {index} has been marked ready already");
        }
        let partition = self.partitions.one(index)?;
        let must_leave = if bundle::takes(partition.size()) {
            let mut bundle = self.bundle.borrow_mut();
            if bundle.is_empty() {
                bundle.reserve(self.not_ready.get(), partition.size());
                self.partitions.comm.worker().attend();
            }
            bundle.add(index, &partition)?;
            self.not_ready.get() == 1 || !bundle.has_room_for(partition.size())
        } else {
            let request = self.send(&partition, self.tags.tag(index))?;
            self.messages.borrow_mut().push_back((request, Bundle::default()));
            false
        };
        self.is_ready[index].set(true);
        self.not_ready.update(|count| count - 1);
        if must_leave { self.send_bundle() } else { Ok(()) }
    }

    #[inline(never)]
    fn send_bundle(&self) -> Result<()> {
        if !self.bundle.borrow().is_empty() {
            let bundle = self.bundle.take();
            let request = self.send(&Buffer::of(bundle.bytes()), self.tags.tag(0))?;
            self.messages.borrow_mut().push_back((request, bundle));
        }
        Ok(())
    }

    /// The data must stay until the request has finished.
    #[inline(never)]
    fn send(&self, data: &Buffer<'_>, tag: i32) -> Result<RequestId> {
        let Partitions { comm, datatype, peer, .. } = &self.partitions;
        Request::transfer(comm, datatype, data, true, |loan| match *peer {
            Some(dest) => loan.send(comm.guarded_channel_for(data), dest, tag, SendMode::STANDARD),
            None => loan.into_completer().sent(),
        })
    }

    /// It sees every message to its end, also after an error.
    async fn finish(&self) -> Result<()> {
        let is_idle = || self.bundle.borrow().is_empty() && self.messages.borrow().is_empty();
        let mut result = Ok(());
        loop {
            until(|| !is_idle() || self.not_ready.get() == 0).await;
            if is_idle() {
                return result;
            }
            result = result.and(self.send_bundle());
            let oldest = self.messages.borrow_mut().pop_front();
            if let Some((request, bundle)) = oldest {
                result = result.and(finish_piece(&self.partitions.comm, request).await);
                self.bundle.borrow_mut().inherit(bundle);
            }
        }
    }
}

impl Behaviour for Sender {
    fn start(self: Rc<Self>, completer: Completer) {
        self.is_ready.iter().for_each(|is_ready| is_ready.set(false));
        self.not_ready.set(self.is_ready.len());
        self.is_active.set(true);
        Request::complete_with(self.partitions.comm.worker(), completer, async move {
            let sent = self.finish().await;
            self.is_active.set(false);
            sent.map(|()| Envelope::EMPTY)
        });
    }

    fn reporter(&self) -> Option<Rc<dyn Reporter>> {
        Some(self.partitions.comm.clone())
    }
}
