//! The bound on the payload that a receiver holds for receives not yet posted.
//!
//! An eager message costs its sender credit, which comes back when the message is received. With
//! too little a sender makes an offer, which holds no payload. Half the receiver's limit is shared
//! equally among its job. The rest goes to senders whose share proves too small, as in a huge job.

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

pub struct Bank {
    first_window: usize,
    reserve: Cell<usize>,
}

/// The credit between this process and one peer, in both directions.
pub struct Account {
    /// What this process may still send.
    available: Cell<isize>,
    /// How much more the peer's messages may free before it is told.
    until_repayment: Cell<isize>,
    /// The most that the peer may have outstanding.
    window: Cell<usize>,
    /// The part of the window that came from the reserve.
    borrowed: Cell<usize>,
    /// What `until_repayment` counts down from.
    instalment: Cell<isize>,
}

impl Bank {
    pub fn new(job_size: usize) -> Self {
        Self::with_limit(UNEXPECTED_LIMIT.get(), job_size)
    }

    fn with_limit(limit: usize, job_size: usize) -> Self {
        Self { first_window: limit / 2 / job_size.max(2), reserve: Cell::new(limit / 2) }
    }

    /// Opens an account. Another job's size is no guide to this one's, so its processes start as
    /// those of a large job do.
    pub fn open(&self, is_same_job: bool) -> Account {
        let window = if is_same_job { self.first_window } else { self.first_window.min(256 << 10) };
        let instalment = (window / 4) as isize;
        Account {
            available: Cell::new(window as isize),
            until_repayment: instalment.into(),
            window: window.into(),
            borrowed: 0.into(),
            instalment: instalment.into(),
        }
    }

    pub fn close(&self, account: &Account) {
        self.reserve.update(|reserve| reserve + account.borrowed.get());
    }

    /// Gives more room, if it can, to a peer that lacked the credit for a message of `size` bytes.
    pub fn widen(&self, account: &Account, size: usize) {
        let enough = ENOUGH_MESSAGES.saturating_mul(cost(size) as usize);
        let growth = enough.saturating_sub(account.window.get()).min(self.reserve.get());
        self.reserve.update(|reserve| reserve - growth);
        account.window.update(|window| window + growth);
        account.borrowed.update(|borrowed| borrowed + growth);
        account.until_repayment.update(|left| left - growth as isize);
    }
}

impl Account {
    /// Takes the credit for a message, if there is enough.
    #[inline(always)]
    pub fn try_spend(&self, size: usize) -> bool {
        let left = self.available.get() - cost(size);
        if left >= 0 {
            self.available.set(left);
        }
        left >= 0
    }

    pub fn refund(&self, size: usize) {
        self.deposit(cost(size) as usize);
    }

    pub fn deposit(&self, bytes: usize) {
        self.available.update(|available| available.saturating_add_unsigned(bytes));
    }

    /// Notes that a message of the peer's is no longer held, and says whether it is time to repay.
    #[inline(always)]
    pub fn release(&self, size: usize) -> bool {
        self.until_repayment.update(|left| left - cost(size));
        self.until_repayment.get() < 0
    }

    pub fn owed(&self) -> usize {
        (self.instalment.get() - self.until_repayment.get()) as usize
    }

    pub fn note_repaid(&self) {
        self.instalment.set((self.window.get() / 4) as isize);
        self.until_repayment.set(self.instalment.get());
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
    fn flood(account: &Account, size: usize) -> usize {
        std::iter::from_fn(|| account.try_spend(size).then_some(())).count()
    }

    fn repay(account: &Account) {
        account.deposit(account.owed());
        account.note_repaid();
    }

    #[test]
    fn credit_comes_back_in_full() {
        let account = Bank::with_limit(1 << 20, 4).open(true);
        let held = flood(&account, 1000);
        assert_eq!(held, (128 << 10) / (1000 + ENVELOPE_COST));
        let repayments = (0..held).filter(|_| account.release(1000)).map(|_| repay(&account));
        assert_eq!(repayments.count(), 3);
        repay(&account);
        assert_eq!(flood(&account, 1000), held);
    }

    #[test]
    fn a_guest_returns_what_it_took_from_the_reserve() {
        let bank = Bank::with_limit(128 << 20, 2);
        let account = bank.open(false);
        bank.widen(&account, 64 << 10);
        assert!(bank.reserve.get() < 64 << 20);
        bank.close(&account);
        assert_eq!(bank.reserve.get(), 64 << 20);
    }

    #[test]
    fn a_huge_job_widens_windows_within_the_limit() {
        let (limit, size) = (1 << 20, 1000);
        let bank = Bank::with_limit(limit, 100_000);
        let held = [(); 20].map(|()| {
            let account = bank.open(true);
            assert_eq!(flood(&account, size), 0);
            bank.widen(&account, size);
            repay(&account);
            flood(&account, size)
        });
        assert_eq!(held[0], ENOUGH_MESSAGES);
        assert!(held.iter().sum::<usize>() * size <= limit / 2);
    }
}
