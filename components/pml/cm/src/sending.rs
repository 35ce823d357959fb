//! The sender's side of the protocols.

use std::ops::Range;
use std::rc::Rc;

use tessera_fabric::{Block, Failure, Memory, Peer, Work};
use tessera_matching::Key;
use tessera_sdk::pml::{Completer, Completion, Envelope, SendMode};
use tessera_sdk::{Buffer, Result};

use crate::engine::{BYTES_SENT, Engine, Purpose};
use crate::payload::{COPIED_PIECE, Cursor};
use crate::wire::{Head, Order, Tags};

pub struct Send {
    peer: Rc<Peer>,
    /// As the receiver will match it.
    key: Key,
    /// With this process's context, and the destination in place of a source.
    pub label: Key,
    buffer: Buffer<'static>,
    mode: SendMode,
    stage: Stage,
    /// Its operations that libfabric has not finished.
    departures: usize,
    /// Whether the provider has refused its buffer.
    is_copied: bool,
    completer: Completer,
}

enum Stage {
    /// In its peer's outbox.
    Queued,
    Offered(Cursor),
    /// All of it is in libfabric's hands.
    Leaving,
}

pub struct LentPiece {
    peer: Rc<Peer>,
    send: usize,
    landing: u32,
    bytes: Range<usize>,
}

/// What must keep the order of the sends to a peer. Each has the id of its send.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outgoing {
    Message(usize),
    Withdrawal(usize, Key),
}

impl Send {
    pub fn new(
        peer: Rc<Peer>,
        key: Key,
        label: Key,
        buffer: Buffer<'static>,
        mode: SendMode,
        completer: Completer,
    ) -> Self {
        let stage = Stage::Queued;
        Self { peer, key, label, buffer, mode, stage, departures: 0, is_copied: false, completer }
    }

    pub fn size(&self) -> usize {
        self.buffer.size()
    }
}

impl Engine {
    pub fn send(&mut self, send: Send) {
        let peer = send.peer.clone();
        send.completer.set_token(self.sends.vacant_key() as u64);
        let id = self.sends.insert(send);
        self.send_in_order(&peer, Outgoing::Message(id));
    }

    /// Says whether `completion` is that of a send.
    pub fn cancel_send(&mut self, completion: &Completion) -> bool {
        let id = completion.token() as usize;
        let Some(send) = self.sends.get(id).filter(|it| it.completer.belongs_to(completion)) else {
            return false;
        };
        let peer = send.peer.clone();
        match send.stage {
            Stage::Queued => {
                self.account(&peer).outbox.retain(|&it| it != Outgoing::Message(id));
                self.backlogged_no_more(&peer);
                self.sends.remove(id).completer.cancelled();
            }
            Stage::Offered(_) => self.send_in_order(&peer, Outgoing::Withdrawal(id, send.key)),
            Stage::Leaving => {}
        }
        true
    }

    fn backlogged_no_more(&mut self, peer: &Rc<Peer>) {
        if self.account(peer).outbox.is_empty() {
            self.backlogged.retain(|other| !Rc::ptr_eq(other, peer));
        }
    }

    fn send_in_order(&mut self, peer: &Rc<Peer>, outgoing: Outgoing) {
        if self.account(peer).outbox.is_empty() {
            if self.try_send(peer, outgoing) {
                return;
            }
            self.backlogged.push(peer.clone());
        }
        self.account(peer).outbox.push_back(outgoing);
    }

    /// Sends what now fits, and says whether anything did.
    pub fn flush(&mut self) -> bool {
        let (mut backlogged, mut has_sent) = (std::mem::take(&mut self.backlogged), false);
        backlogged.retain(|peer| {
            while let Some(&outgoing) = self.account(peer).outbox.front() {
                if !self.try_send(peer, outgoing) {
                    return true;
                }
                self.account(peer).outbox.pop_front();
                has_sent = true;
            }
            false
        });
        self.backlogged = backlogged;
        has_sent
    }

    /// Returns false, having done nothing, if the provider has no room.
    fn try_send(&mut self, peer: &Rc<Peer>, outgoing: Outgoing) -> bool {
        if !self.network.has_room(peer) {
            return false;
        }
        match outgoing {
            Outgoing::Message(id) => self.try_start(peer, id).unwrap_or_else(|error| {
                self.sends.remove(id).completer.failed(Envelope::EMPTY, error);
                true
            }),
            Outgoing::Withdrawal(id, key) => {
                let head = self.head(peer, key, Head::WITHDRAWAL, id, 0);
                let block = self.network.block(Head::SIZE);
                self.try_post(peer, &head, block, None)
            }
        }
    }

    fn try_start(&mut self, peer: &Rc<Peer>, id: usize) -> Result<bool> {
        let Send { key, buffer, mode, .. } = self.sends[id];
        let (mut cursor, size) = (self.cursor(&buffer)?, buffer.size());
        let has_data = size <= self.network.block_size() - Head::SIZE
            && self.account(peer).spent + size as u64 <= self.window;
        let (kind, len) = match (has_data, mode) {
            (true, SendMode::SYNCHRONOUS) => (Head::SYNCHRONOUS, size),
            (true, _) => (Head::EAGER, size),
            (false, _) if cursor.is_gapped() => (Head::GAPPED_OFFER, 0),
            (false, _) => (Head::OFFER, 0),
        };
        let mut block = self.network.block(Head::SIZE + len);
        cursor.read(&mut block[Head::SIZE..]);
        let head = Head { digest: cursor.digest(), ..self.head(peer, key, kind, id, size) };
        // A longer one may need this process's help on its way.
        let is_awaited = kind == Head::EAGER && block.len() > self.network.provider().inject_size();
        let is_sent = self.try_post(peer, &head, block, is_awaited.then_some(id));
        if is_sent {
            self.account(peer).spent += len as u64;
            let stage = if kind == Head::EAGER { Stage::Leaving } else { Stage::Offered(cursor) };
            let send = &mut self.sends[id];
            (send.stage, send.departures) = (stage, is_awaited.into());
            self.complete_if_gone(id);
        }
        Ok(is_sent)
    }

