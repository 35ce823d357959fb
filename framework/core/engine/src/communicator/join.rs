//! Communicators between processes that have none in common yet.
//!
//! They are made on the first worker, which is the one that every process has.

use std::cell::Cell;
use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::FxHasher;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tessera_arguments::CommId;
use tessera_sdk::pml::ANY_SOURCE;
use tessera_sdk::{ProcessId, Result, batch, error, fail};

use super::create::{ContextPair, Role, of_group};
use super::exchange::{Incoming, Outgoing, allgather, broadcast, bruck, swap_any_length};
use super::{Communicator, Context, Members, foreign};
use crate::runs::Runs;
use crate::{Errhandler, Group, Shared, Worker, WorkerRef, library};

/// What a leader sends for a group that a fault has stopped.
const EXCUSE: &[u8] = &[];

/// One process, as a leader introduces it to the other group.
#[derive(Serialize, Deserialize)]
struct Member {
    job: u64,
    rank: u32,
    context: u32,
}

impl Member {
    fn process(&self) -> ProcessId {
        ProcessId { job: self.job, rank: self.rank }
    }
}

/// Makes an intercommunicator between the ranks of `parent` and another group that does the same.
///
/// Only the `leader` calls `swap`, which gives the other leader some bytes and returns its bytes.
/// If that fails, every rank of `parent` gets the error.
pub fn join(
    parent: &Rc<Communicator>,
    leader: usize,
    swap: impl FnMut(&[u8]) -> Result<Vec<u8>>,
) -> Result<CommId> {
    let (worker, tag) = (parent.worker, parent.next_creation_tag());
    let across = parent.child_context(tag, Role::Across)?;
    let within = parent.child_context(tag, Role::Within)?;
    let pairs = worker.block_on(allgather(
        parent,
        tag,
        ContextPair { across: across.id(), within: within.id() },
    ))?;
    let outcome =
        if parent.rank == leader { introduce(&parent.group, &pairs, swap) } else { Ok(Vec::new()) };
    let (theirs, cards): (Vec<Member>, Vec<Vec<u8>>) =
        decode(&worker.block_on(broadcast(parent, leader, tag, outcome))?)?;

    let group = Group::new(theirs.iter().map(Member::process), parent.group.session().cloned());
    let remote = Members { group, contexts: theirs.iter().map(|member| member.context).collect() };
    let members =
        Members { group: parent.group.clone(), contexts: pairs.project(|pair| pair.within).into() };
    let errhandler = parent.errhandler.get();
    worker.visit(WorkerRef::FIRST, |first| {
        for (member, card) in theirs.iter().zip(&cards) {
            foreign::connect(first, member.process(), card)?;
        }
        let local = Communicator::intra(first, within, members, errhandler)?;
        Communicator::inter(across, local, remote)?.register_here()
    })
}

/// Runs a creation in which this process may be a leader, and so swap with another that waits for it.
/// If a fault stops it before that, the other still gets an answer.
pub fn with_answer<T>(
    is_leader: bool,
    swap: impl Fn(&[u8]) -> Result<Vec<u8>>,
    create: impl FnOnce(&dyn Fn(&[u8]) -> Result<Vec<u8>>) -> Result<T>,
) -> Result<T> {
    let owes_answer = Cell::new(is_leader);
    let outcome = create(&|bytes| {
        owes_answer.set(false);
        swap(bytes)
    });
    if owes_answer.get() && outcome.as_ref().is_err_and(|error| error.class().is_fault()) {
        _ = swap(EXCUSE);
    }
    outcome
}

/// The leaders' part: they swap members, and then addresses if more than one job is involved.
fn introduce(
    group: &Group,
    pairs: &Runs<ContextPair>,
    mut swap: impl FnMut(&[u8]) -> Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let member = |(ProcessId { job, rank }, pair): (_, ContextPair)| Member {
        job,
        rank,
        context: pair.across,
    };
    let ours: Vec<_> = group.processes().zip(pairs.iter()).map(member).collect();
    let answer = swap(&encode(&ours)?)?;
    if answer == EXCUSE {
        fail!(PROC_FAILED, "the other group has lost a rank, or its communicator");
    }
    let theirs: Vec<Member> = decode(&answer)?;
    if theirs.is_empty() {
        fail!(OTHER, "the other leader's message is not a group");
    }
    if let Some(member) = theirs.iter().find(|member| group.contains(member.process())) {
        fail!(COMM, "the two groups must not overlap, but world rank {} is in both", member.rank);
    }
    let mut cards: Vec<Vec<u8>> = Vec::new();
    if ours.iter().chain(&theirs).any(|member| member.job != ours[0].job) {
        let library = library::get()?;
        let our_cards = group
            .processes()
            .map(|process| library.card(process)?.to_bytes())
            .collect::<Result<Vec<_>>>()?;
        cards = decode(&swap(&encode(&our_cards)?)?)?;
    }
    encode(&(theirs, cards))
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_allocvec(value).map_err(|cause| error!(INTERN, "cannot encode a group: {cause}"))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes)
        .map_err(|_| error!(OTHER, "the other leader's message is not a group"))
}

