//! How each argument of a C function comes from Fortran's.

use tessera_arguments::Kind;

use crate::Sentinel;

#[derive(Clone, Copy)]
pub enum Form {
    /// Fortran does not have it, and C gets null.
    Absent,

    // Inputs that C takes by value.
    Int,
    Wide,
    Keyval,
    Handle(Kind),

    /// An address of values that are the same in both languages.
    Same,
    /// An address that may be either of these sentinels.
    Special(Sentinel, Sentinel),
    /// A callback or an attribute, which the C function treats by Fortran's rules.
    Unconverted,
    /// An array descriptor, which may be of this sentinel or of `MPI_BOTTOM`.
    Section(Usage, Sentinel),

    /// Handles that the function reads, and may change.
    Handles(Kind, Extent),
    NewHandles(Kind, Extent),
    /// Outputs that Fortran counts from one.
    Indices(Extent),
    /// MPI-1's addresses, which are default integers in Fortran: inputs, and an output.
    Addresses(Extent),
    Truncated,
    /// The address of a buffer that is detached, as `mpi_f08` takes it and as older Fortran does not.
    Detached,
    Discarded,

    /// An input string, and one whose leading blanks count.
    Text,
    Label,
    /// An output string, with the room that C has for it.
    Answer(Extent),
    /// The size of such a string, which counts a null in C.
    Capacity,
    /// How much was stored of the output string before it.
    ResultLength,
    /// The strings of a spawn.
    Commands(Extent),
    Arguments(Extent),
    ArgumentLists(Extent),
}

/// The number of elements. Each `u8` is the position of one of Fortran's arguments.
#[derive(Clone, Copy)]
pub enum Extent {
    Fixed(u16),
    Of(u8),
    OfWide(u8),
    /// One for each of these processes of a communicator.
    Peers(u8),
    PeersUnlessInPlace(u8),
    Sources(u8),
    Destinations(u8),
    /// `count` or else one at the root, and nothing elsewhere.
    AtRoot {
        count: Option<u8>,
        root: u8,
        comm: u8,
    },
}

/// What a procedure does about the gaps in a buffer.
#[derive(Clone, Copy)]
pub enum Usage {
    Untouched,
    Staged {
        is_written: bool,
    },
    /// The last argument is the request.
    StagedUntilDone {
        is_written: bool,
    },
    /// The next two arguments are its count and datatype.
    Described,
    Contiguous,
}
