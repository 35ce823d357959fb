//! The machine types that datatypes are made of.

crate::open_enum! {
    /// A machine type.
    Primitive {
        /// Not one machine type, but several or none.
        MIXED = 0,
        /// A byte with no meaning.
        BYTE = 1,
        /// C's `_Bool`.
        BOOL = 2,
        /// A signed integer of 8 bits.
        I8 = 3,
        /// A signed integer of 16 bits.
        I16 = 4,
        /// A signed integer of 32 bits.
        I32 = 5,
        /// A signed integer of 64 bits.
        I64 = 6,
        /// A signed integer of 128 bits.
        I128 = 7,
        /// An unsigned integer of 8 bits.
        U8 = 8,
        /// An unsigned integer of 16 bits.
        U16 = 9,
        /// An unsigned integer of 32 bits.
        U32 = 10,
        /// An unsigned integer of 64 bits.
        U64 = 11,
        /// An IEEE float of 16 bits.
        F16 = 12,
        /// An IEEE float of 32 bits.
        F32 = 13,
        /// An IEEE float of 64 bits.
        F64 = 14,
        /// An IEEE float of 128 bits.
        F128 = 15,
        /// C's `long double`.
        LONG_DOUBLE = 16,
        /// Two `F16`.
        COMPLEX_F16 = 17,
        /// Two `F32`.
        COMPLEX_F32 = 18,
        /// Two `F64`.
        COMPLEX_F64 = 19,
        /// Two `F128`.
        COMPLEX_F128 = 20,
        /// Two `LONG_DOUBLE`.
        COMPLEX_LONG_DOUBLE = 21,
        /// The pair of `MPI_SHORT_INT`.
        I16_I32 = 22,
        /// The pair of `MPI_2INT` and `MPI_2INTEGER`.
        I32_I32 = 23,
        /// The pair of `MPI_LONG_INT`.
        I64_I32 = 24,
        /// The pair of `MPI_FLOAT_INT`.
        F32_I32 = 25,
        /// The pair of `MPI_DOUBLE_INT`.
        F64_I32 = 26,
        /// The pair of `MPI_LONG_DOUBLE_INT`.
        LONG_DOUBLE_I32 = 27,
        /// The pair of `MPI_2REAL`.
        F32_F32 = 28,
        /// The pair of `MPI_2DOUBLE_PRECISION`.
        F64_F64 = 29,
        /// An `I64` that takes four bytes in external32. Only loop programs tell the two apart.
        LONG = 30,
        /// A `U64` that takes four bytes in external32. Only loop programs tell the two apart.
        UNSIGNED_LONG = 31,
        /// A `U32` that takes two bytes in external32. Only loop programs tell the two apart.
        WIDE_CHAR = 32,
    }
}

impl Primitive {
    /// The bytes of data in one value, which leave out a pair's padding. It is zero for `MIXED`.
    #[inline]
    pub const fn size(self) -> usize {
        match (self.pair(), self.complex_part()) {
            (Some((value, index)), _) => value.scalar_size() + index.scalar_size(),
            (_, Some(part)) => 2 * part.scalar_size(),
            _ => self.scalar_size(),
        }
    }

    #[inline]
    const fn scalar_size(self) -> usize {
        match self.machine_type() {
            Self::BYTE | Self::BOOL | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
            Self::I128 | Self::F128 | Self::LONG_DOUBLE => 16,
            _ => 0,
        }
    }

    /// Its alignment in a C struct.
    pub const fn alignment(self) -> usize {
        match (self.pair(), self.complex_part()) {
            (Some((value, index)), _) if value.size() < index.size() => index.size(),
            (Some((part, _)), _) | (_, Some(part)) => part.size(),
            _ => self.size(),
        }
    }

    /// The types of the value and the index, if it is a pair. They are laid out as in a C struct.
    pub const fn pair(self) -> Option<(Self, Self)> {
        Some(match self {
            Self::I16_I32 => (Self::I16, Self::I32),
            Self::I32_I32 => (Self::I32, Self::I32),
            Self::I64_I32 => (Self::LONG, Self::I32),
            Self::F32_I32 => (Self::F32, Self::I32),
            Self::F64_I32 => (Self::F64, Self::I32),
            Self::LONG_DOUBLE_I32 => (Self::LONG_DOUBLE, Self::I32),
            Self::F32_F32 => (Self::F32, Self::F32),
            Self::F64_F64 => (Self::F64, Self::F64),
            _ => return None,
        })
    }

    /// The type of the real and imaginary parts, if it is complex.
    pub const fn complex_part(self) -> Option<Self> {
        Some(match self {
            Self::COMPLEX_F16 => Self::F16,
            Self::COMPLEX_F32 => Self::F32,
            Self::COMPLEX_F64 => Self::F64,
            Self::COMPLEX_F128 => Self::F128,
            Self::COMPLEX_LONG_DOUBLE => Self::LONG_DOUBLE,
            _ => return None,
        })
    }

    /// The same type with its external32 size forgotten, as a [`Layout`](super::Layout) gives it.
    pub const fn machine_type(self) -> Self {
        match self {
            Self::LONG => Self::I64,
            Self::UNSIGNED_LONG => Self::U64,
            Self::WIDE_CHAR => Self::U32,
            _ => self,
        }
    }

    /// The bytes of one value in external32.
    pub const fn external32_size(self) -> usize {
        match (self, self.pair()) {
            (_, Some((value, index))) => value.external32_size() + index.external32_size(),
            (Self::LONG | Self::UNSIGNED_LONG, _) => 4,
            (Self::WIDE_CHAR, _) => 2,
            _ => self.size(),
        }
    }
}
