//! A put, a get or an atomic operation, cut into the pieces that the provider takes.
//!
//! Long data is lent to the provider. What is short, or is refused, is copied through blocks, only a
//! few of which are under way at a time. So are all operands of atomics.

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use tessera_fabric::{
    Arithmetic, Atomic, Block, Failure, Finished, Memory, Network, Peer, Target, Work,
};
use tessera_sdk::osc::Update;
use tessera_sdk::pml::{Completer, Envelope};
use tessera_sdk::{Error, Span, SpanMut};

use crate::atomics;

tessera_sdk::metric! {
    /// Bytes of puts and gets that were copied, since they were few or could not be registered.
    static BYTES_COPIED: Counter;
}

/// How many blocks one stretch that is copied has under way.
const BLOCKS_UNDER_WAY: usize = 16;

/// What a transfer does, with its local memory.
#[derive(Clone, Copy)]
pub enum Operation {
    Put(Span<'static>),
    Get(SpanMut<'static>),
    Atomic {
        form: Atomic,
        update: Update,
        arithmetic: Arithmetic,
        /// The most bytes that the provider takes at a time.
        limit: usize,
        /// The operands and the expected values. Like `former`, either may be empty.
        given: [Span<'static>; 2],
        former: SpanMut<'static>,
    },
}

/// It is complete when none of its pieces is left.
struct Transfer {
    peer: Rc<Peer>,
    target: Target,
    operation: Operation,
    error: Cell<Option<Error>>,
    completer: Completer,
}

/// One operation of the provider.
pub struct Piece {
    transfer: Rc<Transfer>,
    bytes: Range<usize>,
    /// If it is copied, where the pieces end that follow it one by one.
    copies_until: Option<usize>,
}

pub fn start(
    network: &mut Network<Piece>,
    peer: Rc<Peer>,
    target: Target,
    operation: Operation,
    completer: Completer,
) {
    let transfer = Rc::new(Transfer { peer, target, operation, error: Cell::new(None), completer });
    let (len, limit) = (operation.len(), operation.limit(network));
    let is_short = len <= network.block_size() && network.endpoint().pins_memory();
    for start in (0..len).step_by(limit) {
        let bytes = start..len.min(start + limit);
        match operation.lend(transfer.target_at(start), bytes.clone()).filter(|_| !is_short) {
            Some(work) => {
                let piece = Piece { transfer: transfer.clone(), bytes, copies_until: None };
                network.transmit(&transfer.peer, work, piece);
            }
            None => {
                copy(network, &transfer, start..len);
                break;
            }
        }
    }
    release(transfer);
}

pub fn finish(network: &mut Network<Piece>, finished: Finished<Piece>) {
    let Finished { purpose: Piece { transfer, bytes, copies_until }, block, result } = finished;
    match (result, copies_until) {
        (Ok(_), None) => {}
        (Ok(_), Some(end)) => {
            transfer.operation.unload(&block, bytes.clone());
            copy_next(network, &transfer, bytes.end..end);
        }
        (Err(Failure::NOT_REGISTERED), None) => copy(network, &transfer, bytes),
        (Err(failure), _) => transfer.error.set(Some(network.explain(&transfer.peer, failure))),
    }
    network.recycle(block);
    release(transfer);
}

fn copy(network: &mut Network<Piece>, transfer: &Rc<Transfer>, bytes: Range<usize>) {
    let each = transfer.operation.bytes_in_a_block(network);
    let share = bytes.len().div_ceil(BLOCKS_UNDER_WAY).next_multiple_of(each);
    for start in bytes.clone().step_by(share) {
        copy_next(network, transfer, start..bytes.end.min(start + share));
    }
}

/// Starts the first piece of `rest`, if there is any.
fn copy_next(network: &mut Network<Piece>, transfer: &Rc<Transfer>, rest: Range<usize>) {
    if rest.is_empty() {
        return;
    }
    let Transfer { peer, operation, .. } = &**transfer;
    let bytes = rest.start..rest.end.min(rest.start + operation.bytes_in_a_block(network));
    let at = transfer.target_at(bytes.start);
    let piece =
        Piece { transfer: transfer.clone(), bytes: bytes.clone(), copies_until: Some(rest.end) };
    match *operation {
        Operation::Atomic { form, update, given, .. } if network.provider().is_rxm() => {
            let request = atomics::request(network, (form, update), given, at, bytes);
            network.request(peer, request, piece);
        }
        _ => {
            let work = operation.load(network, at, bytes);
            network.transmit(peer, work, piece);
        }
    }
}

fn release(transfer: Rc<Transfer>) {
    let Some(Transfer { error, completer, .. }) = Rc::into_inner(transfer) else { return };
    match error.into_inner() {
        Some(error) => completer.failed(Envelope::EMPTY, error),
        None => completer.sent(),
    }
}

impl Transfer {
    fn target_at(&self, offset: usize) -> Target {
        Target { address: self.target.address.wrapping_add(offset as u64), ..self.target }
    }
}

impl Operation {
    fn len(self) -> usize {
        match self {
            Self::Put(data) => data.len(),
            Self::Get(room) => room.len(),
            Self::Atomic { given: [operands, _], former, .. } => operands.len().max(former.len()),
        }
    }

    /// The most bytes of a piece.
    fn limit(self, network: &Network<Piece>) -> usize {
        match self {
            Self::Put(_) => network.provider().max_size(),
            Self::Get(_) => network.provider().max_read_size(),
            Self::Atomic { limit, .. } => limit,
        }
    }

    /// The most bytes of a piece that is copied.
    fn bytes_in_a_block(self, network: &Network<Piece>) -> usize {
        let room = match self {
            Self::Atomic { form, arithmetic: Arithmetic { size, .. }, .. } => {
                (network.block_size() - atomics::OVERHEAD) / form.parts() / size * size
            }
            _ => network.block_size(),
        };
        room.min(self.limit(network))
    }

    /// The work for some bytes that stay where they are, if they may.
    fn lend(self, at: Target, bytes: Range<usize>) -> Option<Work> {
        match self {
            Self::Put(data) => Some(Work::Write { to: at, data: Memory::Lent(data.slice(bytes)) }),
            Self::Get(room) => Some(Work::Read { from: at, room: Memory::Lent(room.slice(bytes)) }),
            Self::Atomic { .. } => None,
        }
    }

    /// The work for some bytes that go through a block.
    fn load(self, network: &mut Network<Piece>, at: Target, bytes: Range<usize>) -> Work {
        let len = bytes.len();
        match self {
            Self::Put(data) => {
                BYTES_COPIED.add(len as u64);
                let mut block = network.block(len);
                data.slice(bytes).read(&mut block);
                Work::Write { to: at, data: Memory::Owned(block) }
            }
            Self::Get(_) => {
                BYTES_COPIED.add(len as u64);
                Work::Read { from: at, room: Memory::Owned(network.block(len)) }
            }
            Self::Atomic { form, arithmetic, given, .. } => {
                let mut parts = network.block(form.parts() * len);
                for (values, part) in given.into_iter().zip(parts.chunks_mut(len)) {
                    if !values.is_empty() {
                        values.slice(bytes.clone()).read(part);
                    }
                }
                Work::Atomic { at, form, arithmetic, parts }
            }
        }
    }

    /// Takes what a block has brought back.
    fn unload(self, block: &Block, bytes: Range<usize>) {
        if let Self::Get(room) | Self::Atomic { former: room, .. } = self
            && !room.is_empty()
        {
            room.slice(bytes.clone()).write(&block[block.len() - bytes.len()..]);
        }
    }
}
