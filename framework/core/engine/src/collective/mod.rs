//! The coll modules of a communicator.

mod edges;
mod reproducible;
mod selection;

use std::cell::{Cell, OnceCell};
use std::rc::Rc;

pub use edges::Edges;
pub(crate) use selection::{components, fingerprint};
use tessera_sdk::coll::{Kind, Layer, Root};
use tessera_sdk::{Result, fail};

use crate::Communicator;
use crate::tags::{Counter, TagSpace};

/// It is filled at the first collective, so that making a communicator stays cheap.
#[derive(Default)]
pub(crate) struct Stack {
    layers: OnceCell<Box<[Layer]>>,
    edges: OnceCell<Rc<Edges>>,
    last_started: Cell<Option<Started>>,
    pub(crate) blocking_started: Counter,
}

/// A collective that the user has started, for reports on hangs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Started {
    pub kind: Kind,
    pub root: Root,
    pub tag: i32,
}

impl Communicator {
    pub(crate) fn last_collective(&self) -> Option<Started> {
        self.collectives.last_started.get()
    }

    /// A tag for a blocking collective.
    #[inline(always)]
    pub fn next_blocking_tag(&self, kind: Kind) -> i32 {
        // They are counted apart from nonblocking ones, as in other libraries: some programs let a
        // barrier overtake one.
        TagSpace::BlockingCollective.tag_of_kind(self.collectives.blocking_started.advance(), kind)
    }

    /// Notes a collective of the user's, and returns the modules that it goes to.
    #[inline(always)]
    pub fn begin_collective(self: &Rc<Self>, kind: Kind, root: Root, tag: i32) -> Result<&[Layer]> {
        self.collectives.last_started.set(Some(Started { kind, root, tag }));
        self.layers()
    }

    #[inline(always)]
    pub(crate) fn layers(self: &Rc<Self>) -> Result<&[Layer]> {
        self.check_joint()?;
        match self.collectives.layers.get() {
            Some(layers) => Ok(layers),
            None => self.select_layers(),
        }
    }

    #[cold]
    fn select_layers(self: &Rc<Self>) -> Result<&[Layer]> {
        let layers = selection::select(self)?;
        Ok(self.collectives.layers.get_or_init(|| layers))
    }

    /// The edges of its topology at this rank.
    pub fn edges(&self) -> Result<Rc<Edges>> {
        let Some(topology) = self.topology() else {
            fail!(TOPOLOGY, "the communicator has no topology");
        };
        Ok(self
            .collectives
            .edges
            .get_or_init(|| Rc::new(Edges::new(topology, self.rank())))
            .clone())
    }
}
