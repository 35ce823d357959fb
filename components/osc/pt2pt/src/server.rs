//! A rank as a target: it performs the frames that origins send.
//!
//! Each origin with frames waiting has a task of its own. So one that waits for a lock, or whose
//! large message is held up, delays nobody else.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::pin::Pin;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tessera_osc_common::{Packed, Source, Updater};
use tessera_sdk::osc::Update;
use tessera_sdk::pml::{ANY_SOURCE, Claimed};
use tessera_sdk::{
    Access, Buffer, CommunicatorHandle, Datatype, HostHandle, OperationKind, Primitive, Result,
    Span, fail, poll_once, until,
};

use crate::memory::Memory;
use crate::protocol::{self, Failure, LARGEST_FRAME, Place, Request};
use crate::recycled::Recycled;

pub struct Server {
    exposed: Rc<Exposed>,
    clients: RefCell<FxHashMap<usize, Rc<Client>>>,
    tasks: RefCell<Vec<Pin<Box<dyn Future<Output = ()>>>>>,
}

/// What all clients share.
struct Exposed {
    host: &'static HostHandle,
    communicator: CommunicatorHandle,
    memory: Memory,
    lock_holders: Cell<usize>,
    is_lock_exclusive: Cell<bool>,
}

/// A target's state for one origin.
struct Client {
    exposed: Rc<Exposed>,
    rank: usize,
    frames: RefCell<VecDeque<Claimed>>,
    has_task: Cell<bool>,
    description: RefCell<Vec<u8>>,
    datatype: RefCell<Option<Datatype>>,
    /// Why it has not got the lock that it last asked for. Its operations then fail too.
    refusal: RefCell<Result<()>>,
}

impl Server {
    pub fn new(
        host: &'static HostHandle,
        communicator: CommunicatorHandle,
        memory: Memory,
    ) -> Self {
        let (lock_holders, is_lock_exclusive, clients, tasks) = Default::default();
        let exposed = Exposed { host, communicator, memory, lock_holders, is_lock_exclusive };
        Self { exposed: Rc::new(exposed), clients, tasks }
    }

    pub fn memory(&self) -> &Memory {
        &self.exposed.memory
    }

    pub fn is_idle(&self) -> bool {
        self.tasks.borrow().is_empty()
    }

    pub fn poll(&self) -> bool {
        let mut advanced = false;
        while let Some(frame) =
            self.exposed.communicator.channel().claim(ANY_SOURCE, protocol::FRAME)
        {
            self.admit(frame);
            advanced = true;
        }
        if !self.is_idle() {
            let mut tasks = self.tasks.take();
            let before = tasks.len();
            tasks.retain_mut(|task| poll_once(task.as_mut()).is_none());
            advanced |= tasks.len() < before;
            tasks.append(&mut self.tasks.borrow_mut());
            self.tasks.replace(tasks);
        }
        advanced
    }

    fn admit(&self, frame: Claimed) {
        let rank = frame.envelope.source as usize;
        let mut clients = self.clients.borrow_mut();
        let client = clients.entry(rank).or_insert_with(|| Client::new(self.exposed.clone(), rank));
        client.frames.borrow_mut().push_back(frame);
        if !client.has_task.replace(true) {
            self.tasks.borrow_mut().push(Box::pin(client.clone().serve()));
        }
    }
}

impl Client {
    fn new(exposed: Rc<Exposed>, rank: usize) -> Rc<Self> {
        let (frames, has_task, description, datatype) = Default::default();
        Rc::new(Self {
            exposed,
            rank,
            frames,
            has_task,
            description,
            datatype,
            refusal: Ok(()).into(),
        })
    }

    async fn serve(self: Rc<Self>) {
        let next_frame = || self.frames.borrow_mut().pop_front();
        while let Some(frame) = next_frame() {
            // The origin cannot be told, and would wait for ever.
            if let Err(error) = self.answer(frame).await
                && !error.class().is_fault()
            {
                let origin = self.rank;
                self.exposed
                    .host
                    .abort(format_args!("cannot serve rank {origin} of a window: {error}"));
            }
        }
        self.has_task.set(false);
    }

