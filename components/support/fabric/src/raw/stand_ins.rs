//! A few registered blocks, which take the place of those that the provider refuses to register.
//!
//! So a process that has reached `ulimit -l` goes on with fewer operations in flight. An operation has a
//! stand-in only while the provider holds it, so one that waits for its peer keeps none from the others.

use std::mem::replace;

use tessera_sdk::Result;

use super::{Block, Endpoint, Work};

const COUNT: usize = 8;
/// A receive may never finish, so these are left for other work.
const NOT_FOR_RECEIVES: usize = COUNT / 2;

#[derive(Default)]
pub(super) struct StandIns {
    unused: Vec<Block>,
    capacity: usize,
}

impl StandIns {
    /// There are none for a provider that registers blocks by itself.
    pub fn new(endpoint: &Endpoint, capacity: usize) -> Result<Self> {
        if !endpoint.registers_blocks() {
            return Ok(Self::default());
        }
        let unused = (0..COUNT).map(|_| endpoint.registered_block(capacity));
        Ok(Self { unused: unused.collect::<Result<_>>()?, capacity })
    }

    /// Sees that the work's block is registered, and says false if it must wait for a stand-in. A block
    /// that gets one goes to `displaced`.
    pub fn provide(
        &mut self,
        endpoint: &Endpoint,
        work: &mut Work,
        displaced: &mut Option<Block>,
    ) -> Result<bool> {
        let kept = if matches!(work, Work::Receive { .. }) { NOT_FOR_RECEIVES } else { 0 };
        // Any number of these may wait for messages that need a stand-in to come.
        let may_have_one = !matches!(work, Work::Match { .. });
        let Some(block) = work.block_mut().filter(|_| self.capacity > 0) else { return Ok(true) };
        let Err(refusal) = endpoint.owned(block) else { return Ok(true) };
        if !may_have_one || block.len() > self.capacity {
            return Err(refusal);
        }
        let are_enough = self.unused.len() > kept;
        let Some(mut stand_in) = self.unused.pop_if(|_| are_enough) else { return Ok(false) };
        stand_in.set_len(block.len());
        stand_in.copy_from_slice(block);
        *displaced = Some(replace(block, stand_in));
        Ok(true)
    }

    /// Gives the work its own block again, with what the stand-in holds.
    pub fn take_back(&mut self, work: &mut Work, mut displaced: Block) {
        if let Some(stand_in) = work.block_mut() {
            displaced.copy_from_slice(stand_in);
            self.unused.push(replace(stand_in, displaced));
        }
    }
}
