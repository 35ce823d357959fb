/// A pointer into the user's memory, or one of the sentinels that may stand for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Address(pub *mut u8);

impl Address {
    pub const NULL: Self = Self(std::ptr::null_mut());
    /// `MPI_BOTTOM`, the base of absolute addresses.
    pub const BOTTOM: Self = Self::NULL;
    /// `MPI_IN_PLACE`
    pub const IN_PLACE: Self = Self(std::ptr::without_provenance_mut(1));
    /// `MPI_BUFFER_AUTOMATIC`
    pub const AUTOMATIC: Self = Self(std::ptr::without_provenance_mut(2));

    /// Whether this is a null pointer, which is also `MPI_BOTTOM`.
    #[inline]
    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    #[inline]
    pub fn is_in_place(self) -> bool {
        self == Self::IN_PLACE
    }

    #[inline]
    pub fn is_automatic(self) -> bool {
        self == Self::AUTOMATIC
    }

    /// The address `bytes` further on.
    #[inline]
    pub fn offset(self, bytes: i64) -> Self {
        Self(self.0.wrapping_offset(bytes as isize))
    }
}
