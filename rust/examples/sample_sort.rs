//! Sorts random keys across all ranks, and checks the result.

use std::hash::{BuildHasher, RandomState};

use tessera_mpi::{self as mpi, Blocks, Communicator, op};

#[mpi::main]
fn main(world: &Communicator) -> mpi::Result<()> {
    let random = RandomState::new();
    let keys: Vec<u64> = (0..100_000).map(|index| random.hash_one(index) >> 32).collect();
    let census = |keys: &[u64]| world.all_reduce([keys.len() as u64, keys.iter().sum()], op::Sum);
    let before = census(&keys)?;

    let mut samples = world.all_gather(&keys[..64])?;
    samples.sort();
    let splitters: Vec<u64> = samples.iter().copied().step_by(64).skip(1).collect();
    let mut buckets = vec![Vec::new(); world.size()];
    keys.iter().for_each(|&key| buckets[splitters.partition_point(|&it| it < key)].push(key));
    let mut keys = world.all_to_all(&Blocks::from_iter(buckets))?;
    keys.sort();

    let ends: Vec<u64> = keys.first().into_iter().chain(keys.last()).copied().collect();
    assert!(world.all_gather(&ends)?.is_sorted() && census(&keys)? == before);
    println!("rank {} holds {} of {} sorted keys", world.rank(), keys.len(), before[0]);
    Ok(())
}
