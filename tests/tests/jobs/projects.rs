//! Users' projects, built against an installation or against a package made from it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use tessera_tests::{Installation, Job, Run, optional, repository, tool};

#[test]
fn the_heat_example_gets_the_right_answer_on_uneven_strips() {
    let heat = Installation::shared().compile(&repository().join("examples/heat.c"), "heat", &[]);
    Job::executable(Installation::shared(), heat).ranks(7).run().succeeds().prints(": correct");
}

#[test]
fn the_heat_example_is_clean_under_valgrind() {
    let Some(valgrind) = tool("valgrind") else { return };
    let source = repository().join("examples/heat.c");
    let heat = Installation::shared().compile(&source, "heat-under-valgrind", &[]);
    Job::executable(Installation::shared(), valgrind)
        .arg("--quiet")
        .arg("--leak-check=full")
        // Handles and hash tables point into their blocks, which counts as "possibly lost".
        .arg("--show-leak-kinds=definite,indirect")
        .arg("--errors-for-leak-kinds=definite,indirect")
        .arg("--error-exitcode=9")
        .arg(heat)
        .ranks(4)
        .timeout(300)
        .run()
        .succeeds()
        .prints(": correct")
        .is_quiet();
}

#[test]
fn cmake_finds_all_three_languages() {
    let Some(build) = build_folder_for("cmake") else { return };
    on_path("cmake")
        .arg("-S")
        .arg(source(""))
        .arg("-B")
        .arg(build.path())
        .run_within(300)
        .succeeds();
    on_path("cmake").arg("--build").arg(build.path()).run_within(300).succeeds();
    run_each_language(build.path());
}

#[test]
fn meson_finds_all_three_languages() {
    let Some(build) = build_folder_for("meson") else { return };
    on_path("meson").arg("setup").arg(build.path()).arg(source("")).run_within(300).succeeds();
    on_path("meson").args(["compile", "-C"]).arg(build.path()).run_within(300).succeeds();
    run_each_language(build.path());
}

#[test]
fn the_mpi_crate_finds_us() {
    // Its bindings are generated with libclang.
    let Some(_) = tool("clang") else { return };
    let (project, installation) = (TempDir::new().unwrap(), Installation::shared());
    for file in ["Cargo.toml", "sum.rs"] {
        fs::copy(source(file), project.path().join(file)).unwrap();
    }
    let mut cargo = on_path(env!("CARGO"));
    cargo.current_dir(&project).args(["build", "--target-dir", "."]).run_within(900).succeeds();
    sums(installation.prefix(), [project.path().join("debug/sum_rust")]);
}

#[test]
fn pkg_config_finds_a_moved_installation() {
    let Some(pkg_config) = tool("pkg-config") else { return };
    let copy = Installation::private();
    let mut query = Command::new(pkg_config);
    query
        .env("PKG_CONFIG_PATH", copy.prefix().join("lib/pkgconfig"))
        .args(["--cflags", "--libs", "mpi-c"]);
    let (options, program) = (query.run(), copy.prefix().join("sum"));
    let options =
        options.succeeds().prints(copy.prefix().to_str().unwrap()).stdout.split_whitespace();
    Command::new("cc").arg(source("sum.c")).args(options).arg("-o").arg(&program).run().succeeds();
    sums(copy.prefix(), [program]);
}

#[test]
fn a_wrapper_runs_the_compiler_that_it_is_told_to() {
    let mpicc = |compiler| {
        Installation::shared().command("mpicc").env("OMPI_CC", compiler).args(["-c", "a.c"]).run()
    };
    mpicc("echo hello").succeeds().prints("hello -I").never_says("-lmpi_abi");
    mpicc("no-such-cc").fails().reports("cannot run the compiler 'no-such-cc'");
}

