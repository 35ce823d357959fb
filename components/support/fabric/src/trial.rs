//! Finds out whether an endpoint works. Providers leave much until their first message.

use std::time::{Duration, Instant};

use tessera_sdk::{Result, error, fail};

use crate::{Block, Endpoint, Memory, Queue, Work};

const PATIENCE: Duration = Duration::from_secs(10);
/// Between polls, since a host's ranks all try at once, and may outnumber its cores.
pub const PAUSE: Duration = Duration::from_micros(100);
const MESSAGE_SIZE: usize = 8;

/// Has a new endpoint send a message to itself.
pub fn send_to_itself(endpoint: Endpoint) -> Result<Endpoint> {
    let to = endpoint.insert(&endpoint.name()?)?;
    let mut unstarted = vec![
        Work::Send { to, tag: None, data: Memory::Owned(Block::new(MESSAGE_SIZE)) },
        Work::Receive { room: Block::new(MESSAGE_SIZE) },
    ];
    let (mut queue, mut unfinished, start) =
        (Queue::new(endpoint), unstarted.len(), Instant::now());
    while unfinished > 0 {
        if let Some(work) = unstarted.pop() {
            unstarted.extend(queue.start(work, ())?.map(|(refused, ())| refused));
        }
        queue.poll()?;
        match queue.take().map(|finished| finished.result) {
            Some(Ok(_)) => unfinished -= 1,
            Some(Err(failure)) => fail!(OTHER, "a message to itself has failed: {failure}"),
            None if start.elapsed() > PATIENCE => {
                fail!(OTHER, "a message to itself has not arrived in {} s", PATIENCE.as_secs())
            }
            None => std::thread::sleep(PAUSE),
        }
    }
    queue.into_endpoint().ok_or_else(|| error!(INTERN, "an operation has finished twice"))
}
