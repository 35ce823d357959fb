//! One collective operation, and its way down the stack of modules.

use abi_stable::std_types::RSlice;

use super::{Blocks, BlocksMut, ModuleHandle};
use crate::{CommunicatorHandle, OperationHandle, Result, Task, error, open_enum, plain};

/// The arguments of a collective on one rank.
///
/// | Kind | `send` | `receive` | In place |
/// |---|---|---|---|
/// | bcast | the buffer | the buffer | |
/// | gather(v) | one | each rank's, at the root | `send` is the root's own block |
/// | scatter(v) | each rank's, at the root | one | `receive` is spare bytes, as many as the root's own block has |
/// | allgather(v) | one | each rank's | `send` is this rank's own block |
/// | alltoall(v) | each rank's | each rank's | they are the same |
/// | reduce, allreduce, scan, exscan | one | one (reduce: at the root) | they are the same |
/// | reduce-scatter | each rank's, and their whole | one | `receive` is the start of `send` |
/// | neighbour allgather | one | each source's | |
/// | neighbour alltoall | each destination's | each source's | |
///
/// On an intercommunicator "each rank" is each of the remote group, except in a reduce-scatter.
#[plain]
#[derive(Clone, Copy)]
pub struct Call<'a> {
    /// The communicator.
    pub communicator: &'a CommunicatorHandle,
    /// What this rank contributes.
    pub send: Blocks<'a>,
    /// Where the result goes.
    pub receive: BlocksMut<'a>,
    /// The operation of a reduction.
    pub operation: Option<&'a OperationHandle>,
    /// The peers of a neighbourhood collective, which are the same in every call on the communicator.
    pub neighbours: Option<&'a Neighbours<'a>>,
    /// The modules that have not seen the call yet, highest first.
    pub(super) below: RSlice<'a, Layer>,
    /// Which collective it is.
    pub kind: Kind,
    /// The root, if the kind has one.
    pub root: Root,
    /// The tag of all its messages.
    pub tag: i32,
    /// Whether the user gave `MPI_IN_PLACE`.
    pub is_in_place: bool,
    /// Whether every rank first polls it at the same place among the communicator's ordered
    /// calls. Persistent collectives and [phases](Call::phase) are not ordered.
    pub is_ordered: bool,
    /// Whether the program waits for it, which is the same on every rank.
    pub form: Form,
    /// Room for later versions.
    pub spare: crate::Spare<1>,
}

impl<'a> Call<'a> {
    /// Makes this the communicator's next collective, with a fresh tag.
    #[inline]
    pub fn in_order(self) -> Result<Self> {
        Ok(Self { is_ordered: true, ..self.tagged(self.communicator.next_tag())? })
    }

    /// Makes this a collective that ranks may start in any order, on a tag that was taken earlier.
    #[inline]
    pub fn tagged(self, tag: i32) -> Result<Self> {
        Ok(self.on(self.communicator.collectives()?, tag, false))
    }

    /// For the host: aims the call at a communicator's stack.
    #[inline(always)]
    pub fn on(self, stack: &'a [Layer], tag: i32, is_ordered: bool) -> Self {
        Self { below: stack.into(), tag, is_ordered, ..self }
    }

    /// Performs the call, and returns when it has finished. It is not for use inside a task.
    #[inline(always)]
    pub fn run(mut self) -> Result<()> {
        self.descend()?.run(&self)
    }

    /// Makes a task that performs the call.
    #[inline]
    pub fn start(mut self) -> Task<'a> {
        match self.descend() {
            Ok(module) => module.start(&self),
            Err(error) => Task::new(async { Err(error) }),
        }
    }

    /// For the host: asks the module that would perform the call for a [plan](super::Module::plan).
    pub fn plan(mut self) -> Option<Task<'a>> {
        self.descend().ok()?.plan(&self)
    }

    /// Leaves the call to the modules below.
    pub fn pass_down(&self) -> Task<'a> {
        self.start()
    }

    /// Has the modules below perform another call, on the same communicator, as a step of this one.
    pub fn phase<'p>(&'p self, phase: Call<'p>) -> Task<'p> {
        phase.on(self.below.as_slice(), self.tag, false).start()
    }

    /// The operation of a reduction.
    ///
    /// # Panics
    /// If the call is not one.
    #[inline]
    pub fn operation(&self) -> &'a OperationHandle {
        self.operation.expect("a reduction has an operation")
    }

    #[inline(always)]
    fn descend(&mut self) -> Result<&'a ModuleHandle> {
        let (kind, mut layers) = (self.kind, self.below.as_slice().iter());
        let Some(layer) = layers.find(|layer| layer.supplies(kind)) else {
            return Err(unsupplied(kind));
        };
        self.below = layers.as_slice().into();
        Ok(&layer.module)
    }
}

