//! Pairs each send with the receive that took it.
//!
//! The records say what every wildcard has matched. So the messages of one sender, communicator and tag go
//! to their receives in order.

use std::cell::{Cell, OnceCell};
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use tessera_hook_records::check::{Amount, Kind, Message, Mode, OperationId};

use super::findings::Findings;
use super::job::{Call, Job};
use super::order::Moment;
use super::signature;

/// A receiver and its context.
pub type Inbox = (u32, u32);

#[derive(Default)]
pub struct Messages {
    /// By inbox, sender and tag: sends that wait for receives, or receives that wait for sends.
    queues: FxHashMap<(Inbox, u32, i32), VecDeque<Rc<End>>>,
    /// Those in which an operation may or may not have taken a message, so that later pairs are guesses.
    pub uncertain: FxHashSet<Inbox>,
}

/// A send or a receive.
pub struct End {
    pub is_send: bool,
    pub operation: OperationId,
    /// As the program gave it.
    pub message: Message,
    /// The other rank and the tag, whatever wildcards it has.
    pub peer: u32,
    pub tag: i32,
    pub start: Moment,
    pub partner: OnceCell<Partner>,
    /// The count of a receive's rank when that was complete.
    pub end: Rc<Cell<u64>>,
}

pub struct Partner {
    pub call: Call,
    pub data: Option<Amount>,
    pub start: Moment,
    pub end: Rc<Cell<u64>>,
}

impl End {
    pub fn rank(&self) -> u32 {
        self.start.rank
    }

    pub fn call(&self) -> Call {
        (self.rank(), self.message.site)
    }

    pub fn inbox(&self) -> Inbox {
        (if self.is_send { self.peer } else { self.rank() }, self.message.context)
    }

    /// Whether this receive's tag lets it take a message with another.
    pub fn takes_tag(&self, tag: i32) -> bool {
        self.message.tag.map_or(tag >= 0, |own| own == tag)
    }

    fn meet(&self, other: &Self) {
        self.partner.get_or_init(|| Partner {
            call: other.call(),
            data: other.message.data,
            start: other.start.clone(),
            end: other.end.clone(),
        });
    }
}

impl Messages {
    /// Gives the send and the receive, if the other end is there already.
    pub fn post(&mut self, end: &Rc<End>) -> Option<[Rc<End>; 2]> {
        let key = (end.inbox(), if end.is_send { end.rank() } else { end.peer }, end.tag);
        let mut entry = match self.queues.entry(key) {
            Entry::Occupied(entry) => entry,
            vacant => vacant.insert_entry(VecDeque::new()),
        };
        let (queue, mut pair) = (entry.get_mut(), None);
        while end.is_send
            && let Some(probe) = queue.pop_front_if(|it| it.message.mode == Mode::Peek)
        {
            probe.meet(end);
        }
        match queue.front().filter(|other| other.is_send != end.is_send) {
            None => queue.push_back(end.clone()),
            Some(send) if end.message.mode == Mode::Peek => end.meet(send),
            Some(other) => {
                end.meet(other);
                other.meet(end);
                pair = queue.pop_front().map(|other| {
                    if end.is_send { [end.clone(), other] } else { [other, end.clone()] }
                });
            }
        }
        if queue.is_empty() {
            entry.remove();
        }
        pair
    }

    pub fn unmatched_sends(&self) -> impl Iterator<Item = &Rc<End>> {
        self.queues.values().flatten().filter(|end| end.is_send)
    }

    pub fn report_unreceived(&self, job: &Job, findings: &mut Findings<'_>) {
        let is_lost = |send: &&Rc<End>| {
            send.tag >= 0
                && job.rank(send.peer).has_ended
                && !self.uncertain.contains(&send.inbox())
        };
        let mut lost: Vec<_> = self.unmatched_sends().filter(is_lost).collect();
        lost.sort_by_key(|send| (send.rank(), send.operation));
        for send in lost {
            let (peer, tag, scope) = (
                send.peer,
                send.tag,
                &job.scopes[job.scope_of(send.rank(), send.message.scope)].name,
            );
            findings.add(
                Kind::UnreceivedMessage,
                &[send.call()],
                format!("A message to rank {peer} with tag {tag} on {scope} is never received."),
            );
        }
    }
}

/// Compares what a receive has matched with what the call at `receive` has room for.
pub fn compare_types(
    job: &Job,
    findings: &mut Findings<'_>,
    send: &Partner,
    receive: Call,
    room: Option<Amount>,
) -> Option<()> {
    let data = |(rank, _): Call, amount: Amount| (job.datatype(rank, amount), amount.count);
    let (kind, text) =
        signature::compare(data(send.call, send.data?), data(receive, room?), false)?;
    findings.add(kind, &[send.call, receive], format!("A message is {text}."));
    Some(())
}
