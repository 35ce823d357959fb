//! The subroutines that Fortran passes as predefined callbacks, and others with nothing to do.
//!
//! Every binary interface exports them, by linking this crate.

use std::hint::black_box;

use tessera_arguments::constants::SUCCESS;

use crate::Pointer;

macro_rules! attribute_callbacks {
    ($($value:ty: $null_copy:ident, $duplicate:ident, $null_delete:ident;)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $null_copy(
            _object: Pointer, _keyval: Pointer, _state: Pointer, _old: Pointer, _new: Pointer,
            flag: &mut i32, ierror: &mut i32,
        ) {
            (*flag, *ierror) = (0, SUCCESS);
        }

        #[unsafe(no_mangle)]
        pub unsafe extern "C" fn $duplicate(
            _object: Pointer, _keyval: Pointer, _state: Pointer, old: *const $value, new: *mut $value,
            flag: &mut i32, ierror: &mut i32,
        ) {
            // SAFETY: both are attribute values.
            unsafe { new.write(old.read()) };
            (*flag, *ierror) = (1, SUCCESS);
        }

        #[unsafe(no_mangle)]
        pub extern "C" fn $null_delete(
            _object: Pointer, _keyval: Pointer, _value: Pointer, _state: Pointer, ierror: &mut i32,
        ) {
            *ierror = SUCCESS;
        }
    )*};
}

attribute_callbacks! {
    i32: mpi_null_copy_fn_, mpi_dup_fn_, mpi_null_delete_fn_;
    i64: mpi_comm_null_copy_fn_, mpi_comm_dup_fn_, mpi_comm_null_delete_fn_;
    i64: mpi_type_null_copy_fn_, mpi_type_dup_fn_, mpi_type_null_delete_fn_;
    i64: mpi_win_null_copy_fn_, mpi_win_dup_fn_, mpi_win_null_delete_fn_;
}

macro_rules! idle_subroutines {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        pub extern "C" fn $name(argument: Pointer) {
            black_box(argument);
        }
    )*};
}

idle_subroutines! {
    mpi_f_sync_reg_ mpi_f_sync_reg_f08_ mpi_f_sync_reg_f08ts_
    pmpi_f_sync_reg_ pmpi_f_sync_reg_f08_ pmpi_f_sync_reg_f08ts_ pmpir_f_sync_reg_f08ts_
}

/// These are known by their addresses, so each name needs a function of its own.
macro_rules! null_conversions {
    ($($name:ident)*) => {
        idle_subroutines!($($name)*);

        /// Whether `function` is Fortran's `MPI_CONVERSION_FN_NULL`.
        pub fn is_conversion_null(function: Pointer) -> bool {
            [$($name as Pointer),*].contains(&function)
        }
    };
}

null_conversions! {
    mpi_conversion_fn_null_ mpi_conversion_fn_null_c_
    mpi_conversion_fn_null mpi_conversion_fn_null__ MPI_CONVERSION_FN_NULL
    pmpi_conversion_fn_null pmpi_conversion_fn_null_ pmpi_conversion_fn_null__ PMPI_CONVERSION_FN_NULL
    __mpi_f08_callbacks_MOD_mpi_conversion_fn_null __mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c
}
