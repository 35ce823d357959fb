//! The sending side.

use std::cell::Cell;
use std::rc::Rc;

use tessera_arguments::{Address, RequestId};
use tessera_engine::tags::TagSpace;
use tessera_engine::{
    Behaviour, Communicator, Datatype, Info, Reporter, Request, Reservation, Shared, hang,
};
use tessera_sdk::pml::{Completer, Envelope, SendMode};
use tessera_sdk::{Buffer, Result, Task, fail, until};

use super::{Introduction, Partitions, finish_piece, with_side};
use crate::messaging::check;

pub(super) struct Sender {
    pub partitions: Partitions,
    pub tag: i32,
    pub is_active: Cell<bool>,
    tags: Reservation,
    /// The message of each partition that is ready.
    pub pieces: Box<[Cell<Option<RequestId>>]>,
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
    let pieces = vec![Cell::new(None); partitions.number].into();
    let sender = Rc::new(Sender { partitions, tag, is_active: Cell::new(false), tags, pieces });
    hang::explain_in_reports(comm.worker(), Rc::<Sender>::downgrade(&sender));
    Request::inactive(comm.requests(), sender)
}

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
            .try_for_each(|partition| sender.send(sender.partitions.index(partition)?))
    })
}

impl Sender {
    fn send(&self, index: usize) -> Result<()> {
        if self.pieces[index].get().is_some() {
            fail!(ARG, "partition {index} has been marked ready already");
        }
        let Partitions { comm, datatype, peer, elements_each, .. } = &self.partitions;
        let piece =
            self.partitions.whole()?.elements(index * elements_each..(index + 1) * elements_each);
        let tag = self.tags.tag(index);
        let request =
            Request::transfer(comm, datatype, piece.as_read_only(), true, |loan| match *peer {
                Some(dest) => loan.send(comm.channel(), dest, tag, SendMode::STANDARD),
                None => loan.into_completer().sent(),
            })?;
        self.pieces[index].set(Some(request));
        Ok(())
    }
}

impl Behaviour for Sender {
    fn is_persistent(&self) -> bool {
        true
    }

    fn start(self: Rc<Self>, completer: Completer) {
        self.pieces.iter().for_each(|piece| piece.set(None));
        self.is_active.set(true);
        Request::complete_with(self.partitions.comm.worker(), completer, async move {
            for piece in &self.pieces {
                until(|| piece.get().is_some()).await;
                if let Some(request) = piece.get() {
                    finish_piece(&self.partitions.comm, request).await?;
                }
            }
            self.is_active.set(false);
            Ok(Envelope::EMPTY)
        });
    }

    fn reporter(&self) -> Option<Rc<dyn Reporter>> {
        Some(self.partitions.comm.clone())
    }
}
