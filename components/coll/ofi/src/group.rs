//! The endpoint of one communicator.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::time::{Duration, Instant};

use tessera_fabric::{Alarm, Block, Endpoint, Queue, Work};
use tessera_sdk::coll::{Blocks, Call, Kind};
use tessera_sdk::tracing::info;
use tessera_sdk::{Buffer, HostHandle, Progress, ProgressHandle, Result, error, fail};

use crate::{Ofi, settings};

tessera_sdk::parameter! {
    /// The most communicators that have an endpoint at one time. Others use the components below.
    static MAX_COMMUNICATORS: Size = 8, level 5;
    /// The same for the hidden communicators of persistent collectives, which are counted apart.
    static MAX_PERSISTENT: Size = 4, level 5;
}

/// What a rank tells the others: a length, its provider, and its endpoint's name. It is all zeros
/// if the rank has no endpoint.
const CARD_SIZE: usize = 256;

/// libfabric's software takes one step in each poll, and signals none of them.
const POLLS_PER_ROUND: usize = 4;

/// How long an endpoint outlives its last use. Closing it can lose what it has just sent.
const GRACE: Duration = Duration::from_secs(5);

/// The groups whose endpoints are open.
#[derive(Default)]
pub struct Groups(RefCell<Vec<Rc<Group>>>);

pub struct Group {
    host: &'static HostHandle,
    is_private: bool,
    last_used: Cell<Instant>,
    queue: RefCell<Queue<()>>,
    alarm: RefCell<Alarm>,
    is_armed: Cell<bool>,
}

impl Group {
    /// Forms the group as a step of `call`. If any rank cannot, all get `None`.
    pub async fn form(component: &Ofi, call: &Call<'_>) -> Result<Option<Rc<Self>>> {
        let provider = [component.provider.name().as_bytes(), &[0]].concat();
        let own = Self::open(component, &provider, call.communicator.is_private());
        let own = own.inspect_err(|error| info!("no group: {error}"));
        let card = own.as_ref().map_or([0; CARD_SIZE], |(_, card)| *card);
        let mut cards = vec![0; CARD_SIZE * call.communicator.size()];
        let (send, receive) = (Buffer::of(&card), Buffer::of_mut(&mut cards));
        let sides = (Blocks::one(send), Blocks::equal(receive, CARD_SIZE));
        call.phase(Call::new(Kind::ALLGATHER, call.communicator, sides.0, sides.1)).await?;

        let names =
            cards.chunks(CARD_SIZE).map(|card| card[1..=card[0].into()].strip_prefix(&*provider));
        let (Ok((group, _)), Some(names)) = (own, names.collect::<Option<Vec<_>>>()) else {
            return Ok(None);
        };
        let joined = group.join(&names).await.inspect_err(|error| info!("no group: {error}"));
        let (own, mut all) = ([u8::from(joined.is_ok())], vec![0u8; names.len()]);
        let sides = (Blocks::one(Buffer::of(&own)), Blocks::equal(Buffer::of_mut(&mut all), 1));
        call.phase(Call::new(Kind::ALLGATHER, call.communicator, sides.0, sides.1)).await?;
        Ok((!all.contains(&0)).then_some(group))
    }

    async fn join(self: &Rc<Self>, names: &[&[u8]]) -> Result<()> {
        self.queue.borrow_mut().join(names)?;
        self.wait(|queue| Ok(queue.endpoint().has_joined()?.then_some(()))).await
    }

    fn open(
        component: &Ofi,
        provider: &[u8],
        is_private: bool,
    ) -> Result<(Rc<Self>, [u8; CARD_SIZE])> {
        let mut groups = component.groups.0.borrow_mut();
        groups
            .retain(|group| Rc::strong_count(group) > 1 || group.last_used.get().elapsed() < GRACE);
        let (limit, name) = match is_private {
            true => (MAX_PERSISTENT.get(), "persistent"),
            false => (MAX_COMMUNICATORS.get(), "communicators"),
        };
        if groups.iter().filter(|group| group.is_private == is_private).count() >= limit {
            fail!(OTHER, "coll_ofi_max_{name} have one already");
        }
        let endpoint = Endpoint::open(&component.provider, settings().always_register)?;
        let (text, mut card) = ([provider, &endpoint.name()?].concat(), [0; CARD_SIZE]);
        card[0] = text.len().try_into().map_err(|_| error!(OTHER, "its name is too long"))?;
        card[1..=text.len()].copy_from_slice(&text);
        let group = Rc::new(Self {
            host: component.host,
            is_private,
            last_used: Cell::new(Instant::now()),
            alarm: RefCell::new(Alarm::new(&endpoint)?),
            queue: RefCell::new(Queue::new(endpoint)),
            is_armed: Cell::new(false),
        });
        groups.push(group.clone());
        Ok((group, card))
    }

    pub fn offers(&self, test: impl FnOnce(&Endpoint) -> bool) -> bool {
        test(self.queue.borrow().endpoint())
    }

    /// Performs a collective, and returns its block.
    pub async fn perform(self: &Rc<Self>, work: Work) -> Result<Block> {
        let mut unstarted = Some((work, ()));
        let finished = self.wait(|queue| {
            if let Some((work, ())) = unstarted.take() {
                unstarted = queue.start(work, ())?;
            }
            Ok(queue.take())
        });
        let finished = finished.await?;
        match finished.result {
            Ok(_) => Ok(finished.block),
            Err(failure) => {
                self.host.yield_to_first_cause();
                fail!(OTHER, "libfabric's collective has failed: {failure}")
            }
        }
    }

    /// Polls until `look` finds something. The host watches the endpoint only meanwhile.
    async fn wait<T>(
        self: &Rc<Self>,
        mut look: impl FnMut(&mut Queue<()>) -> Result<Option<T>>,
    ) -> Result<T> {
        let (host, source) = (self.host, ProgressHandle::from_rc(self.clone()));
        self.alarm.borrow_mut().note_event();
        host.add_progress(source.clone());
        let mut round = || {
            let queue = &mut *self.queue.borrow_mut();
            for _ in 0..POLLS_PER_ROUND {
                queue.poll()?;
                if let Some(found) = look(queue)? {
                    return Ok(Some(found));
                }
            }
            if self.is_armed.take() && !self.alarm.borrow_mut().set(queue.endpoint(), true) {
                host.note_progress();
            }
            Ok(None)
        };
        let found = poll_fn(|_| round().transpose().map_or(Poll::Pending, Poll::Ready)).await;
        host.remove_progress(&source);
        self.last_used.set(Instant::now());
        found
    }
}

impl Progress for Group {
    /// The collective's task does the polling.
    fn poll(&self) -> bool {
        false
    }

    /// One more round comes before the sleep, and libfabric must be armed after its last poll.
    fn arm(&self) -> bool {
        self.is_armed.set(true);
        true
    }

    fn descriptor(&self) -> Option<i32> {
        Some(self.alarm.borrow().descriptor())
    }

    /// The host has it only during a collective, whose traffic nobody counts.
    fn has_work_under_way(&self) -> bool {
        true
    }
}
