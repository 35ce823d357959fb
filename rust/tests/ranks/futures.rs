use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Waker};
use std::thread;

use futures::executor::{LocalPool, block_on};
use futures::future::try_join_all;
use futures::task::SpawnExt;
use tessera_mpi::{self as mpi, Communicator, ErrorKind, Result};

use crate::fails;

/// Polls a future that cannot be done yet, which hands its request to the waiting thread.
#[track_caller]
fn poll_in_vain(future: &mut (impl Future + Unpin)) {
    assert!(Pin::new(future).poll(&mut Context::from_waker(Waker::noop())).is_pending());
}

#[mpi::test]
fn a_task_is_polled_again_only_when_its_request_is_done(world: &Communicator) -> Result<()> {
    let other = world.peer(1 - world.rank());
    if world.rank() == 1 {
        other.receive::<u8>()?;
        (0..200).try_for_each(|_| other.tag(1).buffered().send(&[0_u8]))?;
        return other.send(&[5]);
    }
    let (mut request, mut polls) = (other.receive_into([0]).start()?, 0);
    let (room, _) = block_on(poll_fn(|context| {
        let poll = Pin::new(&mut request).poll(context);
        polls += 1;
        if polls == 1 {
            other.send::<u8>(&[]).unwrap();
        }
        poll
    }))?;
    assert_eq!((room, polls), ([5], 2));
    fails(block_on(request), ErrorKind::Other, "awaited already");
    (0..200).try_for_each(|_| other.tag(1).receive::<u8>().map(drop))
}

#[mpi::test]
fn spawned_tasks_own_their_communicators(world: &Communicator) -> Result<()> {
    let (mut pool, other) = (LocalPool::new(), 1 - world.rank());
    let mut tasks = Vec::new();
    for task in 0..4 {
        let own = world.duplicate()?;
        // `spawn` needs a future that is `Send` and borrows nothing.
        tasks.push(pool.spawner().spawn_with_handle(async move {
            let mut total = 0;
            for turn in 0..25 {
                let send = own.peer(other).synchronous().send_from([task + turn]).start()?;
                let ([got], _) = own.peer(other).receive_into([0]).await?;
                send.await?;
                total += own.all_reduce_in_place([got], |a, b| a + b).await?[0];
            }
            Result::<i32>::Ok(total)
        }));
    }
    let totals = pool.run_until(try_join_all(tasks.into_iter().map(Result::unwrap)))?;
    assert_eq!(totals, [600, 650, 700, 750]);
    Ok(())
}

#[mpi::test]
async fn thousands_are_awaited_at_once(world: &Communicator) -> Result<()> {
    let other = world.peer(1 - world.rank());
    let receives = (0..2000).map(|tag| other.tag(tag).receive_into([0]).start());
    let mut receives = receives.collect::<Result<Vec<_>>>()?;
    receives.iter_mut().for_each(poll_in_vain);
    world.barrier()?;
    try_join_all((0..2000).map(|tag| other.tag(tag).send_from([tag]).into_future())).await?;
    assert!(try_join_all(receives).await?.iter().all(|([got], status)| *got == status.tag));
    Ok(())
}

#[mpi::test(ranks = 1)]
fn an_awaited_request_can_still_be_cancelled_dropped_or_waited_for(
    world: &Communicator,
) -> Result<()> {
    let myself = world.peer(0);
    let pending = |tag| {
        let mut request = myself.tag(tag).receive_into([0]).start().unwrap();
        poll_in_vain(&mut request);
        request
    };
    assert_eq!(pending(0).cancel()?, ([0], None));
    drop(pending(1));

    let (request, mut several) = (pending(2), vec![pending(3), pending(4)]);
    myself.tag(2).send(&[2])?;
    assert_eq!(thread::spawn(|| request.wait()).join().unwrap()?.0, [2]);
    myself.tag(4).send(&[4])?;
    let (index, outcome) = mpi::wait_any(&mut several).unwrap();
    assert_eq!((index, outcome?.0), (1, [4]));
    Ok(())
}

#[mpi::test]
async fn failures_reach_the_task(world: &Communicator) -> Result<()> {
    let other = world.peer(1 - world.rank());
    fails(world.peer(5).send_from([1]).await, ErrorKind::Argument, "there is no rank 5");
    let mut short = other.receive_into([0]).start()?;
    let mut sound = other.receive_into([0]).start()?;
    poll_in_vain(&mut short);
    poll_in_vain(&mut sound);
    world.barrier()?;
    other.send(&[1, 2])?;
    other.send(&[3])?;
    fails(short.await, ErrorKind::Truncated, "");
    assert_eq!(sound.await?.0, [3]);
    Ok(())
}
