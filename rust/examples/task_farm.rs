//! Rank 0 hands out ranges in which to count primes, with one future for each worker. It is a
//! worker too. This needs `cargo add futures`.

use std::cell::RefCell;

use futures::future::{try_join, try_join_all};
use tessera_mpi::{self as mpi, Communicator, Peer, Plain};

const TASK: u32 = 1;
const ANSWER: u32 = 2;

#[derive(Clone, Copy, Default, Plain)]
#[repr(C)]
struct Task {
    start: u64,
    end: u64,
}

#[mpi::main]
async fn main(world: &Communicator) -> mpi::Result<()> {
    if world.rank() != 0 {
        return work(world.peer(0)).await;
    }
    let tasks = RefCell::new((0..50).map(|n| Task { start: n * 2000, end: (n + 1) * 2000 }));
    let next_task = || tasks.borrow_mut().next();
    let feeders = (0..world.size()).map(|rank| feed(world.peer(rank), next_task));
    let (counts, ()) = try_join(try_join_all(feeders), work(world.peer(0))).await?;
    let primes: u64 = counts.iter().sum();
    assert_eq!(primes, 9592);
    println!("there are {primes} primes below 100000; the workers found {counts:?}");
    Ok(())
}

/// Keeps one worker busy until the tasks run out, which an empty message tells it.
async fn feed(worker: Peer<'_>, next_task: impl Fn() -> Option<Task>) -> mpi::Result<u64> {
    let mut primes = 0;
    while let Some(task) = next_task() {
        worker.tag(TASK).send_from([task]).await?;
        let ([found], _) = worker.tag(ANSWER).receive_into([0_u64]).await?;
        primes += found;
    }
    worker.tag(TASK).send_from(Vec::<Task>::new()).await?;
    Ok(primes)
}

async fn work(manager: Peer<'_>) -> mpi::Result<()> {
    loop {
        let ([task], status) = manager.tag(TASK).receive_into([Task::default()]).await?;
        if status.len == 0 {
            return Ok(());
        }
        let is_prime = |n: &u64| *n > 1 && (2..=n.isqrt()).all(|d| !n.is_multiple_of(d));
        let found = (task.start..task.end).filter(is_prime).count() as u64;
        manager.tag(ANSWER).send_from([found]).await?;
    }
}
