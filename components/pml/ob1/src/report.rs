//! What is unfinished, for a report on a hang.

use tessera_matching::Key;
use tessera_sdk::pml::{Unfinished, UnfinishedKind};

use crate::Ob1;
use crate::outbox::{Ordered, Send};

pub fn unfinished(pml: &Ob1, limit: usize) -> Vec<Unfinished> {
    let mut entries = sends(pml, limit);

    let (posted, accepted) = (pml.queues.posted.borrow(), pml.accepted.borrow());
    let unmatched = posted.iter().map(|(pattern, receive)| (pattern, receive.buffer.size()));
    let matched = accepted.iter().map(|(_, receive)| (receive.key, receive.size));
    let fetches = pml.fetches.borrow();
    let fetched = fetches.iter().map(|fetch| (fetch.receive.key, fetch.receive.size));
    let receives = unmatched.chain(matched).chain(fetched).take(limit);
    entries.extend(receives.map(|(key, size)| entry(UnfinishedKind::RECEIVE, key, size)));

    let unexpected = pml.queues.unexpected.borrow();
    entries.extend(
        unexpected.iter().take(limit).map(|(key, message)| {
            entry(UnfinishedKind::UNEXPECTED, key, message.envelope(key).size)
        }),
    );
    entries
}

fn sends(pml: &Ob1, limit: usize) -> Vec<Unfinished> {
    let offered = pml.offered.borrow();
    let mut entries: Vec<_> =
        offered.iter().take(limit).map(|(_, it)| outbound(&it.send)).collect();
    for peer in pml.backlogged.borrow().iter() {
        let outbox = peer.outbox.borrow();
        let eager = outbox.in_order.iter().filter_map(|entry| match entry {
            Ordered::Eager(send) => Some(send),
            _ => None,
        });
        let accepted = outbox.accepted.iter().map(|accepted| &accepted.send);
        let waiting = eager.chain(accepted).chain(&outbox.unflushed);
        entries.extend(waiting.take(limit - entries.len()).map(outbound));
    }
    entries
}

fn outbound(send: &Send) -> Unfinished {
    entry(UnfinishedKind::SEND, send.label.as_sent(), send.size)
}

fn entry(kind: UnfinishedKind, key: Key, size: usize) -> Unfinished {
    Unfinished {
        kind,
        context: key.context,
        peer: key.source,
        tag: key.tag,
        size,
        ..Default::default()
    }
}
