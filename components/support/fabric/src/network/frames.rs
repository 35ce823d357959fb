//! Messages with no tag, which arrive in order and need no receive of the component's.
//!
//! libfabric matches them in order but may complete them in any, so each carries its number.

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};

use super::{Event, Network, Peer, Purpose, Request, Stamp};
use crate::{Block, Memory, Work};

/// How many unused blocks are kept.
const SPARE_BLOCKS: usize = 256;

/// Two words and a payload.
pub struct Frame(Block);

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Prefix {
    stamp: Stamp,
    number: u32,
    kind: u32,
    header: [u64; 2],
}

/// Whom a frame is for: the component, or one of the protocols beside this module.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Data,
    Close,
    Answer,
    Probe,
    Request,
    Reply,
    Trial,
}

impl Kind {
    const ALL: [Self; 7] = [
        Self::Data,
        Self::Close,
        Self::Answer,
        Self::Probe,
        Self::Request,
        Self::Reply,
        Self::Trial,
    ];

    /// Whether a process may exit with no care for its arrival.
    pub fn is_signal(self) -> bool {
        !matches!(self, Self::Data | Self::Request | Self::Reply)
    }
}

impl Frame {
    /// The bytes that a frame has beyond its payload.
    pub const OVERHEAD: usize = size_of::<Prefix>();

    pub fn header(&self) -> [u64; 2] {
        self.prefix().header
    }

    pub fn payload(&self) -> &[u8] {
        &self.0[Self::OVERHEAD..]
    }

    pub fn payload_mut(&mut self) -> &mut [u8] {
        &mut self.0[Self::OVERHEAD..]
    }

    pub fn into_block(self) -> Block {
        self.0
    }

    fn prefix(&self) -> Prefix {
        bytemuck::pod_read_unaligned(&self.0[..Self::OVERHEAD])
    }
}

impl<T> Network<T> {
    /// The capacity of every block.
    pub fn block_size(&self) -> usize {
        self.sizes.block
    }

    /// A block of `len` bytes, which have no particular values.
    pub fn block(&mut self, len: usize) -> Block {
        let mut block = self.spare_blocks.pop().unwrap_or_else(|| Block::new(self.sizes.block));
        block.set_len(len);
        block
    }

    pub fn whole_block(&mut self) -> Block {
        self.block(self.sizes.block)
    }

    pub fn recycle(&mut self, block: Block) {
        if block.capacity() == self.sizes.block && self.spare_blocks.len() < SPARE_BLOCKS {
            self.spare_blocks.push(block);
        }
    }

    /// A frame with a payload of `len` bytes to fill.
    pub fn frame(&mut self, len: usize) -> Frame {
        Frame(self.block(Frame::OVERHEAD + len))
    }

    /// Sends a frame now, or drops it and returns false.
    pub fn try_send(&mut self, peer: &Rc<Peer>, header: [u64; 2], frame: Frame) -> bool {
        self.try_send_as(peer, Kind::Data, header, frame)
    }

    pub(super) fn try_send_as(
        &mut self,
        peer: &Rc<Peer>,
        kind: Kind,
        header: [u64; 2],
        frame: Frame,
    ) -> bool {
        let work = self.seal(peer, kind, header, frame);
        let purpose = Purpose::Frame(peer.clone(), kind);
        if let Some((work, _)) = self.try_transmit_for(peer, work, purpose) {
            self.recycle(work.into_block());
            return false;
        }
        peer.frames_sent.update(|count| count.wrapping_add(1));
        true
    }

    /// Sends a frame as soon as it can.
    pub fn send(&mut self, peer: &Rc<Peer>, header: [u64; 2], frame: Frame) {
        self.send_as(peer, Kind::Data, header, frame);
    }

    pub(super) fn send_as(&mut self, peer: &Rc<Peer>, kind: Kind, header: [u64; 2], frame: Frame) {
        let work = self.seal(peer, kind, header, frame);
        peer.frames_sent.update(|count| count.wrapping_add(1));
        self.transmit_for(peer, work, Purpose::Frame(peer.clone(), kind));
    }

    fn seal(&self, peer: &Peer, kind: Kind, header: [u64; 2], Frame(mut block): Frame) -> Work {
        let stamp = self.stamp(peer);
        let prefix = Prefix { stamp, number: peer.frames_sent.get(), kind: kind as u32, header };
        block[..Frame::OVERHEAD].copy_from_slice(bytemuck::bytes_of(&prefix));
        Work::Send { to: peer.address(), tag: None, data: Memory::Owned(block) }
    }

    /// How many of the provider's receives are left for the component.
    pub fn free_receives(&self) -> usize {
        self.provider.receive_depth().saturating_sub(self.sizes.receives)
    }

    pub(super) fn post_receives(&mut self) {
        while self.receives < self.sizes.receives {
            let room = self.whole_block();
            if let Some((work, _)) = self.start(Work::Receive { room }, Purpose::Arrival) {
                return self.recycle(work.into_block());
            }
            self.receives += 1;
        }
    }

    pub(super) fn on_arrival(&mut self, block: Block) {
        let prefix = block.get(..Frame::OVERHEAD).map(bytemuck::pod_read_unaligned::<Prefix>);
        let Some((prefix, peer)) = prefix.and_then(|it| Some((it, self.recognise(&it.stamp)?)))
        else {
            return self.recycle(block);
        };
        if prefix.number != peer.frames_received.get() {
            peer.early.borrow_mut().insert(prefix.number, block);
            return;
        }
        let mut next = Some(block);
        while let Some(block) = next {
            peer.frames_received.update(|count| count.wrapping_add(1));
            self.deliver(&peer, Frame(block));
            next = peer.early.borrow_mut().remove(&peer.frames_received.get());
        }
    }

    fn deliver(&mut self, peer: &Rc<Peer>, frame: Frame) {
        let Prefix { stamp, kind, .. } = frame.prefix();
        let kind = Kind::ALL.get(kind as usize).copied().unwrap_or(Kind::Probe);
        if !kind.is_signal() {
            peer.shutdown.note_heard(stamp.signals);
        }
        match kind {
            Kind::Data => return self.events.push_back(Event::Frame(peer.clone(), frame)),
            Kind::Request => {
                return self
                    .events
                    .push_back(Event::Request(Request { sender: peer.clone(), frame }));
            }
            Kind::Reply => return self.on_reply(peer, frame),
            Kind::Trial => peer.trial.borrow_mut().note(&frame),
            Kind::Close | Kind::Answer => self.on_signal(peer, kind),
            Kind::Probe => {}
        }
        self.recycle(frame.0);
    }
}
