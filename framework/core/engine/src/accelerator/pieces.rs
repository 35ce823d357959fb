//! The host's memory through which data goes to and from a device.

use parking_lot::Mutex;
use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous};
use tessera_sdk::tracing::debug;
use tessera_sdk::{Result, Scratch, Span, SpanMut};

use super::components::Place;

tessera_sdk::parameter! {
    /// The size of the pinned pieces through which buffers on a device are copied.
    static MPI_STAGING_PIECE_SIZE: Size = 1 << 20, level 5, range 64..=1 << 30;
    /// The most pieces that a process pins. A transfer uses two at a time, and small ones that are not
    /// pinned when none is left.
    static MPI_STAGING_PIECES: Integer = 16, level 5, range 0..=1 << 16;
}

tessera_sdk::metric! {
    /// The pieces that have been made for buffers on a device.
    static MPI_STAGING_PIECES_MADE: Counter;
}

/// The size of a piece from outside the pool.
const SMALL: usize = 64 << 10;

static POOL: Mutex<Pool> = Mutex::new(Pool { free: Vec::new(), made: 0 });

struct Pool {
    free: Vec<Pages>,
    made: usize,
}

/// They stay mapped until the process exits, as a driver may have to be there to unpin them.
#[derive(Clone, Copy)]
struct Pages {
    address: usize,
    /// Whether an accelerator has been asked to pin them.
    was_offered: bool,
}

pub(super) struct Piece(Source);

enum Source {
    Pool(Pages),
    Heap(Scratch<'static>),
}

pub fn piece_size() -> usize {
    MPI_STAGING_PIECE_SIZE.get()
}

impl Piece {
    pub fn take() -> Result<Self> {
        match POOL.lock().take() {
            Some(pages) => Ok(Self(Source::Pool(pages))),
            None => Ok(Self(Source::Heap(Scratch::bytes(SMALL.min(piece_size()))?))),
        }
    }

    pub fn bytes(&self) -> SpanMut<'_> {
        match &self.0 {
            // SAFETY: the pages are this piece's alone until it is dropped.
            Source::Pool(pages) => unsafe { Span::new(pages.address as *mut u8, piece_size()) },
            Source::Heap(scratch) => scratch.buffer().contiguous().unwrap_or(Span::EMPTY),
        }
    }

    /// Call this before a copy with `place`.
    pub fn pin(&mut self, place: &Place) {
        let Source::Pool(Pages { address, was_offered: was_offered @ false }) = &mut self.0 else {
            return;
        };
        *was_offered = true;
        let len = piece_size().next_multiple_of(rustix::param::page_size());
        // SAFETY: those pages are never unmapped.
        let pinned =
            unsafe { place.accelerator.pin(Span::new(*address as *mut u8, len), &place.location) };
        if let Err(error) = pinned {
            debug!(target: "accelerator", "a piece is not pinned: {error}");
        }
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        if let Source::Pool(pages) = self.0 {
            POOL.lock().free.push(pages);
        }
    }
}

impl Pool {
    fn take(&mut self) -> Option<Pages> {
        if !self.free.is_empty() || self.made >= MPI_STAGING_PIECES.get() as usize {
            return self.free.pop();
        }
        let (anywhere, access) = (std::ptr::null_mut(), ProtFlags::READ | ProtFlags::WRITE);
        // SAFETY: a new mapping replaces nothing.
        let start = unsafe { mmap_anonymous(anywhere, piece_size(), access, MapFlags::PRIVATE) };
        let address = start.ok()? as usize;
        self.made += 1;
        MPI_STAGING_PIECES_MADE.increment();
        Some(Pages { address, was_offered: false })
    }
}
