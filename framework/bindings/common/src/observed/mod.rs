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

use std::cell::Cell;
use std::ffi::{CStr, c_int};

use smallvec::SmallVec;
use tessera_arguments::constants::SUCCESS;
pub use tessera_engine::hooks::may_be_on;
use tessera_engine::{Global, Needs, enter, hooks};
use tessera_sdk::ErrorClass;

use self::arguments::{Phase, Reader};
use self::description::{Description, Extent};
pub use self::dialect::Dialect;
use crate::{Family, Pointer};

/// No entry point has more arguments.
const MAX_WORDS: usize = 14;
type Words = [usize; MAX_WORDS];

/// Set from the moment that an entry point is called again until it asks. No other thread can ask
/// in between, since this one holds the lock.
static IS_SECOND_TIME: Global<Cell<bool>> = Global::new(Cell::new(false));

/// Runs a procedure between the hooks and gives its error code, unless it is between them already.
#[cold]
#[inline(never)]
pub unsafe fn procedure(
    dialect: &'static Dialect,
    row: usize,
    entry_point: *const (),
    words: &[usize],
) -> Option<c_int> {
    first_time(dialect, row, words, |reader| {
        let mut statuses = SmallVec::new();
        keep_ignored_statuses(reader, &mut statuses);
        let (mut words, mut code) = (reader.words, SUCCESS);
        // `mpi_f08` may leave it out, and hooks need it.
        let ierror = reader.description.ierror_word.filter(|_| dialect.is_fortran).map(|word| {
            std::mem::replace(&mut words[word], (&raw mut code).expose_provenance()) as Pointer
        });
        // SAFETY: these are the words that it was called with, or as good.
        unsafe {
            reader.observe(|| {
                match dialect.is_fortran {
                    true => call_again::<()>(entry_point, &words),
                    false => code = call_again(entry_point, &words),
                }
                let code = (dialect.decode_constant)(Family::ErrorCode, code);
                (code != SUCCESS).then_some(ErrorClass(code))
            });
            ierror.inspect(|&ierror| crate::scalars::write_ierror(ierror, code));
        }
        code
    })
}

/// The same for one that returns a value, and cannot fail.
#[cold]
#[inline(never)]
pub unsafe fn function<R: Default>(
    dialect: &'static Dialect,
    row: usize,
    entry_point: *const (),
    words: &[usize],
) -> Option<R> {
    first_time(dialect, row, words, |reader| {
        let mut value = R::default();
        reader.observe(|| {
            // SAFETY: these are the words that it was called with.
            value = unsafe { call_again(entry_point, &reader.words) };
            None
        });
        value
    })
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
fn first_time<R>(
    dialect: &'static Dialect,
    row: usize,
    given: &[usize],
    run: impl FnOnce(&mut Reader) -> R,
) -> Option<R> {
    let result = enter(Needs::Nothing, || {
        // Another thread may have started MPI without hooks while this one waited for the lock.
        if IS_SECOND_TIME.take() || !may_be_on() {
            return Ok(None);
        }
        let mut words = [0; MAX_WORDS];
        words[..given.len()].copy_from_slice(given);
        let (description, phase) = (Description::of(row), Cell::new(Phase::Begun));
        Ok(Some(run(&mut Reader { dialect, description, words, phase })))
    });
    result.ok().flatten()
}

impl Reader {
    #[inline(always)]
    fn observe(&self, run: impl FnOnce() -> Option<ErrorClass>) {
        loan::lend(self, |arguments| {
            hooks::observe(&self.description.procedure, arguments, || {
                let error = run();
                self.phase.set(if error.is_some() { Phase::Failed } else { Phase::Succeeded });
                error
            });
        });
    }
}

/// Puts `room` in the place of `MPI_STATUS_IGNORE`, so that hooks learn what was received.
#[inline(always)]
fn keep_ignored_statuses(reader: &mut Reader, room: &mut SmallVec<[u64; 16]>) {
    let Some(status) = reader.description.output_status else { return };
    let Some(word) = reader.word_of(status) else { return };
    if !reader.dialect.is_ignored(reader.words[word] as Pointer) {
        return;
    }
    let count = match reader.description.rows[status].extent {
        Extent::Of(room) | Extent::Prefix { room, .. } => reader.count(room),
        _ => Some(1),
    };
    let len = count.unwrap_or(0) * reader.dialect.status_size.div_ceil(size_of::<u64>());
    if room.try_reserve(len).is_ok() {
        room.resize(len, 0);
        reader.words[word] = room.as_mut_ptr().expose_provenance();
    }
}

/// Calls an entry point with its words, and with more that it does not look at. In the C calling
/// conventions of 64-bit Linux each integer or pointer takes one register or stack slot, which the
/// caller frees.
#[inline(always)]
unsafe fn call_again<R>(entry_point: *const (), words: &Words) -> R {
    type W = usize;
    type EntryPoint<R> = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W, W) -> R;
    let [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = *words;
    IS_SECOND_TIME.set(true);
    // SAFETY: the caller vouches for the words and for the type of the result.
    unsafe {
        let entry_point = std::mem::transmute::<*const (), EntryPoint<R>>(entry_point);
        entry_point(a, b, c, d, e, f, g, h, i, j, k, l, m, n)
    }
}
