//! The standard ABI: its header, its symbols, and what its entry points check.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tessera_api::{Constants, procedures, prototype};
use tessera_tests::{Installation, Job, Run, peer, repository};

/// What our header has beyond the ABI, with values of its own.
const PRIVATE_CONSTANTS: [&str; 7] = [
    "SHORT_FLOAT",
    "C_SHORT_FLOAT_COMPLEX",
    "LB",
    "UB",
    "COMBINER_HVECTOR_INTEGER",
    "COMBINER_HINDEXED_INTEGER",
    "COMBINER_STRUCT_INTEGER",
];

const LAYOUTS: [&str; 10] = [
    "sizeof(MPI_Status)",
    "_Alignof(MPI_Status)",
    "offsetof(MPI_Status, MPI_SOURCE)",
    "offsetof(MPI_Status, MPI_TAG)",
    "offsetof(MPI_Status, MPI_ERROR)",
    "sizeof(MPI_Aint)",
    "sizeof(MPI_Offset)",
    "sizeof(MPI_Count)",
    "sizeof(MPI_Comm)",
    "sizeof(MPI_T_cb_safety)",
];

#[test]
fn every_constant_and_layout_equals_that_of_mpichs_abi_header() {
    let Some(mpich) = peer("mpich") else { return };
    let theirs = mpich.join("include/mpi_abi.h");
    // Every name in capitals that their header has, so that none can be missing from ours.
    let mut names = names_in(&theirs, |name| *name == name.to_uppercase());
    names.retain(|name| {
        !["MPI_H_ABI", "MPI_SOURCE", "MPI_TAG", "MPI_ERROR"].contains(&name.as_str())
    });
    for constant in Constants::standard().unwrap().iter() {
        let is_private = PRIVATE_CONSTANTS.contains(&constant.name.as_str());
        assert_ne!(
            names.contains(&format!("MPI_{}", constant.name)),
            is_private,
            "{}",
            constant.name
        );
    }

    let expressions = names.iter().map(String::as_str).chain(LAYOUTS);
    let lines: String =
        expressions.map(|it| format!("printf(\"{it} %lld\\n\", (long long)({it}));\n")).collect();
    let source = format!("#include <stddef.h>\n#include <stdio.h>\nint main(void) {{\n{lines}}}\n");
    let [ours, theirs] = [our_header(), theirs].map(|header| {
        let folder = compile(&header, &source, &[]);
        Command::new(folder.path().join("a.out")).run().succeeds().stdout.clone()
    });
    assert!(ours.lines().count() > 350);
    ours.lines().zip(theirs.lines()).for_each(|(ours, theirs)| assert_eq!(ours, theirs));
}

#[test]
fn every_prototype_agrees_with_mpichs_abi_header() {
    let Some(mpich) = peer("mpich") else { return };
    let mut source = String::from("typedef int MPI_Fint;\ntypedef MPI_Status MPI_F08_status;\n");
    for procedure in procedures().unwrap() {
        source.extend(procedure.twins().iter().map(|&twin| prototype(&procedure, twin, "")));
    }
    compile(&mpich.join("include/mpi_abi.h"), &source, &["-fsyntax-only"]);
}

#[test]
fn the_header_is_strict_c_and_cxx() {
    for language in [["-xc", "-std=c99"], ["-xc++", "-std=c++11"]] {
        let options = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror", "-pedantic"];
        Command::new("cc").args(language).args(options).arg(our_header()).run().succeeds();
    }
}

#[test]
fn every_function_is_exported_with_its_profiling_twin() {
    let mut wanted = BTreeSet::new();
    for procedure in procedures().unwrap() {
        wanted.extend(procedure.twins().iter().map(|&twin| procedure.c_name(twin)));
    }
    if let Some(mpich) = peer("mpich") {
        let profiled = names_in(&mpich.join("include/mpi_abi.h"), |name| name.starts_with("PMPI_"));
        assert_eq!(profiled.len(), 662);
        wanted.extend(profiled.iter().map(|name| name[1..].to_owned()));
    }
    for library in ["libmpi_abi.so.1", "libmpi.so.12", "libmpi.so.40"] {
        let path = Installation::shared().prefix().join("lib").join(library);
        let listing = Command::new("nm")
            .args(["-D", "--defined-only"])
            .arg(path)
            .run()
            .succeeds()
            .stdout
            .clone();
        let exported: BTreeSet<_> = listing.split_whitespace().collect();
        let names = wanted.iter().flat_map(|name| [name.clone(), format!("P{name}")]);
        let missing: Vec<_> = names.filter(|name| !exported.contains(name.as_str())).collect();
        assert!(missing.is_empty(), "{library} lacks {missing:?}");
    }
}

#[test]
fn a_program_built_for_mpichs_standard_abi_runs_on_ours() {
    let Some(mpich) = peer("mpich") else { return };
    let (programs, folder) = (repository().join("tests/programs"), TempDir::new().unwrap());
    let program = folder.path().join("portable");
    let mut mpicc = Command::new(mpich.join("bin/mpicc_abi"));
    mpicc.env("MPICH_CC", "cc").arg("-I").arg(&programs).arg(programs.join("abi/portable.c"));
    mpicc.arg("-o").arg(&program).run().succeeds();
    let job = Job::executable(Installation::shared(), program).in_folder(folder.path());
    job.run().succeeds().prints("ran on Tessera");
}

#[test]
fn our_program_runs_on_ours_and_on_mpichs_library() {
    let folder = TempDir::new().unwrap();
    Job::new("abi/portable").in_folder(folder.path()).run().succeeds().prints("ran on Tessera");

    let Some(mpich) = peer("mpich") else { return };
    let mut mpiexec = Command::new(mpich.join("bin/mpiexec"));
    mpiexec.current_dir(&folder).env("LD_LIBRARY_PATH", mpich.join("lib")).args(["-n", "2"]);
    mpiexec
        .arg(Installation::shared().program("abi/portable"))
        .run()
        .succeeds()
        .prints("ran on MPICH");
}

#[test]
fn a_wrapper_sees_the_users_calls_and_none_of_ours() {
    Job::new("abi/profiling").run().succeeds();
}

#[test]
fn entry_points_check_and_convert_their_arguments() {
    Job::new("abi/arguments").ranks(1).run().succeeds();
}

#[test]
fn a_fatal_error_names_the_call_and_the_argument() {
    Job::new("abi/arguments")
        .ranks(1)
        .arg("fatal")
        .run()
        .fails()
        .reports("MPI_Send: argument datatype");
}

fn our_header() -> std::path::PathBuf {
    Installation::shared().prefix().join("include/mpi.h")
}

/// The names in a header, macros included, that begin with `MPI_` or `PMPI_` and are `wanted`.
pub fn names_in(header: &Path, wanted: impl Fn(&String) -> bool) -> BTreeSet<String> {
    let mut preprocess = Command::new("cc");
    preprocess.args(["-E", "-dD", "-I"]).arg(header.parent().unwrap()).arg(header);
    let text = preprocess.run().succeeds().stdout.clone();
    let words = text.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    words
        .filter(|word| word.trim_start_matches('P').starts_with("MPI_"))
        .map(String::from)
        .filter(wanted)
        .collect()
}

/// Compiles `source` after `header`, in a folder of its own.
pub fn compile(header: &Path, source: &str, options: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("program.c"), source).unwrap();
    let mut cc = Command::new("cc");
    cc.current_dir(&folder)
        .args(["-w", "-I"])
        .arg(header.parent().unwrap())
        .arg("-include")
        .arg(header);
    cc.arg("program.c").args(options).run().succeeds();
    folder
}
