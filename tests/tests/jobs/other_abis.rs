//! Programs that are built for MPICH or Open MPI, with an RPATH to it, run on our libraries.

mod debian;
mod symbols;
mod tools;
mod wrappers;

use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use tessera_api::{Constant, Constants, procedures, prototype};
use tessera_tests::{Installation, Job, Run, peer, repository, tool};

use crate::abi::{compile, names_in};

struct Interface {
    name: &'static str,
    prefix: PathBuf,
    fortran_library: &'static str,
}

fn interfaces() -> impl Iterator<Item = Interface> {
    [("mpich", "-lmpifort"), ("openmpi", "-lmpi_mpifh")].into_iter().filter_map(
        |(name, fortran_library)| Some(Interface { name, prefix: peer(name)?, fortran_library }),
    )
}

impl Interface {
    fn header(&self) -> PathBuf {
        self.prefix.join("include/mpi.h")
    }

    fn link_options(&self) -> [String; 3] {
        let lib = self.prefix.join("lib").display().to_string();
        [format!("-L{lib}"), "-lmpi".into(), format!("-Wl,--disable-new-dtags,-rpath,{lib}")]
    }

    fn build(&self, compiler: &Path, source: &str, options: &[&str]) -> TempDir {
        let mut command = Command::new(compiler);
        command.arg("-I").arg(self.prefix.join("include"));
        let link = self.link_options();
        build(command, source, &[options, &link.each_ref().map(String::as_str)].concat())
    }
}

/// Builds one of the test programs as `a.out` in a folder of its own.
pub fn build(mut compiler: Command, source: &str, options: &[&str]) -> TempDir {
    let (programs, folder) = (repository().join("tests/programs"), TempDir::new().unwrap());
    compiler.current_dir(&folder).arg("-I").arg(&programs).arg(programs.join(source));
    compiler.args(options).run().succeeds();
    folder
}

/// One of our compiler wrappers.
pub fn wrapper(name: &str, interface: tessera_api::Interface) -> Command {
    let mut command = Installation::shared().command(name);
    command.arg(format!("--interface={}", interface.name()));
    command
}

fn job(folder: &TempDir) -> Job<'static> {
    Job::executable(Installation::shared(), folder.path().join("a.out")).in_folder(folder.path())
}

#[test]
fn every_constant_and_handle_equals_that_of_the_peers_header() {
    for interface in interfaces() {
        let theirs = tessera_api::Interface::named(interface.name).unwrap().constants().unwrap();
        let declared = names_in(&interface.header(), |_| true);
        let is_declared =
            |constant: &&Constant| declared.contains(&format!("MPI_{}", constant.name));

        let mut checks = String::from("CHECK_EQUAL(MPI_UNDEFINED, -32766);\n");
        for constant in Constants::standard().unwrap().iter().filter(is_declared) {
            let is_translated = theirs.section(&constant.section).next().is_some();
            assert!(
                !is_translated || theirs.value(&constant.name).is_some(),
                "no {}",
                constant.name
            );
        }
        // The library may be of a later version than the header.
        let fixed = theirs.iter().filter(|constant| constant.section != "version");
        checks.extend(fixed.filter(is_declared).map(check_constant));

        let source = format!("#include \"check.h\"\nint main(void) {{\n{checks}}}\n");
        let programs = format!("-I{}", repository().join("tests/programs").display());
        let link = interface.link_options();
        let options = [&programs, "-DOMPI_OMIT_MPI1_COMPAT_DECLS=0", &link[0], &link[1], &link[2]];
        job(&compile(&interface.header(), &source, &options)).ranks(1).run().succeeds();
    }
}

fn check_constant(Constant { section, name, value, symbol }: &Constant) -> String {
    let Some(symbol) = symbol else {
        return format!("CHECK_EQUAL((int)(long)MPI_{name}, (int){value});\n");
    };
    let kind = if section == "datatype" {
        "Type".into()
    } else {
        section[..1].to_uppercase() + &section[1..]
    };
    format!(
        "CHECK((void *)MPI_{name} == &{symbol} && MPI_{kind}_f2c({value}) == MPI_{name});\n\
         CHECK_EQUAL(MPI_{kind}_c2f(MPI_{name}), {value});\n"
    )
}

