//! Plugins with which any program has its buffers on a device.
//!
//! A byte of that device has the address of a byte of the host plus [`DEVICE`]. So the program fills and
//! checks its buffers as ever, and the library faults if it touches the addresses that it is given.
#![allow(unsafe_code)]

mod faulting;
mod host_only;
mod to_device;

/// No page can be mapped this high.
const DEVICE: usize = 1 << 52;

fn is_on_device(address: usize) -> bool {
    address / DEVICE == 1
}
