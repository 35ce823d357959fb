//! The receiving side. It may cut the data into other partitions than the sender does.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tessera_arguments::{Address, Id, RequestId};
use tessera_engine::tags::TagSpace;
use tessera_engine::{Behaviour, Communicator, Datatype, Info, Reporter, Request, Shared, hang};
use tessera_sdk::pml::{Completer, Envelope};
use tessera_sdk::{Access, Buffer, BufferMut, Result, Scratch, Span, Task, error, fail, until};

use super::{Introduction, Partitions, bundle, finish_piece, with_side};
use crate::messaging::check::{self, FROM_PROC_NULL};

pub(super) struct Receiver {
    pub partitions: Partitions,
    pub tag: i32,
    pub is_active: Cell<bool>,
    pub sender: Rc<Cell<Option<Introduction>>>,
    /// One for each of the sender's partitions.
    pub pieces: RefCell<Vec<Piece>>,
    /// Where a bundle arrives.
    landing: Cell<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub(super) enum Piece {
    InLaterBundle,
    Posted(RequestId),
    Arrived,
}

impl Piece {
    pub fn has_arrived(self, comm: &Communicator) -> bool {
        match self {
            Self::InLaterBundle => false,
            Self::Posted(request) => {
                Request::find(comm.worker(), request).ok().flatten().is_some_and(Request::is_done)
            }
            Self::Arrived => true,
        }
    }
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
    let (is_active, pieces, landing) = Default::default();
    let receiver = Rc::new(Receiver { partitions, tag, is_active, sender, pieces, landing });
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
            self.sender.get().filter(|&[_, _, size]| self.takes_in_place(size))
        else {
            return false;
        };
        let size = self.partitions.bytes_each();
        let covering = index * size / piece_size..((index + 1) * size).div_ceil(piece_size);
        let is_done = |piece: &Piece| piece.has_arrived(&self.partitions.comm);
        self.pieces.borrow().get(covering).is_some_and(|pieces| pieces.iter().all(is_done))
    }

    /// Whether a piece of this size can go straight into the user's buffer.
    fn takes_in_place(&self, piece_size: usize) -> bool {
        let holds_whole_elements =
            || piece_size.is_multiple_of(self.partitions.datatype.size() as usize);
        piece_size > 0 && (bundle::takes(piece_size) || holds_whole_elements())
    }

    async fn receive(&self, source: usize) -> Result<Envelope> {
        let check = || self.partitions.comm.check_source(source as i32);
        until(|| self.sender.get().is_some() || check().is_err()).await;
        self.sender.get().map_or_else(check, |_| Ok(()))?;
        let [first_tag_number, count, piece_size] = self.sender.get().unwrap_or_default();
        let (whole, size) = (self.partitions.whole()?, count * piece_size);
        if size > whole.size() {
            fail!(
                TRUNCATE,
                "the partitions of rank {source} have {size} bytes, but the buffer has {}",
                whole.size()
            );
        }
        if bundle::takes(piece_size) {
            let tag = TagSpace::Partition.tag(first_tag_number as u32);
            self.receive_bundles(whole, piece_size, count, source, tag).await?;
        } else if self.takes_in_place(piece_size) {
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

    async fn receive_bundles(
        &self,
        buffer: BufferMut<'_>,
        piece_size: usize,
        count: usize,
        source: usize,
        tag: i32,
    ) -> Result<()> {
        let (comm, target) = (self.partitions.comm.to_handle(), buffer.access()?);
        let (mut landing, mut missing, mut result) = (self.landing.take(), count, Ok(()));
        landing.resize(bundle::longest(count, piece_size), 0);
        self.pieces.borrow_mut().resize(count, Piece::InLaterBundle);
        while missing > 0 {
            let size = comm.receive(Buffer::of_mut(&mut landing), source, tag).await?.size;
            let pieces = &mut *self.pieces.borrow_mut();
            for (index, data) in bundle::contents(&landing[..size], piece_size) {
                let piece =
                    pieces.get_mut(index).filter(|piece| matches!(piece, Piece::InLaterBundle));
                let stray =
                    || error!(INTERN, "rank {source} sent a partition {index} that is not awaited");
                *piece.ok_or_else(stray)? = Piece::Arrived;
                missing -= 1;
                match &target {
                    Access::Contiguous(span) => {
                        span.slice(index * piece_size..span.len()).copy_short_from(Span::of(data))
                    }
                    Access::Gapped(conversion) => {
                        conversion.seek(index * piece_size);
                        conversion.unpack(data);
                    }
                }
            }
            result = result.and(target.finish());
        }
        self.landing.set(landing);
        result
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
                loan.receive(comm.guarded_channel_for(&piece), source as i32, tag)
            })
            .map(Piece::Posted)
        };
        self.pieces.replace((0..count).map(post).collect::<Result<_>>()?);
        let mut result = Ok(());
        for index in 0..count {
            let piece = self.pieces.borrow()[index];
            if let Piece::Posted(request) = piece {
                result = result.and(finish_piece(comm, request).await);
            }
            self.pieces.borrow_mut()[index] = Piece::Arrived;
        }
        result
    }
}

impl Behaviour for Receiver {
    fn start(self: Rc<Self>, completer: Completer) {
        self.pieces.borrow_mut().clear();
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
