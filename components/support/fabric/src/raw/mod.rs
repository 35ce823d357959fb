//! libfabric's objects, behind safe types.
#![allow(unsafe_code)]

/// Calls an entry of one of an object's tables, as the inline functions of libfabric's headers do.
/// So nothing links to libfabric, and a plugin loads where that is missing.
macro_rules! call {
    ($object:expr, $($table:ident).+ => $entry:ident($($argument:expr),* $(,)?)) => {
        match (*(*$object).$($table).+).$entry {
            Some(function) => function($($argument),*) as isize,
            None => -(sys::FI_ENOSYS as isize),
        }
    };
}

mod arithmetic;
mod collective;
mod endpoint;
mod leftovers;
mod library;
mod memory;
mod object;
mod provider;
mod queue;
mod stand_ins;
mod work;

use ofi_libfabric_sys::bindgen as sys;

pub use arithmetic::{Arithmetic, Atomic};
pub use endpoint::{Address, Endpoint};
pub use library::Library;
pub use memory::{Block, Memory, Region, RemoteKey, random};
pub use object::Failure;
pub use provider::{Capabilities, Provider};
pub use queue::{Finished, Queue};
pub use work::{Target, Work};

/// The NUMA node of the core that this thread runs on.
pub fn current_numa_node() -> usize {
    let (mut node, nothing) = (0u32, std::ptr::null_mut::<u32>());
    // SAFETY: the call writes one number, and takes null for what is not wanted.
    unsafe { libc::syscall(libc::SYS_getcpu, nothing, &raw mut node, nothing) };
    node as usize
}
