//! Memory that the user asks for by itself.

use rustc_hash::{FxBuildHasher, FxHashMap};
use tessera_arguments::Address;
use tessera_engine::accelerator::Allocation;
use tessera_engine::{BiasedMutex, Info, Shared};
use tessera_sdk::accelerator::Memory;
use tessera_sdk::{Result, error, fail};

use super::arena;
use super::heap::Block;
use crate::windows::hints;

/// The hint that says where the memory is to lie.
const MEMORY: &str = "tessera_memory";

enum Source {
    Arena,
    Heap { _block: Block },
    Device(Allocation),
}

static ALLOCATED: BiasedMutex<FxHashMap<usize, Source>> =
    BiasedMutex::new(FxHashMap::with_hasher(FxBuildHasher));

pub fn alloc_mem(size: i64, info: Option<&Shared<Info>>) -> Result<Address> {
    let size = usize::try_from(size)
        .map_err(|_| error!(ARG, "size is {size}, but must not be negative"))?;
    let (address, source) = match info.and_then(|info| info.get(MEMORY)).as_deref().map(str::trim) {
        None | Some("host") => on_the_host(size, hints::alignment(info))?,
        Some("device") => on_a_device(Memory::DEVICE, size)?,
        Some("managed") => on_a_device(Memory::MANAGED, size)?,
        Some(other) => {
            fail!(INFO_VALUE, "{MEMORY} is {other:?}, but must be host, device or managed")
        }
    };
    ALLOCATED.lock().insert(address.addr(), source);
    Ok(Address(address))
}

fn on_the_host(size: usize, alignment: usize) -> Result<(*mut u8, Source)> {
    match arena::allocate(size, alignment) {
        Some(address) => Ok((address, Source::Arena)),
        None => Block::new(size, alignment)
            .map(|block| (block.address(), Source::Heap { _block: block })),
    }
}

fn on_a_device(memory: Memory, size: usize) -> Result<(*mut u8, Source)> {
    Allocation::new(memory, size).map(|block| (block.address(), Source::Device(block)))
}

pub fn free_mem(base: Address) -> Result<()> {
    let source = ALLOCATED.lock().remove(&base.0.addr());
    match source {
        Some(Source::Arena) => arena::free(base.0),
        Some(Source::Heap { .. }) => {}
        Some(Source::Device(block)) => block.free()?,
        None if base.is_null() => {}
        None => fail!(BASE, "{:p} did not come from MPI_Alloc_mem, or it has been freed", base.0),
    }
    Ok(())
}
