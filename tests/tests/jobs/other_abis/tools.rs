//! Profiling tools that wrap the C functions see Fortran's calls.

use std::fs;

use tempfile::TempDir;
use tessera_api::{Interface, Kind, procedures, prototype};
use tessera_tests::{Run, tool};

use super::{build, job, wrapper};

/// Builds a tool that prints the name of every call, as `tool.so`.
fn build_tool(interface: Interface) -> TempDir {
    let mut source = String::from("#include <mpi.h>\n#include <stdio.h>\n");
    for procedure in procedures().unwrap().iter().filter(|procedure| !procedure.c_only) {
        for &twin in procedure.twins() {
            let parameters = procedure.parameters_of(twin).filter(|it| it.kind != Kind::Varargs);
            let names: Vec<_> = parameters.map(|parameter| parameter.name.as_str()).collect();
            let (name, head) = (procedure.c_name(twin), prototype(procedure, twin, ""));
            source += &format!(
                "{} {{ puts(\"{name}\"); return P{name}({}); }}\n",
                head.trim_end_matches(';'),
                names.join(", ")
            );
        }
    }
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("tool.c"), source).unwrap();
    let mut mpicc = wrapper("mpicc", interface);
    mpicc
        .current_dir(&folder)
        .args(["-shared", "-fPIC", "tool.c", "-o", "tool.so"])
        .run()
        .succeeds();
    folder
}

#[test]
fn a_c_tool_sees_each_call_once_and_changes_no_result() {
    let Some(_) = tool("gfortran") else { return };
    for interface in Interface::ALL {
        let tool = build_tool(interface);
        let tool = tool.path().join("tool.so");
        let check = |source, expected: &[(&str, usize)]| {
            let options = ["-DUSE_MODULE", "-Wl,--no-as-needed", tool.to_str().unwrap()];
            let folder = build(wrapper("mpifort", interface), source, &options);
            let outcome = job(&folder).run();
            for &(name, count) in expected {
                let seen = outcome.succeeds().stdout.lines().filter(|line| *line == name).count();
                assert_eq!(seen, count, "{name} in {source}, for {interface:?}");
            }
        };
        check("fortran/fixed_form.f", &[("MPI_Init", 2), ("MPI_Finalize", 2)]);
        check("fortran/integers.F90", &[("MPI_Waitany", 2), ("MPI_Comm_set_attr", 4)]);
        // This one calls `PMPI_Comm_rank`, and has two children.
        let calls =
            [("MPI_Allreduce", 4), ("MPI_Op_create", 2), ("MPI_Init", 4), ("MPI_Comm_rank", 0)];
        check("fortran/typed.F90", &calls);
        if interface != Interface::OpenMpi {
            let calls = [("MPI_Isend", 2), ("MPI_Iallgather", 2), ("MPI_Type_contiguous_c", 2)];
            check("fortran/sections.f90", &calls);
        }
    }
}

#[test]
fn a_tool_that_wraps_the_profiling_name_sees_fortran_too() {
    let Some(_) = tool("gfortran") else { return };
    let options = ["-shared", "-fPIC", "-ldl"];
    let tool = build(wrapper("mpicc", Interface::Standard), "abi/profiling_name.c", &options);
    let preload = format!("LD_PRELOAD={}", tool.path().join("a.out").display());
    let folder = build(wrapper("mpifort", Interface::Standard), "fortran/sections.f90", &[]);
    let outcome = job(&folder).options(["env", &preload]).run();
    assert_eq!(outcome.succeeds().stdout, "MPI_Waitall of 2\n".repeat(2));
}
