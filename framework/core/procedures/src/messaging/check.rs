//! Checks of ranks and tags. A result of `None` stands for `MPI_PROC_NULL`.

use tessera_arguments::constants::{ANY_SOURCE, ANY_TAG, PROC_NULL};
use tessera_engine::Communicator;
use tessera_sdk::pml::Envelope;
use tessera_sdk::{Error, Result, error};

/// What a receive from `MPI_PROC_NULL` gets.
pub(crate) const FROM_PROC_NULL: Envelope = Envelope { source: PROC_NULL, ..Envelope::EMPTY };

#[inline(always)]
pub(crate) fn destination(comm: &Communicator, dest: i32, tag: i32) -> Result<Option<usize>> {
    named_peer(comm, "dest", dest, tag)
}

/// Checks a rank and a tag that must not be wildcards.
#[inline(always)]
pub(crate) fn named_peer(
    comm: &Communicator,
    argument: &str,
    rank: i32,
    tag: i32,
) -> Result<Option<usize>> {
    if !comm.takes_tag(tag) {
        return Err(bad_tag(comm, tag));
    }
    match rank {
        _ if is_peer(comm, rank) => Ok(Some(rank as usize)),
        PROC_NULL => Ok(None),
        _ => Err(bad_rank(comm, argument, rank)),
    }
}

#[inline(always)]
pub(crate) fn source(comm: &Communicator, source: i32, tag: i32) -> Result<Option<i32>> {
    if comm.takes_tag(tag) && is_peer(comm, source) {
        return Ok(Some(source));
    }
    std::hint::cold_path();
    if !comm.takes_tag(tag) && (tag != ANY_TAG || comm.is_revoked()) {
        return Err(bad_tag(comm, tag));
    }
    match source {
        _ if is_peer(comm, source) || source == ANY_SOURCE => Ok(Some(source)),
        PROC_NULL => Ok(None),
        _ => Err(bad_rank(comm, "source", source)),
    }
}

#[inline(always)]
fn is_peer(comm: &Communicator, rank: i32) -> bool {
    (rank as usize) < comm.peer_count()
}

#[cold]
#[inline(never)]
fn bad_rank(comm: &Communicator, argument: &str, rank: i32) -> Error {
    error!(RANK, "{argument} is {rank}, but the ranks go from 0 to {}", comm.peer_count() - 1)
}

#[cold]
#[inline(never)]
fn bad_tag(comm: &Communicator, tag: i32) -> Error {
    if comm.is_revoked() {
        return comm.revocation();
    }
    error!(TAG, "tag is {tag}, but tags go from 0 to {}", comm.max_tag())
}
