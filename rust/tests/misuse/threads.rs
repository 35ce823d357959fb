//! Two threads cannot be in collectives on one communicator, window or file.

use std::rc::Rc;
use std::thread;

use tessera_mpi::{Communicator, File, Window};

fn share_a_communicator(world: &Communicator) {
    thread::scope(|it| drop(it.spawn(|| world.barrier()))); // error: between threads safely
}

fn send_a_collective_call_away(world: &Communicator) {
    let call = world.barrier_call();
    thread::scope(|it| drop(it.spawn(|| call.run()))); // error: between threads safely
}

fn share_a_window(window: &Window<u8>) {
    thread::scope(|it| drop(it.spawn(|| window.len_at(0)))); // error: between threads safely
}

fn share_a_file(file: &File<u8>) {
    thread::scope(|it| drop(it.spawn(|| file.sync()))); // error: between threads safely
}

fn reduce_with_what_must_stay_on_its_thread(world: &Communicator, weight: Rc<u8>) {
    _ = world.all_reduce(1, move |a: u8, b: u8| a * *weight + b); // error: between threads safely
}

fn main() {}
