//! Makes a trace's collective calls.

use anyhow::Result;
use tessera_mpi::op::{BitOr, Integer};
use tessera_mpi::{Blocks, Communicator};

use super::action::{Collective, Elements};
use super::shortcuts::Shortcuts;

pub fn perform(world: &Communicator, memory: &mut Shortcuts, collective: Collective) -> Result<()> {
    use Collective::*;
    let (rank, size, sum) = (world.rank(), world.size(), |blocks: &[usize]| blocks.iter().sum());
    // A root that worked in place has no count of its own.
    let own_block = |own, all: &[usize], root| if root as usize == rank { all[rank] } else { own };
    let mut buffers = |sent, received| memory.buffers::<u8>(sent, received);
    match collective {
        Barrier => world.barrier()?,
        Bcast { bytes, root } => world.broadcast_into(root as usize, buffers(0, bytes)?.1).run()?,
        Gather { bytes, root } => {
            let (data, room) = buffers(bytes, bytes * size)?;
            world.gather_into(root as usize, data, room).run()?;
        }
        Scatter { bytes, root } => {
            let (data, room) = buffers(bytes * size, bytes)?;
            world.scatter_into(root as usize, data, room).run()?;
        }
        Allgather { bytes } => {
            let (data, room) = buffers(bytes, bytes * size)?;
            world.all_gather_into(data, room).run()?;
        }
        Alltoall { bytes } => {
            let (data, room) = buffers(bytes * size, bytes * size)?;
            world.all_to_all_into(data, room).run()?;
        }
        Gatherv { own, all, root } => {
            let (data, room) = buffers(own_block(own, &all, root), sum(&all))?;
            world.gather_into(root as usize, data, Blocks::new(room, all)?).run()?;
        }
        Scatterv { own, all, root } => {
            let (data, room) = buffers(sum(&all), own_block(own, &all, root))?;
            world.scatter_into(root as usize, Blocks::new(data, all)?, room).run()?;
        }
        Allgatherv { all } => {
            let (data, room) = buffers(all[rank], sum(&all))?;
            world.all_gather_into(data, Blocks::new(room, all)?).run()?;
        }
        Alltoallv { sent, received } => {
            let (data, room) = buffers(sum(&sent), sum(&received))?;
            world.all_to_all_into(Blocks::new(data, sent)?, Blocks::new(room, received)?).run()?;
        }
        Reduce { elements: ref it, .. }
        | Allreduce(ref it)
        | Scan(ref it)
        | Exscan(ref it)
        | ReduceScatter(ref it) => match it.width {
            1 => reduce::<u8>(world, memory, &collective, it)?,
            2 => reduce::<u16>(world, memory, &collective, it)?,
            4 => reduce::<u32>(world, memory, &collective, it)?,
            _ => reduce::<u64>(world, memory, &collective, it)?,
        },
    }
    Ok(())
}

fn reduce<T: Integer>(
    world: &Communicator,
    memory: &mut Shortcuts,
    collective: &Collective,
    Elements { counts, .. }: &Elements,
) -> Result<()> {
    if let Collective::ReduceScatter(_) = collective {
        let (data, room) = memory.buffers::<T>(counts.iter().sum(), counts[world.rank()])?;
        return Ok(world
            .reduce_scatter_into(Blocks::new(data, counts.clone())?, room, BitOr)
            .run()?);
    }
    let (data, room) = memory.buffers::<T>(counts[0], counts[0])?;
    let call = match *collective {
        Collective::Reduce { root, .. } => world.reduce_into(root as usize, data, room, BitOr),
        Collective::Scan(_) => world.scan_into(data, room, BitOr),
        Collective::Exscan(_) => world.exclusive_scan_into(data, room, BitOr),
        _ => world.all_reduce_into(data, room, BitOr),
    };
    Ok(call.run()?)
}
