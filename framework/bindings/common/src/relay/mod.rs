//! Passes Fortran's calls to the profiling tools that wrap MPI's C functions.
//!
//! At its first call, each Fortran procedure asks the loader whether its C function is wrapped. If
//! so, its arguments are turned into C's, by a list of their [`Form`]s that comes from the table.
//! If not, which is usual, it goes straight to its own entry point. So does every `PMPI_` name: a tool
//! that wraps both languages then sees a call once.
#![allow(unsafe_code)]

mod arguments;
mod form;
mod sections;
mod strings;

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::{mem, ptr};

use self::arguments::Arguments;
pub use self::form::{Extent, Form, Usage};
use crate::{CAbi, Pointer};

/// No procedure has more parameters than `MPI_Rget_accumulate`.
const MAX_PARAMETERS: usize = 13;

/// Until then no thread need look at its own variable, which takes a call.
static HAS_RELAYED: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// The callbacks and attributes of the call that this thread relays. No call has more.
    static UNCONVERTED: Cell<[Pointer; 3]> = const { Cell::new([ptr::null_mut(); _]) };
}

/// Where the calls of one Fortran procedure go: `UNKNOWN`, `DIRECT`, or the address of a wrapper.
#[derive(Default)]
pub struct Route(AtomicUsize);

impl Route {
    const UNKNOWN: usize = 0;
    const DIRECT: usize = 1;

    pub const fn new() -> Self {
        Self(AtomicUsize::new(Self::UNKNOWN))
    }

    #[inline(always)]
    pub fn is_direct(&self) -> bool {
        self.0.load(Relaxed) == Self::DIRECT
    }

    /// The function that stands in for our own `plain` one, or else for our `profiling` one.
    #[inline(never)]
    pub fn wrapper(
        &self,
        profiling_name: &CStr,
        plain: Pointer,
        profiling: Pointer,
    ) -> Option<Pointer> {
        let mut route = self.0.load(Relaxed);
        if route == Self::UNKNOWN {
            let other = |name: &CStr, own| {
                // SAFETY: the name ends in a null.
                let found = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
                (!found.is_null() && found != own).then_some(found as usize)
            };
            let wrapper =
                other(&profiling_name[1..], plain).or_else(|| other(profiling_name, profiling));
            route = wrapper.unwrap_or(Self::DIRECT);
            self.0.store(route, Relaxed);
        }
        if route != Self::DIRECT && !HAS_RELAYED.load(Relaxed) {
            HAS_RELAYED.store(true, Relaxed);
        }
        (route != Self::DIRECT).then_some(route as Pointer)
    }
}

/// Calls a C function with Fortran's arguments, and the lengths of its strings.
///
/// Makes no call if an argument has no form in C. Fortran's own entry point then reports the error.
#[inline(never)]
pub unsafe fn call<A: CAbi, R>(
    function: Pointer,
    forms: &[Form],
    given: &[Pointer],
    lengths: &[usize],
) -> Option<R> {
    type W = Pointer;
    type Function<R> = unsafe extern "C" fn(W, W, W, W, W, W, W, W, W, W, W, W, W) -> R;

    // SAFETY: the forms describe the arguments.
    let arguments = unsafe { Arguments::<A>::convert(forms, given, lengths) }.ok()?;
    let [a, b, c, d, e, f, g, h, i, j, k, l, m] = arguments.in_c;
    let outer = UNCONVERTED.replace(arguments.unconverted);
    // SAFETY: every parameter takes one word, and a function ignores the words beyond its own.
    let value = unsafe {
        mem::transmute::<Pointer, Function<R>>(function)(a, b, c, d, e, f, g, h, i, j, k, l, m)
    };
    UNCONVERTED.set(outer);
    arguments.finish();
    Some(value)
}

/// Whether an argument of a C function is a callback or an attribute that Fortran gave.
#[inline(always)]
pub fn is_from_fortran(argument: Pointer) -> bool {
    #[cold]
    #[inline(never)]
    fn is_unconverted(argument: Pointer) -> bool {
        !argument.is_null() && UNCONVERTED.get().contains(&argument)
    }
    HAS_RELAYED.load(Relaxed) && is_unconverted(argument)
}
