//! The receiving side: the rings of this process's inbox, and which of them it polls.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tessera_first_look::{FirstLook, Limits};
use tessera_sdk::btl::{Arrival, Frame};
use tessera_sdk::metric::{Part, Tally};
use tessera_sdk::{Courier, Doorbell, ErrorClass, HostHandle, ProcessId};

use crate::inbox::{Fastbox, Inbox};
use crate::ring::{Consumer, INLINE, MAX_ANTICIPATED, Taken};

tessera_sdk::parameter! {
    /// The longest payload whose lines are all asked for before it is copied. A copy by itself
    /// waits for a few at a time, until the processor has seen that it is a long one.
    // A halo of 8 KiB gains a tenth; pieces of 16 KiB gain nothing.
    static READ_AHEAD_LIMIT: Size = 12 << 10, level 6;
    /// Whether a receiver on an AMD processor writes to the lines of a ring that it has read. The
    /// sender then gets them back faster.
    // It halves the time of a stream of short messages on a Zen 4.
    static SOIL_LINES: Flag = true, level 7;
    /// The most polls by which a process puts off its first look for an answer.
    // A short ping-pong between dies gains a quarter to two fifths, and no more from a longer pause.
    static MAX_PATIENCE: Size = 512, level 7, range 0..=10_000;
    /// The polls that are added to that pause when, in a ping-pong, an answer comes soon after the first look.
    // With twice this, two cores of one die drive each other's pauses up until the time has doubled.
    static PATIENCE_STEP: Size = 8, level 7, range 0..=10_000;
}

tessera_sdk::metric! {
    /// Frames received from other processes of this host.
    static MESSAGES_RECEIVED: Counter;
    /// Bytes of payload received from other processes of this host.
    static BYTES_RECEIVED: Counter;
    /// The senders whose rings are looked at in each round of progress.
    static POLLED_PEERS: Level;
}

/// Polling this many rings costs less than the notices that would bring them back.
const ALWAYS_POLLED: usize = 4;
/// The rounds between two searches for idle rings: some tens of microseconds at least.
const ROUNDS_PER_SWEEP: u32 = 4096;

pub struct Inlets {
    host: &'static HostHandle,
    inbox: Inbox,
    /// Answers are then late, so no first look is put off.
    pub is_crowded: bool,
    polled: RefCell<Vec<Rc<Inlet>>>,
    /// Where in `polled` the next round starts.
    turn: Cell<usize>,
    rounds_to_sweep: Cell<u32>,
    by_fastbox: RefCell<FxHashMap<usize, Rc<Inlet>>>,
    fastbox_by_sender: RefCell<FxHashMap<ProcessId, usize>>,
    /// The fastboxes of processes of other jobs.
    foreign: RefCell<Vec<usize>>,
    received: Tally,
    polled_peers: Part,
}

/// The ring from one sender. Its consumer comes first, so that the two have one address.
#[repr(C)]
pub struct Inlet {
    pub consumer: Consumer,
    /// It starts with a short frame that goes to the sender.
    pub first_look: FirstLook,
    pub fastbox: Fastbox,
    sender: ProcessId,
    host: &'static HostHandle,
    /// `None` if the sender has exited.
    doorbell: OnceCell<Option<Doorbell>>,
    received: Tally,
    is_listed: Cell<bool>,
    position_at_sweep: Cell<u32>,
}

impl Inlets {
    pub fn new(host: &'static HostHandle, inbox: Inbox) -> Self {
        Self {
            host,
            inbox,
            is_crowded: host.is_crowded(),
            polled: RefCell::default(),
            turn: Cell::new(0),
            rounds_to_sweep: Cell::new(ROUNDS_PER_SWEEP),
            by_fastbox: RefCell::default(),
            fastbox_by_sender: RefCell::default(),
            foreign: RefCell::default(),
            received: Tally::new(&MESSAGES_RECEIVED, &BYTES_RECEIVED),
            polled_peers: POLLED_PEERS.part(),
        }
    }

