//! A request's buffers, kept at one address while the library uses them.

use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use crate::buffer::Span;
use crate::call::Describe;

pub(crate) struct Parked<B> {
    pub buffers: B,
    describe: Describe<B>,
    /// What the library was given.
    spans: [Span; 2],
}

/// Owns a [`Parked`] of a type and lifetime that it does not name.
///
/// It is no `Box`, since moving one claims that nothing else points into it.
pub(crate) struct Payload {
    parked: NonNull<()>,
    free: unsafe fn(NonNull<()>),
}

// SAFETY: only buffers that are `Send` are parked, and the spans point into those.
unsafe impl Send for Payload {}

impl<B: Send> Parked<B> {
    /// The payload must not be dropped after what the buffers borrow.
    pub fn park(buffers: B, describe: Describe<B>) -> (Payload, [Span; 2]) {
        let parked = Box::leak(Box::new(Self { buffers, describe, spans: [Span::EMPTY; 2] }));
        let parked = NonNull::from(parked);
        // SAFETY: the pointer is that of the box, and a payload frees it once.
        let free = |it: NonNull<()>| drop(unsafe { Box::from_raw(it.cast::<Self>().as_ptr()) });
        let payload = Payload { parked: parked.cast(), free };
        // SAFETY: nothing else has the pointer yet.
        unsafe {
            let spans = describe(&mut (*parked.as_ptr()).buffers);
            (*parked.as_ptr()).spans = spans;
            (payload, spans)
        }
    }
}

impl<B> Parked<B> {
    /// Whether the buffers still have the memory that the library was given.
    pub fn is_in_place(&mut self) -> bool {
        (self.describe)(&mut self.buffers) == self.spans
    }
}

impl Payload {
    pub fn address(&self) -> NonNull<()> {
        self.parked
    }

    /// # Safety
    ///
    /// It holds a `B`.
    pub unsafe fn into_buffers<B>(self) -> B {
        let parked = ManuallyDrop::new(self).parked.cast::<Parked<B>>();
        // SAFETY: the pointer is that of such a box, which is freed only here.
        unsafe { Box::from_raw(parked.as_ptr()) }.buffers
    }
}

impl Drop for Payload {
    fn drop(&mut self) {
        // SAFETY: the function was made for this pointer.
        unsafe { (self.free)(self.parked) }
    }
}
