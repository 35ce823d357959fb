//! `loom` runs the protocols between ranks through every interleaving, with threads as ranks.
//!
//! Its cells fail a test when two accesses race, and a sleep that nothing ends is a deadlock.
#![allow(unsafe_code)]

use std::sync::Arc;

use loom::cell::UnsafeCell;
use loom::sync::Notify;
use loom::thread::yield_now;
use tessera_sdk::osc::LockKind;

use crate::lock::{Blanket, Lock};
use crate::mailbox::handover::Handover;
use crate::switch::{Signal, Switch};
use crate::sync::light_fence;

/// Plain memory of a window.
#[derive(Default)]
struct Memory(UnsafeCell<u32>);

impl Memory {
    fn read(&self) -> u32 {
        // SAFETY: loom checks the access before it is made.
        self.0.with(|value| unsafe { *value })
    }

    fn add(&self, amount: u32) {
        // SAFETY: as above.
        self.0.with_mut(|value| unsafe { *value += amount });
    }
}

/// Runs `rank` once for each number below `size`, all at the same time, and then `check`.
fn model<T: Default + 'static>(size: usize, rank: fn(&T, usize), check: fn(&T)) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(2);
    model.check(move || {
        let shared = Arc::new(T::default());
        let spawn = |number| {
            let shared = shared.clone();
            loom::thread::spawn(move || rank(&shared, number))
        };
        let others: Vec<_> = (1..size).map(spawn).collect();
        rank(&shared, 0);
        others.into_iter().for_each(|other| other.join().expect("a rank failed"));
        check(&shared);
    });
}

#[derive(Default)]
struct Part {
    lock: Lock,
    blanket: Blanket,
    doorbells: [Doorbell; 3],
    switch: Switch,
    signals: [Signal; 3],
    memory: Memory,
}

struct Doorbell(Notify);

impl Default for Doorbell {
    fn default() -> Self {
        Self(Notify::new())
    }
}

impl Part {
    fn with_lock(&self, rank: usize, kind: LockKind, work: impl FnOnce()) {
        self.wait_until(rank, || self.lock.try_acquire(kind));
        work();
        self.wake_if(self.lock.release(kind));
    }

    fn wait_until(&self, rank: usize, attempt: impl Fn() -> bool) {
        if !attempt() {
            self.lock.waiters.during(|| {
                // It stands for the sleeper's second look.
                light_fence();
                while !attempt() {
                    self.doorbells[rank].0.wait();
                }
            });
        }
    }

    fn wake_if(&self, has_waiters: bool) {
        if has_waiters {
            self.doorbells.iter().for_each(|doorbell| doorbell.0.notify());
        }
    }
}

#[test]
fn readers_share_and_a_writer_does_not() {
    let rank = |lock: &Lock, _| {
        assert!(lock.try_acquire(LockKind::SHARED) && lock.try_acquire(LockKind::SHARED));
        assert!(!lock.release(LockKind::SHARED) && !lock.try_acquire(LockKind::EXCLUSIVE));
        assert!(!lock.release(LockKind::SHARED) && lock.try_acquire(LockKind::EXCLUSIVE));
    };
    model(1, rank, |lock| {
        assert!(!lock.try_acquire(LockKind::SHARED) && !lock.try_acquire(LockKind::EXCLUSIVE));
    });
}

#[test]
fn writers_take_turns_and_wake_each_other() {
    let rank = |part: &Part, rank| part.with_lock(rank, LockKind::EXCLUSIVE, || part.memory.add(1));
    model(2, rank, |part| assert_eq!(part.memory.read(), 2));
}

#[test]
fn readers_see_all_of_a_write_or_none() {
    let rank = |part: &Part, rank| match rank {
        0 => part.with_lock(0, LockKind::EXCLUSIVE, || (0..2).for_each(|_| part.memory.add(1))),
        _ => part.with_lock(rank, LockKind::SHARED, || assert_ne!(part.memory.read(), 1)),
    };
    model(3, rank, |part| assert!(!part.lock.waiters.are_any()));
}

#[test]
fn a_blanket_and_a_writer_exclude_and_wake_each_other() {
    let rank = |part: &Part, rank| {
        let (Part { lock, blanket, .. }, locks) = (part, || [&part.lock].into_iter());
        if rank == 0 {
            let wake = || part.wake_if(true);
            part.wait_until(0, || lock.try_acquire_unless(|| blanket.is_spread(), wake));
            (0..2).for_each(|_| part.memory.add(1));
            return part.wake_if(lock.release(LockKind::EXCLUSIVE));
        }
        while blanket.spread(locks()).is_some() {
            part.wake_if(blanket.lift(locks()));
            yield_now();
            part.wait_until(1, || !lock.is_exclusive());
        }
        assert_ne!(part.memory.read(), 1);
        part.wake_if(blanket.lift(locks()));
    };
    model(2, rank, |part| assert_eq!(part.memory.read(), 2));
}

/// The atomic is a plain access here, so that meeting the locked update shows as a race.
#[test]
fn no_atomic_meets_a_locked_update() {
    let rank = |part: &Part, rank: usize| {
        let atomic = || {
            part.memory.add(1);
            true
        };
        if rank == 0 || !part.switch.unless_thrown(&part.signals[rank], atomic) {
            part.with_lock(rank, LockKind::EXCLUSIVE, || {
                assert!(part.switch.throw(part.signals.iter(), || || Ok(())).is_ok());
                part.memory.add(1);
            });
        }
    };
    model(2, rank, |part| assert_eq!(part.memory.read(), 2));
}

#[derive(Default)]
struct Mailbox {
    handover: Handover,
    order: Memory,
    pieces: [Memory; 2],
    /// The orders that were served, and those that an origin saw to be.
    served: Memory,
    acknowledged: Memory,
}

impl Mailbox {
    fn fill(&self) {
        for (index, piece) in self.pieces.iter().enumerate() {
            piece.add(1);
            self.handover.fill_to(index + 1);
        }
    }

    fn drain(&self, expected: u32) {
        for (index, piece) in self.pieces.iter().enumerate() {
            while self.handover.filled() <= index {
                yield_now();
            }
            assert_eq!(piece.read(), expected);
        }
    }

    fn post(&self) -> bool {
        let is_held = self.handover.try_hold();
        if is_held {
            self.order.add(1);
            self.handover.post();
        }
        is_held
    }

    fn serve(&self, copy: impl FnOnce()) {
        if self.handover.try_take() {
            copy();
            self.served.add(1);
            self.handover.finish();
        }
    }

    fn acknowledge(&self) {
        while !self.handover.is_done() {
            yield_now();
        }
        self.acknowledged.add(1);
        self.handover.free();
    }

    fn check(&self) {
        assert_eq!(self.served.read(), self.acknowledged.read());
        assert!(self.handover.try_hold());
    }
}

#[test]
fn a_write_is_served_whole_or_withdrawn() {
    let rank = |mailbox: &Mailbox, rank| {
        if rank == 0 {
            mailbox.serve(|| mailbox.drain(mailbox.order.read()));
        } else if mailbox.post() {
            mailbox.fill();
            if !mailbox.handover.try_withdraw() {
                mailbox.acknowledge();
            }
        }
    };
    model(3, rank, Mailbox::check);
}

#[test]
fn a_read_is_served_whole_or_withdrawn() {
    let rank = |mailbox: &Mailbox, rank| {
        if rank == 0 {
            mailbox.serve(|| mailbox.fill());
        } else if mailbox.post() && !mailbox.handover.try_withdraw() {
            mailbox.drain(1);
            mailbox.acknowledge();
        }
    };
    model(3, rank, Mailbox::check);
}
