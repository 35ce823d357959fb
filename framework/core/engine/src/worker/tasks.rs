//! The tasks of a worker, of which a round of progress polls only those that may get further.
//!
//! A task that has asked for a waker sleeps until that is used. Any other is polled in every round.
//! One sleeping task is polled in each round too, in turn, since an older pml wakes nobody and a task
//! may wait for more than it has said.
#![allow(unsafe_code)]

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::VecDeque;
use std::marker::PhantomData;

use tessera_sdk::metric::Part;
use tessera_sdk::pml::{Completer, Envelope};
use tessera_sdk::{Result, Task, Wakeable, Waker};

use super::Worker;
use crate::library;

tessera_sdk::metric! {
    /// How often a task was polled again, in a round of progress.
    static MPI_TASK_POLLS: Counter;
}

pub(super) struct Tasks {
    ready: RefCell<VecDeque<&'static Slot>>,
    /// It may also list some that have been woken since.
    asleep: RefCell<VecDeque<&'static Slot>>,
    free: RefCell<Vec<&'static Slot>>,
    pub unfinished: Cell<usize>,
    has_woken: Cell<bool>,
    /// The one that the thread inside the worker is polling.
    pub polled: Cell<Option<&'static Slot>>,
    polls: OnceCell<Part>,
}

/// It is never freed, so a waker that outlives its task only wakes a later one for nothing.
#[repr(C)]
pub(super) struct Slot {
    wakeable: Wakeable,
    tasks: &'static Tasks,
    task: Cell<Option<Task<'static>>>,
    /// What takes the task's outcome.
    completer: Cell<Option<Completer>>,
    state: Cell<State>,
    is_listed_as_asleep: Cell<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Free,
    Ready,
    Polled,
    /// It has asked for its waker during this poll.
    PolledAndBlocked,
    PolledAndWoken,
    Asleep,
}

impl Tasks {
    pub const fn new() -> Self {
        Self {
            ready: RefCell::new(VecDeque::new()),
            asleep: RefCell::new(VecDeque::new()),
            free: RefCell::new(Vec::new()),
            unfinished: Cell::new(0),
            has_woken: Cell::new(false),
            polled: Cell::new(None),
            polls: OnceCell::new(),
        }
    }

    #[inline(always)]
    pub fn are_none(&self) -> bool {
        self.unfinished.get() == 0
    }

    /// Polls those that are ready, and says whether any has finished or been woken.
    pub fn poll(&self) -> bool {
        self.wake_one();
        let (count, mut has_moved) = (self.ready.borrow().len(), false);
        self.polls.get_or_init(|| MPI_TASK_POLLS.part()).add(count as u64);
        for _ in 0..count {
            // A task leaves the queue while it is polled, since it may wait and so come here again.
            let Some(slot) = self.ready.borrow_mut().pop_front() else { break };
            has_moved |= self.step(slot) == State::Free;
        }
        has_moved | self.has_woken.take()
    }

    /// Has the next round poll every task, as it must before a long sleep.
    pub fn wake_all(&self) {
        while self.wake_one() {}
    }

    fn wake_one(&self) -> bool {
        while let Some(slot) = self.asleep.borrow_mut().pop_front() {
            slot.is_listed_as_asleep.set(false);
            if slot.state.get() == State::Asleep {
                slot.make_ready();
                return true;
            }
        }
        false
    }

    #[inline]
    fn add(&'static self, task: Task<'static>) -> &'static Slot {
        let slot = self.free.borrow_mut().pop().unwrap_or_else(|| {
            Box::leak(Box::new(Slot {
                wakeable: Wakeable { wake, on_one_worker: PhantomData },
                tasks: self,
                task: Cell::new(None),
                completer: Cell::new(None),
                state: Cell::new(State::Free),
                is_listed_as_asleep: Cell::new(false),
            }))
        });
        slot.task.set(Some(task));
        self.unfinished.update(|count| count + 1);
        slot
    }

    fn step(&self, slot: &'static Slot) -> State {
        let mut task = slot.task.take().expect("a task that is ready is in its slot");
        slot.state.set(State::Polled);
        let outer = self.polled.replace(Some(slot));
        let outcome = task.step();
        self.polled.set(outer);
        match outcome {
            Some(outcome) => {
                let completer = slot.completer.take();
                slot.state.set(State::Free);
                self.unfinished.update(|count| count - 1);
                self.free.borrow_mut().push(slot);
                drop(task);
                conclude(outcome, completer);
                return State::Free;
            }
            None if slot.state.get() == State::PolledAndBlocked => {
                slot.state.set(State::Asleep);
                if !slot.is_listed_as_asleep.replace(true) {
                    self.asleep.borrow_mut().push_back(slot);
                }
            }
            None => slot.make_ready(),
        }
        slot.task.set(Some(task));
        slot.state.get()
    }
}