#[test]
fn the_tools_have_manual_pages_and_completions() {
    let share = Installation::shared().prefix().join("share");
    let page = fs::read_to_string(share.join("man/man1/mpiexec.1")).unwrap();
    assert!(page.contains(".TH mpirun 1") && page.contains(r"\-\-bind\-to"), "{page}");
    let script = "source bash-completion/completions/tessera_info
        COMP_WORDS=(tessera_info --js) COMP_CWORD=1; _tessera_info tessera_info --js tessera_info
        echo $COMPREPLY";
    Command::new("bash").args(["-c", script]).current_dir(share).run().succeeds().prints("--json");
}

#[test]
fn the_tarball_and_the_wheel_work_by_themselves() {
    let Some(python) = tool("python3") else { return };
    let folder = TempDir::new().unwrap();
    let (original, packages) = (Installation::private(), folder.path().join("packages"));
    let mut dist = Command::new(env!("CARGO"));
    dist.current_dir(repository()).args(["xtask", "dist", "--from"]).arg(original.prefix());
    let made = dist.arg("--output").arg(packages).run_within(1800);
    let [tarball, wheel] = made.succeeds().stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("{made}")
    };
    drop(original);

    let unpacked = folder.path().join("a folder, moved");
    fs::create_dir(&unpacked).unwrap();
    Command::new("tar")
        .args(["--strip-components=1", "-xf", tarball])
        .current_dir(&unpacked)
        .run()
        .succeeds();
    let environment = folder.path().join("venv");
    Command::new(python).args(["-m", "venv"]).arg(&environment).run_within(300).succeeds();
    let pip = |arguments: &[&str]| {
        Command::new(environment.join("bin/pip")).args(arguments).run_within(300)
    };
    pip(&["install", "--no-index", wheel]).succeeds();

    for prefix in [&unpacked, &environment] {
        let program = prefix.join("sum");
        Command::new(prefix.join("bin/mpicxx"))
            .arg(source("sum.cpp"))
            .arg("-o")
            .arg(&program)
            .run()
            .succeeds();
        sums(prefix, [program]);
    }
    // As a program built for Debian's MPICH, which needs one of the wheel's forwarding libraries.
    let loads = "import ctypes; assert ctypes.CDLL('lib/libmpich.so.12').MPI_Init(None, None) == 0";
    Command::new(environment.join("bin/python"))
        .args(["-c", loads])
        .current_dir(&environment)
        .run()
        .succeeds();

    let mpi4py = pip(&["install", "--only-binary=:all:", "mpi4py==4.1.2"]).status.success();
    if optional("mpi4py from PyPI", mpi4py.then_some(())).is_some() {
        sums(&environment, [environment.join("bin/python"), source("sum.py")]);
        let mut alone = Command::new(environment.join("bin/python"));
        alone.arg(source("sum.py")).run().succeeds().prints("sum 0 on Tessera");
    }
}

fn source(name: &str) -> PathBuf {
    repository().join("tests/programs/projects").join(name)
}

fn build_folder_for(build_system: &str) -> Option<TempDir> {
    tool(build_system).and(tool("c++")).and(tool("gfortran")).map(|_| TempDir::new().unwrap())
}

/// A command that knows of the installation only through `PATH`.
fn on_path(program: &str) -> Command {
    let others = env::var_os("PATH").unwrap_or_default();
    let folders =
        [Installation::shared().prefix().join("bin")].into_iter().chain(env::split_paths(&others));
    let mut command = Command::new(program);
    command.env("PATH", env::join_paths(folders).unwrap());
    command
}

fn run_each_language(build: &Path) {
    for language in ["c", "cpp", "fortran"] {
        sums(Installation::shared().prefix(), [build.join(format!("sum_{language}"))]);
    }
}

fn sums(prefix: &Path, command: impl IntoIterator<Item: AsRef<OsStr>>) {
    let mut mpiexec = Command::new(prefix.join("bin/mpiexec"));
    mpiexec
        .env_remove("LD_LIBRARY_PATH")
        .args(["-n", "3"])
        .args(command)
        .run()
        .succeeds()
        .prints("sum 3 on Tessera");
}
