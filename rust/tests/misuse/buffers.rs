//! A request's buffers cannot be touched, freed or outlived.

use std::mem;

use tessera_mpi::{self as mpi, Communicator, Peer, Result, Window, op};

fn forget_a_request_that_borrows(peer: Peer) {
    let mut room = vec![0; 8];
    mem::forget(peer.receive_into(&mut room).start()); // error: does not live long enough
}

fn read_a_buffer_that_a_request_owns(peer: Peer) {
    let room = vec![0; 8];
    mem::forget(peer.receive_into(room).start());
    println!("{room:?}"); // error: moved value
}

fn free_a_buffer_in_its_scope(peer: Peer) -> Result<()> {
    mpi::scope(|scope| {
        let mut room = vec![0; 8];
        mem::forget(scope.start(peer.receive_into(&mut room))); // error: does not live long enough
        Ok(())
    })
}

fn write_to_a_buffer_after_forgetting_its_send(peer: Peer, data: &mut [u8]) -> Result<()> {
    mpi::scope(|scope| {
        mem::forget(scope.start(peer.send_from(&*data)));
        data[0] = 1; // error: because it is borrowed
        Ok(())
    })
}

fn write_to_a_persistent_request_under_way(peer: Peer) -> Result<()> {
    let mut send = peer.send_from([0]).persist()?;
    mem::forget(send.start());
    send[0] = 1; // error: moved value
    Ok(())
}

fn write_to_a_part_that_is_ready(peer: Peer) -> Result<()> {
    peer.partitioned_sender::<u8>(1, 1)?.round(|mut parts| {
        let mut part = parts.remove(0);
        part.ready()?;
        part[0] = 1; // error: moved value
        Ok(())
    })
}

fn keep_a_part_past_its_round(peer: Peer) -> Result<()> {
    let mut kept = Vec::new();
    peer.partitioned_sender::<u8>(1, 1)?.round(|parts| Ok(kept = parts)) // error: escapes
}

fn reduce_a_buffer_into_itself(world: &Communicator, data: &mut [u8]) -> Result<()> {
    world.all_reduce_into(&*data, data, op::Sum).run() // error: because it is borrowed
}

fn keep_a_windows_elements_past_their_lock(window: &mut Window<u8>) -> Result<u8> {
    let local = window.local()?;
    let first = &local[0];
    drop(local); // error: because it is borrowed
    Ok(*first)
}

fn open_two_epochs(window: &mut Window<u8>) -> Result<u8> {
    let local = window.local()?;
    window.fence()?; // error: more than once
    Ok(local[0])
}

fn main() {
    let mut kept = None;
    mpi::run(|world| kept = Some(world)); // error: escapes
}