    #[inline(always)]
    pub fn receive<'a>(&'a self, arrival: &mut Arrival<'a>) -> bool {
        self.rounds_to_sweep.set(self.rounds_to_sweep.get() - 1);
        let needs_a_look =
            |inlet: &Rc<Inlet>| inlet.first_look.is_running() || inlet.consumer.has_frame();
        (self.needs_updating() || self.polled.borrow().iter().any(needs_a_look))
            && self.receive_in_turn(arrival)
    }

    #[inline(always)]
    fn needs_updating(&self) -> bool {
        self.inbox.has_notices() || self.rounds_to_sweep.get() == 0
    }

    /// It is out of line, so that a round which finds nothing saves no registers.
    #[inline(never)]
    fn receive_in_turn<'a>(&'a self, arrival: &mut Arrival<'a>) -> bool {
        if self.needs_updating() {
            self.update_polling();
        }
        let polled = self.polled.borrow();
        let (mut turn, mut awaited) = (self.turn.get(), None);
        for _ in 0..polled.len() {
            if turn >= polled.len() {
                turn = 0;
            }
            let inlet = self.lend(&polled[turn]);
            turn += 1;
            // A round pauses for one answer at most, and only if no other ring has a frame.
            if inlet.first_look.is_running() && awaited.is_none() && !self.is_crowded {
                awaited = Some(inlet);
                continue;
            }
            inlet.first_look.stop();
            if inlet.receive(&mut arrival.frame) {
                // Otherwise a busy ring would starve the one that was passed over.
                awaited.inspect(|inlet: &&Inlet| inlet.first_look.stop());
                self.turn.set(turn);
                arrival.sender = inlet.sender;
                return true;
            }
        }
        awaited.is_some_and(|inlet| {
            arrival.sender = inlet.sender;
            inlet.receive_answer(&mut arrival.frame)
        })
    }

    /// The ring from `sender`, if it has ever written.
    pub fn from(&self, sender: ProcessId) -> Option<Rc<Inlet>> {
        self.answer_notices();
        self.by_fastbox.borrow().get(self.fastbox_by_sender.borrow().get(&sender)?).cloned()
    }

    #[inline(always)]
    pub fn answer_notices(&self) {
        if self.inbox.has_notices() {
            self.update_polling();
        }
    }

    #[inline(always)]
    #[allow(unsafe_code)]
    fn lend(&self, inlet: &Inlet) -> &Inlet {
        // SAFETY: it is dropped only in a later call to the btl, when its frame is no longer valid.
        unsafe { &*std::ptr::from_ref(inlet) }
    }

    #[cold]
    #[inline(never)]
    fn update_polling(&self) {
        if self.inbox.has_notices() {
            let foreign = self.foreign.borrow().len();
            self.inbox.take_notices().for_each(|index| self.answer(index));
            if self.foreign.borrow().len() > foreign {
                self.vacate_abandoned_fastboxes();
            }
        }
        if self.rounds_to_sweep.get() == 0 {
            self.rounds_to_sweep.set(ROUNDS_PER_SWEEP);
            self.sweep();
            self.vacate_abandoned_fastboxes();
        }
        self.polled_peers.set(self.polled.borrow().len() as u64);
    }

    fn answer(&self, index: usize) {
        if !self.by_fastbox.borrow().contains_key(&index) {
            let fastbox = self.inbox.fastbox(index).unwrap_or_else(|error| {
                self.host.abort(error.context("btl sm cannot take a new sender's messages"))
            });
            let inlet = Inlet::new(self.host, fastbox, self.received);
            if inlet.sender.job != self.host.process().job {
                self.foreign.borrow_mut().push(index);
            }
            self.fastbox_by_sender.borrow_mut().insert(inlet.sender, index);
            self.by_fastbox.borrow_mut().insert(index, Rc::new(inlet));
        }
        let inlet = &self.by_fastbox.borrow()[&index];
        inlet.fastbox.set_polled(true);
        if !inlet.is_listed.replace(true) {
            self.polled.borrow_mut().push(inlet.clone());
        }
    }

    /// Stops polling idle rings, in two steps. A sender has no fence between its frame and its look
    /// at the control line, so that changes a whole sweep before the last look at the ring.
    fn sweep(&self) {
        let mut polled = self.polled.borrow_mut();
        let has_many = polled.len() > ALWAYS_POLLED;
        polled.retain(|inlet| {
            let position = inlet.consumer.position();
            let is_idle = inlet.position_at_sweep.replace(position) == position
                && !inlet.consumer.has_frame();
            match (is_idle && has_many, inlet.fastbox.is_polled()) {
                (true, true) => inlet.fastbox.set_polled(false),
                (true, false) => inlet.is_listed.set(false),
                (false, _) => {}
            }
            inlet.is_listed.get()
        });
    }

    fn vacate_abandoned_fastboxes(&self) {
        self.foreign.borrow_mut().retain(|&index| {
            let by_fastbox = &mut *self.by_fastbox.borrow_mut();
            let inlet = &by_fastbox[&index];
            let has_endpoint = Rc::strong_count(inlet) > 1 + usize::from(inlet.is_listed.get());
            let has_left =
                || inlet.fastbox.sender_has_left() || self.host.has_departed(inlet.sender);
            if has_endpoint || !has_left() || inlet.consumer.has_frame() {
                return true;
            }
            self.polled.borrow_mut().retain(|other| !Rc::ptr_eq(other, inlet));
            self.fastbox_by_sender.borrow_mut().retain(|_, fastbox| *fastbox != index);
            inlet.consumer.report();
            inlet.fastbox.vacate();
            by_fastbox.remove(&index);
            false
        });
    }
}

