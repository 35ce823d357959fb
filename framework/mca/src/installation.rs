//! Finds the installation that this code is part of, wherever it has been moved.

#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tessera_sdk::{Result, fail};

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
        // An interface that must keep off the linker's path lies in a folder below `lib/`.
        let above = || file.ancestors().skip(2);
        let prefix = above().take(3).find(|prefix| prefix.join("lib/tessera").is_dir());
        Ok(Self::at(prefix.or(above().next()).unwrap_or(Path::new("/"))))
    }

    pub fn at(prefix: impl Into<PathBuf>) -> Self {
        Self { prefix: prefix.into() }
    }

    pub fn prefix(&self) -> &Path {
        &self.prefix
    }

    pub fn plugins(&self) -> PathBuf {
        self.prefix.join("lib/tessera")
    }

    pub fn configuration(&self) -> PathBuf {
        self.prefix.join("etc")
    }
}

/// None in a program, for which the loader knows only `argv[0]`.
fn own_library() -> Option<PathBuf> {
    let own = object_at(own_library as *const c_void)?;
    // SAFETY: `getauxval` has no preconditions.
    let program = object_at(unsafe { libc::getauxval(libc::AT_PHDR) } as *const c_void);
    if program.is_some_and(|program| program.dli_fbase == own.dli_fbase) {
        return None;
    }
    // SAFETY: the loader keeps the name of a loaded object, as a C string.
    let name = unsafe { CStr::from_ptr(own.dli_fname) };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

fn object_at(address: *const c_void) -> Option<libc::Dl_info> {
    let mut object = MaybeUninit::uninit();
    // SAFETY: `dladdr` only compares the address, and fills `object` when it returns non-zero.
    unsafe { (libc::dladdr(address, object.as_mut_ptr()) != 0).then(|| object.assume_init()) }
}
