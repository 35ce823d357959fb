//! The installation's own library, called as a user's program calls it. A vendor's static build is
//! therefore what gets measured. A failed call ends the job, by MPI's default error handler.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::ptr::null_mut;

use anyhow::Result;
use libloading::Library;

use crate::cell::{Cell, Operation};

// Handles of the standard ABI.
type Handle = usize;
const WORLD: Handle = 0x101;
const FLOAT: Handle = 0x210;
const DOUBLE: Handle = 0x214;
const SUM: Handle = 0x21;
const MAX: Handle = 0x23;

const MAX_PROCESSOR_NAME: usize = 256;

type In = *const f32;
type Out = *mut f32;
type List = *const c_int;
type Ignored = *mut c_int;

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*);)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($argument),*) -> c_int),*
        }

        impl Functions {
            fn of(library: &Library) -> Result<Self> {
                // SAFETY: these are the standard's prototypes.
                unsafe { Ok(Self { $($field: *library.get($symbol.as_bytes())?),* }) }
            }
        }
    };
}

functions! {
    init = "MPI_Init"(Ignored, Ignored);
    finalize = "MPI_Finalize"();
    rank = "MPI_Comm_rank"(Handle, *mut c_int);
    size = "MPI_Comm_size"(Handle, *mut c_int);
    host = "MPI_Get_processor_name"(*mut u8, *mut c_int);
    send = "MPI_Send"(In, c_int, Handle, c_int, c_int, Handle);
    recv = "MPI_Recv"(Out, c_int, Handle, c_int, c_int, Handle, Ignored);
    barrier = "MPI_Barrier"(Handle);
    bcast = "MPI_Bcast"(Out, c_int, Handle, c_int, Handle);
    gather = "MPI_Gather"(In, c_int, Handle, Out, c_int, Handle, c_int, Handle);
    scatter = "MPI_Scatter"(In, c_int, Handle, Out, c_int, Handle, c_int, Handle);
    allgather = "MPI_Allgather"(In, c_int, Handle, Out, c_int, Handle, Handle);
    allgatherv = "MPI_Allgatherv"(In, c_int, Handle, Out, List, List, Handle, Handle);
    alltoall = "MPI_Alltoall"(In, c_int, Handle, Out, c_int, Handle, Handle);
    alltoallv = "MPI_Alltoallv"(In, List, List, Handle, Out, List, List, Handle, Handle);
    reduce = "MPI_Reduce"(In, Out, c_int, Handle, Handle, c_int, Handle);
    allreduce = "MPI_Allreduce"(In, Out, c_int, Handle, Handle, Handle);
    reduce_scatter = "MPI_Reduce_scatter_block"(In, Out, c_int, Handle, Handle, Handle);
    scan = "MPI_Scan"(In, Out, c_int, Handle, Handle, Handle);
    exscan = "MPI_Exscan"(In, Out, c_int, Handle, Handle, Handle);
}

pub struct Mpi {
    call: Functions,
    pub rank: c_int,
    pub size: c_int,
    input: Vec<f32>,
    output: Vec<f32>,
}

impl Mpi {
    pub fn start(library: &Path) -> Result<Self> {
        // SAFETY: it is this installation's library, and is never closed.
        let call = Functions::of(&ManuallyDrop::new(unsafe { Library::new(library) }?))?;
        let (mut rank, mut size) = (0, 0);
        // SAFETY: MPI_Init takes null pointers, and the others get an integer each.
        unsafe {
            (call.init)(null_mut(), null_mut());
            (call.rank)(WORLD, &mut rank);
            (call.size)(WORLD, &mut size);
        }
        Ok(Self { call, rank, size, input: Vec::new(), output: Vec::new() })
    }

    pub fn finish(self) {
        // SAFETY: it has no arguments, and this object goes with it.
        unsafe { (self.call.finalize)() };
    }

