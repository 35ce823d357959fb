//! The pointers that have a meaning of their own, and the predefined callbacks.
#![allow(unsafe_code)]

use std::ptr;

use tessera_bindings::{
    Pointer, Sentinel, export_attribute_callbacks, export_data, export_pointers,
};

// Fortran's sentinels are variables, each in a common block of its own.
export_data! {
    mpi_fortran_bottom_: 4;
    mpi_fortran_in_place_: 4;
    mpi_fortran_buffer_automatic_: 4;
    mpi_fortran_status_ignore_: 24;
    mpi_fortran_statuses_ignore_: 24;
    mpi_fortran_unweighted_: 4;
    mpi_fortran_weights_empty_: 4;
    mpi_fortran_errcodes_ignore_: 4;
    mpi_fortran_argv_null_: 1;
    mpi_fortran_argvs_null_: 1;
}

// Objects that MPI does not have. A program that names one loads, and fails only if it uses it.
export_data! {
    ompi_mpi_ldblcplex: 1;
    ompi_mpi_2cplex: 1;
    ompi_mpi_2dblcplex: 1;
    ompi_mpi_cxx_sfltcplex: 1;
    ompi_mpi_errors_throw_exceptions: 1;
    ompi_mpi_unavailable: 1;
}

export_pointers! {
    MPI_F_STATUS_IGNORE = in_fortran(Sentinel::StatusIgnore);
    MPI_F_STATUSES_IGNORE = in_fortran(Sentinel::StatusesIgnore);
    MPI_F08_STATUS_IGNORE = in_fortran(Sentinel::StatusIgnore);
    MPI_F08_STATUSES_IGNORE = in_fortran(Sentinel::StatusesIgnore);
}

export_attribute_callbacks! {
    duplicate: OMPI_C_MPI_DUP_FN OMPI_C_MPI_COMM_DUP_FN OMPI_C_MPI_TYPE_DUP_FN OMPI_C_MPI_WIN_DUP_FN
}
export_attribute_callbacks! {
    null_copy: OMPI_C_MPI_NULL_COPY_FN OMPI_C_MPI_COMM_NULL_COPY_FN
    OMPI_C_MPI_TYPE_NULL_COPY_FN OMPI_C_MPI_WIN_NULL_COPY_FN
}
export_attribute_callbacks! {
    null_delete: OMPI_C_MPI_NULL_DELETE_FN OMPI_C_MPI_COMM_NULL_DELETE_FN
    OMPI_C_MPI_TYPE_NULL_DELETE_FN OMPI_C_MPI_WIN_NULL_DELETE_FN
}

#[inline(always)]
pub const fn in_c(sentinel: Sentinel) -> Pointer {
    ptr::without_provenance_mut(match sentinel {
        Sentinel::InPlace => 1,
        Sentinel::Unweighted => 2,
        Sentinel::WeightsEmpty => 3,
        // Only our own header has this one.
        Sentinel::BufferAutomatic => 4,
        _ => 0,
    })
}

#[inline(always)]
pub const fn in_fortran(sentinel: Sentinel) -> Pointer {
    match sentinel {
        Sentinel::Bottom => (&raw mut mpi_fortran_bottom_).cast(),
        Sentinel::InPlace => (&raw mut mpi_fortran_in_place_).cast(),
        Sentinel::StatusIgnore => (&raw mut mpi_fortran_status_ignore_).cast(),
        Sentinel::StatusesIgnore => (&raw mut mpi_fortran_statuses_ignore_).cast(),
        Sentinel::Unweighted => (&raw mut mpi_fortran_unweighted_).cast(),
        Sentinel::WeightsEmpty => (&raw mut mpi_fortran_weights_empty_).cast(),
        Sentinel::ErrcodesIgnore => (&raw mut mpi_fortran_errcodes_ignore_).cast(),
        Sentinel::ArgvNull => (&raw mut mpi_fortran_argv_null_).cast(),
        Sentinel::ArgvsNull => (&raw mut mpi_fortran_argvs_null_).cast(),
        Sentinel::BufferAutomatic => (&raw mut mpi_fortran_buffer_automatic_).cast(),
        Sentinel::DuplicateFunction => in_c(sentinel),
    }
}
