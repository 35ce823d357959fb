//! The receiving side. It may cut the data into other partitions than the sender does.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tessera_arguments::{Address, Id, RequestId};
use tessera_engine::tags::TagSpace;
use tessera_engine::{Behaviour, Communicator, Datatype, Info, Reporter, Request, Shared, hang};
use tessera_sdk::pml::{Completer, Envelope};
use tessera_sdk::{Buffer, BufferMut, Result, Scratch, Task, fail, until};

use super::{Introduction, Partitions, finish_piece, with_side};
use crate::messaging::check::{self, FROM_PROC_NULL};

pub(super) struct Receiver {
    pub partitions: Partitions,
    pub tag: i32,
    pub is_active: Cell<bool>,
    pub sender: Rc<Cell<Option<Introduction>>>,
    /// The receive for each of the sender's partitions, or null once it has finished.
    pub pieces: RefCell<Vec<RequestId>>,
}

pub fn precv_init(
    buf: Address,
    partitions: i32,
    count: i64,
    datatype: &Shared<Datatype>,
    source: i32,
    tag: i32,
    comm: &Rc<Communicator>,
    _hints: Option<&Shared<Info>>,
) -> Result<RequestId> {
    let source = check::named_peer(comm, "source", source, tag)?;
    let partitions = Partitions::check(buf, partitions, count, datatype, source, comm)?;
    let sender = Rc::new(Cell::new(None));
    if let Some(source) = source {
        let (worker, comm, sender) = (comm.worker(), comm.to_handle(), sender.clone());
        worker.spawn(Task::new(async move {
            let mut introduction = Introduction::default();
            comm.receive(
                Buffer::of_mut(&mut introduction),
                source,
                TagSpace::PartitionSetup.tag(tag as u32),
            )
            .await?;
            sender.set(Some(introduction));
            Ok(())
        }));
    }
    let (is_active, pieces) = Default::default();
    let receiver = Rc::new(Receiver { partitions, tag, is_active, sender, pieces });
    hang::explain_in_reports(comm.worker(), Rc::<Receiver>::downgrade(&receiver));
    Request::inactive(comm.requests(), receiver)
}

pub fn parrived(handle: RequestId, partition: i32) -> Result<bool> {
    if handle.is_null() {
        return Ok(true);
    }
    with_side(handle, "receive", |receiver: &Receiver, request| {
        let index = receiver.partitions.index(partition)?;
        Ok(request
            .worker()
            .poll_for(|| (request.is_done() || receiver.has_arrived(index)).then_some(()))
            .is_some())
    })
}

impl Receiver {
    fn has_arrived(&self, index: usize) -> bool {
        let Some([_, _, piece_size]) =
            self.sender.get().filter(|&[_, _, size]| self.holds_whole_elements(size))
        else {
            return false;
        };
        let size = self.partitions.bytes_each();
        let covering = index * size / piece_size..((index + 1) * size).div_ceil(piece_size);
        let is_done = |&piece: &RequestId| {
            let find = || Request::find(self.partitions.comm.worker(), piece).ok()?;
            piece.is_null() || find().is_some_and(Request::is_done)
        };
        self.pieces.borrow().get(covering).is_some_and(|pieces| pieces.iter().all(is_done))
    }

    /// Whether a piece of this size can go straight into the user's buffer.
    fn holds_whole_elements(&self, piece_size: usize) -> bool {
        piece_size > 0 && piece_size.is_multiple_of(self.partitions.datatype.size() as usize)
    }

    async fn receive(&self, source: usize) -> Result<Envelope> {
        until(|| self.sender.get().is_some()).await;
        let [first_tag_number, count, piece_size] = self.sender.get().unwrap_or_default();
        let (whole, size) = (self.partitions.whole()?, count * piece_size);
        if size > whole.size() {
            fail!(
                TRUNCATE,
                "the partitions of rank {source} have {size} bytes, but the buffer has {}",
                whole.size()
            );
        }
        if self.holds_whole_elements(piece_size) {
            self.receive_pieces(
                whole,
                piece_size / whole.element_size(),
                count,
                source,
                first_tag_number,
            )
            .await?;
        } else {
            let packed = Scratch::bytes(size)?;
            self.receive_pieces(packed.buffer(), piece_size, count, source, first_tag_number)
                .await?;
            whole.copy_from(&packed.buffer())?;
        }
        Ok(Envelope { source: source as i32, tag: self.tag, size })
    }

    async fn receive_pieces(
        &self,
        buffer: BufferMut<'_>,
        elements_each: usize,
        count: usize,
        source: usize,
        first_tag_number: usize,
    ) -> Result<()> {
        let Partitions { comm, datatype, .. } = &self.partitions;
        let post = |index| {
            let piece = buffer.elements(index * elements_each..(index + 1) * elements_each);
            let tag = TagSpace::Partition.tag((first_tag_number + index) as u32);
            Request::transfer(comm, datatype, &piece, false, |loan| {
                loan.receive(comm.channel(), source as i32, tag)
            })
        };
        self.pieces.replace((0..count).map(post).collect::<Result<_>>()?);
        let mut result = Ok(());
        for index in 0..count {
            let piece = self.pieces.borrow()[index];
            result = result.and(finish_piece(comm, piece).await);
            self.pieces.borrow_mut()[index] = RequestId::NULL;
        }
        result
    }
}

impl Behaviour for Receiver {
    fn is_persistent(&self) -> bool {
        true
    }

    fn start(self: Rc<Self>, completer: Completer) {
        self.pieces.take();
        match self.partitions.peer {
            Some(source) => {
                Request::complete_with(self.partitions.comm.worker(), completer, async move {
                    self.is_active.set(true);
                    let received = self.receive(source).await;
                    self.is_active.set(false);
                    received
                })
            }
            None => completer.received(FROM_PROC_NULL),
        }
    }

    fn reporter(&self) -> Option<Rc<dyn Reporter>> {
        Some(self.partitions.comm.clone())
    }
}