/// Makes a communicator of a group, with no parent. `label` tells concurrent calls apart.
pub fn from_group(
    first: &'static Worker,
    group: &Shared<Group>,
    label: &str,
    errhandler: Shared<Errhandler>,
) -> Result<Rc<Communicator>> {
    let link = Link::new(first, group.clone(), label)?;
    let gather = async |introduction| {
        bruck(link.outgoing.rank, group.size(), introduction, async |outgoing, incoming| {
            link.transfer(outgoing, incoming).await
        })
        .await
    };
    let context = Context::allocate(first, None)?;
    let making = of_group(first, context, group.clone(), errhandler, gather);
    first.block_on(link.outgoing.unless_hopeless(|_| true, making))
}

/// Makes an intercommunicator of two groups, with no parent. Only the leader calls `remote_leader`.
pub fn between_groups(
    first: &'static Worker,
    local: &Shared<Group>,
    leader: usize,
    remote_leader: impl Fn() -> Result<ProcessId>,
    label: &str,
    errhandler: Shared<Errhandler>,
) -> Result<CommId> {
    let swap = |bytes: &[u8]| {
        let (ours, theirs) = (local.process(leader), remote_leader()?);
        let link = Link::new(first, Group::new([ours.min(theirs), ours.max(theirs)], None), label)?;
        let other = usize::from(theirs > ours);
        swap_any_length(bytes, |outgoing, incoming| {
            let transfer = link.transfer(Some((outgoing, other)), Some((incoming, other)));
            first.block_on(link.outgoing.unless_hopeless(|_| true, transfer))
        })
    };
    with_answer(local.rank() == Some(leader), swap, |swap| {
        join(&from_group(first, local, label, errhandler)?, leader, swap)
    })
}

/// Waits until the members that this one exchanges with have initialised MPI: those at a distance of
/// a power of two. After the exchange all have, so no component's look-up waits for one.
fn await_partners(first: &Worker, group: &Group) -> Result<()> {
    let (library, size) = (library::get()?, group.size());
    let Some(rank) = group.rank() else { return Ok(()) };
    let distances = (0..).map(|power| 1 << power).take_while(|&distance| distance < size);
    let partners = distances.flat_map(|distance| [rank + distance, rank + size - distance]);
    let partners = partners.map(|partner| group.process(partner % size));
    let unknown: Vec<_> = partners.filter(|&process| library.may_wait_for(process)).collect();
    if unknown.is_empty() { Ok(()) } else { first.wait_for_call(|| library.fetch_cards(&unknown)) }
}

/// Carries messages within a group on the context that every process always has.
///
/// That context has no agreed ranks, so a tag made from the label, the group and the sender stands
/// in for them.
struct Link {
    outgoing: Rc<Communicator>,
    identity: FxHasher,
}

impl Link {
    fn new(first: &'static Worker, group: Shared<Group>, label: &str) -> Result<Self> {
        await_partners(first, &group)?;
        let mut identity = FxHasher::default();
        label.hash(&mut identity);
        group.processes().for_each(|process| process.hash(&mut identity));
        let members = Members::all_on(group, &Context::BOOTSTRAP);
        Ok(Self {
            outgoing: Communicator::intra(
                first,
                Context::allocate(first, None)?,
                members,
                Errhandler::fatal(),
            )?,
            identity,
        })
    }

    fn tag_of(&self, sender: usize) -> i32 {
        let mut hasher = self.identity.clone();
        sender.hash(&mut hasher);
        hasher.finish() as i32 & self.outgoing.max_tag
    }

    async fn transfer(&self, outgoing: Outgoing<'_>, incoming: Incoming<'_>) -> Result<()> {
        let (sender, receiver) =
            (self.outgoing.to_handle(), Communicator::bootstrap(self.outgoing.worker)?.to_handle());
        let send = batch!(sender, 1, self.tag_of(self.outgoing.rank));
        if let Some((buffer, to)) = outgoing {
            send.send(buffer, to);
        }
        send.check_started()?;
        if let Some((buffer, from)) = incoming {
            receiver.receive_matching(buffer, ANY_SOURCE, self.tag_of(from)).await?;
        }
        send.finish().await
    }
}
