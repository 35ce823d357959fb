//! Checks of ranks and tags. A result of `None` stands for `MPI_PROC_NULL`.

use tessera_arguments::constants::{ANY_SOURCE, ANY_TAG, PROC_NULL};
use tessera_engine::{Communicator, faults};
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
    if is_peer(comm, rank) {
        return Ok(Some(rank as usize));
    }
    std::hint::cold_path();
    if rank == PROC_NULL { Ok(None) } else { Err(bad_rank(comm, argument, rank)) }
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

/// Whether they are valid, and name a rank.
#[inline(always)]
pub(super) fn is_usual_destination(comm: &Communicator, dest: i32, tag: i32) -> bool {
    comm.takes_tag(tag) && is_peer(comm, dest)
}

/// The same, or they have wildcards that no death can disappoint.
#[inline(always)]
pub(super) fn is_usual_source(comm: &Communicator, source: i32, tag: i32) -> bool {
    if is_usual_destination(comm, source, tag) {
        return true;
    }
    std::hint::cold_path();
    (comm.takes_tag(tag) || tag == ANY_TAG && !comm.is_revoked())
        && (is_peer(comm, source) || source == ANY_SOURCE && !faults::is_tolerant())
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
