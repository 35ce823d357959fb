//! The ways to make one communicator from another. Each takes one exchange.
//!
//! The result has its parent's error handler, and no handle, attribute, hint or topology yet.

use std::cell::OnceCell;
use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use tessera_sdk::{Result, error};

use super::exchange::{allgather, allgather_both, bruck};
pub use super::join::{between_groups, from_group, join};
use super::{Communicator, Context, Contexts, Side};
use crate::Group;

/// The contexts that a process has chosen for an intercommunicator, and for its local communicator.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ContextPair {
    pub across: u32,
    pub within: u32,
}

/// Makes a communicator with the same groups.
pub async fn duplicate(parent: &Rc<Communicator>) -> Result<Rc<Communicator>> {
    let (duplicate, exchange) = start_duplicate(parent)?;
    exchange.await.map(|()| duplicate)
}

/// Makes a communicator with the same groups, which can carry messages once the future has finished.
pub fn start_duplicate(
    parent: &Rc<Communicator>,
) -> Result<(Rc<Communicator>, impl Future<Output = Result<()>> + use<>)> {
    let tag = parent.next_creation_tag();
    let awaiting = |group: &Rc<Group>| Side {
        group: group.clone(),
        contexts: Contexts::Awaited(OnceCell::new()),
    };
    let mut duplicate = Communicator::intra(
        Context::allocate()?,
        awaiting(&parent.group),
        parent.errhandler.get(),
    )?;
    if parent.is_inter() {
        duplicate =
            Communicator::inter(Context::allocate()?, duplicate, awaiting(parent.peer_group()))?;
    }
    let parent = parent.clone();
    Ok((duplicate.clone(), async move { exchange_contexts(&parent, &duplicate, tag).await }))
}

async fn exchange_contexts(parent: &Rc<Communicator>, new: &Communicator, tag: i32) -> Result<()> {
    let (Some(old_local), Some(new_local)) = (parent.local(), new.local()) else {
        new.peers.contexts.settle(allgather(parent, tag, new.context_id()).await?);
        return Ok(());
    };
    let pair = ContextPair { across: new.context_id(), within: new_local.context_id() };
    let (ours, theirs) = allgather_both(parent, old_local, tag, pair).await?;
    new_local.peers.contexts.settle(ours.iter().map(|pair| pair.within));
    new.peers.contexts.settle(theirs.iter().map(|pair| pair.across));
    Ok(())
}

/// What a process asks for in a split.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Wish {
    color: u64,
    takes_part: u32,
    key: i32,
    contexts: ContextPair,
}

/// Makes a communicator of the ranks that give the same color, in the order of their keys.
pub async fn split(
    parent: &Rc<Communicator>,
    color: Option<u64>,
    key: i32,
) -> Result<Option<Rc<Communicator>>> {
    let (tag, within) = (parent.next_creation_tag(), Context::allocate()?);
    let across = parent.is_inter().then(Context::allocate).transpose()?;
    let contexts =
        ContextPair { across: across.as_ref().map_or(0, Context::id), within: within.id() };
    let wish =
        Wish { color: color.unwrap_or(0), takes_part: color.is_some().into(), key, contexts };
    let (ours, theirs) = match parent.local() {
        None => (allgather(parent, tag, wish).await?, Vec::new()),
        Some(local) => allgather_both(parent, local, tag, wish).await?,
    };
    let Some(color) = color else { return Ok(None) };

    let members = side_of(&parent.group, &ours, color, |pair| pair.within);
    let local = Communicator::intra(within, members, parent.errhandler.get())?;
    let Some(across) = across else { return Ok(Some(local)) };
    let remote = side_of(parent.peer_group(), &theirs, color, |pair| pair.across);
    (remote.group.size() > 0).then(|| Communicator::inter(across, local, remote)).transpose()
}

fn side_of(group: &Group, wishes: &[Wish], color: u64, context: fn(ContextPair) -> u32) -> Side {
    let mut ranks: Vec<_> = (0..wishes.len())
        .filter(|&rank| wishes[rank].takes_part != 0 && wishes[rank].color == color)
        .collect();
    ranks.sort_by_key(|&rank| wishes[rank].key);
    Side {
        contexts: ranks.iter().map(|&rank| context(wishes[rank].contexts)).collect(),
        group: group.select(ranks),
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
    let (context, handle) = (Context::allocate()?, parent.to_handle());
    let contexts = bruck(own, ranks.len(), context.id(), async |outgoing, to, incoming, from| {
        handle.exchange(outgoing, ranks[to], incoming, ranks[from], tag).await.map(drop)
    });
    let members = Side {
        contexts: contexts.await?.into_iter().collect(),
        group: parent.group.select(ranks.iter().copied()),
    };
    Communicator::intra(context, members, parent.errhandler.get())
}

/// Makes an intracommunicator of both groups of an intercommunicator. The one that is `high` comes
/// second.
pub async fn merge(parent: &Rc<Communicator>, high: bool) -> Result<Rc<Communicator>> {
    let local = parent
        .local()
        .ok_or_else(|| error!(COMM, "the communicator is not an intercommunicator"))?;
    let (tag, context) = (parent.next_creation_tag(), Context::allocate()?);
    let (ours, theirs) = allgather_both(parent, local, tag, [high.into(), context.id()]).await?;
    let mut sides = [(ours, &parent.group), (theirs, parent.peer_group())];
    sides.sort_by_key(|(values, group)| (values[0][0], group.process(0)));
    let processes = sides.iter().flat_map(|(_, group)| group.processes()).collect();
    let contexts =
        sides.iter().flat_map(|(values, _)| values).map(|&[_, context]| context).collect();
    let group = Group::new(processes, parent.group.session().cloned());
    Communicator::intra(context, Side { group, contexts }, parent.errhandler.get())
}
