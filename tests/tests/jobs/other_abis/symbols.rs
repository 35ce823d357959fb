//! What the peers export for programs, we export too.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use tessera_tests::{Installation, Run, peer};

use super::debian::Debian;

/// How the names begin that a peer's headers and modules give to programs, in lower case and less
/// the `p` of a profiling name.
const PUBLIC: [&str; 11] = [
    "mpi_",
    "mpix_",
    "mpixr_",
    "ompi_f08_",
    "__mpi_constants_",
    "__mpi_f08_callbacks_",
    "__mpi_f08_compile_constants_",
    "__mpi_f08_link_constants_",
    "__mpi_f08_types_",
    "__mpi_sizeofs_",
    "__mpi_types_",
];

/// How those of them end that only the peer's own libraries call.
const INTERNAL: [&str; 9] =
    ["_f", "_f08", "_f90", "_f90_", "_f90__", "_c2f", "_f2c", "_c2f08", "_f082c"];

/// Two more of that kind, and a slip of Open MPI's that no module refers to.
const STRAYS: [&str; 3] = [
    "__mpi_f08_types_MOD_mpi_status_c_assign_f08",
    "__mpi_f08_types_MOD_mpi_status_f08_assign_c",
    "pmpi_ineighbor_alltoallv_init_f08_",
];

fn exports(library: &Path) -> BTreeSet<String> {
    let outcome = Command::new("nm").args(["-Dj", "--defined-only"]).arg(library).run();
    outcome.succeeds().stdout.lines().map(String::from).collect()
}

fn is_public(symbol: &str) -> bool {
    let name = symbol.to_lowercase();
    let name = name.strip_prefix("pmpir_").map_or(name.clone(), |rest| format!("mpi_{rest}"));
    PUBLIC.iter().any(|start| name.trim_start_matches('p').starts_with(start))
        && !INTERNAL.iter().any(|end| name.ends_with(end))
        && !STRAYS.contains(&symbol)
}

#[test]
fn every_public_symbol_of_the_peers_is_exported() {
    let (Some(debian), Some(mpich), Some(open_mpi)) =
        (Debian::find(), peer("mpich"), peer("openmpi"))
    else {
        return;
    };
    for (version, peer) in [(".so.12", mpich), (".so.40", open_mpi)] {
        let ours = exports(&Installation::shared().prefix().join(format!("lib/libmpi{version}")));
        let mut theirs = BTreeSet::new();
        for folder in [debian.libraries(), peer.join("lib")] {
            for file in fs::read_dir(folder).unwrap().map(Result::unwrap) {
                let name = file.file_name().into_string().unwrap();
                if name.starts_with("libmpi") && name.ends_with(version) {
                    theirs.extend(exports(&file.path()).into_iter().filter(|it| is_public(it)));
                }
            }
        }
        assert!(theirs.len() > 5000);
        let missing: Vec<_> = theirs.difference(&ours).collect();
        assert!(missing.is_empty(), "libmpi{version} lacks {missing:?}");
    }
}