    /// The name of each rank's host.
    pub fn hosts(&self) -> Vec<[u8; MAX_PROCESSOR_NAME]> {
        let mut own = [0; MAX_PROCESSOR_NAME];
        let mut all = vec![own; self.size as usize];
        let (count, into) = ((own.len() / size_of::<f32>()) as c_int, all.as_mut_ptr().cast());
        // SAFETY: there is room for the longest name, and for one from each rank.
        unsafe {
            (self.call.host)(own.as_mut_ptr(), &mut 0);
            (self.call.allgather)(own.as_ptr().cast(), count, FLOAT, into, count, FLOAT, WORLD);
        }
        all
    }

    pub fn barrier(&self) {
        // SAFETY: it has no buffer.
        unsafe { (self.call.barrier)(WORLD) };
    }

    pub fn greatest(&self, own: f64) -> f64 {
        let mut all = 0.0;
        let (from, into) = ((&raw const own).cast(), (&raw mut all).cast());
        // SAFETY: each buffer is one double.
        unsafe { (self.call.allreduce)(from, into, 1, DOUBLE, MAX, WORLD) };
        all
    }

    /// Performs `cell` a number of times. Rank 0 sends any plain messages to `partner`.
    pub fn perform(&mut self, cell: Cell, times: c_int, partner: c_int) {
        let len = cell.buffer(self.size as u64) as usize / size_of::<f32>();
        if self.input.len() < len {
            (self.input, self.output) = (vec![1.0; len], vec![1.0; len]);
        }
        let count = (cell.bytes / size_of::<f32>() as u64) as c_int;
        let is_varying = matches!(cell.operation, Operation::Allgatherv | Operation::Alltoallv);
        let blocks = 0..if is_varying { self.size } else { 0 };
        let (counts, places): (Vec<_>, Vec<_>) = blocks.map(|rank| (count, rank * count)).unzip();
        let (counts, places) = (counts.as_ptr(), places.as_ptr());
        let (call, from, into) = (&self.call, self.input.as_ptr(), self.output.as_mut_ptr());
        for turn in 0..times {
            // With one root, calls would overlap as they seldom do in a program.
            let root = turn % self.size;
            use Operation::*;
            // SAFETY: both buffers have the size that the cell needs, and the lists an entry for
            // each rank.
            unsafe {
                let message = |sender, receiver, count| match self.rank {
                    rank if rank == sender => (call.send)(from, count, FLOAT, receiver, 0, WORLD),
                    rank if rank == receiver => {
                        (call.recv)(into, count, FLOAT, sender, 0, WORLD, null_mut())
                    }
                    _ => 0,
                };
                match cell.operation {
                    Barrier => (call.barrier)(WORLD),
                    Bcast => (call.bcast)(into, count, FLOAT, root, WORLD),
                    Gather => (call.gather)(from, count, FLOAT, into, count, FLOAT, root, WORLD),
                    Scatter => (call.scatter)(from, count, FLOAT, into, count, FLOAT, root, WORLD),
                    Allgather => (call.allgather)(from, count, FLOAT, into, count, FLOAT, WORLD),
                    Allgatherv => {
                        (call.allgatherv)(from, count, FLOAT, into, counts, places, FLOAT, WORLD)
                    }
                    Alltoall => (call.alltoall)(from, count, FLOAT, into, count, FLOAT, WORLD),
                    Alltoallv => (call.alltoallv)(
                        from, counts, places, FLOAT, into, counts, places, FLOAT, WORLD,
                    ),
                    Reduce => (call.reduce)(from, into, count, FLOAT, SUM, root, WORLD),
                    Allreduce => (call.allreduce)(from, into, count, FLOAT, SUM, WORLD),
                    ReduceScatter => {
                        (call.reduce_scatter)(from, into, count / self.size, FLOAT, SUM, WORLD)
                    }
                    Scan => (call.scan)(from, into, count, FLOAT, SUM, WORLD),
                    Exscan => (call.exscan)(from, into, count, FLOAT, SUM, WORLD),
                    Pingpong | FarPingpong => {
                        message(0, partner, count) | message(partner, 0, count)
                    }
                    Stream | FarStream => message(0, partner, count),
                };
            }
        }
    }
}