impl Inlet {
    fn new(host: &'static HostHandle, fastbox: Fastbox, received: Tally) -> Self {
        let consumer =
            Consumer::new(fastbox.memory(), SOIL_LINES.get() && Courier::wants_lines_soiled());
        Self {
            position_at_sweep: consumer.position().into(),
            consumer,
            first_look: FirstLook::default(),
            sender: fastbox.sender(),
            fastbox,
            host,
            doorbell: OnceCell::new(),
            received,
            is_listed: Cell::new(false),
        }
    }

    #[inline(always)]
    pub fn receive<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        self.receive_or(frame, || false)
    }

    #[inline(always)]
    pub fn receive_or<'a>(
        &'a self,
        frame: &mut Frame<'a>,
        if_empty: impl FnOnce() -> bool,
    ) -> bool {
        match self.consumer.take_quickly() {
            Taken::Nothing => if_empty(),
            Taken::Frame(taken) => self.deliver(taken, frame),
            Taken::NotQuickly => self.receive_slowly(frame),
        }
    }

    /// Receives while the first look runs.
    #[inline(always)]
    pub fn receive_answer<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        let has_arrived = self.first_look.look(
            || self.patience(),
            || {
                if self.first_look.is_ahead() {
                    self.consumer.blocks.anticipate();
                }
                self.receive(frame)
            },
        );
        if has_arrived && frame.payload.len() <= INLINE {
            self.consumer.stop_anticipating();
        }
        has_arrived
    }

    #[inline(always)]
    fn patience(&self) -> Limits {
        let longest = MAX_PATIENCE.get() as u32;
        match self.consumer.reply_slot.is_held() {
            true => Limits::of_ping_pong(longest, PATIENCE_STEP.get() as u32),
            false => Limits::of_exchange(longest),
        }
    }

    #[cold]
    #[inline(never)]
    fn receive_slowly<'a>(&'a self, frame: &mut Frame<'a>) -> bool {
        // The first report of a ring frees nothing, and a single message should not cost a
        // doorbell.
        let frees_room = self.consumer.position() != 0 || self.doorbell.get().is_some();
        let taken = self.consumer.take(|| {
            if frees_room {
                self.wake_sender()
            }
        });
        let Some(taken) = taken else { return false };
        if (MAX_ANTICIPATED + 1..=READ_AHEAD_LIMIT.get()).contains(&taken.payload.len()) {
            taken.payload.prefetch();
        }
        self.deliver(taken, frame)
    }

    fn wake_sender(&self) {
        if self.doorbell.get().is_none() {
            match self.host.doorbell(self.sender) {
                Ok(doorbell) => _ = self.doorbell.set(Some(doorbell)),
                Err(error) if error.class() == ErrorClass::PROC_ABORTED => {
                    _ = self.doorbell.set(None)
                }
                // Its frames may come just before it is introduced, or after it has disconnected.
                // A sleeper looks again by itself before long.
                Err(_) if self.sender.job != self.host.process().job => {}
                Err(error) => self.host.abort(error.context("btl sm cannot wake a sender")),
            }
        }
        if let Some(Some(doorbell)) = self.doorbell.get() {
            doorbell.ring();
        }
    }

    #[inline(always)]
    fn deliver<'a>(&self, taken: Frame<'a>, frame: &mut Frame<'a>) -> bool {
        self.received.count(taken.payload.len());
        *frame = taken;
        true
    }
}
