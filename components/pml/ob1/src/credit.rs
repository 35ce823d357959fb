//! The bound on the payload that a receiver holds for receives not yet posted.
//!
//! An eager message costs its sender credit, which comes back when the message is received. With
//! too little a sender makes an offer, which holds no payload. Half the receiver's limit is shared
//! equally among its job. The rest goes to senders whose share proves too small, as in a huge job,
//! and is recalled from those that fall silent once others need it.

use std::cell::Cell;

tessera_sdk::parameter! {
    /// The most that a process holds of messages that arrive before their receives, apart from the
    /// envelopes of those that wait with their senders.
    static UNEXPECTED_LIMIT: Size = 128 << 20, level 4, range 0..=1 << 40;
}

/// What a message costs beyond its payload: about the size of its place in the queue.
const ENVELOPE_COST: usize = 96;
/// A window with room for this many of a sender's messages is not widened, so that a flood from
/// one sender leaves the reserve to others.
const ENOUGH_MESSAGES: usize = 64;

pub struct CreditPool {
    first_window: usize,
    reserve: Cell<usize>,
}

/// The credit between this process and one peer, in both directions.
pub struct Credits {
    /// What this process may still send.
    available: Cell<isize>,
    /// How much more the peer's messages may free before it is told.
    until_return: Cell<isize>,
    /// The most that the peer may have outstanding.
    window: Cell<usize>,
    /// The part of the window that came from the reserve.
    borrowed: Cell<usize>,
    /// What `until_return` counts down from.
    batch: Cell<isize>,
    /// The peer has been asked for what it has borrowed, and has not answered.
    pub is_recalled: Cell<bool>,
}

impl CreditPool {
    pub fn new(job_size: usize) -> Self {
        Self::with_limit(UNEXPECTED_LIMIT.get(), job_size)
    }

    fn with_limit(limit: usize, job_size: usize) -> Self {
        Self { first_window: limit / 2 / job_size.max(2), reserve: Cell::new(limit / 2) }
    }

    /// Gives a new peer its credits. Another job's size is no guide to this one's, so its processes
    /// start as those of a large job do.
    pub fn open(&self, is_same_job: bool) -> Credits {
        let window = if is_same_job { self.first_window } else { self.first_window.min(256 << 10) };
        let batch = (window / 4) as isize;
        Credits {
            available: Cell::new(window as isize),
            until_return: batch.into(),
            window: window.into(),
            borrowed: 0.into(),
            batch: batch.into(),
            is_recalled: false.into(),
        }
    }

    pub fn close(&self, credits: &Credits) {
        self.reserve.update(|reserve| reserve + credits.borrowed.get());
    }

    /// Gives more room, if it can, to a peer that lacked the credit for a message of `size` bytes. Says
    /// whether it now has enough.
    pub fn widen(&self, credits: &Credits, size: usize) -> bool {
        let enough = ENOUGH_MESSAGES.saturating_mul(cost(size) as usize);
        let growth = enough.saturating_sub(credits.window.get()).min(self.reserve.get());
        self.reserve.update(|reserve| reserve - growth);
        credits.window.update(|window| window + growth);
        credits.borrowed.update(|borrowed| borrowed + growth);
        credits.until_return.update(|left| left - growth as isize);
        credits.window.get() >= enough
    }

    /// Takes back credit that a peer has given up.
    pub fn take_back(&self, credits: &Credits, bytes: usize) {
        let bytes = bytes.min(credits.borrowed.get());
        self.reserve.update(|reserve| reserve + bytes);
        credits.window.update(|window| window - bytes);
        credits.borrowed.update(|borrowed| borrowed - bytes);
        credits.is_recalled.set(false);
    }
}

impl Credits {
    /// Takes the credit for a message, if there is enough.
    #[inline(always)]
    pub fn try_spend(&self, size: usize) -> bool {
        let left = self.available.get() - cost(size);
        if left >= 0 {
            self.available.set(left);
        }
        left >= 0
    }

