//! The MPIR process acquisition interface, through which a debugger finds a job's ranks.
//!
//! A debugger reads and writes these variables, by their names, while the launcher is stopped.
#![allow(unsafe_code, non_upper_case_globals, non_snake_case)]

use std::ffi::{CString, c_char, c_int};
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicI32, AtomicPtr};

const MPIR_DEBUG_SPAWNED: i32 = 1;

/// The interface's `MPIR_PROCDESC`.
#[repr(C)]
struct Description {
    host_name: *const c_char,
    executable_name: *const c_char,
    pid: c_int,
}

#[unsafe(no_mangle)]
static MPIR_proctable: AtomicPtr<Description> = AtomicPtr::new(ptr::null_mut());
#[unsafe(no_mangle)]
static MPIR_proctable_size: AtomicI32 = AtomicI32::new(0);
#[unsafe(no_mangle)]
static MPIR_being_debugged: AtomicI32 = AtomicI32::new(0);
#[unsafe(no_mangle)]
static MPIR_debug_state: AtomicI32 = AtomicI32::new(0);
/// That it exists says that this process is no rank.
#[unsafe(no_mangle)]
#[used]
static MPIR_i_am_starter: AtomicI32 = AtomicI32::new(0);
/// That it exists says that ranks go on when the launcher does, with a debugger attached or without.
#[unsafe(no_mangle)]
#[used]
static MPIR_partial_attach_ok: AtomicI32 = AtomicI32::new(0);

#[unsafe(no_mangle)]
#[inline(never)]
extern "C" fn MPIR_Breakpoint() {
    // Otherwise the compiler would leave out the call, or merge the function with another.
    std::hint::black_box(&MPIR_debug_state);
}

/// Lists the host, the program and the process id of each rank, in order. A debugger that has started
/// the launcher stops it here, and so holds the ranks in `MPI_Init`.
pub fn publish<'a>(ranks: impl Iterator<Item = (&'a str, &'a [u8], u32)>) {
    let (mut hosts, mut programs) = (Names::default(), Names::default());
    let describe = |(host, program, pid): (&'a str, &'a [u8], u32)| Description {
        host_name: hosts.keep(host.as_bytes()),
        executable_name: programs.keep(program),
        pid: pid as c_int,
    };
    let table = ranks.map(describe).collect::<Vec<_>>().leak();
    MPIR_proctable.store(table.as_mut_ptr(), SeqCst);
    MPIR_proctable_size.store(table.len() as i32, SeqCst);
    MPIR_debug_state.store(MPIR_DEBUG_SPAWNED, SeqCst);
    if MPIR_being_debugged.load(SeqCst) != 0 {
        MPIR_Breakpoint();
    }
}

/// Strings that are never freed. Equal ones have one address, which spares a debugger from reading each.
#[derive(Default)]
struct Names<'a>(std::collections::HashMap<&'a [u8], *const c_char>);

impl<'a> Names<'a> {
    fn keep(&mut self, name: &'a [u8]) -> *const c_char {
        *self.0.entry(name).or_insert_with(|| CString::new(name).unwrap_or_default().into_raw())
    }
}
