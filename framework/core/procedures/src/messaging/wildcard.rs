//! Receives from any source, in a job where the sender that the program has in mind may die.
#![allow(unsafe_code)]

use tessera_engine::Communicator;
use tessera_sdk::pml::{ANY_SOURCE, Completion, Envelope};
use tessera_sdk::{BufferMut, Result, until};

/// Dropping it waits until the pml has let go of it.
struct Receive<'a> {
    comm: &'a Communicator,
    completion: Completion,
}

impl Drop for Receive<'_> {
    fn drop(&mut self) {
        if !self.completion.is_done() {
            tessera_sdk::Communicator::abandon(self.comm, &self.completion);
        }
    }
}

/// It fails if no message has matched and a death has not been acknowledged.
pub(super) async fn receive(
    comm: &Communicator,
    buffer: &BufferMut<'_>,
    tag: i32,
) -> (Envelope, Result<()>) {
    let Receive { completion, .. } = &Receive { comm, completion: Completion::new() };
    // SAFETY: the completion stays in place, and is done before the buffer's borrow ends.
    unsafe {
        comm.guarded_channel_for(buffer).receive(buffer, ANY_SOURCE, tag, completion.begin())
    };
    let mut stall = Ok(());
    until(|| {
        stall = comm.check_source(ANY_SOURCE);
        completion.is_done() || stall.is_err()
    })
    .await;
    if !completion.is_done() {
        comm.cancel(completion);
        until(|| completion.is_done()).await;
    }
    let outcome = if completion.was_cancelled() { stall } else { completion.take_result() };
    (completion.envelope(), outcome)
}
