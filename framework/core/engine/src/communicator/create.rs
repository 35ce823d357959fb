//! The ways to make one communicator from another. Each takes one exchange.
//!
//! The result has its parent's error handler, and no handle, attribute, hint or topology yet. It is on
//! its parent's worker, and may move to another as it is [registered](Communicator::register).

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use tessera_sdk::{Result, error};

use super::exchange::{allgather, allgather_both, bruck, transfer};
pub use super::join::{between_groups, from_group, join, with_answer};
use super::placement::Proposal;
use super::{Communicator, Context, Contexts, Joint, Members};
use crate::runs::Runs;
use crate::tags::TagSpace;
use crate::{Errhandler, Group, Shared, Worker};

/// What a context is for. One creation may need the first two.
#[derive(Hash)]
pub(super) enum Role {
    Across,
    Within,
    Private,
}

/// The contexts that a process has chosen for an intercommunicator, and for its local communicator.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ContextPair {
    pub across: u32,
    pub within: u32,
}

/// What a process tells the other members of a new intracommunicator.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Introduction {
    context: u32,
    proposal: Proposal,
}

/// Makes an intracommunicator of `group`, given how to gather a value from each of its members.
pub(super) async fn of_group(
    worker: &'static Worker,
    context: Context,
    group: Shared<Group>,
    errhandler: Shared<Errhandler>,
    allgather: impl AsyncFnOnce(Introduction) -> Result<Runs<Introduction>>,
) -> Result<Rc<Communicator>> {
    let (proposal, _load) = Proposal::new(worker, &group)?;
    let all = allgather(Introduction { context: context.id(), proposal }).await?;
    let members = Members { group, contexts: all.project(|it| it.context).into() };
    let comm = Communicator::intra(worker, context, members, errhandler)?;
    comm.destination.set(Proposal::settle(all.without_repeats().map(|it| it.proposal)));
    Ok(comm)
}

/// Makes a communicator with the same groups.
pub async fn duplicate(parent: &Rc<Communicator>) -> Result<Rc<Communicator>> {
    if !parent.is_inter() {
        let (group, tag) = (parent.group.clone(), parent.next_creation_tag());
        let gather = async |own| allgather(parent, tag, own).await;
        let context = parent.child_context(tag, Role::Within)?;
        let made = of_group(parent.worker, context, group, parent.errhandler.get(), gather).await;
        return made.inspect(|duplicate| duplicate.depend_until_moved(parent));
    }
    let (duplicate, exchange) = start_duplicate(parent)?;
    exchange.await.map(|()| duplicate)
}

/// Makes a communicator with the same groups, which can carry messages once the future has finished.
/// It stays on its parent's worker, since the user gets it before the members could agree on another.
pub fn start_duplicate(
    parent: &Rc<Communicator>,
) -> Result<(Rc<Communicator>, impl Future<Output = Result<()>> + use<>)> {
    let tag = parent.next_creation_tag();
    let awaiting =
        |group: &Shared<Group>| Members { group: group.clone(), contexts: Contexts::default() };
    let mut duplicate = Communicator::intra(
        parent.worker,
        parent.child_context(tag, Role::Within)?,
        awaiting(&parent.group),
        parent.errhandler.get(),
    )?;
    if parent.is_inter() {
        duplicate = Communicator::inter(
            parent.child_context(tag, Role::Across)?,
            duplicate,
            awaiting(parent.peer_group()),
        )?;
    }
    let parent = parent.clone();
    Ok((duplicate.clone(), async move { exchange_contexts(&parent, &duplicate, tag).await }))
}

/// Makes a duplicate of an intracommunicator for the library's own use, by an exchange under `tag`, which
/// need not be in order with any other. There is none unless every member `wants` one and has a context.
pub async fn private_duplicate(
    parent: &Rc<Communicator>,
    tag: i32,
    wants: bool,
) -> Result<Option<Rc<Communicator>>> {
    const REFUSAL: u32 = 0;
    let context = wants.then(|| parent.child_context(tag, Role::Private).ok()).flatten();
    let ids = allgather(parent, tag, context.as_ref().map_or(REFUSAL, Context::id)).await?;
    let Some(context) = context.filter(|_| ids.without_repeats().all(|id| id != REFUSAL)) else {
        return Ok(None);
    };
    let members = Members { group: parent.group.clone(), contexts: ids.into() };
    let duplicate = Communicator::intra(parent.worker, context, members, parent.errhandler.get())?;
    duplicate.is_private.set(true);
    duplicate.serve(parent, Joint::Collectives);
    Ok(Some(duplicate))
}

async fn exchange_contexts(parent: &Rc<Communicator>, new: &Communicator, tag: i32) -> Result<()> {
    let (Some(old_local), Some(new_local)) = (parent.local(), new.local()) else {
        new.peers.contexts.settle(allgather(parent, tag, new.context_id()).await?);
        return Ok(());
    };
    let pair = ContextPair { across: new.context_id(), within: new_local.context_id() };
    let (ours, theirs) = allgather_both(parent, old_local, tag, pair).await?;
    new_local.peers.contexts.settle(ours.project(|pair| pair.within));
    new.peers.contexts.settle(theirs.project(|pair| pair.across));
    Ok(())
}

