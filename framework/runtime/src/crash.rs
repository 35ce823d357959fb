//! Reports the stack of a rank that crashes, and then lets it die as it would have.
//!
//! The heap may be corrupt by then and any lock held, so the handler uses neither.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::io::Write;
use std::ops::ControlFlow;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::{mem, ptr, slice};

use rustix::net::SendFlags;

use crate::protocol::{Request, encode_into};
use crate::stack::{self, MAX_FRAMES, Stack};

const SIGNALS: [c_int; 5] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
const TEXT_ROOM: usize = 32 << 10;
const MESSAGE_ROOM: usize = TEXT_ROOM + 256;
const HANDLER_STACK: usize = 256 << 10;

static WATCH: OnceLock<Watch> = OnceLock::new();

struct Watch {
    /// A child of `fork` is not the rank.
    process_id: u32,
    listener: Listener,
    /// The handler's memory, which takes up none until it is used.
    room: usize,
}

/// Who is told of a crash.
pub(crate) enum Listener {
    /// At the other end of a socket that stays open.
    Mpirun(RawFd),
    /// Standard error, through the program at `printer`.
    User { rank_and_host: String, printer: CString },
}

/// Handles the signals that the program does not.
pub(crate) fn watch(listener: Listener) {
    use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
    let (len, access) =
        (TEXT_ROOM + MESSAGE_ROOM + HANDLER_STACK, ProtFlags::READ | ProtFlags::WRITE);
    // SAFETY: it is new memory, at a place of the kernel's choice.
    let Ok(room) = (unsafe { mmap_anonymous(ptr::null_mut(), len, access, MapFlags::PRIVATE) })
    else {
        return;
    };
    let process_id = std::process::id();
    WATCH.get_or_init(|| Watch { process_id, listener, room: room.expose_provenance() });
    // SAFETY: the record is plain data, and the stack is a part of memory that is never unmapped.
    unsafe {
        // Without a stack of its own, the handler could not report an overflow.
        let mut stack: libc::stack_t = mem::zeroed();
        if libc::sigaltstack(ptr::null(), &mut stack) == 0 && stack.ss_flags == libc::SS_DISABLE {
            let ss_sp = room.byte_add(TEXT_ROOM + MESSAGE_ROOM);
            let own = libc::stack_t { ss_sp, ss_flags: 0, ss_size: HANDLER_STACK };
            libc::sigaltstack(&own, ptr::null_mut());
        }
    }
    SIGNALS.into_iter().for_each(|signal| replace_handler(signal, libc::SIG_DFL, own_handler()));
}

/// Removes the handlers, since the library may be about to be unloaded.
pub fn stop_watching_for_crashes() {
    SIGNALS.into_iter().for_each(|signal| replace_handler(signal, own_handler(), libc::SIG_DFL));
}

fn own_handler() -> libc::sighandler_t {
    (on_crash as *const ()).expose_provenance()
}

fn replace_handler(signal: c_int, old: libc::sighandler_t, new: libc::sighandler_t) {
    // SAFETY: the record is plain data, and `new` is the default or a handler of this form.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        if libc::sigaction(signal, ptr::null(), &mut action) == 0 && action.sa_sigaction == old {
            (action.sa_sigaction, action.sa_flags) = (new, libc::SA_SIGINFO | libc::SA_ONSTACK);
            libc::sigaction(signal, &action, ptr::null_mut());
        }
    }
}

