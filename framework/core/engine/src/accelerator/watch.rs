//! Notices that the program has loaded a library, at no cost to the calls in between.
//!
//! The loader keeps its libraries in a list, and adds each new one at the end. A *marker* is an empty
//! library that is loaded to be that end, so its link to the next is null until another is loaded. A hot
//! entry point reads that link in the place of its flag. The program's own last library would not do,
//! since holding it would keep the program from unloading it.

use std::ffi::{CString, c_void};
use std::os::unix::ffi::OsStringExt;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use parking_lot::Mutex;
use tessera_mca::libraries;
use tessera_sdk::Result;
use tessera_sdk::tracing::info;

use crate::{instance, library};

static ZERO: usize = 0;
static NOT_ZERO: usize = 1;

/// A word that is zero while no library has been loaded since the last look.
static LINK: AtomicPtr<usize> = AtomicPtr::new(ptr::from_ref(&NOT_ZERO).cast_mut());
/// The same, while MPI is running with no hook.
static GATE: AtomicPtr<usize> = AtomicPtr::new(ptr::from_ref(&NOT_ZERO).cast_mut());
/// Held while either is set.
static SETTING: Mutex<()> = Mutex::new(());

/// The count of loads that the last look has covered.
static SEEN: AtomicU64 = AtomicU64::new(0);
static MARKERS: Mutex<Markers> = Mutex::new(Markers { handles: [0; 2], spare: 0, placed_at: 0 });

/// Two take turns, so the one that is unloaded has not been in use since the look before last.
struct Markers {
    handles: [usize; 2],
    spare: usize,
    /// The count of loads just after the one in use was loaded.
    placed_at: u64,
}

/// The public start of the loader's record of a library, as in `<link.h>`.
#[repr(C)]
struct LinkMap {
    address: usize,
    name: usize,
    dynamic: usize,
    next: usize,
}

/// As [`instance::is_running_unobserved`], for a call that takes a buffer: no driver can have been
/// loaded unnoticed either.
#[inline(always)]
pub fn is_running_unobserved() -> bool {
    is_zero(&GATE)
}

#[inline(always)]
pub(super) fn is_current() -> bool {
    is_zero(&LINK)
}

#[inline(always)]
fn is_zero(word: &AtomicPtr<usize>) -> bool {
    // SAFETY: it is a static or the link of a loaded marker. The loader sets that with one store.
    unsafe { word.load(Acquire).read_volatile() == 0 }
}

/// Call this when [`instance::is_running_unobserved`] has changed.
pub(crate) fn note_state() {
    set_link(None);
}

fn set_link(link: Option<*const usize>) {
    let _setting = SETTING.lock();
    let link = link.unwrap_or(LINK.load(Acquire));
    LINK.store(link.cast_mut(), Release);
    let gate = if instance::is_running_unobserved() { link } else { &raw const NOT_ZERO };
    GATE.store(gate.cast_mut(), Release);
}

/// Has `look` see the libraries that are loaded now. It says whether a later one could matter.
#[cold]
#[inline(never)]
pub(super) fn catch_up(look: fn() -> Result<bool>) -> Result<()> {
    // A thread that holds the markers may be waiting for the loader, which this one may be inside.
    let mut markers = MARKERS.try_lock();
    loop {
        let loads = libraries::load_count();
        if SEEN.load(Acquire) != loads {
            if !look()? {
                set_link(Some(&ZERO));
                return Ok(());
            }
            SEEN.store(loads, Release);
            // Looking may have loaded a plugin.
            continue;
        }
        let Some(markers) = markers.as_mut().filter(|it| it.placed_at < loads) else {
            return Ok(());
        };
        let Some(link) = markers.place() else {
            markers.placed_at = u64::MAX;
            return Ok(());
        };
        // Otherwise some library may have come just before the marker.
        let with_marker = libraries::load_count();
        if with_marker <= loads + 1 {
            (markers.placed_at, markers.spare) = (with_marker, 1 - markers.spare);
            SEEN.store(with_marker, Release);
            set_link(Some(link));
            return Ok(());
        }
    }
}

impl Markers {
    /// Loads the spare one anew, and gives its link.
    fn place(&mut self) -> Option<*const usize> {
        let folder = library::registry().ok()?.installation().plugins();
        let file = folder.join(format!("marker-{}.so", self.spare));
        let (handle, mut record) = (&mut self.handles[self.spare], ptr::null::<LinkMap>());
        let name = CString::new(file.clone().into_os_string().into_vec()).ok()?;
        // SAFETY: a marker has no code, and nothing points into the spare one any more.
        unsafe {
            if *handle != 0 {
                libc::dlclose(*handle as *mut c_void);
            }
            let marker = libc::dlopen(name.as_ptr(), libc::RTLD_NOW | libc::RTLD_LOCAL);
            *handle = marker as usize;
            if marker.is_null()
                || libc::dlinfo(marker, libc::RTLD_DI_LINKMAP, (&raw mut record).cast()) != 0
            {
                libc::dlerror();
                let file = file.display();
                info!(target: "accelerator", "cannot load {file}, so each call looks for drivers");
                return None;
            }
            Some(&raw const (*record).next)
        }
    }
}
