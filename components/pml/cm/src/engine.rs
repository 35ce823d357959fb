//! The pml's state, and its round of progress.

use std::collections::VecDeque;
use std::rc::Rc;

use slab::Slab;
use tessera_fabric::{Event, Finished, Network, Peer};
use tessera_matching::Key;
use tessera_sdk::pml::{Traffic, Unfinished, UnfinishedKind};
use tessera_sdk::{HostHandle, Result, error};

use crate::matching::{Message, Queues, Receive};
use crate::receiving::Landing;
use crate::sending::{LentPiece, Outgoing, Send};
use crate::wire::{Order, Tags};

tessera_sdk::parameter! {
    /// The most bytes of eager messages that the job's processes make one of them hold before
    /// their receives are posted. Each has an equal share.
    static UNEXPECTED_LIMIT: Size = 32 << 20, level 4;
}

tessera_sdk::metric! {
    /// Messages, pieces and orders that this process has sent over libfabric.
    static MESSAGES_SENT: Counter;
    /// Bytes of payload that it has sent in them.
    pub static BYTES_SENT: Counter;
    /// Messages, pieces and orders that this process has received over libfabric.
    static MESSAGES_RECEIVED: Counter;
    /// Bytes of payload that it has received in them.
    static BYTES_RECEIVED: Counter;
}

/// The most messages that one round pulls, so that others get a turn.
const PULLS_PER_ROUND: usize = 64;

pub struct Engine {
    pub host: &'static HostHandle,
    pub network: Network<Purpose>,
    pub tags: Tags,
    /// Whether all data goes through convertors, whose digests are compared.
    pub checks_bytes: bool,
    /// The credit that this process has with each peer.
    pub window: u64,
    pub queues: Queues,
    pub claimed: Slab<Message>,
    /// The sends that have not completed.
    pub sends: Slab<Send>,
    /// The peers that have something in their outbox.
    pub backlogged: Vec<Rc<Peer>>,
    /// Accepted offers that wait for room in the provider.
    pub stalled: VecDeque<Landing>,
    /// A number for each more that it may be given. A piece is matched by that number.
    pub free_landings: Vec<u32>,
    pub traffic: Traffic,
    job: u64,
    accounts: Vec<PeerState>,
}

/// What the pml keeps for a peer.
#[derive(Default)]
pub struct PeerState {
    pub outbox: VecDeque<Outgoing>,
    /// The credit that this process has spent and not had back.
    pub spent: u64,
    /// The credit that it has yet to return.
    pub owed: u64,
}

/// What an operation of libfabric is for.
pub enum Purpose {
    /// A message or a piece, with the send that waits for it to leave.
    Departure(Rc<Peer>, Option<usize>),
    /// A piece that goes straight from the user's buffer.
    Lent(LentPiece),
    Posted(Receive),
    Pull,
    Piece(Landing, u32),
}

impl Engine {
    pub fn new(host: &'static HostHandle, network: Network<Purpose>, tags: Tags) -> Result<Self> {
        let checks_bytes = host.demands_every_byte();
        // Pieces and the one pull always find room, however many receives the program posts.
        let receives = network.free_receives().saturating_sub(1);
        let free_landings = (receives / 4).max(1);
        Ok(Self {
            host,
            network,
            tags,
            checks_bytes,
            window: (UNEXPECTED_LIMIT.get() / host.job_size()) as u64,
            queues: Queues::new(receives.saturating_sub(free_landings), host.is_crowded()),
            claimed: Slab::new(),
            sends: Slab::new(),
            backlogged: Vec::new(),
            stalled: VecDeque::new(),
            free_landings: (0..free_landings as u32).collect(),
            traffic: Traffic::default(),
            job: host.process().job,
            accounts: Vec::new(),
        })
    }