#[inline(always)]
fn conclude(outcome: Result<()>, completer: Option<Completer>) {
    match (outcome, completer) {
        (Ok(()), Some(completer)) => completer.received(Envelope::EMPTY),
        (Err(error), Some(completer)) => completer.failed(Envelope::EMPTY, error),
        (Err(error), None) if !error.class().is_fault() => {
            library::abort(error.class().0, &error.to_string())
        }
        (_, None) => {}
    }
}

impl Slot {
    fn wake(&'static self) {
        self.tasks.has_woken.set(true);
        match self.state.get() {
            State::Asleep => self.make_ready(),
            State::Polled | State::PolledAndBlocked => self.state.set(State::PolledAndWoken),
            State::Free | State::Ready | State::PolledAndWoken => {}
        }
    }

    fn make_ready(&'static self) {
        self.state.set(State::Ready);
        self.tasks.ready.borrow_mut().push_back(self);
    }
}

extern "C" fn wake(record: *const u8) {
    // SAFETY: the record is the start of a slot, which lives for ever.
    unsafe { &*record.cast::<Slot>() }.wake();
}

impl Worker {
    /// Polls `task` now, and in rounds of progress until it finishes. An error ends the job, unless
    /// it is a death or a revocation, which later calls will tell of.
    pub fn spawn(&'static self, task: Task<'static>) {
        if self.tasks.step(self.tasks.add(task)) != State::Free {
            self.attend();
        }
    }

    /// Polls `task` likewise, drops it, and then gives its outcome to `completer`.
    pub(crate) fn spawn_for(&'static self, task: Task<'static>, completer: Completer) {
        let slot = self.tasks.add(task);
        slot.completer.set(Some(completer));
        if self.tasks.step(slot) != State::Free {
            self.attend();
        }
    }

    /// As [`spawn`](Self::spawn), but first in the next round.
    pub fn spawn_later(&'static self, task: Task<'static>) {
        self.tasks.add(task).make_ready();
    }

    /// Lets the task that is being polled sleep until it is woken.
    #[inline]
    pub fn waker(&self) -> Option<Waker> {
        let slot = self.tasks.polled.get()?;
        if slot.state.get() == State::Polled {
            slot.state.set(State::PolledAndBlocked);
        }
        // SAFETY: waking only queues the task.
        Some(unsafe { Waker::new(&slot.wakeable) })
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use tessera_sdk::pml::Completion;

    use super::*;

    /// A worker of this test's own, which no thread has to enter.
    fn worker() -> &'static Worker {
        Box::leak(Box::new(Worker { is_attended: true.into(), ..Worker::new(0) }))
    }

    #[test]
    fn a_round_polls_the_woken_tasks_and_one_more() {
        let (worker, polls) = (worker(), Rc::new(Cell::new(0)));
        let completers: Vec<_> = (0..1000)
            .map(|_| {
                let (completion, polls) = (&*Box::leak(Box::new(Completion::new())), polls.clone());
                // SAFETY: it is leaked, and so stays in place.
                let completer = unsafe { completion.begin() };
                worker.spawn(Task::new(async move {
                    let waker = || worker.waker().inspect(|_| polls.update(|count| count + 1));
                    completion.finished(waker).await;
                    Ok(())
                }));
                completer
            })
            .collect();
        polls.set(0);
        for (finished, completer) in (1..).zip(completers.into_iter().rev()) {
            completer.sent();
            assert!(worker.tasks.poll());
            assert_eq!(worker.tasks.unfinished.get(), 1000 - finished);
        }
        assert!(polls.get() < 1000, "{} polls were in vain", polls.get());
    }

    #[test]
    fn a_task_that_nobody_wakes_still_finishes() {
        let (worker, is_due) = (worker(), Rc::new(Cell::new(false)));
        for is_due in vec![is_due.clone(); 10] {
            worker.spawn(Task::new(async move {
                tessera_sdk::until(|| worker.waker().is_some() && is_due.get()).await;
                Ok(())
            }));
        }
        assert!(!worker.tasks.poll());
        is_due.set(true);
        (0..10).for_each(|_| assert!(worker.tasks.poll()));
        assert!(worker.tasks.are_none());
    }
}
