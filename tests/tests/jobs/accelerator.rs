//! Buffers on a device: the other areas' programs with a simulated one, and `accelerator/cuda` with a
//! stand-in for its driver.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;
use tessera_tests::{
    Carrier, Installation, Job, Outcome, Run, cuda_headers, repository, test_plugins,
};

/// What gives a program that knows nothing of it a device, which the processor cannot touch.
pub struct Device {
    plugins: TempDir,
    driver: Option<StandIn>,
}

impl Device {
    pub fn faulting() -> Self {
        Self::with(&["mca_accelerator_faulting"])
    }

    fn cuda() -> Option<Self> {
        Some(Self { driver: Some(StandIn::build(&["-DPRELOADED"])?), ..Self::with(&[]) })
    }

    fn with(plugins: &[&str]) -> Self {
        let plugins = [plugins, &["mca_hook_to_device"]].concat();
        Self { plugins: test_plugins("tessera-device-plugins", &plugins), driver: None }
    }

    /// Runs a job with these `buffers` of each call on the device.
    #[track_caller]
    pub fn run(&self, job: Job<'_>, buffers: &str) -> Outcome {
        let (folder, plugins) = (TempDir::new().unwrap(), self.plugins.path().display());
        let preload = self.driver.iter().map(|it| format!("LD_PRELOAD={}", it.file().display()));
        let job = job.options(preload.flat_map(|setting| ["-x".into(), setting]));
        let job = job.mca("mca_base_component_path", plugins).in_folder(folder.path());
        // Long messages then take several pieces, and the pool runs out.
        let job = job.mca("mpi_staging_piece_size", 5000).mca("mpi_staging_pieces", 3);
        let job = job.mca("hook", "to_device").mca("hook_to_device_buffers", buffers);
        let outcome = job.timeout(180).run();
        outcome.succeeds().prints("the device is in use");
        outcome
    }
}

/// Each program comes with its ranks and its arguments.
fn on_each_side(carrier: Carrier, programs: &[(&str, usize, &[&str])]) {
    let (faulting, cuda) = (Device::faulting(), Device::cuda());
    let runs = ["all", "inputs", "outputs"].map(|buffers| (&faulting, buffers));
    for (device, buffers) in runs.into_iter().chain([(cuda.as_ref().unwrap_or(&faulting), "some")])
    {
        for (program, ranks, arguments) in programs {
            let job = carrier.apply(Job::new(program)).ranks(*ranks);
            device.run(arguments.iter().fold(job, Job::arg), buffers).succeeds();
        }
    }
}

macro_rules! device_tests {
    ($module:ident, $carrier:expr) => {
        mod $module {
            use super::*;

            #[test]
            fn messages() {
                let programs =
                    ["requests", "buffered", "partitioned", "partition_sizes", "threads"]
                        .map(|it| format!("messaging/{it}"));
                on_each_side($carrier, &programs.each_ref().map(|it| (it.as_str(), 2, &[][..])));
            }

            #[test]
            fn random_traffic() {
                on_each_side(
                    $carrier,
                    &[
                        ("transport/stress", 3, &["1", "10"]),
                        ("transport/stress", 2, &["2", "3", "3"]),
                    ],
                );
            }

            #[test]
            fn collectives() {
                on_each_side(
                    $carrier,
                    &[("coll/reference", 16, &["intra"]), ("coll/neighbours", 2, &[])],
                );
                let inter = Job::new("coll/reference").ranks(16).arg("inter");
                for job in [inter, Job::new("coll/overlap").ranks(3)] {
                    Device::faulting().run($carrier.apply(job), "some").succeeds();
                }
            }

            #[test]
            fn datatypes() {
                on_each_side(
                    $carrier,
                    &[("datatype/messages", 2, &[]), ("datatype/reductions", 2, &[])],
                );
            }

            #[test]
            fn windows() {
                on_each_side(
                    $carrier,
                    &[("rma/transfers", 2, &["few-runs"]), ("rma/atomics", 2, &["20"])],
                );
                on_each_side($carrier, &[("rma/epochs", 3, &[]), ("rma/regions", 2, &[])]);
            }

            #[test]
            fn files() {
                on_each_side(
                    $carrier,
                    &[
                        ("io/views", 2, &[]),
                        ("io/pointers", 4, &[]),
                        ("io/representations", 2, &[]),
                    ],
                );
            }

            #[test]
            fn cuda_takes_each_kind_of_memory_in_each_family_of_calls() {
                let Some(driver) = StandIn::build(&[]) else { return };
                let job = $carrier
                    .apply(driver.job("calls"))
                    .arg("200000")
                    .mca("mpi_staging_piece_size", "100k");
                job.run().succeeds().is_quiet();
            }

            #[test]
            fn cudas_errors_are_returned_with_their_names() {
                let Some(driver) = StandIn::build(&[]) else { return };
                $carrier.apply(driver.job("failures")).run().succeeds().is_quiet();
            }
        }
    };
}

device_tests!(sm, Carrier::SM);
device_tests!(tcp, Carrier::TCP);

#[test]
fn packing() {
    on_each_side(Carrier::SM, &[("datatype/packing", 1, &[])]);
}

#[test]
fn libfabric_carries_them_too() {
    for carrier in [Carrier::OFI, Carrier::CM] {
        let Some(job) = carrier.job("transport/stress") else { return };
        Device::faulting().run(job.ranks(3).arg("1").arg("10"), "some").succeeds();
    }
}

