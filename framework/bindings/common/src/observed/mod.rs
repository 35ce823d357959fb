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
use std::mem::MaybeUninit;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tessera_arguments::constants::SUCCESS;
pub use tessera_engine::hooks::may_be_on;
use tessera_engine::{Needs, current_thread, enter, hooks};
use tessera_sdk::ErrorClass;

use self::arguments::{Phase, Reader};
use self::description::{Description, Extent};
pub use self::dialect::Dialect;
use crate::{Family, Pointer};

/// The room on the stack for statuses that the program ignores, in words.
const STATUS_ROOM: usize = 64;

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

/// The same for one that returns a value, and cannot fail.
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
    with_reader(dialect, row, words, |reader| {
        let mut value = R::default();
        reader.observe(|| {
            // SAFETY: these are the words that it was called with.
            value = unsafe { call_again(entry_point, reader.words) };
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
    with_reader(
        dialect,
        row,
        words,
        #[inline(always)]
        |reader| {
            let (mut few, mut many) = ([MaybeUninit::uninit(); STATUS_ROOM], Vec::new());
            if let Some(status) = reader.description.output_status {
                keep_if_ignored(reader, status, &mut few, &mut many);
            }
            let code = Cell::new(SUCCESS);
            // `mpi_f08` may leave it out, and hooks need it.
            let ierror = reader.description.ierror_word.filter(|_| dialect.is_fortran);
            let ierror =
                ierror.map(|word| reader.words[word].replace(code.as_ptr().expose_provenance()));
            reader.observe(
                #[inline(always)]
                || {
                    // SAFETY: these are the words that it was called with, or as good.
                    unsafe {
                        match dialect.is_fortran {
                            true => call_again::<()>(entry_point, reader.words),
                            false => code.set(call_again(entry_point, reader.words)),
                        }
                    }
                    let class = || (dialect.decode_constant)(Family::ErrorCode, code.get());
                    (code.get() != SUCCESS).then(|| ErrorClass(class()))
                },
            );
            if let Some(ierror) = ierror {
                // SAFETY: the crate's contract.
                unsafe { crate::scalars::write_ierror(ierror as Pointer, code.get()) };
            }
            code.get()
        },
    )
}

#[inline(always)]
fn with_reader<R>(
    dialect: &'static Dialect,
    row: usize,
    words: &mut [usize],
    run: impl FnOnce(&Reader<'_>) -> R,
) -> Option<R> {
    let result = enter(
        Needs::Nothing,
        #[inline(always)]
        || {
            // Another thread may have started MPI without hooks while this one waited for the lock.
            if !may_be_on() {
                return Ok(None);
            }
            let words = Cell::from_mut(words).as_slice_of_cells();
            let (description, phase) = (Description::of(row), Cell::new(Phase::Begun));
            Ok(Some(run(&Reader { dialect, description, words, phase })))
        },
    );
    result.ok().flatten()
}

impl Reader<'_> {
    #[inline(always)]
    fn observe(&self, run: impl FnOnce() -> Option<ErrorClass>) {
        let loan = loan::Loan::of(self);
        hooks::observe(
            &self.description.procedure,
            loan.arguments(),
            #[inline(always)]
            || {
                let error = run();
                self.phase.set(if error.is_some() { Phase::Failed } else { Phase::Succeeded });
                error
            },
        );
    }
}

/// Puts room in the place of `MPI_STATUS_IGNORE`, so that hooks learn what was received.
#[inline(always)]
fn keep_if_ignored(
    reader: &Reader<'_>,
    status: usize,
    few: &mut [MaybeUninit<u64>; STATUS_ROOM],
    many: &mut Vec<u64>,
) {
    let word = reader.word(status).filter(|word| reader.dialect.is_ignored(word.get() as Pointer));
    let Some(word) = word else { return };
    let count = match reader.description.rows[status].extent {
        Extent::Of(room) | Extent::Prefix { room, .. } => reader.count(room).unwrap_or(0),
        _ => 1,
    };
    let len = count * reader.dialect.status_size.div_ceil(size_of::<u64>());
    if let Some(room) = few.get_mut(..len) {
        room.fill(MaybeUninit::new(0));
        word.set(room.as_mut_ptr().expose_provenance());
    } else if many.try_reserve(len).is_ok() {
        many.resize(len, 0);
        word.set(many.as_mut_ptr().expose_provenance());
    }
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
