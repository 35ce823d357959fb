//! This thread's stack, as places in files. Nothing here allocates unless it gives a [`Stack`], so a
//! signal handler can use it.
//!
//! Names and lines are the job of `tessera_report`, so that no rank pays for reading debug information.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{CStr, c_int, c_void};
use std::io::{self, Write};
use std::ops::{ControlFlow, Range};
use std::slice;

use serde::{Deserialize, Serialize};

/// The most frames in a report.
pub const MAX_FRAMES: usize = 128;

/// Places in code, innermost first. Each is a line such as `0x11c8 /home/ada/solver`, whose address
/// is as the file's debug information counts it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Stack(pub Cow<'static, [u8]>);

/// A function that waits for another to return.
#[derive(Clone, Copy)]
pub struct Frame {
    /// Where it goes on.
    pub address: usize,
    pub stack_pointer: usize,
    /// A signal has stopped it, so that its address follows no call.
    pub was_interrupted: bool,
}

impl Stack {
    pub fn of_this_thread() -> Self {
        Self::at(&return_addresses())
    }

    pub fn at(return_addresses: &[usize]) -> Self {
        let mut text = Vec::new();
        for address in return_addresses {
            // The call itself ends just before the address that it returns to.
            _ = write_place(address.wrapping_sub(1), &mut text);
        }
        Self(text.into())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Indented lines with files and offsets, for when `tessera_report` cannot give better ones.
    pub fn unresolved(&self) -> Vec<String> {
        let line = |place: &str| {
            let (address, file) = place.split_once(' ')?;
            Some(format!("    in ?? at {}+{address}", file.rsplit('/').next()?))
        };
        String::from_utf8_lossy(&self.0).lines().filter_map(line).collect()
    }
}

/// Those of this thread, innermost first.
pub fn return_addresses() -> Vec<usize> {
    let mut addresses = Vec::new();
    walk(|frame| {
        addresses.push(frame.address);
        if addresses.len() < MAX_FRAMES {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    });
    addresses
}

// The unwinder of libgcc, which every Rust library links to.
unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        state: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(context: *mut c_void, was_interrupted: *mut c_int) -> usize;
    fn _Unwind_GetCFA(context: *mut c_void) -> usize;
}

/// Shows `visit` this thread's frames, innermost first.
pub fn walk<F: FnMut(Frame) -> ControlFlow<()>>(mut visit: F) {
    const GO_ON: c_int = 0;
    const STOP: c_int = 5;
    unsafe extern "C" fn step<F: FnMut(Frame) -> ControlFlow<()>>(
        context: *mut c_void,
        visit: *mut c_void,
    ) -> c_int {
        let mut was_interrupted = 0;
        // SAFETY: the unwinder lends its context, and passes on the closure that it was given.
        let (address, stack_pointer, visit) = unsafe {
            let address = _Unwind_GetIPInfo(context, &mut was_interrupted);
            (address, _Unwind_GetCFA(context), &mut *visit.cast::<F>())
        };
        let frame = Frame { address, stack_pointer, was_interrupted: was_interrupted != 0 };
        if address != 0 && visit(frame).is_continue() { GO_ON } else { STOP }
    }
    // SAFETY: `step` is called only meanwhile, and takes its last argument for an `F`.
    unsafe { _Unwind_Backtrace(step::<F>, (&raw mut visit).cast()) };
}

/// Writes one line of a [`Stack`].
pub(crate) fn write_place(address: usize, out: &mut impl Write) -> io::Result<()> {
    let mut program = [0; libc::PATH_MAX as usize];
    let (bias, name) = find_code(address).map_or((0, c"?"), |code| (code.bias, code.file));
    let file = match name.to_bytes() {
        [] => rustix::fs::readlinkat_raw(rustix::fs::CWD, c"/proc/self/exe", &mut program[..])
            .map_or(&b"?"[..], |len| &program[..len]),
        name => name,
    };
    write!(out, "{:#x} ", address.wrapping_sub(bias))?;
    file.iter().try_for_each(|&byte| out.write_all(&[if byte == b'\n' { b'?' } else { byte }]))?;
    out.write_all(b"\n")
}

/// The addresses of the code of the library that this function is in. A program has none.
pub fn own_code() -> Range<usize> {
    let own = find_code((own_code as *const ()).addr()).filter(|code| !code.file.is_empty());
    own.map_or(0..0, |code| code.addresses)
}

/// A segment of a loaded file.
struct Code {
    addresses: Range<usize>,
    bias: usize,
    /// Empty for the program. It lasts while the file is loaded.
    file: &'static CStr,
}

fn find_code(address: usize) -> Option<Code> {
    type Search = (usize, Option<Code>);
    unsafe extern "C" fn visit(
        object: *mut libc::dl_phdr_info,
        _: usize,
        search: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a loaded object, and `search` is the variable below.
        let (bias, segments, file, (address, found)) = unsafe {
            let object = &*object;
            let segments = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into());
            let file = CStr::from_ptr(object.dlpi_name);
            (object.dlpi_addr as usize, segments, file, &mut *search.cast::<Search>())
        };
        let loaded = segments.iter().filter(|segment| segment.p_type == libc::PT_LOAD);
        let mut ranges = loaded.map(|segment| {
            let start = bias.wrapping_add(segment.p_vaddr as usize);
            start..start + segment.p_memsz as usize
        });
        let addresses = ranges.find(|range| range.contains(address));
        *found = addresses.map(|addresses| Code { addresses, bias, file });
        found.is_some().into()
    }
    let mut search: Search = (address, None);
    // SAFETY: `visit` is called only meanwhile, and takes its last argument for a `Search`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) };
    search.1
}