/// A handler of the program's that has replaced it may call it too, with any arguments but the first.
extern "C" fn on_crash(signal: c_int, details: *const libc::siginfo_t, _: *mut c_void) {
    static HAS_CRASHED: AtomicBool = AtomicBool::new(false);
    if let Some(watch) = WATCH.get().filter(|watch| watch.process_id == std::process::id()) {
        if HAS_CRASHED.swap(true, Relaxed) {
            // Another thread is reporting, and then ends the process.
            std::thread::sleep(std::time::Duration::from_secs(5));
        } else {
            // SAFETY: only one thread ever gets here.
            unsafe { watch.report(signal) };
        }
    }
    // SAFETY: these calls are safe in a handler, and the kernel gives ours its details.
    unsafe {
        let is_from_kernel = libc::signal(signal, libc::SIG_DFL) == own_handler();
        // A fault happens again after the return, and so leaves the core file that it would have.
        if !(is_from_kernel && details.as_ref().is_some_and(|details| details.si_code > 0)) {
            libc::raise(signal);
        }
    }
}

impl Watch {
    /// # Safety
    /// It is called once at most.
    unsafe fn report(&self, signal: c_int) {
        let room = ptr::with_exposed_provenance_mut::<u8>(self.room);
        // SAFETY: the memory is for this one call, and is never unmapped.
        let room: &'static mut [u8] =
            unsafe { slice::from_raw_parts_mut(room, TEXT_ROOM + MESSAGE_ROOM) };
        let (text, message) = room.split_at_mut(TEXT_ROOM);
        let len = write_interrupted_stack(text);
        text[len] = 0;
        let text: &'static [u8] = text;
        match &self.listener {
            Listener::Mpirun(socket) => {
                let request = Request::Crashed(Stack(Cow::Borrowed(&text[..len])));
                // SAFETY: the connection to the launcher is never closed.
                let socket = unsafe { BorrowedFd::borrow_raw(*socket) };
                if let Some(bytes) = encode_into(&request, message) {
                    _ = rustix::net::send(socket, bytes, SendFlags::NOSIGNAL);
                }
            }
            Listener::User { rank_and_host, printer } => {
                let mut rest = &mut *message;
                _ = writeln!(rest, "tessera: {rank_and_host} has crashed with signal {signal}");
                let len = MESSAGE_ROOM - rest.len();
                _ = rustix::io::write(rustix::stdio::stderr(), &message[..len]);
                run_printer(printer, CStr::from_bytes_until_nul(text).unwrap_or_default());
            }
        }
    }
}

/// Gives the length of the whole lines that fit, which leave a byte to spare.
fn write_interrupted_stack(text: &mut [u8]) -> usize {
    let (mut len, mut frames, end) = (0, 0, text.len() - 1);
    stack::walk(|frame| {
        if frames == 0 && !frame.was_interrupted {
            return ControlFlow::Continue(());
        }
        let (mut rest, address) =
            (&mut text[len..end], frame.address - usize::from(!frame.was_interrupted));
        if frames == MAX_FRAMES || stack::write_place(address, &mut rest).is_err() {
            return ControlFlow::Break(());
        }
        (len, frames) = (end - rest.len(), frames + 1);
        ControlFlow::Continue(())
    });
    len
}

/// Has `tessera_report`, which is at `printer`, write a stack to standard error.
pub fn print_stack(printer: &Path, stack: &Stack) {
    let strings = [printer.as_os_str().as_bytes(), &stack.0].map(CString::new);
    if let ([Ok(printer), Ok(text)], false) = (strings, stack.is_empty()) {
        run_printer(&printer, &text);
    }
}

fn run_printer(printer: &CStr, stack: &CStr) {
    let word = |text: &CStr| text.as_ptr().cast_mut();
    let end: *mut c_char = ptr::null_mut();
    let arguments = [word(printer), word(c"stack"), word(c"--to-stderr"), word(stack), end];
    let mut child = 0;
    // SAFETY: both lists end with a null pointer. With no actions, glibc does not allocate for it.
    unsafe {
        let (actions, attributes) = (ptr::null(), ptr::null());
        if libc::posix_spawn(
            &mut child,
            printer.as_ptr(),
            actions,
            attributes,
            arguments.as_ptr(),
            &end,
        ) == 0
        {
            libc::waitpid(child, ptr::null_mut(), 0);
        }
    }
}
