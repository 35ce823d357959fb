//! Finds the MPI call that this thread is in from its stack, so that no call has to record itself.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_char};
use std::ptr;

use tessera_runtime::stack::{self, Stack};

/// What the loader knows of an address.
#[derive(Default)]
struct Origin {
    /// Only an exported function has one.
    symbol: String,
    file: String,
}

/// The innermost MPI procedure on the stack, and the program's frames above it.
pub fn current() -> (String, Stack) {
    let addresses = stack::return_addresses();
    let mut origins = addresses.iter().map(|&address| origin(address)).enumerate();
    let Some(name) = origins.find_map(|(_, origin)| procedure(&origin.symbol)) else {
        return ("an MPI call".into(), Stack::default());
    };
    // A language binding or a profiling wrapper may stand between.
    let caller = origins.find(|(_, it)| procedure(&it.symbol).is_none() && !is_binding(&it.file));
    (name, caller.map(|(depth, _)| Stack::at(&addresses[depth..])).unwrap_or_default())
}

/// `MPI_Recv` for `PMPI_Recv` and for Fortran's `pmpi_recv_`.
fn procedure(symbol: &str) -> Option<String> {
    let symbol = symbol.trim_end_matches('_').to_ascii_lowercase();
    let name = symbol.strip_prefix('p').unwrap_or(&symbol).strip_prefix("mpi_")?;
    let (initial, rest) = name.split_at_checked(1)?;
    Some(format!("MPI_{}{rest}", initial.to_ascii_uppercase()))
}

fn is_binding(file: &str) -> bool {
    file.rsplit('/').next().is_some_and(|name| name.starts_with("libmpi"))
}

fn origin(return_address: usize) -> Origin {
    let text = |text: *const c_char| {
        // SAFETY: the loader's names end with a zero, and last while code of their object is on the
        // stack.
        let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
        text.unwrap_or_default().to_string_lossy().into_owned()
    };
    // SAFETY: the record is plain pointers, and the address is only compared.
    let found = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        // The call itself ends just before the address that it returns to.
        (libc::dladdr(ptr::without_provenance(return_address - 1), &mut info) != 0).then_some(info)
    };
    found
        .map(|it| Origin { symbol: text(it.dli_sname), file: text(it.dli_fname) })
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::procedure;

    #[test]
    fn every_bindings_symbol_names_the_procedure() {
        for symbol in ["PMPI_Comm_split", "pmpi_comm_split_", "MPI_COMM_SPLIT"] {
            assert_eq!(procedure(symbol).as_deref(), Some("MPI_Comm_split"));
        }
        assert_eq!(procedure("main"), None);
    }
}
