//! Loads libfabric, and holds the few functions that it exports.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;

use tessera_sdk::{Result, error};

use super::sys::{fi_fabric_attr, fi_info, fid_fabric};

const NAME: &str = "libfabric.so.1";
const BUILT_WITH: &str = concat!(env!("LIBFABRIC_FOLDER"), "/libfabric.so.1");

/// Variables that are set unless the user has set them.
const DEFAULTS: [(&CStr, &CStr); 2] = [
    // Debian's libfabric brings a library that otherwise takes over the program's signals.
    (c"IPATH_NO_BACKTRACE", c"1"),
    // As on verbs. Over tcp, each endpoint would otherwise fill 100 MB more with buffers.
    (c"FI_OFI_RXM_MSG_RX_SIZE", c"128"),
];

static LOADED: OnceLock<Result<Library>> = OnceLock::new();

type GetInfo = unsafe extern "C" fn(
    version: u32,
    node: *const c_char,
    service: *const c_char,
    flags: u64,
    hints: *const fi_info,
    found: *mut *mut fi_info,
) -> c_int;
type OpenFabric =
    unsafe extern "C" fn(*mut fi_fabric_attr, *mut *mut fid_fabric, *mut c_void) -> c_int;

/// libfabric, which is never unloaded.
pub struct Library {
    pub(super) version: u32,
    pub(super) get_info: GetInfo,
    pub(super) copy_info: unsafe extern "C" fn(*const fi_info) -> *mut fi_info,
    pub(super) free_info: unsafe extern "C" fn(*mut fi_info),
    pub(super) open_fabric: OpenFabric,
    describe: unsafe extern "C" fn(c_int) -> *const c_char,
    _file: libloading::Library,
}

impl Library {
    /// Loads `path`. If that is empty it takes the build's libfabric, or else the system's.
    pub fn load(path: &str) -> Result<&'static Self> {
        let loaded = LOADED.get_or_init(|| {
            set_defaults();
            let library = match path {
                "" => Self::open(BUILT_WITH).or_else(|_| Self::open(NAME)),
                path => Self::open(path),
            };
            library.map_err(|cause| error!(OTHER, "cannot load libfabric: {cause}"))
        });
        loaded.as_ref().map_err(Clone::clone)
    }

    fn open(path: &str) -> Result<Self, libloading::Error> {
        // SAFETY: these are the functions' types in `rdma/fabric.h`, and the file stays loaded.
        unsafe {
            let file = libloading::Library::new(path)?;
            Ok(Self {
                version: file.get::<unsafe extern "C" fn() -> u32>(b"fi_version")?(),
                get_info: *file.get(b"fi_getinfo")?,
                copy_info: *file.get(b"fi_dupinfo")?,
                free_info: *file.get(b"fi_freeinfo")?,
                open_fabric: *file.get(b"fi_fabric")?,
                describe: *file.get(b"fi_strerror")?,
                _file: file,
            })
        }
    }

    /// libfabric's words for an error number.
    pub(super) fn describe(number: u32) -> String {
        let Some(Ok(library)) = LOADED.get() else { return format!("error {number}") };
        // SAFETY: it returns a static string for any number.
        unsafe { CStr::from_ptr((library.describe)(number as c_int)) }.to_string_lossy().into()
    }
}

fn set_defaults() {
    for (name, value) in DEFAULTS {
        // SAFETY: the strings are valid. As with any MPI, the program's other threads must leave
        // the environment alone during its initialisation.
        unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 0) };
    }
}
