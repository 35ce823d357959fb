//! The resumable copy between a typed buffer and packed bytes.

use crate::{Result, Span, interface};

/// A position in the packed bytes of one buffer. Each call goes on from where the last one
/// stopped, even in the middle of an element.
///
/// - **Threads.** Successive calls may come from different threads, one at a time.
/// - **Ownership.** Packed bytes and lists of spans are only lent for the call.
/// - **Progress.** No method waits, and none can fail.
///
/// # Safety
/// It writes to its buffer only in [`unpack`](Convertor::unpack), lists only that buffer's bytes,
/// and keeps no span that it finds in a list.
#[interface]
#[allow(unsafe_code, reason = "the SDK relies on it")]
pub unsafe trait Convertor {
    /// Moves to a byte of the packed form.
    fn seek(&self, position: usize);

    /// Fills `packed` from the buffer. Returns the bytes copied, which are fewer only at its end.
    fn pack(&self, packed: &mut [u8]) -> usize;

    /// Copies `packed` into the buffer. Returns the bytes copied, which are fewer only at its end.
    fn unpack(&self, packed: &[u8]) -> usize;

    /// Lists where the next bytes lie, `limit` at most, without copying. Returns the number of
    /// spans filled. Bytes that are adjacent in memory share a span.
    fn spans(&self, spans: &mut [Span<'static>], limit: usize) -> usize;

    /// The digest of the packed form up to the furthest byte reached, if the component computes
    /// one.
    fn digest(&self) -> Option<u32> {
        None
    }

    /// Completes the copies so far, and gives the first error among them. Only the host's convertors
    /// for a [device](crate::Buffer::is_on_device) have either.
    #[since(1)]
    fn finish(&self) -> Result<()> {
        Ok(())
    }
}
