//! The ways to make one communicator from another. Each takes one exchange.
//!
//! The result has its parent's error handler, and no handle, attribute, hint or topology yet.

use std::rc::Rc;

use bytemuck::{Pod, Zeroable};
use tessera_sdk::{Result, error};

use super::exchange::{allgather, allgather_both, bruck};
pub use super::join::{between_groups, from_group, join};
use super::{Communicator, Context, Side};
use crate::Group;

/// The contexts that a process has chosen for an intercommunicator, and for its local communicator.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct ContextPair {
    pub across: u32,
    pub within: u32,
}

/// Makes a communicator with the same groups. It takes its place among the collectives at once, not
/// at its first poll.
pub fn duplicate(
    parent: &Rc<Communicator>,
) -> impl Future<Output = Result<Rc<Communicator>>> + use<> {
    let (parent, tag, errhandler) =
        (parent.clone(), parent.next_creation_tag(), parent.errhandler.get());
    async move {
        let (context, group) = (Context::allocate()?, parent.group.clone());
        let Some(local) = parent.local() else {
            let contexts = allgather(&parent, tag, context.id()).await?.into_iter().collect();
            return Communicator::intra(context, Side { group, contexts }, errhandler);
        };
        let across = Context::allocate()?;
        let pair = ContextPair { across: across.id(), within: context.id() };
        let (ours, theirs) = allgather_both(&parent, local, tag, pair).await?;
        let members = Side { group, contexts: ours.iter().map(|pair| pair.within).collect() };
        let remote = Side {
            group: parent.peer_group().clone(),
            contexts: theirs.iter().map(|pair| pair.across).collect(),
        };
        Communicator::inter(across, Communicator::intra(context, members, errhandler)?, remote)
    }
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
