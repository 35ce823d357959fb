use std::sync::Arc;

use tessera_mpi::{self as mpi, Communicator, ErrorKind, Result};

use crate::{fails, ring};

#[mpi::test(ranks = 3)]
fn waiting_for_any_gives_back_that_ones_buffer(world: &Communicator) -> Result<()> {
    if world.rank() > 0 {
        world.peer(0).receive::<u8>()?;
        return world.peer(0).send(&[world.rank()]);
    }
    let mut slots = [[0_usize]; 2];
    mpi::scope(|scope| {
        let receives =
            (1..).zip(&mut slots).map(|(rank, slot)| world.peer(rank).receive_into(slot));
        let mut requests = receives.map(|call| scope.start(call)).collect::<Result<Vec<_>>>()?;
        for rank in [2, 1] {
            world.peer(rank).send::<u8>(&[])?;
            let (index, outcome) = mpi::wait_any(&mut requests).unwrap();
            let (slot, status) = outcome?;
            assert_eq!((index, status.source), (rank - 1, rank));
            slot[0] *= 10;
        }
        assert!(mpi::wait_any(&mut requests).is_none());
        Ok(())
    })?;
    assert_eq!(slots, [[10], [20]]);
    Ok(())
}

#[mpi::test]
fn a_dropped_receive_is_cancelled_and_a_dropped_send_goes_on(world: &Communicator) -> Result<()> {
    let other = world.peer(1 - world.rank());
    drop(other.receive_into(vec![0_u8; 1 << 20]).start()?);
    world.barrier()?;
    if world.rank() == 0 {
        // The end of MPI must wait for it.
        return other.synchronous().send_from(vec![7_u8; 1 << 20]).start().map(drop);
    }
    assert!(other.receive::<u8>()?.0 == vec![7; 1 << 20]);
    Ok(())
}

#[mpi::test(ranks = 1)]
fn the_buffers_of_dropped_sends_are_freed_as_it_goes(world: &Communicator) -> Result<()> {
    let data: Arc<[u8]> = [1].into();
    for _ in 0..1000 {
        world.peer(0).synchronous().send_from(Arc::clone(&data)).start()?;
        assert!((2..10).contains(&Arc::strong_count(&data)));
        world.peer(0).receive::<u8>()?;
    }
    Ok(())
}

#[mpi::test(ranks = 1)]
fn a_receive_that_has_matched_is_not_cancelled(world: &Communicator) -> Result<()> {
    let request = world.peer(0).receive_into([0]).start()?;
    world.peer(0).synchronous().send(&[5])?;
    let (room, status) = request.cancel()?;
    assert_eq!((room, status.map(|it| it.len)), ([5], Some(1)));
    Ok(())
}

#[mpi::test(ranks = 1)]
fn a_scope_reports_a_dropped_requests_failure(world: &Communicator) {
    let mut room = [0_u32];
    let result = mpi::scope(|scope| {
        scope.start(world.peer(0).receive_into(&mut room))?;
        world.peer(0).send(&[1_u8])
    });
    fails(result, ErrorKind::Type, "do not make whole elements");
}

#[mpi::test(ranks = 1)]
fn a_scope_that_fails_cancels_its_receives(world: &Communicator) -> Result<()> {
    let mut room = [0];
    let result = mpi::scope(|scope| {
        scope.start(world.peer(0).receive_into(&mut room))?;
        world.peer(9).send(&[1])
    });
    fails(result, ErrorKind::Argument, "there is no rank 9");
    world.peer(0).buffered().send(&[2])?;
    assert_eq!((world.peer(0).receive::<i32>()?.0, room), (vec![2], [0]));
    Ok(())
}

#[mpi::test(ranks = [1, 3])]
fn persistent_messages_carry_new_data_each_time(world: &Communicator) -> Result<()> {
    let (next, previous) = ring(world);
    let mut send = next.send_from(vec![0]).persist()?;
    let mut receive = previous.receive_into(vec![0]).persist()?;
    let (idle, status) = receive.start()?.cancel()?;
    assert_eq!(status, None);
    receive = idle;
    world.barrier()?;
    for step in 0..5 {
        send[0] = 10 * step + world.rank();
        let request = receive.start()?;
        send.run()?;
        (receive, _) = request.wait()?;
        assert_eq!(receive[0], 10 * step + previous.rank().unwrap());
    }
    Ok(())
}

#[mpi::test(ranks = 1)]
fn a_persistent_request_refuses_a_buffer_that_has_moved(world: &Communicator) -> Result<()> {
    let mut receive = world.peer(0).receive_into(vec![0; 100]).persist()?;
    let original = std::mem::replace(&mut *receive, vec![0; 100]);
    fails(receive.run(), ErrorKind::Argument, "resized or replaced");
    *receive = original;
    receive.truncate(1);
    fails(receive.start(), ErrorKind::Argument, "resized or replaced");
    Ok(())
}
