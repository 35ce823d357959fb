//! Calls as hooks see them.
//!
//! Every argument of an entry point is one machine word. So an entry point hands its words, and the
//! function that does its work with them, to one of the routines here. While hooks are on, that enters
//! the hooks, runs the function, and exits them.
#![allow(unsafe_code)]

mod arguments;
mod description;
mod dialect;
mod loan;
mod room;

use std::cell::Cell;
use std::ffi::{CStr, c_int};

use tessera_arguments::constants::SUCCESS;
use tessera_engine::hooks::are_on;
pub use tessera_engine::instance::is_running_unobserved;
use tessera_engine::{WorkerRef, hooks};

use self::arguments::Reader;
use self::description::Description;
pub use self::dialect::Dialect;
use self::loan::Loan;
use crate::Pointer;

/// The arguments of a call. Hooks may put room of their own in the place of an ignored status.
pub type Words = [Cell<usize>];

/// Where the hooks find the meaning of an entry point's words.
pub struct Site {
    pub dialect: &'static Dialect,
    /// The procedure's row in the table of descriptions.
    pub row: usize,
    /// Whether it may open the hooks, which then see it too.
    pub initialises: bool,
}

/// Runs a procedure, and gives its error code.
#[inline(always)]
pub unsafe fn procedure(site: &Site, words: &Words, work: unsafe fn(&Words) -> c_int) -> c_int {
    #[cold]
    #[inline(never)]
    unsafe fn observed(site: &Site, words: &Words, work: unsafe fn(&Words) -> c_int) -> c_int {
        // SAFETY: the crate's contract.
        observe(site, words, || unsafe { work(words) })
    }
    // SAFETY: the crate's contract.
    let code = unsafe {
        if are_on() || site.initialises { observed(site, words, work) } else { work(words) }
    };
    // A tail call would hide the entry point from hang reports.
    std::hint::black_box(());
    code
}

/// The same, for an entry point that has tried to do the work itself. It is out of line so that the
/// compiler knows every way to it to be rare.
#[inline(always)]
pub unsafe fn procedure_after_all(
    site: &Site,
    words: &Words,
    work: unsafe fn(&Words) -> c_int,
) -> c_int {
    #[cold]
    #[inline(never)]
    unsafe fn rarely(words: &Words, site: &Site, work: unsafe fn(&Words) -> c_int) -> c_int {
        // SAFETY: the crate's contract.
        unsafe { if are_on() { procedure(site, words, work) } else { work(words) } }
    }
    // SAFETY: the crate's contract.
    unsafe { rarely(words, site, work) }
}

/// The same for a function that returns a value, and cannot fail.
#[inline(always)]
pub unsafe fn function<R: Default>(site: &Site, words: &Words, work: unsafe fn(&Words) -> R) -> R {
    #[cold]
    #[inline(never)]
    unsafe fn observed<R: Default>(site: &Site, words: &Words, work: unsafe fn(&Words) -> R) -> R {
        let mut value = R::default();
        observe(site, words, || {
            // SAFETY: the crate's contract.
            value = unsafe { work(words) };
            SUCCESS
        });
        value
    }
    // SAFETY: the crate's contract.
    unsafe { if are_on() { observed(site, words, work) } else { work(words) } }
}

/// `TRACE_smpi_set_category`
pub unsafe fn set_category(name: Pointer) {
    if !are_on() {
        return;
    }
    // SAFETY: the crate's contract.
    let name = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name.cast()) } };
    let worker = WorkerRef::FIRST.enter();
    hooks::all(&worker).iter().for_each(|hook| hook.set_category(&name.to_string_lossy()));
}

/// Has `run` make a call between the hooks, and gives its error code.
#[inline(never)]
fn observe(site: &Site, words: &Words, run: impl FnOnce() -> c_int) -> c_int {
    let entered = WorkerRef::FIRST.enter();
    let reader = Reader::new(entered.worker(), site.dialect, Description::of(site.row), words);
    let (loan, mut code) = (Loan::of(&reader), SUCCESS);
    if let Some(status) = reader.description.output_status {
        reader.keep_if_ignored(status.into(), loan.room());
    }
    hooks::observe(&entered, &reader.description.procedure, loan.arguments(), || {
        code = run();
        reader.end_with(code)
    });
    code
}