    pub fn progress(&mut self) -> bool {
        let mut has_moved = self.poll();
        self.queues.count_round();
        for _ in 0..PULLS_PER_ROUND {
            if !self.start_pull() {
                break;
            }
            has_moved |= self.poll();
        }
        self.post_waiting();
        self.resume_landings();
        self.flush() | has_moved
    }

    fn poll(&mut self) -> bool {
        let has_moved = self.network.poll();
        while let Some(event) = self.network.take() {
            match event {
                Event::Frame(peer, frame) => {
                    let order = Order::parse(frame.header());
                    self.network.recycle(frame.into_block());
                    self.count_received(&peer, 0);
                    order.and_then(|it| self.obey(&peer, it)).unwrap_or_else(|| self.reject(&peer));
                }
                Event::Request(request) => self.network.reply(request, None),
                Event::Finished(Finished { purpose, block, result }) => match purpose {
                    Purpose::Departure(peer, send) => {
                        self.network.recycle(block);
                        self.on_departure(&peer, send, result.err());
                    }
                    Purpose::Lent(piece) => self.on_lent_piece(piece, result.err()),
                    Purpose::Posted(receive) => self.on_match(receive, block, result.err()),
                    Purpose::Pull => self.on_pull(block, result.err()),
                    Purpose::Piece(landing, number) => {
                        self.free_landings.push(number);
                        self.on_piece(landing, block, result)
                    }
                },
            }
        }
        has_moved
    }

    pub fn order(&mut self, peer: &Peer, order: Order) {
        let peer = self.network.require(peer.process);
        let peer = peer.unwrap_or_else(|error| self.network.abort(error));
        let frame = self.network.frame(0);
        self.network.send(&peer, order.header(), frame);
        self.count_sent(&peer, 0);
    }

    pub fn account(&mut self, peer: &Peer) -> &mut PeerState {
        if self.accounts.len() <= peer.index {
            self.accounts.resize_with(peer.index + 1, PeerState::default);
        }
        &mut self.accounts[peer.index]
    }

    /// Traffic with other jobs is left out, since nothing in this job balances it.
    pub fn count_sent(&mut self, peer: &Peer, bytes: usize) {
        self.traffic.sent += u64::from(peer.process.job == self.job);
        MESSAGES_SENT.increment();
        BYTES_SENT.add(bytes as u64);
    }

    pub fn count_received(&mut self, peer: &Peer, bytes: usize) {
        self.traffic.received += u64::from(peer.process.job == self.job);
        MESSAGES_RECEIVED.increment();
        BYTES_RECEIVED.add(bytes as u64);
    }

    pub fn reject(&self, peer: &Peer) -> ! {
        let sender = self.network.describe(peer.process);
        self.network.abort(error!(INTERN, "{sender} sent a message that breaks the protocol"))
    }

    pub fn unfinished(&self, limit: usize) -> Vec<Unfinished> {
        let sends = self.sends.iter().map(|(_, send)| (send.label, send.size()));
        let in_provider = self.network.purposes().filter_map(|purpose| match purpose {
            Purpose::Posted(receive) => Some(receive.summary()),
            Purpose::Piece(landing, _) => Some(landing.summary()),
            Purpose::Departure(..) | Purpose::Lent(_) | Purpose::Pull => None,
        });
        let receives = in_provider
            .chain(self.queues.waiting().map(Receive::summary))
            .chain(self.stalled.iter().map(Landing::summary));
        let messages = self.queues.messages().map(|head| (head.key(), head.size as usize));
        (sends.take(limit).map(entry(UnfinishedKind::SEND)))
            .chain(receives.take(limit).map(entry(UnfinishedKind::RECEIVE)))
            .chain(messages.take(limit).map(entry(UnfinishedKind::UNEXPECTED)))
            .collect()
    }
}

fn entry(kind: UnfinishedKind) -> impl Fn((Key, usize)) -> Unfinished {
    move |(Key { context, source: peer, tag }, size)| Unfinished {
        kind,
        context,
        peer,
        tag,
        size,
        ..Default::default()
    }
}
