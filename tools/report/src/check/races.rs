//! Messages that went well only by their timing: wildcards, ready sends, and sends whose requests were freed.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use tessera_hook_records::check::{Kind, Mode, OperationId, SiteId};

use super::findings::Findings;
use super::job::Call;
use super::messages::{End, Inbox};
use super::order::{Certainty, Order};

/// A receive is compared with so many that were complete before it.
const RECENT: usize = 32;

#[derive(Default)]
pub struct Races {
    recent: FxHashMap<Inbox, VecDeque<Received>>,
    /// By inbox and the sender that a wildcard could have robbed: the receive that would then be left, and
    /// the calls to show. A later wildcard that takes from the same sender could make up for it.
    suspects: BTreeMap<(Inbox, u32), (OperationId, [Call; 4])>,
    /// By rank, the sends whose requests were freed, and where.
    freed: FxHashMap<u32, Vec<(Rc<End>, SiteId)>>,
}

struct Received {
    receive: Rc<End>,
    /// The first operation that may have been chosen by looking at its status.
    informs_from: OperationId,
}

impl Races {
    pub fn note_match(
        &self,
        order: &Order,
        findings: &mut Findings<'_>,
        send: &End,
        receive: &End,
    ) {
        if send.message.mode == Mode::Ready
            && order.certainty == Certainty::Full
            && !send.start.follows(receive.rank(), receive.start.count)
        {
            let text =
                "A ready send starts, though nothing ensures that its receive has been posted.";
            findings.add(Kind::EarlyReadySend, &[send.call(), receive.call()], text.into());
        }
    }

    /// A receive is complete, in a rank that uses wildcards.
    pub fn note_receive(&mut self, receive: Rc<End>, informs_from: OperationId) {
        let (inbox, new) = (receive.inbox(), Received { receive, informs_from });
        let recent = self.recent.entry(inbox).or_default();
        let makes_up_for = |it: &End, sender, left| {
            it.message.peer.is_none() && it.peer == sender && it.operation > left
        };
        let robbed = (inbox, new.receive.peer);
        if self
            .suspects
            .get(&robbed)
            .is_some_and(|&(left, _)| makes_up_for(&new.receive, robbed.1, left))
        {
            self.suspects.remove(&robbed);
        }
        for (wildcard, Received { receive: named, .. }) in
            recent.iter().flat_map(|old| [(old, &new), (&new, old)])
        {
            if let Some(calls) = wildcard.could_rob(named)
                && !recent.iter().any(|it| makes_up_for(&it.receive, named.peer, named.operation))
            {
                self.suspects.insert((inbox, named.peer), (named.operation, calls));
            }
        }
        recent.push_back(new);
        recent.drain(..recent.len().saturating_sub(RECENT));
    }

    pub fn note_freed(&mut self, order: &Order, send: Rc<End>, site: SiteId) {
        let freed = self.freed.entry(send.rank()).or_default();
        if freed.len() == freed.capacity() {
            freed.retain(|(send, _)| !is_known_to_have_arrived(order, send));
            freed.reserve(freed.len());
        }
        freed.push((send, site));
    }

    /// A rank has come to the end of MPI.
    pub fn note_end(&mut self, order: &Order, findings: &mut Findings<'_>, rank: u32) {
        if order.certainty != Certainty::Full {
            return;
        }
        for (send, site) in self.freed.remove(&rank).into_iter().flatten() {
            if !is_known_to_have_arrived(order, &send) {
                let text = "A send's request is freed while it is active, and nothing later tells that the message has arrived.";
                findings.add(Kind::FreedRequest, &[send.call(), (rank, site)], text.into());
            }
        }
        for (&(_, robbed), (_, calls)) in self.suspects.range(((rank, 0), 0)..((rank + 1, 0), 0)) {
            let text = format!(
                "A receive from any source took the message of rank {}, but could have taken that of rank {robbed}. \
                 The later receive from rank {robbed} would then never end.",
                calls[2].0
            );
            findings.add(Kind::WildcardRace, calls, text);
        }
    }
}

impl Received {
    /// Whether this has a wildcard that could have taken the message of a later receive from one rank.
    fn could_rob(&self, named: &End) -> Option<[Call; 4]> {
        let (own, taken, other) =
            (&self.receive, self.receive.partner.get()?, named.partner.get()?);
        let could = own.message.peer.is_none()
            && named.message.peer.is_some_and(|peer| peer != own.peer)
            && (own.operation..self.informs_from).contains(&named.operation)
            && own.takes_tag(named.tag)
            && !other.start.follows(own.peer, taken.start.count);
        could.then(|| [own.call(), named.call(), taken.call, other.call])
    }
}

fn is_known_to_have_arrived(order: &Order, send: &End) -> bool {
    send.partner
        .get()
        .is_some_and(|receive| order.now(send.rank()).follows(send.peer, receive.end.get()))
}
