use crate::constants::{ANY_SOURCE, ANY_TAG, PROC_NULL, SUCCESS};

/// The contents of an `MPI_Status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Status {
    pub source: i32,
    pub tag: i32,
    /// `None` leaves the user's `MPI_ERROR` field as it is, as most procedures must.
    pub error: Option<i32>,
    pub cancelled: bool,
    pub bytes: u64,
}

impl Status {
    /// The standard's empty status, for a null or inactive request.
    pub const EMPTY: Self = Self { error: Some(SUCCESS), ..Self::BLANK };
    /// What an output status holds before a procedure fills it in.
    pub const BLANK: Self = Self::new(ANY_SOURCE, ANY_TAG, 0);
    /// The status of a receive from `MPI_PROC_NULL`.
    pub const FROM_PROC_NULL: Self = Self::new(PROC_NULL, ANY_TAG, 0);

    #[inline]
    pub const fn new(source: i32, tag: i32, bytes: u64) -> Self {
        Self { source, tag, error: None, cancelled: false, bytes }
    }
}

impl Default for Status {
    fn default() -> Self {
        Self::BLANK
    }
}
