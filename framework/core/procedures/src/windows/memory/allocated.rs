//! Memory that the user asks for by itself.

use rustc_hash::{FxBuildHasher, FxHashMap};
use tessera_arguments::Address;
use tessera_engine::{BiasedMutex, Info, Shared};
use tessera_sdk::{Result, error, fail};

use super::arena;
use super::heap::Block;
use crate::windows::hints;

enum Source {
    Arena,
    Heap { _block: Block },
}

static ALLOCATED: BiasedMutex<FxHashMap<usize, Source>> =
    BiasedMutex::new(FxHashMap::with_hasher(FxBuildHasher));

pub fn alloc_mem(size: i64, info: Option<&Shared<Info>>) -> Result<Address> {
    let size = usize::try_from(size)
        .map_err(|_| error!(ARG, "size is {size}, but must not be negative"))?;
    let alignment = hints::alignment(info);
    let (address, source) = match arena::allocate(size, alignment) {
        Some(address) => (address, Source::Arena),
        None => Block::new(size, alignment)
            .map(|block| (block.address(), Source::Heap { _block: block }))?,
    };
    ALLOCATED.lock().insert(address.addr(), source);
    Ok(Address(address))
}

pub fn free_mem(base: Address) -> Result<()> {
    let source = ALLOCATED.lock().remove(&base.0.addr());
    match source {
        Some(Source::Arena) => arena::free(base.0),
        Some(Source::Heap { .. }) => {}
        None if base.is_null() => {}
        None => fail!(BASE, "{:p} did not come from MPI_Alloc_mem, or it has been freed", base.0),
    }
    Ok(())
}
