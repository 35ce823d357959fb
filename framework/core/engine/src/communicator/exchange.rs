//! The small exchanges by which communicators are made and jobs end.
//!
//! They use the pml alone, so they work on part of a communicator, and select no coll component.

use std::rc::Rc;

use bytemuck::Pod;
use tessera_sdk::{Buffer, BufferMut, CommunicatorHandle, Error, ErrorClass, Result, error, fail};

use super::Communicator;
use crate::runs::{Runs, Words};

/// The most words of a step's first message. What is longer follows in a second.
const SHORT_STEP: usize = 64;

/// What one rank sends and receives at the same time, each with the other's rank.
pub(super) type Outgoing<'a> = Option<(Buffer<'a>, usize)>;
pub(super) type Incoming<'a> = Option<(BufferMut<'a>, usize)>;

/// Gathers one value from each rank of an intracommunicator, at all of them.
pub async fn allgather<T: Pod>(comm: &Rc<Communicator>, tag: i32, value: T) -> Result<Runs<T>> {
    let handle = comm.to_handle();
    bruck(comm.rank(), comm.size(), value, async |outgoing, incoming| {
        transfer(&handle, tag, outgoing, incoming).await
    })
    .await
}

/// Gathers some bytes from each rank of an intracommunicator, at all of them. Each rank's are padded to
/// the longest.
pub(crate) async fn allgather_bytes(
    comm: &Rc<Communicator>,
    tag: i32,
    bytes: &[u8],
) -> Result<Vec<Vec<u8>>> {
    let len = allgather(comm, tag, bytes.len()).await?.without_repeats().fold(1, usize::max);
    let (handle, mut all) = (comm.to_handle(), bytes.to_vec());
    all.resize(len * comm.size(), 0);
    for Step { known, count, to, from } in steps(comm.rank(), comm.size()) {
        let (have, missing) = all.split_at_mut(known * len);
        let (outgoing, incoming) = (&have[..count * len], &mut missing[..count * len]);
        handle.exchange(Buffer::of(outgoing), to, Buffer::of_mut(incoming), from, tag).await?;
    }
    all.rotate_right(comm.rank() * len);
    Ok(all.chunks(len).map(<[u8]>::to_vec).collect())
}

/// Gathers one value from each of `size` members, in ⌈log₂ size⌉ steps. Values travel as runs, so
/// regular ones take a few words in each step.
pub(super) async fn bruck<T: Pod>(
    rank: usize,
    size: usize,
    value: T,
    transfer: impl AsyncFn(Outgoing<'_>, Incoming<'_>) -> Result<()>,
) -> Result<Runs<T>> {
    let mut values = Runs::repeated(value, 1);
    for Step { count, to, from, .. } in steps(rank, size) {
        let theirs = swap_words(&values.to_words(count), to, from, &transfer).await?;
        values.extend_from_words(&theirs);
    }
    if values.len() != size {
        fail!(OTHER, "the ranks of a communicator are not making the same one");
    }
    let mut in_order = Runs::from_iter([]);
    in_order.extend_from(&values, size - rank, size);
    in_order.extend_from(&values, 0, size - rank);
    Ok(in_order)
}

/// A step of Bruck's allgather. A rank knows the values of `known` ranks from its own on. It sends
/// the first `count`, and gets as many more.
struct Step {
    known: usize,
    count: usize,
    to: usize,
    from: usize,
}

fn steps(rank: usize, size: usize) -> impl Iterator<Item = Step> {
    (0..).map(|power| 1 << power).take_while(move |&known| known < size).map(move |known| Step {
        known,
        count: known.min(size - known),
        to: (rank + size - known) % size,
        from: (rank + known) % size,
    })
}

/// Sends any number of words to one rank, and receives any number from another.
async fn swap_words(
    ours: &[u32],
    to: usize,
    from: usize,
    transfer: &impl AsyncFn(Outgoing<'_>, Incoming<'_>) -> Result<()>,
) -> Result<Words> {
    let (mut opening, mut answer) = (Words::from_elem(ours.len() as u32, 1), [0; SHORT_STEP]);
    let is_long = |len| len >= SHORT_STEP;
    if !is_long(ours.len()) {
        opening.extend_from_slice(ours);
    }
    transfer(Some((Buffer::of(&opening), to)), Some((Buffer::of_mut(&mut answer), from))).await?;
    let len = answer[0] as usize;
    let mut theirs =
        if is_long(len) { Words::from_elem(0, len) } else { Words::from_slice(&answer[1..=len]) };
    let outgoing = is_long(ours.len()).then(|| (Buffer::of(ours), to));
    transfer(outgoing, is_long(len).then_some((Buffer::of_mut(&mut theirs), from))).await?;
    Ok(theirs)
}

pub(super) async fn transfer(
    comm: &CommunicatorHandle,
    tag: i32,
    outgoing: Outgoing<'_>,
    incoming: Incoming<'_>,
) -> Result<()> {
    match (outgoing, incoming) {
        (Some((outgoing, to)), Some((incoming, from))) => {
            comm.exchange(outgoing, to, incoming, from, tag).await.map(drop)
        }
        (Some((outgoing, to)), None) => comm.send(outgoing, to, tag).await,
        (None, Some((incoming, from))) => comm.receive(incoming, from, tag).await.map(drop),
        (None, None) => Ok(()),
    }
}

