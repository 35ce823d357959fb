//! Keeps a process to one binary interface.
//!
//! Each interface's library has a core of its own and exports the same function names, so a second
//! one would be handed the first one's handles.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int, c_void};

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
    // Asking for a library that is not loaded searches the whole library path.
    if libraries_named_like_mpi() < 2 {
        return;
    }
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

fn libraries_named_like_mpi() -> usize {
    unsafe extern "C" fn visit(
        library: *mut libc::dl_phdr_info,
        _: usize,
        count: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes one library, and passes our counter on.
        let (path, count) =
            unsafe { (CStr::from_ptr((*library).dlpi_name), &mut *count.cast::<usize>()) };
        let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        *count += usize::from(file.starts_with(b"libmpi"));
        0
    }
    let mut count = 0_usize;
    // SAFETY: `visit` takes its last argument for this counter.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut count).cast()) };
    count
}

fn is_loaded(soname: &CStr) -> bool {
    // SAFETY: the name ends in a null, and no library is loaded, so no code of one runs.
    !unsafe { libc::dlopen(soname.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) }.is_null()
}
