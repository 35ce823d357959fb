//! What a replay takes from the simulator's library: computation that only moves the clock, and
//! folded memory, with which it moves no data and needs little space.
#![allow(unsafe_code)]

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::{env, ptr};

use anyhow::{Result, ensure};
use libloading::os::unix::{Library, RTLD_GLOBAL, RTLD_NOW};
use tessera_mpi::{Buffer, BufferMut, Plain};

pub struct Shortcuts {
    compute: extern "C" fn(seconds: f64, flops: f64) -> i32,
    allocate: extern "C" fn(size: usize) -> usize,
    /// The address of a range to send from, and of one to receive into.
    ranges: [usize; 2],
    room: usize,
}

/// Elements of folded memory, which any number of requests may use at once.
pub struct Folded<T> {
    address: usize,
    len: usize,
    elements: PhantomData<T>,
}

impl Shortcuts {
    pub fn open() -> Result<Self> {
        let file = env::current_exe()?.with_file_name("../lib/libtessera_sim.so");
        // SAFETY: it is the installation's library, which is never closed, and these are its types.
        unsafe {
            let library = ManuallyDrop::new(Library::open(Some(file), RTLD_NOW | RTLD_GLOBAL)?);
            Ok(Self {
                compute: *library.get(b"tessera_sim_compute")?,
                allocate: *library.get(b"tessera_sim_shared_malloc")?,
                ranges: [0; 2],
                room: 0,
            })
        }
    }

    pub fn compute(&self, flops: f64) {
        (self.compute)(0.0, flops);
    }

    /// A buffer of `sent` elements to send from, and one of `received` to receive into.
    pub fn buffers<T>(&mut self, sent: usize, received: usize) -> Result<(Folded<T>, Folded<T>)> {
        let bytes = sent.max(received) * size_of::<T>();
        // Smaller ranges stay mapped, since requests may still use them.
        if bytes >= self.room {
            self.room = (bytes + 1).next_power_of_two().max(1 << 26);
            self.ranges = [(); 2].map(|()| (self.allocate)(self.room));
        }
        ensure!(!self.ranges.contains(&0), "cannot map buffers of {bytes} bytes");
        let folded = |address, len| Folded { address, len, elements: PhantomData };
        Ok((folded(self.ranges[0], sent), folded(self.ranges[1], received)))
    }
}

// SAFETY: the range is long enough and is never unmapped, and a replay never looks at its data.
unsafe impl<T: Plain> Buffer for Folded<T> {
    type Item = T;

    fn memory(&self) -> *const [T] {
        ptr::slice_from_raw_parts(ptr::with_exposed_provenance(self.address), self.len)
    }
}

// SAFETY: the range is writable, and only the MPI library touches it.
unsafe impl<T: Plain> BufferMut for Folded<T> {
    fn memory_mut(&mut self) -> *mut [T] {
        self.memory().cast_mut()
    }
}
