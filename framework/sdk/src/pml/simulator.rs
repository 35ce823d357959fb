//! What a pml adds when it runs the job in virtual time, on hosts that do not exist.

use crate::interface;

/// The owner of virtual time. Time passes only while processes are idle, so the host hands every
/// idle spell over to it, and neither spins nor sleeps.
///
/// While there is one, no communicator [shares memory](crate::Communicator::shares_memory): a load
/// or store would take no virtual time.
#[interface]
pub trait Simulator {
    /// A number for the simulated host of a rank of this job.
    fn host_of(&self, rank: u32) -> u32;

    /// That host's name.
    fn host_name(&self, rank: u32) -> String;

    /// A wait has nothing to do. Blocks until progress or a probe has something new to find, or
    /// returns false if nothing will ever happen.
    fn wait(&self) -> bool;

    /// The program tests or probes, perhaps in a loop. Lets a little virtual time pass.
    fn poll(&self);
}
