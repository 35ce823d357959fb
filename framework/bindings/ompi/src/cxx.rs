//! The few symbols of the removed C++ bindings that Open MPI 4's `mpi.h` makes every C++ program
//! import. Its inline classes refer to them, whether or not the program uses those.
#![allow(unsafe_code)]

use tessera_bindings::prelude::{Codec, CommId, Handle, Id};

use crate::Interface;
use crate::c::{PMPI_Type_free, PMPI_Win_free};

/// How an object of any of those classes begins.
#[repr(C)]
struct Object {
    _vtable: usize,
    handle: usize,
}

/// `MPI::Comm::Comm()`. The class is abstract, so another constructor sets the vtable.
#[unsafe(export_name = "_ZN3MPI4CommC2Ev")]
unsafe extern "C" fn construct_comm(this: *mut Object) {
    // SAFETY: C++ passes room for an object.
    unsafe { (*this).handle = Handle::<Interface, CommId>::encode(CommId::NULL) };
}

/// `MPI::Datatype::Free()`
#[unsafe(export_name = "_ZN3MPI8Datatype4FreeEv")]
extern "C" fn free_datatype(this: &mut Object) {
    // SAFETY: it is given the address of a handle.
    unsafe { PMPI_Type_free((&raw mut this.handle).cast()) };
}

/// `MPI::Win::Free()`
#[unsafe(export_name = "_ZN3MPI3Win4FreeEv")]
extern "C" fn free_window(this: &mut Object) {
    // SAFETY: it is given the address of a handle.
    unsafe { PMPI_Win_free((&raw mut this.handle).cast()) };
}

/// Only `MPI::Op::Init` calls this. It has no way to return an error.
#[unsafe(no_mangle)]
extern "C" fn ompi_op_set_cxx_callback() {
    eprintln!(
        "Tessera MPI: this program calls MPI::Op::Init, of the C++ bindings that MPI-3 removed. \
         It must use MPI_Op_create instead."
    );
    std::process::exit(1);
}

/// The reduction that `MPI::Op::Init` registers before it calls the function above.
#[unsafe(no_mangle)]
extern "C" fn ompi_mpi_cxx_op_intercept() {
    ompi_op_set_cxx_callback();
}
