//! The ranks that perform one call, and the messages between them.

use std::cell::Cell;

use tessera_sdk::coll::{Call, Kind};
use tessera_sdk::pml::Envelope;
use tessera_sdk::{
    Batch, Buffer, BufferMut, CommunicatorHandle, Error, ErrorClass, Permission, Result, error,
};

/// The settings that some algorithms take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tuning {
    /// The bytes in each step of a pipeline, or zero for no pipeline.
    pub segment: usize,
    /// The number of chains, the radix of a tree, or the number of peers served at once.
    pub fanout: usize,
}

impl Tuning {
    pub const DEFAULT: Self = Self { segment: 0, fanout: 4 };
}

/// One rank's view of a call.
///
/// A message of the wrong size is noted, and the rank goes on with its part so that the others
/// finish. After any other failure, such as a peer that cannot be reached, it waits for nobody.
pub struct Team<'a> {
    pub rank: usize,
    /// The number of ranks that messages can go to.
    pub size: usize,
    pub tuning: Tuning,
    pub communicator: &'a CommunicatorHandle,
    pub tag: i32,
    /// Whether it is the root of a scatter in place, which leaves its own block where it is.
    pub scatters_in_place: bool,
    /// Ranks pass on what they receive, so a short message would spoil others' results unseen.
    needs_exact_sizes: bool,
    has_failed: Cell<bool>,
    has_given_up: Cell<bool>,
    failure: Cell<Option<Error>>,
}

impl<'a> Team<'a> {
    pub fn new(call: &Call<'a>) -> Self {
        Self {
            rank: call.communicator.rank(),
            size: call.communicator.peer_count(),
            tuning: Tuning::DEFAULT,
            communicator: call.communicator,
            tag: call.tag,
            scatters_in_place: call.is_in_place
                && matches!(call.kind, Kind::SCATTER | Kind::SCATTERV),
            needs_exact_sizes: call.kind == Kind::BCAST || call.operation.is_some(),
            has_failed: Cell::new(false),
            has_given_up: Cell::new(false),
            failure: Cell::new(None),
        }
    }

    /// The call's result: the first failure, or else what the algorithm returned.
    pub fn outcome(&self, returned: Result<()>) -> Result<()> {
        self.failure.take().map_or(returned, Err)
    }

    /// The rank `distance` above this one, round a ring. The distance is at most the size.
    pub fn after(&self, distance: usize) -> usize {
        self.wrap(self.rank + distance)
    }

    /// The rank `distance` below this one, round a ring. The distance is at most the size.
    pub fn before(&self, distance: usize) -> usize {
        self.wrap(self.rank + self.size - distance)
    }

    /// A rank below twice the size, taken round the ring.
    pub fn wrap(&self, rank: usize) -> usize {
        if rank < self.size { rank } else { rank - self.size }
    }

    /// Every other rank, starting with the next so that no rank is everyone's first.
    pub fn others(&self) -> impl DoubleEndedIterator<Item = usize> {
        (1..self.size).map(|distance| self.after(distance))
    }

    /// The powers of two below the size.
    pub fn doublings(&self) -> impl DoubleEndedIterator<Item = usize> + use<> {
        (0..self.size.next_power_of_two().ilog2()).map(|step| 1 << step)
    }

    pub async fn send(&self, buffer: Buffer<'_, impl Permission>, to: usize) {
        if self.has_given_up.get() {
            return;
        }
        self.note(self.communicator.send(self.outgoing(buffer), to, self.tag).await);
    }

    pub async fn receive(&self, buffer: BufferMut<'_>, from: usize) {
        if self.has_given_up.get() {
            return;
        }
        self.note_received(self.communicator.receive(buffer, from, self.tag).await, &buffer);
    }

    pub async fn exchange(
        &self,
        send: Buffer<'_, impl Permission>,
        to: usize,
        receive: BufferMut<'_>,
        from: usize,
    ) {
        if self.has_given_up.get() {
            return;
        }
        let exchange = self.communicator.exchange(self.outgoing(send), to, receive, from, self.tag);
        self.note_received(exchange.await, &receive);
    }

    pub async fn finish(&self, batch: &mut Batch<'_>) {
        if self.has_given_up.get() {
            return batch.abandon();
        }
        self.note(batch.finish().await);
    }

    /// Copies within this rank, unless the data is in place already.
    pub fn copy(&self, from: Buffer<'_, impl Permission>, to: BufferMut<'_>) {
        if !is_same_memory(from.as_read_only(), &to) {
            self.note(to.copy_from(from.as_read_only()));
        }
    }

    /// What to send for `buffer`: after a failure nothing, which fails the receiver in its turn.
    pub fn outgoing<'b>(&self, buffer: Buffer<'b, impl Permission>) -> Buffer<'b> {
        if self.needs_exact_sizes && self.has_failed.get() {
            *Buffer::EMPTY
        } else {
            buffer.read_only()
        }
    }

    /// Keeps the first failure for the end of the call.
    #[inline]
    pub fn note(&self, result: Result<()>) {
        if let Err(error) = result {
            self.note_failure(error);
        }
    }

    #[cold]
    fn note_failure(&self, error: Error) {
        let is_mismatch =
            [ErrorClass::TRUNCATE, ErrorClass::NOT_SAME, ErrorClass::TYPE].contains(&error.class());
        self.has_given_up.update(|has_given_up| has_given_up || !is_mismatch);
        if !self.has_failed.replace(true) {
            self.failure.set(Some(error));
        }
    }

    fn note_received(&self, received: Result<Envelope>, buffer: &Buffer<'_>) {
        self.note(received.and_then(|Envelope { source, size, .. }| {
            let expected = buffer.size();
            if self.needs_exact_sizes && size != expected {
                return Err(error!(
                    NOT_SAME,
                    "rank {source} sent {size} bytes where {expected} were expected, \
                     so the ranks' counts or datatypes do not match"
                ));
            }
            Ok(())
        }));
    }
}

/// Whether both start with the same element. `MPI_BOTTOM` makes equal addresses too weak a test.
pub fn is_same_memory(left: &Buffer<'_>, right: &Buffer<'_>) -> bool {
    let datatype = |buffer: &Buffer<'_>| buffer.datatype().map(std::ptr::from_ref);
    left.address() == right.address() && datatype(left) == datatype(right)
}
