//! Our own Fortran interfaces.

use tempfile::TempDir;
use tessera_tests::{Installation, Job, Outcome, Run, repository, tool};

use crate::accelerator::Device;

#[test]
fn the_include_file_works_in_free_form() {
    if let Some(outcome) = run("mpif90", "integers.F90", &["-fallow-argument-mismatch"]) {
        outcome.succeeds().prints("ran on Tessera");
    }
}

#[test]
fn the_include_file_works_in_fixed_form_with_the_removed_routines() {
    if let Some(outcome) = run("mpif77", "fixed_form.f", &["-Werror=line-truncation"]) {
        outcome.succeeds();
    }
}

#[test]
fn the_module_mpi_works() {
    if let Some(outcome) = run("mpif90", "integers.F90", &["-DUSE_MODULE"]) {
        outcome.succeeds().prints("ran on Tessera");
    }
}

#[test]
fn the_module_mpi_f08_takes_array_sections() {
    if let Some(outcome) = run("mpifort", "sections.f90", &[]) {
        outcome.succeeds();
    }
}

#[test]
fn arrays_and_their_sections_may_be_on_a_device() {
    let on_device = |job: Job<'_>| Device::faulting().run(job, "all");
    if let Some(outcome) = run_by("mpifort", "device.f90", &[], on_device) {
        outcome.succeeds();
    }
    if let Some(outcome) = run_by("mpif90", "integers.F90", &["-DUSE_MODULE"], on_device) {
        outcome.succeeds().prints("ran on Tessera");
    }
}

fn run(wrapper: &str, source: &str, options: &[&str]) -> Option<Outcome> {
    run_by(wrapper, source, options, |job| job.run())
}

fn run_by(
    wrapper: &str,
    source: &str,
    options: &[&str],
    run: impl Fn(Job<'_>) -> Outcome,
) -> Option<Outcome> {
    tool("gfortran")?;
    let (installation, folder) = (Installation::shared(), TempDir::new().unwrap());
    let source = repository().join("tests/programs/fortran").join(source);
    installation
        .command(wrapper)
        .current_dir(&folder)
        .arg("-O2")
        .args(options)
        .arg(source)
        .run()
        .succeeds();
    Some(run(Job::executable(installation, folder.path().join("a.out"))))
}
