//! `hook/log`, and through it how each interface and language shows its arguments to hooks.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;
use tessera_tests::{Installation, Job, Outcome, Run, peer, repository, tool};

const IN_C: &[&str] = &[
    "[0] MPI_Init()\n[0] MPI_Init = MPI_SUCCESS\n",
    "[0] MPI_Irecv(count=4, datatype=MPI_INT, source=MPI_ANY_SOURCE, tag=MPI_ANY_TAG, comm=MPI_COMM_WORLD)\n",
    "[0] MPI_Send(count=4, datatype=MPI_INT, dest=0, tag=7, comm=MPI_COMM_WORLD)\n[0] MPI_Send = MPI_SUCCESS\n",
    "array_of_requests=[MPI_REQUEST_NULL], array_of_statuses=[{source=0, tag=7, bytes=16}]\n",
    "(sendbuf=MPI_IN_PLACE, count=4, datatype=MPI_INT, op=MPI_MAX, comm=MPI_COMM_WORLD)\n",
    "(nnodes=6, ndims=2, dims=[0, 0])\n[0] MPI_Dims_create = MPI_SUCCESS, dims=[3, 2]\n",
    "count=-1, datatype=MPI_DOUBLE, dest=MPI_PROC_NULL, tag=0, comm=MPI_COMM_WORLD)\n[0] MPI_Send = MPI_ERR_COUNT\n",
    "[0] MPI_Comm_rank = MPI_ERR_ARG\n",
    "filename=\"/no/such/file\", amode=MPI_MODE_CREATE|MPI_MODE_RDWR, info=MPI_INFO_NULL)\n",
    "[0] MPI_Comm_get_attr = MPI_SUCCESS, flag=false\n",
    "[0] MPI_Comm_free(comm=\"MPI_a\\n\\\"b\\\"\")\n[0]   MPI_Comm_size(comm=",
    "[0] MPI_Finalize()\n[0] MPI_Finalize = MPI_SUCCESS\n",
];

const IN_FORTRAN: &[&str] = &[
    "[0] MPI_Comm_set_name(comm=MPI_COMM_SELF, comm_name=\"alone\")\n",
    "[0] MPI_Irecv(count=4, datatype=MPI_INTEGER, source=MPI_ANY_SOURCE, tag=7, comm=MPI_COMM_WORLD)\n",
    "index=1, status={source=0, tag=7, bytes=16}\n",
    "(sendbuf=MPI_IN_PLACE, count=4, datatype=MPI_INTEGER, op=MPI_MAX, comm=MPI_COMM_WORLD)\n",
    "[0] MPI_Send = MPI_ERR_COUNT\n[0] MPI_Wtime()\n",
];

/// Builds one of the programs in `hooks/` and logs it on one rank.
fn logged(mut compiler: Command, source: &str, options: &[String]) -> Outcome {
    let folder = TempDir::new().unwrap();
    compiler.current_dir(&folder).arg(repository().join("tests/programs/hooks").join(source));
    compiler.args(options).run().succeeds();
    let program = folder.path().join("a.out");
    Job::executable(Installation::shared(), program).ranks(1).mca("hook", "log").run()
}

#[track_caller]
fn has_each_once(outcome: &Outcome, lines: &[&str]) {
    lines.iter().fold(outcome.succeeds(), |outcome, line| outcome.reports_once(line));
}

#[test]
fn arguments_and_results_are_shown_by_name() {
    has_each_once(&Job::new("hooks/arguments").ranks(1).mca("hook", "log").run(), IN_C);
}

#[test]
fn fortran_is_shown_like_c() {
    let Some(_) = tool("gfortran") else { return };
    for option in ["-DF08", "-fallow-argument-mismatch"] {
        let mpifort = Installation::shared().command("mpifort");
        has_each_once(&logged(mpifort, "arguments.F90", &[option.into()]), IN_FORTRAN);
    }
}

#[test]
fn other_interfaces_are_shown_like_the_standard_one() {
    for (name, fortran_library) in [("mpich", "-lmpifort"), ("openmpi", "-lmpi_mpifh")] {
        let Some(prefix) = peer(name) else { continue };
        let folder =
            |option: &str, folder: &Path| format!("{option}{}", prefix.join(folder).display());
        let places = [("-I", "include"), ("-L", "lib"), ("-Wl,-rpath,", "lib")];
        let mut options = places.map(|(option, name)| folder(option, name.as_ref())).to_vec();
        options.push("-lmpi".into());
        has_each_once(&logged(Command::new("cc"), "arguments.c", &options), IN_C);

        let Some(gfortran) = tool("gfortran") else { continue };
        options.extend([fortran_library.into(), "-fallow-argument-mismatch".into()]);
        has_each_once(&logged(Command::new(gfortran), "arguments.F90", &options), IN_FORTRAN);
    }
}

#[test]
fn filters_choose_functions_and_ranks() {
    let job = || Job::new("hooks/patterns").ranks(3).mca("hook", "log");
    let outcome = job().mca("hook_log_functions", "gatherv").mca("hook_log_ranks", "1-2").run();
    let mut lines: Vec<_> = outcome.succeeds().stderr.lines().collect();
    lines.sort();
    let rest = "recvtype=MPI_INT, root=1, comm=MPI_COMM_WORLD)";
    let expected = [
        "[1] MPI_Gatherv = MPI_SUCCESS".into(),
        format!(
            "[1] MPI_Gatherv(sendcount=2, sendtype=MPI_INT, recvcounts=[1, 2, 3], displs=[0, 3, 6], {rest}"
        ),
        "[2] MPI_Gatherv = MPI_SUCCESS".into(),
        format!("[2] MPI_Gatherv(sendcount=3, sendtype=MPI_INT, {rest}"),
    ];
    assert_eq!(lines, expected);
    job().mca("hook_log_ranks", "first").run().fails().reports("hook_log_ranks has \"first\"");
}
