//! The detour that a call takes while hooks are on.
//!
//! Every argument of an entry point is one machine word. So an entry point only hands its words and
//! its own address to [`procedure`], which enters the hooks, calls the entry point again, and exits
//! them. That second time it declines, and the entry point does its work.
#![allow(unsafe_code)]

mod arguments;
mod description;
mod dialect;
mod loan;
mod room;

use std::cell::Cell;
use std::ffi::{CStr, c_int};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tessera_arguments::constants::SUCCESS;
pub use tessera_engine::hooks::may_be_on;
use tessera_engine::{Needs, current_thread, enter, enter_locked, hooks};

use self::arguments::Reader;
use self::description::Description;
pub use self::dialect::Dialect;
use self::loan::Loan;
use crate::Pointer;

/// The thread that has called an entry point again, until that asks. Only a thread that holds the
/// lock writes it.
static CALLING_AGAIN: AtomicUsize = AtomicUsize::new(NOBODY);
const NOBODY: usize = 0;

/// Runs a procedure between the hooks and gives its error code, unless it is between them already.
#[cold]
#[inline(never)]
pub unsafe fn procedure(
    dialect: &'static Dialect,
    row: usize,
    entry_point: *const (),
    words: &mut [usize],
) -> Option<c_int> {
    // SAFETY: the crate's contract.
    if is_second_time() { None } else { unsafe { first_time(dialect, row, entry_point, words) } }
}

/// The same for a Fortran subroutine, which writes its error code if it has one.
#[cold]
#[inline(never)]
pub unsafe fn subroutine(
    dialect: &'static Dialect,
    row: usize,
    entry_point: *const (),
    words: &mut [usize],
) -> Option<()> {
    if is_second_time() {
        return None;
    }
    let code = Cell::new(SUCCESS);
    observe(dialect, row, words, |reader| {
        // `mpi_f08` may leave it out, and hooks need it.
        let ierror = reader.description.ierror_word;
        let ierror =
            ierror.map(|word| reader.words[word].replace(code.as_ptr().expose_provenance()));
        // SAFETY: these are the words that it was called with, or as good.
        unsafe { call_again::<()>(entry_point, reader.words) };
        if let Some(ierror) = ierror {
            // SAFETY: the crate's contract.
            unsafe { crate::scalars::write_ierror(ierror as Pointer, code.get()) };
        }
        code.get()
    })
    .map(drop)
}

/// The same for a function that returns a value, and cannot fail.
#[cold]
#[inline(never)]
pub unsafe fn function<R: Default>(
    dialect: &'static Dialect,
    row: usize,
    entry_point: *const (),
    words: &mut [usize],
) -> Option<R> {
    if is_second_time() {
        return None;
    }
    let mut value = R::default();
    observe(dialect, row, words, |reader| {
        // SAFETY: these are the words that it was called with.
        value = unsafe { call_again(entry_point, reader.words) };
        SUCCESS
    })?;
    Some(value)
}

/// `TRACE_smpi_set_category`
pub unsafe fn set_category(name: Pointer) {
    if !may_be_on() {
        return;
    }
    // SAFETY: the crate's contract.
    let name = if name.is_null() { c"" } else { unsafe { CStr::from_ptr(name.cast()) } };
    _ = enter(Needs::Nothing, || {
        hooks::all().iter().for_each(|hook| hook.set_category(&name.to_string_lossy()));
        Ok(())
    });
}

#[inline(always)]
fn is_second_time() -> bool {
    let caller = CALLING_AGAIN.load(Relaxed);
    let is_this_thread = caller != NOBODY && caller == current_thread();
    if is_this_thread {
        CALLING_AGAIN.store(NOBODY, Relaxed);
    }
    is_this_thread
}

/// It is apart from its caller since a cold function is compiled for size.
#[inline(never)]
unsafe fn first_time(
    dialect: &'static Dialect,
    row: usize,
    entry_point: *const (),
    words: &mut [usize],
) -> Option<c_int> {
    observe(
        dialect,
        row,
        words,
        #[inline(always)]
        // SAFETY: these are the words that it was called with, or as good.
        |reader| unsafe { call_again(entry_point, reader.words) },
    )
}

/// Has `run` make a call between the hooks, and gives its error code. It does nothing if another
/// thread has started MPI without hooks while this one waited for the lock.
#[inline(always)]
fn observe(
    dialect: &'static Dialect,
    row: usize,
    words: &mut [usize],
    run: impl FnOnce(&Reader<'_>) -> c_int,
) -> Option<c_int> {
    enter_locked(
        #[inline(always)]
        || {
            if !may_be_on() {
                return None;
            }
            let reader = Reader::new(dialect, Description::of(row), words);
            let (loan, mut code) = (Loan::of(&reader), SUCCESS);
            if let Some(status) = reader.description.output_status {
                reader.keep_if_ignored(status.into(), loan.room());
            }
            hooks::observe(
                &reader.description.procedure,
                loan.arguments(),
                #[inline(always)]
                || {
                    code = run(&reader);
                    reader.end_with(code)
                },
            );
            Some(code)
        },
    )
}

/// Calls an entry point with its words. In the C calling conventions of 64-bit Linux, an integer or
/// a pointer of any size takes one register or stack slot.
#[inline(always)]
unsafe fn call_again<R>(entry_point: *const (), words: &[Cell<usize>]) -> R {
    macro_rules! word {
        ($_name:ident) => {
            usize
        };
    }
    macro_rules! by_count {
        ($([$($name:ident)*])*) => {
            match words {
                // SAFETY: the caller vouches for the words and for the type of the result.
                $([$($name),*] => unsafe {
                    type EntryPoint<R> = unsafe extern "C" fn($(word!($name)),*) -> R;
                    std::mem::transmute::<*const (), EntryPoint<R>>(entry_point)($($name.get()),*)
                })*
                _ => unreachable!("no entry point has more than 14 arguments"),
            }
        };
    }
    CALLING_AGAIN.store(current_thread(), Relaxed);
    by_count! {
        [] [a] [a b] [a b c] [a b c d] [a b c d e] [a b c d e f] [a b c d e f g] [a b c d e f g h]
        [a b c d e f g h i] [a b c d e f g h i j] [a b c d e f g h i j k] [a b c d e f g h i j k l]
        [a b c d e f g h i j k l m] [a b c d e f g h i j k l m n]
    }
}
