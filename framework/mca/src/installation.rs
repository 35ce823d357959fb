//! Finds the installation that this code is part of, wherever it has been moved.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs, slice};

use tessera_sdk::{Result, fail};

use crate::settings::Vendor;

/// A tree with `bin/`, `lib/tessera/` and `etc/`.
#[derive(Clone, Debug)]
pub struct Installation {
    prefix: PathBuf,
}

impl Installation {
    /// The tree above the library or program that holds this code.
    pub fn locate() -> Result<Self> {
        let file = match own_library().map_or_else(env::current_exe, fs::canonicalize) {
            Ok(file) => file,
            Err(error) => fail!(OTHER, "cannot find Tessera's own files: {error}"),
        };
        Ok(Self::at(file.ancestors().nth(2).unwrap_or(Path::new("/"))))
    }

    pub fn at(prefix: impl Into<PathBuf>) -> Self {
        Self { prefix: prefix.into() }
    }

    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    /// What its vendor calls it. A damaged profile gives none here, and stops a job as it starts.
    pub fn vendor_name(&self) -> Option<String> {
        Vendor::read(self).ok()?.name
    }

    pub fn plugins(&self) -> PathBuf {
        self.prefix.join("lib/tessera")
    }

    pub fn configuration(&self) -> PathBuf {
        self.prefix.join("etc")
    }
}

/// None in a program, which the loader lists with no name. `dladdr` would say the same, but only
/// after a search of every exported symbol.
fn own_library() -> Option<PathBuf> {
    unsafe extern "C" fn visit(
        object: *mut libc::dl_phdr_info,
        _: usize,
        found: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader describes a loaded object, and `found` is the variable below.
        unsafe {
            let object = &*object;
            let offset = (visit as *const () as u64).wrapping_sub(object.dlpi_addr);
            let is_own = slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into())
                .iter()
                .any(|segment| {
                    segment.p_type == libc::PT_LOAD
                        && offset.wrapping_sub(segment.p_vaddr) < segment.p_memsz
                });
            if is_own {
                *found.cast::<PathBuf>() =
                    OsStr::from_bytes(CStr::from_ptr(object.dlpi_name).to_bytes()).into();
            }
            is_own.into()
        }
    }
    let mut found = PathBuf::new();
    // SAFETY: `visit` is called only meanwhile, and takes its last argument for a `PathBuf`.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    Some(found).filter(|name| !name.as_os_str().is_empty())
}
