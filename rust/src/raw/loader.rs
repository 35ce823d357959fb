//! Finds the MPI library as the program runs, and its functions.

use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{LazyLock, OnceLock};
use std::{env, ptr};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};

use super::{MPI_ABI_VERSION, threads};
use crate::error::{Result, error};

const FILE: &str = "libmpi_abi.so.1";

pub const HOW_TO_INSTALL: &str = "To get one, run `cargo xtask install --prefix DIR` in Tessera \
    MPI's source, or install MPICH 5 with its standard ABI. Then put its bin folder on PATH.";

/// A function of the library, which is looked up once.
pub struct Symbol {
    name: &'static str,
    /// It is set only while any thread may call, so that the usual way needs no other check.
    address: AtomicPtr<c_void>,
    found: OnceLock<usize>,
}

impl Symbol {
    pub const fn new(name: &'static str) -> Self {
        Self { name, address: AtomicPtr::new(ptr::null_mut()), found: OnceLock::new() }
    }

    #[inline]
    pub fn address(&self) -> *mut c_void {
        let address = self.address.load(Acquire);
        if address.is_null() { self.resolve() } else { address }
    }

    #[cold]
    fn resolve(&self) -> *mut c_void {
        let address = ptr::with_exposed_provenance_mut(*self.found.get_or_init(|| {
            load().unwrap_or_else(|error| panic!("{error}"));
            let missing = || panic!("the MPI library has no {}", self.name);
            find(self.name).unwrap_or_else(missing).expose_provenance()
        }));
        if threads::are_free() {
            self.address.store(address, Release);
        } else if self.name != "MPI_Abort" {
            threads::check_caller(self.name);
        }
        address
    }
}

/// Opens the library, once. It is never closed.
pub fn load() -> Result<()> {
    static LOADED: LazyLock<Result<()>> = LazyLock::new(|| verify(&ManuallyDrop::new(open()?)));
    LOADED.clone()
}

/// Looks in the whole process, so that a preloaded profiler sees the calls.
pub fn find(name: &str) -> Option<*mut c_void> {
    find_in(&Library::this(), name)
}

/// The first `mpirun` on `PATH`.
pub fn mpirun() -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    env::split_paths(&env::var_os("PATH")?).map(|folder| folder.join("mpirun")).find(is_program)
}

fn open() -> Result<Library> {
    // SAFETY: a library of this name is an MPI, which may be opened at any time.
    let open = |path: &Path| unsafe { Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL) };
    let refusal = match open(FILE.as_ref()) {
        Ok(library) => return Ok(library),
        Err(refusal) => refusal,
    };
    let missing = |reason: &str| {
        error!(
            NoLibrary,
            "found no MPI library with the standard ABI. The loader says \"{refusal}\", and \
             {reason}.\n{HOW_TO_INSTALL}"
        )
    };
    let mpirun = mpirun().ok_or_else(|| missing("there is no mpirun on PATH"))?;
    let file = library_beside(&mpirun)
        .ok_or_else(|| missing(&format!("the installation of {} has none", mpirun.display())))?;
    open(&file).map_err(|cause| error!(NoLibrary, "cannot load {}: {cause}", file.display()))
}

fn library_beside(mpirun: &Path) -> Option<PathBuf> {
    // A link may lead to the installation, or a view of links may be the installation.
    let places = mpirun.canonicalize().into_iter().chain([mpirun.into()]);
    let folders = places.flat_map(|it| ["../lib", "../lib64"].map(|lib| it.with_file_name(lib)));
    folders.map(|folder| folder.join(FILE)).find(|file| file.exists())
}

fn verify(library: &Library) -> Result<()> {
    type GetVersion = unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int;
    // Its handles would mean something else to the other library's functions.
    if find("PMPI_Init") != find_in(library, "PMPI_Init") {
        return Err(error!(NoLibrary, "this process holds another MPI library besides {FILE}"));
    }
    let (mut major, mut minor) = (-1, -1);
    // SAFETY: this is its prototype, and it may be called before MPI starts.
    unsafe {
        if let Ok(get_version) = library.get::<GetVersion>(b"MPI_Abi_get_version") {
            get_version(&mut major, &mut minor);
        }
    }
    if major != MPI_ABI_VERSION {
        return Err(error!(NoLibrary, "{FILE} lacks version {MPI_ABI_VERSION} of MPI's ABI"));
    }
    Ok(())
}

fn find_in(library: &Library, name: &str) -> Option<*mut c_void> {
    // SAFETY: only the symbol's address is taken.
    let symbol = unsafe { library.get::<*mut c_void>(name.as_bytes()) };
    symbol.ok().map(|symbol| symbol.into_raw())
}
