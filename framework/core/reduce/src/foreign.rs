//! What `foreign.c` exports.

#![allow(unsafe_code)]

use std::cmp::Ordering;
use std::ffi::c_int;

use crate::kernel::Loop;

/// The loops of one floating type; none, if the C compiler lacks the type.
#[repr(C)]
pub(crate) struct Arithmetic {
    pub sum: Option<Loop>,
    pub product: Option<Loop>,
    pub minimum: Option<Loop>,
    pub maximum: Option<Loop>,
    pub complex_product: Option<Loop>,
}

// SAFETY: the declarations match foreign.c, in which the tables are constants.
unsafe extern "C" {
    #[link_name = "tessera_half"]
    pub(crate) safe static HALF: Arithmetic;
    #[link_name = "tessera_single"]
    pub(crate) safe static SINGLE: Arithmetic;
    #[link_name = "tessera_double"]
    pub(crate) safe static DOUBLE: Arithmetic;
    #[link_name = "tessera_long_double"]
    pub(crate) safe static LONG_DOUBLE: Arithmetic;
    #[link_name = "tessera_quad"]
    pub(crate) safe static QUAD: Arithmetic;

    safe fn tessera_long_double_at_most(left: &LongDouble, right: &LongDouble) -> c_int;
}

/// C's `long double`, which can only be copied and compared.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct LongDouble([u8; 16]);

impl PartialOrd for LongDouble {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        let at_most = |left, right| tessera_long_double_at_most(left, right) != 0;
        match (at_most(self, other), at_most(other, self)) {
            (true, true) => Some(Ordering::Equal),
            (true, false) => Some(Ordering::Less),
            (false, true) => Some(Ordering::Greater),
            (false, false) => None,
        }
    }
}

impl PartialEq for LongDouble {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}
