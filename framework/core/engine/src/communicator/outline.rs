//! What any thread may learn of a communicator without entering its worker.
#![allow(unsafe_code)]

use tessera_arguments::CommId;
use tessera_sdk::{Error, Result};

use super::Communicator;
use crate::WorkerObject;

/// Libraries ask for these in their inner loops.
pub struct Outline {
    pub rank: usize,
    pub size: usize,
    pub is_inter: bool,
}

impl Outline {
    /// That of a call's argument `comm`.
    #[inline(always)]
    pub fn of(id: CommId) -> Result<Self> {
        let read = |comm: &Communicator| Self {
            rank: comm.rank(),
            size: comm.size(),
            is_inter: comm.is_inter(),
        };
        // SAFETY: those are fixed when it is made.
        unsafe { Communicator::table().glance(id, read) }.map_err(about_comm)
    }
}

#[cold]
#[inline(never)]
fn about_comm(error: Error) -> Error {
    error.context(format_args!("argument comm"))
}
