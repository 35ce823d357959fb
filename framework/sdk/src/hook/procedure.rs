//! MPI's procedures, as the API table describes them.

use abi_stable::std_types::{RSlice, RStr};

use crate::plain;

/// A procedure. A large-count twin is one of its own.
#[plain]
#[derive(Clone, Copy, Debug)]
pub struct Procedure {
    index: usize,
    name: RStr<'static>,
    parameters: RSlice<'static, Parameter>,
    spare: crate::Spare<2>,
}

impl Procedure {
    /// Describes a procedure.
    pub const fn new(index: usize, name: &'static str, parameters: &'static [Parameter]) -> Self {
        Self {
            index,
            name: RStr::from_str(name),
            parameters: RSlice::from_slice(parameters),
            spare: crate::Spare::NONE,
        }
    }

    /// A small number that no other procedure has, for a hook's own tables. It may change from one
    /// release to the next.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }

    /// Its name in C, such as `MPI_Send` or `MPI_Send_c`.
    pub fn name(&self) -> &'static str {
        self.name.as_str()
    }

    /// Its parameters in C, in order.
    #[inline]
    pub fn parameters(&self) -> &'static [Parameter] {
        self.parameters.as_slice()
    }

    /// The position of the parameter that has this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.parameters().iter().position(|parameter| parameter.name() == name)
    }
}

/// A parameter of a procedure.
#[plain]
#[derive(Clone, Copy, Debug)]
pub struct Parameter {
    name: RStr<'static>,
    /// What it, or each of its elements, means.
    pub kind: ParameterKind,
    /// Who writes it.
    pub direction: Direction,
    /// Whether it is an array. A string or a buffer is not one.
    pub is_array: bool,
    spare: crate::Spare<2>,
}

impl Parameter {
    /// Describes a parameter.
    pub const fn new(
        name: &'static str,
        kind: ParameterKind,
        direction: Direction,
        is_array: bool,
    ) -> Self {
        Self { name: RStr::from_str(name), kind, direction, is_array, spare: crate::Spare::NONE }
    }

    /// Its name in the standard.
    pub fn name(&self) -> &'static str {
        self.name.as_str()
    }
}

crate::open_enum! {
    /// What a parameter means.
    ParameterKind {
        /// Something that a hook cannot read, such as a callback.
        OPAQUE = 0,
        /// A count, size, index or any other number.
        INTEGER = 1,
        /// 0 or 1.
        LOGICAL = 2,
        /// A rank, or a constant such as `MPI_ANY_SOURCE`.
        RANK = 3,
        /// A tag, or `MPI_ANY_TAG`.
        TAG = 4,
        /// One of another set of constants.
        CONSTANT = 5,
        /// The address of a message's data, or of other memory.
        BUFFER = 6,
        /// A string.
        TEXT = 7,
        /// A status.
        STATUS = 8,
        /// The handle of a communicator.
        COMMUNICATOR = 9,
        /// The handle of a datatype.
        DATATYPE = 10,
        /// The handle of a request.
        REQUEST = 11,
        /// The handle of a window.
        WINDOW = 12,
        /// A handle of another kind.
        HANDLE = 13,
    }
}

crate::open_enum! {
    /// Who writes a parameter.
    Direction {
        /// The program, before the call.
        IN = 0,
        /// The call.
        OUT = 1,
        /// Both.
        IN_OUT = 2,
    }
}
