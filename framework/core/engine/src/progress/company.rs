//! Whether anybody else wants this rank's core.
//!
//! Where ranks outnumber cores a wait yields at once. Yet most of them may be asleep, and then a
//! yield only costs time. The kernel counts the yields that lead to a switch, so a rank spins again
//! once a run of them has led to none.

use std::cell::Cell;

use crate::Global;

/// Asking for the count costs about as much as one yield.
const YIELDS_PER_LOOK: u32 = 32;

struct Company {
    is_alone: Cell<bool>,
    yields_until_look: Cell<u32>,
    switches: Cell<libc::c_long>,
}

static COMPANY: Global<Company> = Global::new(Company {
    is_alone: Cell::new(false),
    yields_until_look: Cell::new(0),
    switches: Cell::new(-1),
});

#[inline]
pub(super) fn is_alone() -> bool {
    COMPANY.is_alone.get()
}

/// A rank that was alone looks after every yield, so that it soon notices a neighbour who wakes.
pub(super) fn note_yield() {
    if !is_alone() && COMPANY.yields_until_look.get() > 0 {
        return COMPANY.yields_until_look.update(|yields| yields - 1);
    }
    let switches = involuntary_switches();
    COMPANY.is_alone.set(COMPANY.switches.replace(switches) == switches);
    COMPANY.yields_until_look.set(YIELDS_PER_LOOK);
}

#[allow(unsafe_code)]
fn involuntary_switches() -> libc::c_long {
    // SAFETY: the record holds only integers, and the call only writes to it.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_THREAD, &mut usage);
        usage.ru_nivcsw
    }
}