#[cold]
fn unsupplied(kind: Kind) -> crate::Error {
    error!(
        UNSUPPORTED_OPERATION,
        "no selected coll component performs this {kind}; add \"basic\" to the coll parameter"
    )
}

/// One module of a communicator's stack.
#[plain]
#[derive(Clone)]
pub struct Layer {
    module: ModuleHandle,
    /// One bit for each kind that it supplies.
    kinds: u64,
}

impl Layer {
    /// Asks a module what it supplies.
    pub fn new(module: ModuleHandle) -> Self {
        Self { kinds: Kind::mask(|kind| module.supplies(kind)), module }
    }

    /// Takes out the kinds that the user has forced on the module, as a layer to go above the
    /// others.
    pub fn split_forced(&mut self) -> Option<Self> {
        let kinds = self.kinds & Kind::mask(|kind| self.module.is_forced(kind));
        self.kinds &= !kinds;
        (kinds != 0).then(|| Self { module: self.module.clone(), kinds })
    }

    /// Whether the module takes calls of this kind.
    #[inline(always)]
    pub fn supplies(&self, kind: Kind) -> bool {
        self.kinds.wrapping_shr(kind.0 as u32) & 1 != 0
    }
}

open_enum! {
    /// The collectives. Each stands for its blocking, nonblocking and persistent procedures.
    Kind {
        /// `MPI_Barrier`
        BARRIER = 0,
        /// `MPI_Bcast`
        BCAST = 1,
        /// `MPI_Gather`
        GATHER = 2,
        /// `MPI_Gatherv`
        GATHERV = 3,
        /// `MPI_Scatter`
        SCATTER = 4,
        /// `MPI_Scatterv`
        SCATTERV = 5,
        /// `MPI_Allgather`
        ALLGATHER = 6,
        /// `MPI_Allgatherv`
        ALLGATHERV = 7,
        /// `MPI_Alltoall`
        ALLTOALL = 8,
        /// `MPI_Alltoallv` and `MPI_Alltoallw`
        ALLTOALLV = 9,
        /// `MPI_Reduce`
        REDUCE = 10,
        /// `MPI_Allreduce`
        ALLREDUCE = 11,
        /// `MPI_Reduce_scatter` and `MPI_Reduce_scatter_block`
        REDUCE_SCATTER = 12,
        /// `MPI_Scan`
        SCAN = 13,
        /// `MPI_Exscan`
        EXSCAN = 14,
        /// `MPI_Neighbor_allgather` and its `v` form
        NEIGHBOR_ALLGATHER = 15,
        /// `MPI_Neighbor_alltoall` and its `v` and `w` forms
        NEIGHBOR_ALLTOALL = 16,
    }
}

open_enum! {
    /// Whether the program waits for a call.
    Form {
        /// It may, as it does for every call that a module makes.
        BLOCKING = 0,
        /// It goes on meanwhile, so a rank should not need the others to be inside MPI.
        NONBLOCKING = 1,
    }
}

impl Kind {
    fn mask(includes: impl Fn(Self) -> bool) -> u64 {
        Self::ALL.iter().filter(|&&kind| includes(kind)).map(|kind| 1 << kind.0).sum()
    }
}

impl std::fmt::Display for Kind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.name().unwrap_or("collective").to_lowercase())
    }
}

/// A root's rank (in the remote group, if there is one), or a role in an intercommunicator.
#[plain]
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Root(pub i32);

impl Root {
    /// `MPI_ROOT`: this process is the root of an intercommunicator's collective.
    pub const THIS_PROCESS: Self = Self(-4);
    /// `MPI_PROC_NULL`: the root is another process of the local group, or the kind has no root.
    pub const NONE: Self = Self(-3);

    /// The rank, if it is neither of the roles.
    #[inline(always)]
    pub fn rank(self) -> usize {
        self.0 as usize
    }
}

/// The edges of a topology at one rank, without those to `MPI_PROC_NULL`. Messages match if they
/// are started in the order of the lists, however often a neighbour is repeated.
#[plain]
#[derive(Clone, Copy)]
pub struct Neighbours<'a> {
    sources: RSlice<'a, Neighbour>,
    destinations: RSlice<'a, Neighbour>,
}

impl<'a> Neighbours<'a> {
    /// Joins the two lists.
    pub fn new(sources: &'a [Neighbour], destinations: &'a [Neighbour]) -> Self {
        Self { sources: sources.into(), destinations: destinations.into() }
    }

    /// Those that this rank receives from.
    pub fn sources(&self) -> &'a [Neighbour] {
        self.sources.as_slice()
    }

    /// Those that this rank sends to.
    pub fn destinations(&self) -> &'a [Neighbour] {
        self.destinations.as_slice()
    }
}

/// One edge of a topology.
#[plain]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Neighbour {
    /// The rank at its other end.
    pub rank: usize,
    /// The block that crosses it.
    pub block: usize,
}
