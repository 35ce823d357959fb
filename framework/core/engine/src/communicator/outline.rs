//! What any thread may learn of a communicator without entering its worker.
#![allow(unsafe_code)]

use std::sync::Arc;

use tessera_arguments::CommId;
use tessera_sdk::Result;

use super::Communicator;
use super::topology::Topology;
use crate::{Attributes, Group, Name, Shared, WorkerObject, WorkerRef, bad_handle};

/// The parts of a communicator that are fixed before it gets its handle, or that have locks of their
/// own. Libraries ask for these in their inner loops.
#[derive(Clone, Copy)]
pub struct Outline<'a>(&'a Communicator);

impl<'a> Outline<'a> {
    /// # Safety
    /// Nobody frees the handle while the result is in use.
    #[inline(always)]
    pub unsafe fn of(id: CommId) -> Result<Self> {
        // SAFETY: the caller vouches for the handle, and the methods below for the rest.
        unsafe { Communicator::table().glance(id) }.map(Self).ok_or_else(|| bad_handle(id))
    }

    /// The same for one of the first communicators.
    ///
    /// # Safety
    /// As for [`of`](Self::of).
    #[inline(always)]
    pub unsafe fn at_once(word: u64) -> Option<Self> {
        // SAFETY: as above.
        unsafe { Communicator::table().glance_at_once(word) }.map(Self)
    }

    #[inline(always)]
    pub fn id(self) -> CommId {
        self.0.id()
    }

    #[inline(always)]
    pub fn worker(self) -> WorkerRef {
        self.0.worker.reference()
    }

    #[inline(always)]
    pub fn rank(self) -> usize {
        self.0.rank()
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.0.size()
    }

    #[inline(always)]
    pub fn is_inter(self) -> bool {
        self.0.is_inter()
    }

    #[inline(always)]
    pub fn max_tag(self) -> i32 {
        self.0.max_tag()
    }

    #[inline(always)]
    pub fn group(self) -> &'a Shared<Group> {
        self.0.group()
    }

    #[inline(always)]
    pub fn peer_group(self) -> &'a Shared<Group> {
        self.0.peer_group()
    }

    #[inline(always)]
    pub fn topology(self) -> Option<&'a Topology> {
        self.0.topology().map(Arc::as_ref)
    }

    #[inline(always)]
    pub fn name(self) -> &'a Name {
        self.0.name()
    }

    #[inline(always)]
    pub fn attributes(self) -> &'a Attributes {
        self.0.attributes()
    }
}

impl Communicator {
    pub fn outline(&self) -> Outline<'_> {
        Outline(self)
    }
}
