//! A process of the same host, whose memory the pml may reach with no help from it.

use crate::{Span, SpanMut, interface};

/// The bytes that each of two neighbours has for its notes.
pub const NOTES_SIZE: usize = 4096;

/// Lets one of two processes copy a message by itself, while the other is outside MPI.
///
/// - **Ownership.** It lasts as long as both processes.
/// - **Progress.** A copy is complete when it returns.
/// - **Errors.** A copy may always be refused, and may then have moved some of its bytes. The pml
///   sends frames instead.
///
/// # Safety
/// Notes are [`NOTES_SIZE`] bytes that start as zeros, are aligned to 64 and never move.
#[interface]
#[allow(unsafe_code, reason = "a pml relies on it")]
pub unsafe trait Neighbour {
    /// Memory that both processes have mapped, for the pml's own use.
    fn own_notes(&self) -> SpanMut<'_>;

    /// What the other process has as its own notes. They may be missing until it has asked for
    /// those, or has sent a frame.
    fn their_notes(&self) -> Option<SpanMut<'_>>;

    /// Fills `room` from an address of the other process, and says whether it could.
    ///
    /// # Safety
    /// That process has offered those bytes, and does not change them meanwhile.
    #[unsafe_to_call]
    fn read(&self, room: SpanMut<'_>, address: usize) -> bool;

    /// Writes `data` at an address of the other process, and says whether it could.
    ///
    /// # Safety
    /// That process has offered those bytes for this.
    #[unsafe_to_call]
    fn write(&self, data: Span<'_>, address: usize) -> bool;

    /// Counts a use of a buffer that the other process may copy. Returns true if such copies have
    /// just become quicker.
    fn note_use(&self, _buffer: Span<'_>) -> bool {
        false
    }
}
