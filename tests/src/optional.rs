//! Things that a developer's machine may lack. A test without one skips, by name; in CI it fails.

use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::thread;

/// A program on `PATH`.
#[track_caller]
pub fn tool(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH").unwrap_or_default();
    let found =
        env::split_paths(&folders).map(|folder| folder.join(name)).find(|path| path.is_file());
    optional(name, found)
}

/// The prefix of another MPI (`mpich`, `openmpi` or `intel`), from `benches/install-peers`.
#[track_caller]
pub fn peer(name: &str) -> Option<PathBuf> {
    let found = among_peers(name).filter(|peer| peer.join("bin/mpicc").exists());
    optional(&format!("the peer {name} (run benches/install-peers)"), found)
}

/// The folder of NVIDIA's `cuda.h`, from `tests/gpu/install-headers`.
#[track_caller]
pub fn cuda_headers() -> Option<PathBuf> {
    let found = among_peers("cuda/nvidia/cu13/include").filter(|it| it.join("cuda.h").exists());
    optional("cuda.h (run tests/gpu/install-headers)", found)
}

fn among_peers(path: &str) -> Option<PathBuf> {
    let peers = env::var_os("MPI_PEERS").map(PathBuf::from);
    Some(peers.or_else(|| Some(env::home_dir()?.join(".cache/mpi-peers")))?.join(path))
}

/// Passes `found` on, and says so if the test must skip for want of `what`.
#[track_caller]
pub fn optional<T>(what: &str, found: Option<T>) -> Option<T> {
    if found.is_none() {
        assert!(env::var_os("CI").is_none(), "CI needs {what}");
        let thread = thread::current();
        // Not `eprintln!`, whose output the test runner hides.
        let _ =
            writeln!(io::stderr(), "skipped {}: needs {what}", thread.name().unwrap_or("a test"));
    }
    found
}