#[test]
fn checksums_cover_them() {
    Device::faulting()
        .run(Job::new("datatype/messages").mca("datatype", "checksum"), "some")
        .is_quiet();
}

#[test]
fn collectives_across_hosts_take_them() {
    let job = Job::new("coll/reference").ranks(16).arg("intra").mca("coll_han_segment_size", 1000);
    let job = crate::coll::on_hosts(job, "one:9,two:7", "slot").mca("coll_base_verbose", 1);
    Device::faulting().run(job, "some").reports("chose han");
}

#[test]
fn components_that_do_not_ask_for_them_get_the_hosts_memory() {
    let device =
        Device::with(&["mca_accelerator_faulting", "mca_pml_host_only", "mca_coll_host_only"]);
    let programs = ["messaging/requests", "messaging/partitioned", "datatype/messages"];
    let others = [
        Job::new("coll/reference").ranks(16).arg("intra"),
        Job::new("rma/transfers").arg("few-runs"),
    ];
    for job in programs.map(Job::new).into_iter().chain(others) {
        device.run(job.mca("pml_base_verbose", 1), "all").reports("chose host_only");
    }
}

/// A folder with a `libcuda.so.1` in it.
struct StandIn {
    folder: TempDir,
    headers: PathBuf,
}

impl StandIn {
    fn build(options: &[&str]) -> Option<Self> {
        let (headers, folder) = (cuda_headers()?, TempDir::new().unwrap());
        let mut compiler = Command::new("cc");
        compiler.args([
            "-O1",
            "-Wall",
            "-Werror",
            "-shared",
            "-fPIC",
            "-Wl,-Bsymbolic,-soname,libcuda.so.1",
        ]);
        compiler
            .args(options)
            .arg("-I")
            .arg(&headers)
            .arg(repository().join("tests/gpu/stand_in.c"));
        compiler.arg("-o").arg(folder.path().join("libcuda.so.1")).run().succeeds();
        Some(Self { folder, headers })
    }

    /// Two ranks of `tests/programs/gpu/<name>.c`.
    fn job(&self, name: &str) -> Job<'static> {
        let (installation, name) = (Installation::shared(), format!("gpu/{name}"));
        let source = repository().join(format!("tests/programs/{name}.c"));
        let program = installation.compile(&source, &name, &["-I", self.headers.to_str().unwrap()]);
        Job::executable(installation, program)
            .env("LD_LIBRARY_PATH", self.folder.path())
            .in_folder(self.folder.path())
    }

    fn file(&self) -> PathBuf {
        self.folder.path().join("libcuda.so.1")
    }
}

#[test]
fn the_driver_is_used_once_the_program_has_loaded_it() {
    let Some(driver) = StandIn::build(&[]) else { return };
    driver.job("loading").run().succeeds().is_quiet();
}

#[test]
fn a_driver_may_lack_the_optional_functions() {
    let Some(driver) = StandIn::build(&["-DOLD"]) else { return };
    driver.job("calls").arg("3000").run().succeeds().is_quiet();
}

#[test]
fn a_fatal_error_of_the_driver_names_the_call_and_the_reason() {
    let Some(driver) = StandIn::build(&[]) else { return };
    let outcome = driver.job("failures").arg("fatal").run();
    outcome
        .fails()
        .reports("MPI_Pack")
        .reports("cuMemcpyAsync failed with CUDA_ERROR_ILLEGAL_ADDRESS");
}

#[test]
fn the_checker_leaves_a_devices_memory_alone() {
    let Some(driver) = StandIn::build(&[]) else { return };
    driver.job("calls").arg("3000").options(["--check"]).run().succeeds();
    driver.job("memory").options(["--check", "--check-ignore", "leak"]).run().succeeds();
}

#[test]
fn kinds_of_memory_are_granted_only_if_they_work() {
    let Some(driver) = StandIn::build(&[]) else { return };
    let asking = |job: Job<'static>| job.options(["--memory-alloc-kinds", "cuda:device,rocm"]);
    driver.job("kinds").arg("works").run().succeeds().is_quiet();
    asking(driver.job("kinds")).arg("works").arg("mpi,system,cuda:device,cuda").run().succeeds();
    asking(driver.job("kinds"))
        .env("STAND_IN_HAS_NO_DEVICE", "1")
        .arg("fails")
        .run()
        .succeeds()
        .is_quiet();
    driver.job("kinds").mca("accelerator", "^cuda").arg("fails").run().succeeds().is_quiet();
    fs::write(driver.file(), "no library").unwrap();
    asking(driver.job("kinds")).arg("fails").run().succeeds().is_quiet();
}

#[test]
fn the_command_for_a_real_gpu_passes_on_the_stand_in() {
    let Some(driver) = StandIn::build(&[]) else { return };
    let mut command = Command::new(repository().join("tests/gpu/run"));
    command
        .arg(Installation::shared().prefix())
        .arg("100000")
        .env("LD_LIBRARY_PATH", driver.folder.path());
    let outcome = command.run_within(600);
    outcome
        .succeeds()
        .prints("accelerator/cuda keeps 6 of 6 rules")
        .prints("have passed over tcp")
        .prints("32768");
}

#[test]
fn tessera_info_tells_build_systems_of_cuda() {
    let info =
        |options: &[&str]| Installation::shared().command("tessera_info").args(options).run();
    info(&[]).succeeds().prints("MPI extensions: cuda").prints("accelerator/cuda").is_quiet();
    info(&["--parsable", "--all"]).succeeds().prints("mpi_built_with_cuda_support:value:true");
}
