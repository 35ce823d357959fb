//! Nothing is received into a type for which some bytes are invalid.

use tessera_mpi::{Communicator, Epoch, Peer, Window, op};

fn receive_invalid_bytes(peer: Peer, world: &Communicator) {
    _ = peer.receive::<bool>(); // error: is not Plain
    _ = peer.receive::<char>(); // error: is not Plain
    _ = peer.receive::<&'static u8>(); // error: is not Plain
    _ = peer.receive::<Option<u8>>(); // error: is not Plain
    _ = peer.send(&[(1_u8, 1_u64)]); // error: is not Plain
    _ = peer.receive_into([true]); // error: is not Plain
    _ = Window::<bool>::new(world, 1); // error: not satisfied
}

fn receive_into_what_is_shared(peer: Peer, room: &[u8]) {
    _ = peer.receive_into(room); // error: BufferMut
}

fn use_the_wrong_operation(world: &Communicator, epoch: Epoch<f64>) {
    _ = world.all_reduce(1.0_f64, op::BitOr); // error: cannot reduce
    _ = world.all_reduce(1_u8, op::Replace); // error: cannot reduce
    _ = epoch.update(0, 0, &[1.0], |a: f64, b: f64| a + b); // error: is not a predefined operation
}

fn send_in_the_ready_mode(peer: Peer) {
    _ = peer.ready(); // error: unsafe
}

fn main() {}
