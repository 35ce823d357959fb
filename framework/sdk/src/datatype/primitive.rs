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
    }
}
