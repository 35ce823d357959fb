//! One rank goes wrong while another waits for it. Each job must end, and say why.

use std::{mem, panic, thread};

use tessera_mpi::{self as mpi, Communicator, Result, Window};

fn wait_for_ever(world: &Communicator) {
    _ = world.any_peer().tag(99).receive::<u8>();
}

#[mpi::test]
#[should_panic(expected = "the matrix is singular")]
fn a_panic_ends_the_job_with_its_message(world: &Communicator) {
    let _window = Window::<u8>::new(world, 1).unwrap();
    assert!(world.rank() == 0, "the matrix is singular");
    wait_for_ever(world);
}

#[mpi::test]
#[should_panic(expected = "exit status: 101")]
fn a_panic_in_another_thread_ends_the_job(world: &Communicator) {
    if world.rank() == 1 {
        thread::spawn(|| panic!("lost"));
    }
    wait_for_ever(world);
}

#[mpi::test]
#[should_panic(expected = "exit status: 101")]
fn a_panic_in_an_operation_ends_the_job(world: &Communicator) {
    panic::set_hook(Box::new(|_| {}));
    _ = world.all_reduce(1, |_: i32, _| panic!("lost"));
}

#[mpi::test]
#[should_panic(expected = "exit status: 101")]
fn a_panic_never_unwinds_out_of_a_scope(world: &Communicator) {
    panic::set_hook(Box::new(|_| {}));
    _ = panic::catch_unwind(panic::AssertUnwindSafe(|| {
        let mut room = vec![0_u8; 100];
        mpi::scope::<()>(|scope| {
            scope.start(world.any_peer().receive_into(&mut room))?;
            panic!("lost")
        })
    }));
}

#[mpi::test]
#[should_panic(expected = "exit status: 101")]
fn a_panic_never_waits_in_a_collective_drop(world: &Communicator) {
    panic::set_hook(Box::new(|_| {}));
    let mut window = Window::<u8>::new(world, 1).unwrap();
    let _epoch = window.fence().unwrap();
    assert!(world.rank() == 0);
    wait_for_ever(world);
}

#[mpi::test]
#[should_panic(expected = "Error: there is no rank 7 in a communicator of 2")]
fn an_error_from_main_ends_the_job_with_its_message(world: &Communicator) -> Result<()> {
    if world.rank() == 1 {
        world.peer(7).send(&[1])?;
    }
    wait_for_ever(world);
    Ok(())
}

#[mpi::test]
#[should_panic(expected = "is still alive as MPI ends")]
fn a_forgotten_request_keeps_its_buffer_and_is_reported(world: &Communicator) -> Result<()> {
    let other = world.peer(1 - world.rank());
    mem::forget(other.receive_into(vec![0_u8; 4096]).start()?);
    let reused = vec![0_u8; 4096];
    other.synchronous().send(&[1_u8; 4096])?;
    world.barrier()?;
    assert_eq!(reused, [0; 4096]);
    Ok(())
}

#[mpi::test]
#[should_panic(expected = "is still alive as MPI ends")]
fn a_scope_waits_for_a_forgotten_request(world: &Communicator) -> Result<()> {
    let (other, mut room) = (world.peer(1 - world.rank()), vec![0_u8; 1 << 20]);
    mpi::scope(|scope| {
        mem::forget(scope.start(other.receive_into(&mut room))?);
        other.send_from(vec![1_u8; 1 << 20]).start().map(drop)
    })?;
    assert!(room.iter().all(|&byte| byte == 1));
    world.barrier()
}

#[mpi::test(ranks = 1)]
#[should_panic(expected = "is still alive as MPI ends")]
fn a_thread_cannot_keep_a_communicator_past_the_end(world: &Communicator) -> Result<()> {
    let own = world.duplicate()?;
    thread::spawn(move || wait_for_ever(&own));
    Ok(())
}

#[mpi::test(ranks = 1)]
#[should_panic(expected = "MPI has been started before")]
fn mpi_starts_once(_: &Communicator) {
    mpi::run(|_| {});
}

#[mpi::test(ranks = 1, timeout = 1)]
#[should_panic(expected = "the job of 1 ranks failed")]
fn a_test_that_hangs_is_ended(_: &Communicator) {
    loop {
        thread::park();
    }
}