/// Gathers one value from each rank of both groups of an intercommunicator: the local ones, and the
/// remote ones.
pub async fn allgather_both<T: Pod>(
    comm: &Rc<Communicator>,
    local: &Rc<Communicator>,
    tag: i32,
    value: T,
) -> Result<(Runs<T>, Runs<T>)> {
    let (ours, handle) = (allgather(local, tag, value).await?, comm.to_handle());
    let mut words = Words::new();
    if comm.rank() == 0 {
        let across = async |outgoing: Outgoing<'_>, incoming: Incoming<'_>| {
            transfer(&handle, tag, outgoing, incoming).await
        };
        words = swap_words(&ours.to_words(ours.len()), 0, 0, &across).await?;
    }
    let (tree, mut len) = (Tree::new(local, 0, tag), [words.len()]);
    tree.spread(Buffer::of_mut(&mut len)).await?;
    words.resize(len[0], 0);
    tree.spread(Buffer::of_mut(&mut words)).await?;
    let mut theirs = Runs::from_iter([]);
    theirs.extend_from_words(&words);
    if theirs.len() != comm.peer_count() {
        fail!(OTHER, "the two groups of a communicator are not making the same one");
    }
    Ok((ours, theirs))
}

/// Gives every rank of an intracommunicator the bytes, or the error, that `root` has in `outcome`.
pub async fn broadcast(
    comm: &Rc<Communicator>,
    root: usize,
    tag: i32,
    outcome: Result<Vec<u8>>,
) -> Result<Vec<u8>> {
    let (class, mut bytes) = match outcome {
        Ok(bytes) => (0, bytes),
        Err(error) => (error.class().0, error.cause().into()),
    };
    let (tree, mut header) = (Tree::new(comm, root, tag), [i64::from(class), bytes.len() as i64]);
    tree.spread(Buffer::of_mut(&mut header)).await?;
    bytes.resize(header[1] as usize, 0);
    tree.spread(Buffer::of_mut(&mut bytes)).await?;
    match header[0] {
        0 => Ok(bytes),
        class => Err(Error::new(ErrorClass(class as i32), String::from_utf8_lossy(&bytes))),
    }
}

/// Finishes when every rank, of both groups if there are two, has begun it. Most ranks talk to one
/// other.
pub async fn barrier(comm: &Rc<Communicator>, tag: i32) -> Result<()> {
    let tree = Tree::new(comm.local().unwrap_or(comm), 0, tag);
    tree.collect().await?;
    if comm.is_inter() && comm.rank() == 0 {
        comm.to_handle().exchange(Buffer::EMPTY, 0, Buffer::EMPTY, 0, tag).await?;
    }
    tree.spread(Buffer::EMPTY).await
}

/// Swaps bytes of any length, through a `swap(outgoing, incoming)` that needs both sizes
/// beforehand.
pub fn swap_any_length(
    outgoing: &[u8],
    swap: impl Fn(Buffer<'_>, BufferMut<'_>) -> Result<()>,
) -> Result<Vec<u8>> {
    let mut len = [0];
    swap(Buffer::of(&[outgoing.len()]), Buffer::of_mut(&mut len))?;
    let mut incoming = Vec::new();
    incoming
        .try_reserve_exact(len[0])
        .map_err(|_| error!(OTHER, "the other leader's message is not a group"))?;
    incoming.resize(len[0], 0);
    swap(Buffer::of(outgoing), Buffer::of_mut(&mut incoming))?;
    Ok(incoming)
}

/// One rank's place in a binomial tree.
struct Tree {
    comm: CommunicatorHandle,
    tag: i32,
    parent: Option<usize>,
    /// Nearest first.
    children: Vec<usize>,
}

impl Tree {
    fn new(comm: &Rc<Communicator>, root: usize, tag: i32) -> Self {
        let size = comm.size();
        let place = (comm.rank() + size - root) % size;
        let rank_at = |place| (place + root) % size;
        let children = (0..place.trailing_zeros())
            .map(|level| place + (1 << level))
            .take_while(|&child| child < size);
        let parent = (place > 0).then(|| rank_at(place & (place - 1)));
        Self { comm: comm.to_handle(), tag, parent, children: children.map(rank_at).collect() }
    }

    async fn collect(&self) -> Result<()> {
        for &child in &self.children {
            self.comm.receive(Buffer::EMPTY, child, self.tag).await?;
        }
        match self.parent {
            Some(parent) => self.comm.send(Buffer::EMPTY, parent, self.tag).await,
            None => Ok(()),
        }
    }

    async fn spread(&self, buffer: BufferMut<'_>) -> Result<()> {
        if let Some(parent) = self.parent {
            self.comm.receive(buffer, parent, self.tag).await?;
        }
        for &child in self.children.iter().rev() {
            self.comm.send(buffer, child, self.tag).await?;
        }
        Ok(())
    }
}
