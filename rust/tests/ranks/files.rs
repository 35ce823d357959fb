use std::path::{Path, PathBuf};
use std::{fs, process};

use tessera_mpi::{self as mpi, Communicator, ErrorKind, File, Result};

use crate::{Particle, fails};

fn with_path(world: &Communicator, test: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let own = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("file {}", process::id()));
    let path: PathBuf = world.broadcast_value(0, Some(own))?;
    test(&path)?;
    world.barrier()?;
    if world.rank() == 0 {
        fs::remove_file(path).unwrap();
    }
    Ok(())
}

#[mpi::test]
fn structs_are_written_and_read_by_index(world: &Communicator) -> Result<()> {
    let of = |rank: usize| Particle { position: [0.5; 3], id: rank as u32 };
    with_path(world, |path| {
        fails(File::<u8>::open(world, path), ErrorKind::NotFound, "");
        File::<u8>::create(world, path)?.set_len(1000)?;
        let file = File::create(world, path)?;
        file.write_at(world.rank() as u64, &[of(world.rank())])?;
        fails(file.write_at(u64::MAX, &[of(0)]), ErrorKind::Argument, "no file can have");
        file.sync()?;
        let mut room = [Particle::default(); 3];
        assert_eq!((file.len()?, file.read_at(0, &mut room)?), (2, 2));
        assert_eq!(room[..2], [of(0), of(1)]);
        file.close()?;

        assert_eq!(File::<Particle>::open_to_update(world, path)?.len()?, 2);
        fails(File::open(world, path)?.write_at(0, &[of(0)]), ErrorKind::Io, "");
        Ok(())
    })
}

#[mpi::test(ranks = 3)]
fn views_interleave_the_ranks_blocks(world: &Communicator) -> Result<()> {
    with_path(world, |path| {
        let (rank, mut file) = (world.rank(), File::<u16>::create(world, path)?);
        fails(file.set_view([2, 3], [0, 2], [2, 2]), ErrorKind::Argument, "is not inside");
        // Rank 0 has no column, rank 1 one, and rank 2 two.
        file.set_view([2, 3], [0, rank / 2], [2, rank])?;
        let own = Vec::from_iter((0..2 * rank).map(|index| (10 * rank + index) as u16));
        file.write_at_all(0, &own)?;
        file.close()?;
        let mut all = [0_u16; 6];
        assert_eq!(File::open(world, path)?.read_at_all(0, &mut all)?, 6);
        assert_eq!(all, [10, 20, 21, 11, 22, 23]);
        Ok(())
    })
}
