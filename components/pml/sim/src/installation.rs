//! The other files that a simulation needs, which are found from this plugin's own path.
#![allow(unsafe_code)]

use std::ffi::{CStr, OsStr};
use std::io::{BufRead, BufReader};
use std::mem::{MaybeUninit, forget};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use tessera_sdk::{Result, error, fail};
use tessera_sim_wire::preload::{Attach, IsFolded};

use crate::services::SERVICES;
use crate::{CONFIG, HOSTFILE, PLATFORM};

/// Starts a simulator for this job alone, and returns its address.
pub fn start_simulator(ranks: usize) -> Result<String> {
    let program = installed("bin/smpirun")?;
    let failed = |cause| error!(OTHER, "cannot run {}: {cause}", program.display());
    let mut command = Command::new(&program);
    command.args(["--serve", "--np", &ranks.to_string(), "--platform", PLATFORM.get()]);
    command.args((!HOSTFILE.get().is_empty()).then(|| format!("--hostfile={}", HOSTFILE.get())));
    command.args(CONFIG.get().split_whitespace().map(|setting| format!("--cfg={setting}")));
    // It has a group of its own because it serves the other ranks after this one has exited.
    command.process_group(0).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut simulator = command.spawn().map_err(failed)?;
    let mut line = String::new();
    if let Some(output) = simulator.stdout.take() {
        BufReader::new(output).read_line(&mut line).map_err(failed)?;
    }
    // The end of its input tells it to stop waiting for ranks that have not come.
    forget(simulator.stdin.take());
    match line.trim_end() {
        "" => fail!(OTHER, "the simulator has not started"),
        address => Ok(address.into()),
    }
}

/// Loads the library too if the launcher has not, for the sake of `smpi.h`.
pub fn attach_preloaded_library() -> Result<IsFolded> {
    let path = installed("lib/libtessera_sim.so")?;
    let failed = |cause| error!(OTHER, "{cause}");
    // SAFETY: the library is ours, its function has this type, and it is never closed.
    unsafe {
        let library = Library::open(Some(path), RTLD_NOW | RTLD_GLOBAL).map_err(failed)?;
        let attach = *library.get::<Attach>(b"tessera_sim_attach").map_err(failed)?;
        library.into_raw();
        Ok(attach(&SERVICES))
    }
}

/// This code is in `lib/tessera`, or in `lib` if it is linked into the library.
fn installed(name: &str) -> Result<PathBuf> {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: on success the name is a string, which lives as long as this code.
    let own_file = unsafe {
        let is_found = libc::dladdr(std::ptr::from_ref(&SERVICES).cast(), info.as_mut_ptr()) != 0;
        is_found.then(|| CStr::from_ptr(info.assume_init().dli_fname))
    };
    let own_file = Path::new(OsStr::from_bytes(own_file.unwrap_or_default().to_bytes()));
    let own_file = own_file.canonicalize().unwrap_or_default();
    let mut candidates = own_file.ancestors().skip(2).take(2).map(|prefix| prefix.join(name));
    let found = candidates.find(|path| path.exists());
    found.ok_or_else(|| error!(OTHER, "the installation of {} has no {name}", own_file.display()))
}
