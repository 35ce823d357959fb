//! The pointers that have a meaning of their own, and MPICH's one predefined callback.
#![allow(unsafe_code)]

use std::ptr;

use tessera_bindings::prelude::constants::T_PVAR_ALL_HANDLES;
use tessera_bindings::{
    Pointer, Sentinel, export_attribute_callbacks, export_data, export_pointers,
};

const INTEGER: usize = 4;
const STATUS: usize = size_of::<crate::status::MpichStatus>();

// Fortran's common blocks. `in_fortran` says what lies where.
export_data! {
    mpipriv1_: 2 * INTEGER + STATUS;
    mpipriv2_: STATUS + INTEGER;
    mpiprivc_: 2;
    mpifcmb5_: INTEGER;
    mpifcmb9_: INTEGER;
    mpifcmba_: INTEGER;
}

// The variables of its module `mpi_f08`.
export_data! {
    MPIR_F08_MPI_BOTTOM: INTEGER;
    MPIR_F08_MPI_IN_PLACE: INTEGER;
    MPIR_F08_MPI_STATUS_IGNORE_OBJ: STATUS;
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ: STATUS;
    __mpi_f08_link_constants_MOD_mpi_errcodes_ignore: INTEGER;
    __mpi_f08_link_constants_MOD_mpi_argv_null: 1;
    __mpi_f08_link_constants_MOD_mpi_argvs_null: 1;
    __mpi_f08_link_constants_MOD_mpi_unweighted: INTEGER;
    __mpi_f08_link_constants_MOD_mpi_weights_empty: INTEGER;
    __mpi_f08_link_constants_MOD_mpi_buffer_automatic: INTEGER;
}

// Tools that wrap Fortran's calls know the sentinels by these. They are set from the start.
export_pointers! {
    MPIR_F_MPI_BOTTOM = in_fortran(Sentinel::Bottom);
    MPIR_F_MPI_IN_PLACE = in_fortran(Sentinel::InPlace);
    MPIR_F_MPI_BUFFER_AUTOMATIC = in_fortran(Sentinel::BufferAutomatic);
    MPIR_F_MPI_UNWEIGHTED = in_fortran(Sentinel::Unweighted);
    MPIR_F_MPI_WEIGHTS_EMPTY = in_fortran(Sentinel::WeightsEmpty);
    MPI_F_ERRCODES_IGNORE = in_fortran(Sentinel::ErrcodesIgnore);
    MPI_F_ARGV_NULL = in_fortran(Sentinel::ArgvNull);
    MPI_F_ARGVS_NULL = in_fortran(Sentinel::ArgvsNull);
}
export_data! {
    MPIR_F_NeedInit: INTEGER;
}

#[unsafe(no_mangle)]
extern "C" fn mpirinitf_() {}

export_pointers! {
    MPI_F_STATUS_IGNORE = in_fortran(Sentinel::StatusIgnore);
    MPI_F_STATUSES_IGNORE = in_fortran(Sentinel::StatusesIgnore);
    MPI_F08_STATUS_IGNORE = &raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ;
    MPI_F08_STATUSES_IGNORE = &raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
    MPI_UNWEIGHTED = in_c(Sentinel::Unweighted);
    MPI_WEIGHTS_EMPTY = in_c(Sentinel::WeightsEmpty);
    MPI_T_PVAR_ALL_HANDLES = T_PVAR_ALL_HANDLES.0 as usize;
}

export_attribute_callbacks!(duplicate: MPIR_Dup_fn);

#[inline(always)]
pub const fn in_c(sentinel: Sentinel) -> Pointer {
    let address: isize = match sentinel {
        Sentinel::InPlace => -1,
        Sentinel::BufferAutomatic => -2,
        Sentinel::StatusIgnore | Sentinel::StatusesIgnore => 1,
        // Programs read these two from variables, so the values are ours to choose.
        Sentinel::Unweighted => 10,
        Sentinel::WeightsEmpty => 11,
        _ => 0,
    };
    ptr::without_provenance_mut(address as usize)
}

#[inline(always)]
pub const fn in_fortran(sentinel: Sentinel) -> Pointer {
    let (block, offset): (Pointer, _) = match sentinel {
        Sentinel::Bottom => ((&raw mut mpipriv1_).cast(), 0),
        Sentinel::InPlace => ((&raw mut mpipriv1_).cast(), INTEGER),
        Sentinel::StatusIgnore => ((&raw mut mpipriv1_).cast(), 2 * INTEGER),
        Sentinel::StatusesIgnore => ((&raw mut mpipriv2_).cast(), 0),
        Sentinel::ErrcodesIgnore => ((&raw mut mpipriv2_).cast(), STATUS),
        Sentinel::ArgvsNull => ((&raw mut mpiprivc_).cast(), 0),
        Sentinel::ArgvNull => ((&raw mut mpiprivc_).cast(), 1),
        Sentinel::Unweighted => ((&raw mut mpifcmb5_).cast(), 0),
        Sentinel::WeightsEmpty => ((&raw mut mpifcmb9_).cast(), 0),
        Sentinel::BufferAutomatic => ((&raw mut mpifcmba_).cast(), 0),
        Sentinel::DuplicateFunction => (ptr::null_mut(), 0),
    };
    block.wrapping_byte_add(offset)
}

#[inline(always)]
pub const fn in_fortran_08(sentinel: Sentinel) -> Option<Pointer> {
    Some(match sentinel {
        Sentinel::Bottom => (&raw mut MPIR_F08_MPI_BOTTOM).cast(),
        Sentinel::InPlace => (&raw mut MPIR_F08_MPI_IN_PLACE).cast(),
        Sentinel::StatusIgnore => (&raw mut MPIR_F08_MPI_STATUS_IGNORE_OBJ).cast(),
        Sentinel::StatusesIgnore => (&raw mut MPIR_F08_MPI_STATUSES_IGNORE_OBJ).cast(),
        Sentinel::ErrcodesIgnore => {
            (&raw mut __mpi_f08_link_constants_MOD_mpi_errcodes_ignore).cast()
        }
        Sentinel::ArgvNull => (&raw mut __mpi_f08_link_constants_MOD_mpi_argv_null).cast(),
        Sentinel::ArgvsNull => (&raw mut __mpi_f08_link_constants_MOD_mpi_argvs_null).cast(),
        Sentinel::Unweighted => (&raw mut __mpi_f08_link_constants_MOD_mpi_unweighted).cast(),
        Sentinel::WeightsEmpty => (&raw mut __mpi_f08_link_constants_MOD_mpi_weights_empty).cast(),
        Sentinel::BufferAutomatic => {
            (&raw mut __mpi_f08_link_constants_MOD_mpi_buffer_automatic).cast()
        }
        Sentinel::DuplicateFunction => return None,
    })
}
