//! The pointers that have a meaning of their own.
#![allow(unsafe_code)]

use std::ptr;

use tessera_bindings::{Pointer, Sentinel, export_data, export_pointers};

// Fortran's sentinels are variables, each in a common block of its own.
export_data! {
    tessera_bottom_: 4;
    tessera_in_place_: 4;
    tessera_buffer_automatic_: 4;
    tessera_status_ignore_: 32;
    tessera_statuses_ignore_: 32;
    tessera_unweighted_: 4;
    tessera_weights_empty_: 4;
    tessera_errcodes_ignore_: 4;
    tessera_argv_null_: 1;
    tessera_argvs_null_: 1;
}

export_pointers! {
    MPI_F_STATUS_IGNORE = &raw mut tessera_status_ignore_;
    MPI_F_STATUSES_IGNORE = &raw mut tessera_statuses_ignore_;
    MPI_F08_STATUS_IGNORE = &raw mut tessera_status_ignore_;
    MPI_F08_STATUSES_IGNORE = &raw mut tessera_statuses_ignore_;
}

#[inline(always)]
pub fn in_c(sentinel: Sentinel) -> Pointer {
    ptr::without_provenance_mut(match sentinel {
        Sentinel::InPlace | Sentinel::DuplicateFunction => 1,
        Sentinel::BufferAutomatic => 2,
        Sentinel::Unweighted => 10,
        Sentinel::WeightsEmpty => 11,
        _ => 0,
    })
}

#[inline(always)]
pub fn in_fortran(sentinel: Sentinel) -> Pointer {
    match sentinel {
        Sentinel::Bottom => (&raw mut tessera_bottom_).cast(),
        Sentinel::InPlace => (&raw mut tessera_in_place_).cast(),
        Sentinel::BufferAutomatic => (&raw mut tessera_buffer_automatic_).cast(),
        Sentinel::StatusIgnore => (&raw mut tessera_status_ignore_).cast(),
        Sentinel::StatusesIgnore => (&raw mut tessera_statuses_ignore_).cast(),
        Sentinel::Unweighted => (&raw mut tessera_unweighted_).cast(),
        Sentinel::WeightsEmpty => (&raw mut tessera_weights_empty_).cast(),
        Sentinel::ErrcodesIgnore => (&raw mut tessera_errcodes_ignore_).cast(),
        Sentinel::ArgvNull => (&raw mut tessera_argv_null_).cast(),
        Sentinel::ArgvsNull => (&raw mut tessera_argvs_null_).cast(),
        Sentinel::DuplicateFunction => ptr::null_mut(),
    }
}