    async fn answer(&self, frame: Claimed) -> Result<()> {
        let communicator = &self.exposed.communicator;
        let mut requests = Recycled::zeroed(frame.envelope.size.min(LARGEST_FRAME));
        communicator.receive_claimed(Buffer::of_mut(&mut requests), frame).await?;

        let (mut rest, mut reply, mut outcome) = (&requests[..], Recycled::zeroed(0), Ok(()));
        while !rest.is_empty() {
            let (request, data) = Request::take_from(&mut rest)?;
            let start = reply.len();
            if request.reply_len() > LARGEST_FRAME - start {
                fail!(INTERN, "a frame asks for more than {LARGEST_FRAME} bytes");
            }
            reply.resize(start + request.reply_len(), 0);
            outcome = outcome.and(self.perform(request, data, &mut reply[start..]).await);
        }
        if let Err(error) = outcome {
            Failure::append_to(&mut reply, &error);
        }
        communicator.send(Buffer::of(&reply), self.rank, protocol::REPLY).await
    }

    async fn perform(&self, request: Request, data: &[u8], fetched: &mut [u8]) -> Result<()> {
        let Exposed { host, communicator, memory, .. } = &*self.exposed;
        let (datatype, on_device) = (self.datatype.borrow().clone(), OnceCell::new());
        let find = |place: Place| {
            self.refusal.borrow().clone()?;
            memory.find(place, datatype.as_ref(), &on_device)
        };
        // A refused bulk transfer still has its message, so that later ones stay in step.
        let or_nothing =
            |found: &Result<(_, _)>| found.as_ref().map_or(Buffer::EMPTY, |found| found.0);
        match request {
            Request::Describe { is_last, .. } => self.describe(data, is_last),
            Request::Put(place) => {
                let (elements, range) = find(place)?;
                elements.access()?.write(range.start, data)
            }
            Request::Get(place) => {
                let (elements, range) = find(place)?;
                elements.access()?.read(range.start, fetched)
            }
            Request::PutBulk(place) => {
                let found = find(place);
                let received =
                    communicator.receive(or_nothing(&found), self.rank, protocol::BULK).await;
                found.and(received).map(drop)
            }
            Request::GetBulk(place) => {
                let found = find(place);
                let sent = communicator.send(or_nothing(&found), self.rank, protocol::REPLY).await;
                found.and(sent)
            }
            Request::Accumulate { place, operation, primitive, has_operands, fetches } => {
                let (operation, primitive) = (OperationKind(operation), Primitive(primitive));
                if has_operands == (operation == OperationKind::NO_OP) {
                    fail!(INTERN, "an accumulate has the wrong operands");
                }
                let (elements, range) = find(place)?;
                let operands = Access::Contiguous(Span::of(data));
                let results = fetches.then(|| Access::Contiguous(Span::of_mut(fetched)));
                let updater = Updater::new(host, Update { operation, primitive })?;
                updater.apply(&elements.access()?, range, &operands, results.as_ref())
            }
            Request::CompareAndSwap(place) => {
                let (element, range) = find(place)?;
                let (element, (expected, new)) = (element.access()?, data.split_at(range.len()));
                element.read(range.start, fetched)?;
                if fetched == expected { element.write(range.start, new) } else { Ok(()) }
            }
            Request::Lock { is_exclusive } => {
                let (patience, mut outcome) = (communicator.patience(host), Ok(()));
                until(|| {
                    self.exposed.try_lock(is_exclusive) || {
                        outcome = patience();
                        outcome.is_err()
                    }
                })
                .await;
                self.refusal.replace(outcome.clone()).ok();
                outcome
            }
            Request::Unlock => self.refusal.replace(Ok(())).map(|()| self.exposed.unlock()),
        }
    }

    fn describe(&self, piece: &[u8], is_last: bool) -> Result<()> {
        self.datatype.take();
        self.description.borrow_mut().extend_from_slice(piece);
        if is_last {
            self.datatype.replace(Some(self.exposed.host.datatype_from(&self.description.take())?));
        }
        Ok(())
    }
}

impl Exposed {
    fn try_lock(&self, is_exclusive: bool) -> bool {
        let holders = self.lock_holders.get();
        let is_free = holders == 0 || !(is_exclusive || self.is_lock_exclusive.get());
        if is_free {
            self.lock_holders.set(holders + 1);
            self.is_lock_exclusive.set(is_exclusive);
        }
        is_free
    }

    fn unlock(&self) {
        self.lock_holders.set(self.lock_holders.get().saturating_sub(1));
        // A task that waits for the lock may already have had its turn in this round.
        self.host.note_progress();
    }
}
