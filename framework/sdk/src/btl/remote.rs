//! Access to another process's memory, for transports that have it.

use crate::pml::Completer;
use crate::{OperationKind, Primitive, ProcessId, Result, Span, SpanMut, interface, plain};

/// Puts, gets and atomics on registered memory.
///
/// - It reaches every process that its btl reaches, and this process too.
/// - Nothing blocks and nothing is refused for lack of room: the btl queues what must wait, and
///   splits what is too long. It finishes operations from its own [`Progress`](crate::Progress).
/// - Local memory need not be registered. It stays valid until the completer is used.
/// - An operation completes when its effect is visible at the target and its result is here.
///   Operations that are in flight together take effect in any order.
/// - The target may have to run progress meanwhile.
/// - Atomics are atomic for each element, and only against other atomics of the same btl.
#[interface]
pub trait Remote {
    /// Lets other processes reach `memory` while the result lives.
    ///
    /// # Safety
    /// The caller keeps it valid so long. Others write to it only if it is writable.
    #[unsafe_to_call]
    fn register(&self, memory: Span<'_>) -> Result<RegistrationHandle>;

    /// The size from which a get beats frames, in bytes.
    fn least_worthwhile(&self) -> usize;

    /// Writes `data` at `target`.
    ///
    /// # Safety
    /// The caller keeps the local memory valid until the completer is used, and the place is one
    /// that its owner has offered for this.
    #[unsafe_to_call]
    fn put(&self, data: Span<'_>, target: &Place, completer: Completer);

    /// Fills `data` from `source`.
    ///
    /// # Safety
    /// The caller keeps the local memory valid until the completer is used, and the place is one
    /// that its owner has offered for this.
    #[unsafe_to_call]
    fn get(&self, data: SpanMut<'_>, source: &Place, completer: Completer);

    /// Whether [`accumulate`](Remote::accumulate) can do `operation` on `primitive`.
    fn can_accumulate(&self, operation: OperationKind, primitive: Primitive) -> bool;

    /// Combines the elements of `operand` into those at `target`, and leaves their former values in
    /// `former` unless that is empty. `NO_OP` has an empty operand.
    ///
    /// # Safety
    /// The caller keeps the local memory valid until the completer is used, and the place is one
    /// that its owner has offered for this.
    #[unsafe_to_call]
    fn accumulate(
        &self,
        operation: OperationKind,
        primitive: Primitive,
        operand: Span<'_>,
        former: SpanMut<'_>,
        target: &Place,
        completer: Completer,
    );

    /// Whether [`compare_and_swap`](Remote::compare_and_swap) takes `primitive`.
    fn can_compare_and_swap(&self, primitive: Primitive) -> bool;

    /// Writes the one element `new` at `target` if that holds `expected`, and leaves what it held
    /// in `former`.
    ///
    /// # Safety
    /// The caller keeps the local memory valid until the completer is used, and the place is one
    /// that its owner has offered for this.
    #[unsafe_to_call]
    fn compare_and_swap(
        &self,
        primitive: Primitive,
        new: Span<'_>,
        expected: Span<'_>,
        former: SpanMut<'_>,
        target: &Place,
        completer: Completer,
    );

    /// Whether it reaches the memory of `process`, which has the same btl. Processes that reach a
    /// third also reach each other.
    #[since(1)]
    fn reaches(&self, _process: ProcessId) -> bool {
        true
    }

    /// As [`register`](Remote::register), for memory that others only get from, and not for long.
    /// The btl may keep the registration for the next time.
    ///
    /// # Safety
    /// The caller keeps it valid while the result lives.
    #[since(1)]
    #[unsafe_to_call]
    fn register_for_gets(&self, memory: Span<'_>) -> Result<RegistrationHandle> {
        // SAFETY: the caller has promised as much.
        #[allow(unsafe_code, unused_unsafe)]
        unsafe {
            self.register(memory)
        }
    }
}

/// Memory that other processes may reach.
///
/// - **Ownership.** Dropping it withdraws the access. The memory stays valid until then.
#[interface]
pub trait Registration {
    /// What they need to do so.
    fn key(&self) -> Key;
}

/// Names registered memory. Only its btl knows what the words mean, and they travel as they are.
#[plain]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Key(pub [u64; 4]);

/// A position in the registered memory of some process.
#[plain]
#[derive(Clone, Copy, Debug)]
pub struct Place {
    /// Whose memory it is.
    pub process: ProcessId,
    /// The key of its registration.
    pub key: Key,
    /// The distance from the start of that registration, in bytes.
    pub offset: u64,
}
