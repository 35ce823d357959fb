//! What is unfinished, for a report on a hang.

use tessera_matching::Key;
use tessera_sdk::pml::{Unfinished, UnfinishedKind};

use crate::Ob1;
use crate::outbox::{Ordered, Send};

pub fn unfinished(pml: &Ob1, limit: usize) -> Vec<Unfinished> {
    let mut entries = sends(pml, limit);

    let (queues, accepted) = (pml.contexts.all(), pml.accepted.borrow());
    let unmatched = queues.iter().flat_map(|queues| {
        let posted = queues.posted.borrow();
        Vec::from_iter(posted.iter().take(limit).map(|(pattern, it)| (pattern, it.buffer.size())))
    });
    let matched = accepted.iter().map(|(_, (receive, _))| (receive.key, receive.size));
    let fetches = pml.fetches.borrow();
    let fetched = fetches.iter().map(|fetch| (fetch.receive.key, fetch.receive.size));
    let copying = pml.copying.borrow();
    let taken_in = copying.iter().filter_map(|peer| pml.direct(peer)).flat_map(|direct| {
        Vec::from_iter(direct.intakes.borrow().iter().map(|it| (it.receive.key, it.receive.size)))
    });
    let receives = unmatched.chain(matched).chain(fetched).chain(taken_in).take(limit);
    entries.extend(receives.map(|(key, size)| entry(UnfinishedKind::RECEIVE, key, size)));

    let messages = queues.iter().flat_map(|queues| {
        let unexpected = queues.unexpected.borrow();
        Vec::from_iter(unexpected.iter().take(limit).map(|(key, it)| (key, it.envelope(key).size)))
    });
    entries.extend(
        messages.take(limit).map(|(key, size)| entry(UnfinishedKind::UNEXPECTED, key, size)),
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
    for direct in pml.copying.borrow().iter().filter_map(|peer| pml.direct(peer)) {
        let deliveries = direct.deliveries.borrow();
        entries.extend(deliveries.iter().take(limit - entries.len()).map(|it| outbound(&it.send)));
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