    fn head(&self, peer: &Peer, key: Key, kind: u32, id: usize, size: usize) -> Head {
        let (stamp, Key { context, source, tag }) = (self.network.stamp(peer), key);
        let (size, window, number) = (size as u64, self.window, id as u32);
        Head { stamp, size, context, source, tag, kind, window, number, digest: 0 }
    }

    fn try_post(
        &mut self,
        peer: &Rc<Peer>,
        head: &Head,
        mut block: Block,
        send: Option<usize>,
    ) -> bool {
        block[..Head::SIZE].copy_from_slice(bytemuck::bytes_of(head));
        let is_withdrawal = head.kind == Head::WITHDRAWAL;
        let tag = if is_withdrawal { self.tags.of_withdrawal() } else { self.tags.of(head.key()) };
        let len = block.len() - Head::SIZE;
        let work = Work::Send { to: peer.address(), tag: Some(tag), data: Memory::Owned(block) };
        let is_sent = self.network.try_transmit(peer, work, Purpose::Departure(peer.clone(), send));
        if is_sent {
            self.count_sent(peer, len);
        }
        is_sent
    }

    /// `None` if the order breaks the protocol.
    pub fn obey(&mut self, peer: &Rc<Peer>, order: Order) -> Option<()> {
        match order {
            Order::Ask { send, landing, len, is_last } => {
                self.send_piece(peer, send as usize, landing, len as usize, is_last)?;
                if len != 0 {
                    self.count_sent(peer, 0);
                }
            }
            Order::Withdrawn { send } => {
                self.offer(peer, send as usize)?;
                self.sends.remove(send as usize).completer.cancelled();
            }
            Order::Credit { bytes } => {
                let account = self.account(peer);
                account.spent = account.spent.checked_sub(bytes)?;
            }
        }
        Some(())
    }

    fn offer(&mut self, peer: &Rc<Peer>, id: usize) -> Option<&mut Cursor> {
        match self.sends.get_mut(id)? {
            Send { stage: Stage::Offered(cursor), peer: to, .. } if Rc::ptr_eq(to, peer) => {
                Some(cursor)
            }
            _ => None,
        }
    }

    fn send_piece(
        &mut self,
        peer: &Rc<Peer>,
        id: usize,
        landing: u32,
        asked: usize,
        is_last: bool,
    ) -> Option<()> {
        let (send, trailer) = (self.sends.get(id)?, self.trailer_size());
        let (size, is_copied) = (send.size(), send.is_copied);
        let cursor = self.offer(peer, id).filter(|cursor| asked <= size - cursor.position())?;
        let len = if is_copied { asked.min(COPIED_PIECE) } else { asked };
        if len != 0 {
            let (data, purpose) = if let Some(span) = cursor.next_span(len).filter(|_| !is_copied) {
                let bytes = cursor.position()..cursor.position() + len;
                cursor.skip(len);
                let piece = LentPiece { peer: peer.clone(), send: id, landing, bytes };
                (Memory::Lent(span), Purpose::Lent(piece))
            } else {
                let mut block = Block::new(len + trailer);
                cursor.read(&mut block[..len]);
                block[len..].copy_from_slice(&cursor.digest().to_ne_bytes()[..trailer]);
                BYTES_SENT.add(len as u64);
                (Memory::Owned(block), Purpose::Departure(peer.clone(), Some(id)))
            };
            self.sends[id].departures += 1;
            let work = Work::Send { to: peer.address(), tag: Some(Tags::of_piece(landing)), data };
            self.network.transmit(peer, work, purpose);
        }
        if is_last && len == asked {
            self.sends[id].stage = Stage::Leaving;
            self.complete_if_gone(id);
        }
        Some(())
    }

    /// One that the provider has refused goes again as a copy, and so does the rest of its message.
    pub fn on_lent_piece(&mut self, piece: LentPiece, failure: Option<Failure>) {
        let LentPiece { peer, send: id, landing, bytes } = piece;
        if failure != Some(Failure::NOT_REGISTERED) {
            BYTES_SENT.add(bytes.len() as u64);
            return self.on_departure(&peer, Some(id), failure);
        }
        let cursor = self.cursor(&self.sends[id].buffer);
        let mut cursor = cursor.unwrap_or_else(|error| self.network.abort(error));
        cursor.skip(bytes.start);
        let send = &mut self.sends[id];
        (send.is_copied, send.departures) = (true, send.departures - 1);
        let stage = std::mem::replace(&mut send.stage, Stage::Offered(cursor));
        self.send_piece(&peer, id, landing, bytes.len(), matches!(stage, Stage::Leaving));
    }

    /// As with a btl, what is sent to a process that has exited is dropped.
    pub fn on_departure(&mut self, peer: &Peer, send: Option<usize>, failure: Option<Failure>) {
        if let Some(failure) = failure.filter(|_| !peer.is_resting()) {
            self.network.abort(self.network.explain(peer, failure));
        }
        if let Some(id) = send {
            self.sends[id].departures -= 1;
            self.complete_if_gone(id);
        }
    }

    fn complete_if_gone(&mut self, id: usize) {
        if let Send { stage: Stage::Leaving, departures: 0, .. } = self.sends[id] {
            self.sends.remove(id).completer.sent();
        }
    }
}
