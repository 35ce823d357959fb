//! Makes a cell's calls as a user's program would, so a vendor's static build is what gets measured.

use tessera_mpi::op::Sum;
use tessera_mpi::{Blocks, Communicator, Result};

use crate::cell::{Cell, Operation};

/// The memory that is sent, and the memory that is received into. It is kept between cells.
#[derive(Default)]
pub struct Buffers {
    input: Vec<f32>,
    output: Vec<f32>,
}

impl Buffers {
    /// Performs `cell` a number of times. Rank 0 sends any plain messages to `partner`.
    pub fn perform(
        &mut self,
        world: &Communicator,
        cell: Cell,
        times: u32,
        partner: usize,
    ) -> Result<()> {
        let size = world.size();
        let [count, len] =
            [cell.bytes, cell.buffer(size as u64)].map(|bytes| bytes as usize / size_of::<f32>());
        if self.input.len() < len {
            (self.input, self.output) = (vec![1.0; len], vec![1.0; len]);
        }
        let (all, room) = (&self.input[..len], &mut self.output[..len]);
        let (own, share) = (&all[..count], count / size);
        // With one root, calls would overlap as they seldom do in a program.
        let mut turns = (0..times as usize).map(|turn| turn % size);
        let message = |sender, receiver, room: &mut [f32]| match world.rank() {
            rank if rank == sender => world.peer(receiver).send(own),
            rank if rank == receiver => world.peer(sender).receive_into(room).run().map(drop),
            _ => Ok(()),
        };
        use Operation::*;
        match cell.operation {
            Barrier => turns.try_for_each(|_| world.barrier()),
            Bcast => turns.try_for_each(|root| world.broadcast_into(root, &mut *room).run()),
            Gather => turns.try_for_each(|root| world.gather_into(root, own, &mut *room).run()),
            Scatter => {
                turns.try_for_each(|root| world.scatter_into(root, all, &mut room[..count]).run())
            }
            Allgather => turns.try_for_each(|_| world.all_gather_into(own, &mut *room).run()),
            Allgatherv => {
                let mut room = Blocks::new(room, vec![count; size])?;
                turns.try_for_each(|_| world.all_gather_into(own, &mut room).run())
            }
            Alltoall => turns.try_for_each(|_| world.all_to_all_into(all, &mut *room).run()),
            Alltoallv => {
                let all = Blocks::new(all, vec![count; size])?;
                let mut room = Blocks::new(room, vec![count; size])?;
                turns.try_for_each(|_| world.all_to_all_into(&all, &mut room).run())
            }
            Reduce => {
                turns.try_for_each(|root| world.reduce_into(root, own, &mut *room, Sum).run())
            }
            Allreduce => turns.try_for_each(|_| world.all_reduce_into(own, &mut *room, Sum).run()),
            ReduceScatter => turns.try_for_each(|_| {
                world.reduce_scatter_into(&own[..share * size], &mut room[..share], Sum).run()
            }),
            Scan => turns.try_for_each(|_| world.scan_into(own, &mut *room, Sum).run()),
            Exscan => turns.try_for_each(|_| world.exclusive_scan_into(own, &mut *room, Sum).run()),
            Pingpong | FarPingpong => turns.try_for_each(|_| {
                message(0, partner, room)?;
                message(partner, 0, room)
            }),
            Stream | FarStream => turns.try_for_each(|_| message(0, partner, room)),
        }
    }
}
