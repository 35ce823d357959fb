//! How a sleeping process is woken by its neighbours.
//!
//! Each process has one shared word that says whether it sleeps, and how: on that word as a futex,
//! or, when components have descriptors to watch, in `poll` beside a datagram socket.
#![allow(unsafe_code)]

use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use tessera_runtime::{LastingPage, Segment};
use tessera_sdk::{Doorbell, Result};
use tessera_sync::{Bell, Naps, Rest};

use super::{abort, runtime_error};

#[repr(C)]
struct Page {
    bell: Bell,
    socket_number: AtomicU64,
}

static OWN_PAGE: OnceLock<&'static Page> = OnceLock::new();
static SOCKET: OnceLock<UnixDatagram> = OnceLock::new();
static NAPS_ARE_SHORT: AtomicBool = AtomicBool::new(false);

const SHORT_NAP: Duration = Duration::from_millis(25);

/// Makes this process's doorbell, and returns the name of its segment.
pub(crate) fn create() -> Result<String> {
    let segment = Segment::create(size_of::<Page>()).map_err(runtime_error)?;
    let name = segment.name().to_owned();
    let page = keep_mapped(segment);
    OWN_PAGE.get_or_init(|| page);
    Ok(name)
}

/// The doorbell in the segment of that name. Once its page is dropped, it wakes nobody in
/// particular.
pub(crate) fn open(name: &str) -> Result<(Doorbell, LastingPage)> {
    let mapped = Segment::open_lasting_page(name).map_err(runtime_error)?;
    // SAFETY: the address stays valid, and only ever shows such a page or zeros.
    let page = unsafe { &*mapped.as_ptr().cast::<Page>() };
    Ok((Doorbell::new(page.bell.word(), wake), mapped))
}

fn keep_mapped(segment: Segment) -> &'static Page {
    static SEGMENT: OnceLock<Segment> = OnceLock::new();
    let page = segment.as_ptr().cast();
    SEGMENT.get_or_init(|| segment);
    // SAFETY: the segment is a page that holds only atomics, and is never unmapped.
    unsafe { page.as_ref() }
}

/// Wakes the thread of this process that sleeps, if one does.
pub(crate) fn ring_own() {
    if let Some(page) = OWN_PAGE.get() {
        Doorbell::new(page.bell.word(), wake).ring();
    }
}

/// After a death some waits end by the clock, and the dead may have been about to ring.
pub(crate) fn keep_naps_short() {
    NAPS_ARE_SHORT.store(true, Relaxed);
}

extern "C" fn wake(word: &'static AtomicU32) {
    // SAFETY: a doorbell's word is the start of a page.
    let page = unsafe { &*std::ptr::from_ref(word).cast::<Page>() };
    page.bell.ring(|| {
        // A full socket wakes its owner anyway, and a closed one has no owner to wake.
        _ = address(page.socket_number.load(Relaxed))
            .and_then(|address| socket().send_to_addr(&[0], &address));
    });
}

fn address(number: u64) -> std::io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("tessera-doorbell-{number:x}"))
}

fn socket() -> &'static UnixDatagram {
    SOCKET.get_or_init(|| {
        let number = tessera_runtime::random_id();
        let socket = address(number).and_then(|address| UnixDatagram::bind_addr(&address));
        let socket = socket.and_then(|socket| socket.set_nonblocking(true).map(|()| socket));
        own_page().socket_number.store(number, Relaxed);
        socket.unwrap_or_else(|cause| {
            abort(1, &format!("cannot make the socket that ends a sleep: {cause}"))
        })
    })
}

fn own_page() -> &'static Page {
    static BEFORE_START: Page = Page { bell: Bell::new(), socket_number: AtomicU64::new(0) };
    OWN_PAGE.get().unwrap_or(&&BEFORE_START)
}

/// How a process that has raised its flag sleeps, until it calls [`disarm`].
pub(crate) struct Alarm {
    bell: &'static Bell,
    socket: Option<&'static UnixDatagram>,
    descriptors: Vec<i32>,
}

impl Alarm {
    pub fn set(descriptors: Vec<i32>) -> (Self, Naps) {
        let (bell, socket) = (&own_page().bell, (!descriptors.is_empty()).then(socket));
        let naps = bell.arm(if socket.is_some() { Rest::Elsewhere } else { Rest::OnBell });
        (Self { bell, socket, descriptors }, naps)
    }

    /// Sleeps for `limit` at most. Returns whether the bell rang or a descriptor is ready.
    pub fn sleep(&self, limit: Duration) -> bool {
        let limit = if NAPS_ARE_SHORT.load(Relaxed) { limit.min(SHORT_NAP) } else { limit };
        let Some(socket) = self.socket else {
            self.bell.sleep(limit);
            return self.bell.has_rung();
        };
        let limit = Timespec { tv_sec: limit.as_secs() as _, tv_nsec: limit.subsec_nanos().into() };
        // SAFETY: they are only polled, and a thread that closes one rings the bell as it leaves.
        let descriptors = self
            .descriptors
            .iter()
            .map(|&descriptor| unsafe { BorrowedFd::borrow_raw(descriptor) });
        let mut watched: Vec<_> = descriptors
            .chain([socket.as_fd()])
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
            .collect();
        let is_ready = rustix::event::poll(&mut watched, Some(&limit)).is_ok_and(|ready| ready > 0);
        while socket.recv(&mut [0]).is_ok() {}
        is_ready || self.bell.has_rung()
    }
}

/// Lowers the flag. Only the thread that has raised it may.
pub(crate) fn disarm() {
    own_page().bell.disarm();
}
