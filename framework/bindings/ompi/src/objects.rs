//! Turns the addresses of predefined objects into handles, and back.
//!
//! The objects lie apart, because the loader moves those that a program names into the program. A
//! hash table finds them, so that a wild pointer is an error and is never followed.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use tessera_bindings::prelude::{INVALID_HANDLE, constants};

// `MPI_C_COMPLEX` in older headers. Later ones make that `MPI_C_FLOAT_COMPLEX`'s object.
tessera_bindings::export_data! {
    ompi_mpi_c_complex: 1;
}

/// Several times the number of objects, so that a search nearly always ends at its first slot.
const SLOTS: usize = 1024;

static TABLES: LazyLock<Tables> = LazyLock::new(Tables::new);

struct Tables {
    /// Addresses with their handles. A free slot has the null address and an invalid handle.
    by_address: [(usize, u32); SLOTS],
    /// Null for a handle that Open MPI lacks.
    by_handle: [usize; INVALID_HANDLE as usize],
}

#[inline]
pub fn handle_at(address: usize) -> u32 {
    let tables = &*TABLES;
    tables.by_address[tables.slot(address)].1
}

#[inline]
pub fn address_of(handle: u32) -> usize {
    TABLES.by_handle.get(handle as usize).copied().unwrap_or_default()
}

impl Tables {
    fn new() -> Self {
        let mut tables = Self { by_address: [(0, INVALID_HANDLE); _], by_handle: [0; _] };
        let older = (&raw mut ompi_mpi_c_complex as usize, constants::C_COMPLEX.0);
        for (address, handle) in [older].into_iter().chain(crate::translation::objects()) {
            tables.by_address[tables.slot(address)] = (address, handle);
            tables.by_handle[handle as usize] = address;
        }
        tables
    }

    /// The slot that holds `address`, or the free one where it would go.
    #[inline]
    fn slot(&self, address: usize) -> usize {
        // Fibonacci hashing: the factor is 2^64 divided by the golden ratio.
        let mut slot = address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - SLOTS.ilog2());
        while self.by_address[slot].0 != address && self.by_address[slot].0 != 0 {
            slot = (slot + 1) % SLOTS;
        }
        slot
    }
}
