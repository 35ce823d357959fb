//! Keeps a process to one binary interface.
//!
//! Each interface's library has a core of its own and exports the same function names, so a second
//! one would be handed the first one's handles.
#![allow(unsafe_code)]

use std::ffi::CStr;

const SONAMES: [&CStr; 3] = [c"libmpi_abi.so.1", c"libmpi.so.12", c"libmpi.so.40"];

/// Makes the library end the process if it is loaded beside another interface's.
#[macro_export]
macro_rules! exclusive {
    ($soname:literal) => {
        #[allow(unsafe_code)]
        #[used]
        #[unsafe(link_section = ".init_array")]
        static ON_LOAD: extern "C" fn() = {
            extern "C" fn on_load() {
                $crate::exclusive::refuse_others($soname);
            }
            on_load
        };
    };
}

pub fn refuse_others(own: &CStr) {
    if let Some(other) = SONAMES.into_iter().find(|&soname| soname != own && is_loaded(soname)) {
        eprintln!(
            "Tessera MPI: this process loads both {} and {}, but can use only one binary interface. \
             Build all of its parts for the same MPI.",
            own.to_string_lossy(),
            other.to_string_lossy()
        );
        // SAFETY: it takes no pointer. `exit` would run the destructors of half-loaded libraries.
        unsafe { libc::_exit(1) };
    }
}

fn is_loaded(soname: &CStr) -> bool {
    // SAFETY: the name ends in a null, and no library is loaded, so no code of one runs.
    !unsafe { libc::dlopen(soname.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null()
}
