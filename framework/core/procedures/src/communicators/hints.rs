//! The hints of a communicator.

use std::rc::Rc;

use tessera_arguments::InfoId;
use tessera_engine::accelerator::kinds;
use tessera_engine::faults::ERROR_RANGE;
use tessera_engine::{Communicator, Info, Shared};
use tessera_sdk::Result;

/// What a program may promise about its use of a communicator. The library keeps and reports them.
const ASSERTIONS: [&str; 5] = [
    "mpi_assert_no_any_tag",
    "mpi_assert_no_any_source",
    "mpi_assert_exact_length",
    "mpi_assert_allow_overtaking",
    "mpi_assert_strict_persistent_collective_ordering",
];

/// Open MPI's interface cannot return a longer key, so no default is reported for one.
const LONGEST_PORTABLE_KEY: usize = 35;

pub fn comm_set_info(comm: &Rc<Communicator>, hints: Option<&Shared<Info>>) -> Result<()> {
    for key in ASSERTIONS {
        if let Some(value) = hints.and_then(|hints| hints.flag(key)) {
            comm.hints().set(key, &value.to_string());
        }
    }
    hints.inspect(|hints| comm.assert_memory_kinds(hints));
    let range = hints.and_then(|hints| hints.get(ERROR_RANGE));
    if let Some(range @ ("operation" | "group" | "universe")) = range.as_deref() {
        comm.hints().set(ERROR_RANGE, range);
        comm.heed_error_range();
    }
    Ok(())
}

pub fn comm_get_info(comm: &Communicator) -> Result<InfoId> {
    let defaults = ASSERTIONS
        .into_iter()
        .filter(|key| key.len() <= LONGEST_PORTABLE_KEY)
        .map(|key| (key, "false"));
    let info = Info::from_iter(defaults);
    for (key, value) in comm.hints().entries() {
        info.set(&key, &value);
    }
    kinds::report(&info, comm.group());
    info.register()
}