#[test]
fn every_prototype_agrees_with_the_peers_header() {
    for interface in interfaces() {
        let declared = names_in(&interface.header(), |name| name.starts_with("PMPI_"));
        let mut source = String::new();
        // The peers make macros of old functions and of those that cannot fail.
        for procedure in
            procedures().unwrap().iter().filter(|it| !it.no_f08 && it.returns.is_none())
        {
            let twins = procedure.twins().iter().copied();
            let known =
                twins.filter(|&twin| declared.contains(&format!("P{}", procedure.c_name(twin))));
            source.extend(known.map(|twin| prototype(procedure, twin, "P") + "\n"));
        }
        assert!(source.lines().count() > 400);
        // They also omit a `const` here and there, which changes no call.
        compile(&interface.header(), &source, &["-fsyntax-only", "-Dconst="]);
    }
}

#[test]
fn a_c_program_runs_unchanged() {
    for interface in interfaces() {
        // A program that is not position-independent holds the predefined objects itself.
        for options in [&[][..], &["-no-pie", "-fno-pic"]] {
            let folder = interface.build("cc".as_ref(), "abi/portable.c", options);
            job(&folder).run().succeeds().prints("ran on Tessera");
        }
    }
}

#[test]
fn a_fortran_program_runs_unchanged() {
    let Some(gfortran) = tool("gfortran") else { return };
    for interface in interfaces() {
        // Only the peer's own compiler can read its module, which calls the same symbols as mpif.h.
        let options = ["-fallow-argument-mismatch", interface.fortran_library];
        let folder = interface.build(&gfortran, "fortran/integers.F90", &options);
        job(&folder).run().succeeds().prints("ran on Tessera");
    }
}

#[test]
fn a_program_that_uses_open_mpi_5s_mpi_f08_runs_unchanged() {
    let Some(gfortran) = tool("gfortran") else { return };
    // Our gfortran cannot read the other peer's modules.
    for interface in interfaces().filter(|interface| interface.name == "openmpi") {
        let options = ["-no-pie", "-fno-pic", "-lmpi_usempif08", interface.fortran_library];
        let folder = interface.build(&gfortran, "fortran/typed.F90", &options);
        job(&folder).run().succeeds().prints("ran on Tessera");
    }
}

#[test]
fn a_script_passes_our_library_on_and_an_option_keeps_the_programs_own() {
    let Some(interface) = interfaces().next() else { return };
    let folder = interface.build("cc".as_ref(), "abi/portable.c", &[]);
    let script =
        || Job::executable(Installation::shared(), "sh").arg("-c").in_folder(folder.path());
    script().arg("./a.out").run().succeeds().prints("ran on Tessera");
    let own_library = interface.prefix.join("lib/libmpi.so.12").display().to_string();
    script().arg("ldd ./a.out").options(["-x", "LD_AUDIT="]).run().succeeds().prints(&own_library);
}

#[test]
fn a_second_interface_stops_the_process() {
    let job = Job::new("abi/second_interface").ranks(1).arg("libmpi.so.40");
    job.run().fails().reports("loads both libmpi.so.40 and libmpi_abi.so.1");
}

#[test]
fn libraries_with_much_static_thread_storage_load_beside_the_auditor() {
    let installation = Installation::shared();
    let library = |bytes: u32| {
        let source = repository().join("tests/programs/abi/static_tls.c");
        let options = ["-shared", "-fPIC", &format!("-DBYTES={bytes}")];
        installation.compile(&source, &format!("abi/static_tls_{bytes}.so"), &options)
    };
    let preloads = format!("LD_PRELOAD={}:{}", library(2600).display(), library(800_000).display());
    let mut mpirun = installation.command("mpirun");
    mpirun.args(["-n", "2", "-x", "GLIBC_TUNABLES=glibc.malloc.check=0", "env", &preloads]);
    mpirun.args(["sh", "-c", r#"echo "$1" $GLIBC_TUNABLES; exec $0"#]);
    let outcome = mpirun.arg(installation.program("launch/ring")).arg("a  b").run();
    outcome.succeeds().prints("a  b glibc.malloc.check=0:glibc.rtld.").prints("rank 1 of 2");
}

#[test]
fn the_loaders_auditor_needs_no_other_library() {
    let auditor = Installation::shared().prefix().join("lib/tessera/audit.so");
    let mut nm = Command::new("nm");
    nm.args(["-D", "--undefined-only"]).arg(auditor).run().succeeds().never_says(" U ");
}
