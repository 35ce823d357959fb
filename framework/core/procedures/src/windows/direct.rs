//! Puts, gets and flushes on mapped memory, with no call into the component.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

use tessera_sdk::osc::{Part, WindowHandle};
use tessera_sdk::{Result, Span, SpanMut};

use crate::windows::Window;

/// A part that the component lets this module load from and store to.
#[derive(Clone, Copy)]
pub(crate) struct DirectPart(NonNull<u8>);

impl DirectPart {
    pub fn of(module: &WindowHandle, rank: usize, part: &Part) -> Option<Self> {
        NonNull::new(part.mapped).filter(|_| module.is_direct(rank)).map(Self)
    }

    #[inline(always)]
    fn bytes(self, offset: usize, len: usize) -> SpanMut<'static> {
        // SAFETY: the part stays mapped while its window lives, and callers have checked the range.
        unsafe { Span::new(self.0.as_ptr().add(offset), len) }
    }
}

impl Window {
    /// Starts a put with no gaps, whose target has been checked.
    #[inline(always)]
    pub(crate) fn put_bytes(&self, origin: Span<'_>, rank: usize, offset: usize) -> Result<()> {
        let Some(part) = self.members[rank].direct else {
            return self.module.put_bytes(origin, rank, offset);
        };
        self.has_stored.set(true);
        part.bytes(offset, origin.len()).copy_short_from(origin);
        Ok(())
    }

    /// Starts a get with no gaps, whose target has been checked.
    #[inline(always)]
    pub(crate) fn get_bytes(&self, origin: SpanMut<'_>, rank: usize, offset: usize) -> Result<()> {
        let Some(part) = self.members[rank].direct else {
            return self.module.get_bytes(origin, rank, offset);
        };
        origin.copy_short_from(part.bytes(offset, origin.len()));
        Ok(())
    }

    /// Completes the direct puts, which may still be in the processor's store buffer.
    #[inline(always)]
    pub(crate) fn flush_direct(&self) {
        if self.has_stored.take() { fence(SeqCst) } else { fence(Acquire) }
    }

    /// Completes every operation, at the origin and at the target.
    #[inline(always)]
    pub(crate) fn flush_all(&self) -> Result<()> {
        self.flush_direct();
        if self.members.are_all_direct { Ok(()) } else { self.module.flush_all() }
    }
}
