//! Memory that the library allocates for the user.
#![allow(unsafe_code)]

use std::alloc::{self, Layout};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use tessera_arguments::Address;
use tessera_engine::{Global, Info};
use tessera_sdk::{Result, error, fail};

/// A cache line, so that no two allocations share one.
const ALIGNMENT: usize = 64;

static ALLOCATED: Global<RefCell<BTreeMap<*mut u8, Layout>>> =
    Global::new(RefCell::new(BTreeMap::new()));

pub fn alloc_mem(size: i64, hints: Option<&Rc<Info>>) -> Result<Address> {
    let size = usize::try_from(size)
        .map_err(|_| error!(ARG, "size is {size}, but must not be negative"))?;
    let wanted = hints.and_then(|hints| hints.get("mpi_minimum_memory_alignment")?.parse().ok());
    let alignment =
        wanted.filter(|wanted: &usize| wanted.is_power_of_two()).unwrap_or(1).max(ALIGNMENT);
    let no_memory = || error!(NO_MEM, "cannot allocate {size} bytes");
    let layout = Layout::from_size_align(size.max(1), alignment).map_err(|_| no_memory())?;
    // SAFETY: the size is not zero.
    let address = unsafe { alloc::alloc(layout) };
    if address.is_null() {
        return Err(no_memory());
    }
    ALLOCATED.borrow_mut().insert(address, layout);
    Ok(Address(address))
}

pub fn free_mem(base: Address) -> Result<()> {
    match ALLOCATED.borrow_mut().remove(&base.0) {
        // SAFETY: it was allocated with this layout, and is now forgotten.
        Some(layout) => unsafe { alloc::dealloc(base.0, layout) },
        None if base.is_null() => {}
        None => fail!(BASE, "{:p} did not come from MPI_Alloc_mem, or it has been freed", base.0),
    }
    Ok(())
}