/// What a process asks for in a split.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Choice {
    color: [u32; 2],
    takes_part: u32,
    key: i32,
    contexts: ContextPair,
    proposal: Proposal,
}

/// Makes a communicator of the ranks that give the same color, in the order of their keys.
pub async fn split(
    parent: &Rc<Communicator>,
    color: Option<u64>,
    key: i32,
) -> Result<Option<Rc<Communicator>>> {
    let tag = parent.next_creation_tag();
    let within = parent.child_context(tag, Role::Within)?;
    let across = parent.is_inter().then(|| parent.child_context(tag, Role::Across)).transpose()?;
    let contexts =
        ContextPair { across: across.as_ref().map_or(0, Context::id), within: within.id() };
    let (proposal, _load) = match color.is_some() && !parent.is_inter() {
        true => Proposal::new(parent.worker, &parent.group)?,
        false => (Proposal::STAY, None),
    };
    let (takes_part, color) = (color.is_some().into(), color.map(bytemuck::cast));
    let choice = Choice { color: color.unwrap_or_default(), takes_part, key, contexts, proposal };
    let (ours, theirs) = match parent.local() {
        None => (allgather(parent, tag, choice).await?, Runs::from_iter([])),
        Some(local) => allgather_both(parent, local, tag, choice).await?,
    };
    let Some(color) = color else { return Ok(None) };

    let members = members_of(&parent.group, &ours, color, |pair| pair.within);
    let local = Communicator::intra(parent.worker, within, members, parent.errhandler.get())?;
    let fellows =
        ours.without_repeats().filter(|choice| choice.takes_part != 0 && choice.color == color);
    local.destination.set(Proposal::settle(fellows.map(|choice| choice.proposal)));
    local.depend_until_moved(parent);
    let Some(across) = across else { return Ok(Some(local)) };
    let remote = members_of(parent.peer_group(), &theirs, color, |pair| pair.across);
    (remote.group.size() > 0).then(|| Communicator::inter(across, local, remote)).transpose()
}

fn members_of(
    group: &Group,
    choices: &Runs<Choice>,
    color: [u32; 2],
    context: fn(ContextPair) -> u32,
) -> Members {
    let fellows =
        choices.iter().zip(0u32..).filter(|(it, _)| it.takes_part != 0 && it.color == color);
    let mut fellows: Vec<_> =
        fellows.map(|(choice, rank)| (choice.key, rank, context(choice.contexts))).collect();
    fellows.sort_unstable();
    Members {
        contexts: fellows.iter().map(|&(_, _, context)| context).collect(),
        group: group.select(fellows.iter().map(|&(_, rank, _)| rank as usize)),
    }
}

/// Makes a communicator of some `ranks` of an intracommunicator. Only they call it.
pub async fn subset(
    parent: &Rc<Communicator>,
    ranks: &[usize],
    tag: i32,
) -> Result<Rc<Communicator>> {
    let own = ranks.iter().position(|&rank| rank == parent.rank);
    let own = own.ok_or_else(|| error!(GROUP, "this process is not in the group"))?;
    // A user may give one tag again and again.
    let context = match TagSpace::GroupCreation.tag(tag as u32) == tag {
        true => Context::allocate(parent.worker, None)?,
        false => parent.child_context(tag, (ranks.len(), ranks.last()))?,
    };
    let (group, handle) = (parent.group.select(ranks.iter().copied()), parent.to_handle());
    let gather = async |introduction| {
        bruck(own, ranks.len(), introduction, async |outgoing, incoming| {
            let outgoing = outgoing.map(|(buffer, to)| (buffer, ranks[to]));
            let incoming = incoming.map(|(buffer, from)| (buffer, ranks[from]));
            transfer(&handle, tag, outgoing, incoming).await
        })
        .await
    };
    let making = of_group(parent.worker, context, group, parent.errhandler.get(), gather);
    let subset = parent.unless_hopeless(|rank| ranks.contains(&rank), making).await?;
    subset.is_private.set(parent.is_private.get());
    Ok(subset)
}

/// Makes an intracommunicator of both groups of an intercommunicator. The one that is `high` comes
/// second.
pub async fn merge(parent: &Rc<Communicator>, high: bool) -> Result<Rc<Communicator>> {
    let local = parent
        .local()
        .ok_or_else(|| error!(COMM, "the communicator is not an intercommunicator"))?;
    let tag = parent.next_creation_tag();
    let context = parent.child_context(tag, Role::Within)?;
    let (ours, theirs) = allgather_both(parent, local, tag, [high.into(), context.id()]).await?;
    let mut sides = [(ours, &parent.group), (theirs, parent.peer_group())];
    sides.sort_by_key(|(values, group)| (values.get(0)[0], group.process(0)));
    let processes = sides.iter().flat_map(|(_, group)| group.processes());
    let contexts =
        sides.iter().flat_map(|(values, _)| values.iter()).map(|[_, context]| context).collect();
    let group = Group::new(processes, parent.group.session().cloned());
    Communicator::intra(
        parent.worker,
        context,
        Members { group, contexts },
        parent.errhandler.get(),
    )
}
