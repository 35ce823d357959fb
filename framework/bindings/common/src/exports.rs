//! What a binary interface exports beside MPI's procedures.

use tessera_sdk::{Error, error};

/// The error of an extension that is there only so that programs load.
#[cold]
pub fn unsupported() -> Error {
    error!(UNSUPPORTED_OPERATION, "Tessera MPI does not have this extension")
}

/// Exports another name for a function. Machines other than these two go without it.
#[macro_export]
macro_rules! export_alias {
    ($name:ident = $target:path) => {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        #[unsafe(no_mangle)]
        #[unsafe(naked)]
        unsafe extern "C" fn $name() {
            #[cfg(target_arch = "x86_64")]
            core::arch::naked_asm!("jmp {}", sym $target);
            #[cfg(target_arch = "aarch64")]
            core::arch::naked_asm!("b {}", sym $target);
        }
    };
}

/// Exports variables of the given sizes in bytes, of which only the addresses matter.
///
/// A program gets its own copy of each, and the linker warns unless the sizes agree.
#[macro_export]
macro_rules! export_data {
    ($($name:ident: $size:expr;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(non_upper_case_globals)]
        pub static mut $name: [u8; $size] = [0; $size];
    )*};
}

/// Exports variables that hold the given pointers.
#[macro_export]
macro_rules! export_pointers {
    ($($name:ident = $pointer:expr;)*) => {$(
        #[unsafe(no_mangle)]
        pub static mut $name: $crate::Pointer = $pointer as $crate::Pointer;
    )*};
}

/// Exports C's predefined attribute callbacks, for an interface in which they are real functions.
#[macro_export]
macro_rules! export_attribute_callbacks {
    (duplicate: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            _object: usize, _keyval: i32, _state: usize, old: usize, new: &mut usize, flag: &mut i32,
        ) -> i32 {
            (*new, *flag) = (old, 1);
            0
        }
    )*};
    (null_copy: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(
            _object: usize, _keyval: i32, _state: usize, _old: usize, _new: usize, flag: &mut i32,
        ) -> i32 {
            *flag = 0;
            0
        }
    )*};
    (null_delete: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name(_object: usize, _keyval: i32, _value: usize, _state: usize) -> i32 {
            0
        }
    )*};
}

/// Exports the call with which programs written for SimGrid's SMPI name their phases.
#[macro_export]
macro_rules! export_tracing {
    () => {
        #[allow(unsafe_code)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn TRACE_smpi_set_category(category: $crate::Pointer) {
            // SAFETY: the program passes a string or a null pointer.
            unsafe { $crate::observed::set_category(category) }
        }
    };
}
