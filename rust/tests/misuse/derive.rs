//! `#[derive(Plain)]` refuses whatever is not plain.

use tessera_mpi::Plain;

#[derive(Clone, Copy, Plain)] // error: has padding
#[repr(C)]
struct Gap(u8, u64);

#[derive(Clone, Copy, Plain)] // error: has padding
#[repr(C, align(16))]
struct Tail(u64);

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Pointer(*const u8); // error: is not Plain

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Flag(bool); // error: is not Plain

#[derive(Clone, Copy, Plain)]
struct Unordered(u32, u32); // error: needs #[repr(C)]

#[derive(Clone, Copy, Plain)]
#[repr(C)]
struct Generic<T>(T, u8); // error: a generic struct

#[derive(Clone, Copy, Plain)]
#[repr(u8)]
enum Choice { One } // error: only a struct

fn main() {}