    pub fn borrowed(&self) -> usize {
        self.borrowed.get()
    }

    /// Gives up as much of `bytes` as this process has not spent, and says how much that is.
    pub fn surrender(&self, bytes: usize) -> usize {
        let bytes = bytes.min(self.available.get() as usize);
        self.available.update(|available| available - bytes as isize);
        bytes
    }

    pub fn refund(&self, size: usize) {
        self.deposit(cost(size) as usize);
    }

    pub fn deposit(&self, bytes: usize) {
        self.available.update(|available| available.saturating_add_unsigned(bytes));
    }

    /// Notes that a message of the peer's is no longer held, and says whether it is time to return
    /// credits.
    #[inline(always)]
    pub fn release(&self, size: usize) -> bool {
        self.until_return.replace(self.until_return.get() - cost(size)) < cost(size)
    }

    pub fn owed(&self) -> usize {
        (self.batch.get() - self.until_return.get()) as usize
    }

    pub fn note_returned(&self) {
        self.batch.set((self.window.get() / 4) as isize);
        self.until_return.set(self.batch.get());
    }
}

#[inline(always)]
fn cost(size: usize) -> isize {
    (size + ENVELOPE_COST) as isize
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends until the credit runs out, and returns the number of messages.
    fn flood(credits: &Credits, size: usize) -> usize {
        std::iter::from_fn(|| credits.try_spend(size).then_some(())).count()
    }

    fn return_credits(credits: &Credits) {
        credits.deposit(credits.owed());
        credits.note_returned();
    }

    #[test]
    fn credit_comes_back_in_full() {
        let credits = CreditPool::with_limit(1 << 20, 4).open(true);
        let held = flood(&credits, 1000);
        assert_eq!(held, (128 << 10) / (1000 + ENVELOPE_COST));
        let returns = (0..held).filter(|_| credits.release(1000)).map(|_| return_credits(&credits));
        assert_eq!(returns.count(), 3);
        return_credits(&credits);
        assert_eq!(flood(&credits, 1000), held);
    }

    #[test]
    fn a_foreign_process_returns_what_it_took_from_the_reserve() {
        let credit_pool = CreditPool::with_limit(128 << 20, 2);
        let credits = credit_pool.open(false);
        credit_pool.widen(&credits, 64 << 10);
        assert!(credit_pool.reserve.get() < 64 << 20);
        credit_pool.close(&credits);
        assert_eq!(credit_pool.reserve.get(), 64 << 20);
    }

    #[test]
    fn what_a_silent_sender_gives_up_goes_to_the_next() {
        let (credit_pool, size) = (CreditPool::with_limit(128 << 10, 100_000), 1000);
        let [first, second] = [(); 2].map(|()| credit_pool.open(true));
        for credits in [&first, &second] {
            assert!(!credit_pool.widen(credits, size));
            return_credits(credits);
        }
        assert_eq!(flood(&second, size), 0);
        credit_pool.take_back(&first, first.surrender(first.borrowed()));
        credit_pool.widen(&second, size);
        return_credits(&second);
        assert_eq!(
            (flood(&first, size), flood(&second, size)),
            (0, (64 << 10) / (size + ENVELOPE_COST))
        );
    }

    #[test]
    fn a_huge_job_widens_windows_within_the_limit() {
        let (limit, size) = (1 << 20, 1000);
        let credit_pool = CreditPool::with_limit(limit, 100_000);
        let held = [(); 20].map(|()| {
            let credits = credit_pool.open(true);
            assert_eq!(flood(&credits, size), 0);
            credit_pool.widen(&credits, size);
            return_credits(&credits);
            flood(&credits, size)
        });
        assert_eq!(held[0], ENOUGH_MESSAGES);
        assert!(held.iter().sum::<usize>() * size <= limit / 2);
    }
}
