//! Our own wrappers and headers, for each of the three interfaces.

use std::process::Command;

use tessera_api::Interface;
use tessera_tests::{Installation, Run, peer, tool};

use super::debian::Debian;
use super::{build, job, wrapper};

#[test]
fn a_c_program_links_lmpi_and_needs_no_launcher_to_find_the_library() {
    for interface in Interface::ALL {
        let mut mpicc = wrapper("mpicc", interface);
        // A stack's folder holds its own MPI too.
        if let Some(stack) =
            (interface != Interface::Standard).then(|| peer(interface.name())).flatten()
        {
            let stack = stack.join("lib").display().to_string();
            mpicc.args([format!("-L{stack}"), format!("-Wl,-rpath,{stack}")]);
        }
        let folder = build(mpicc, "abi/portable.c", &["-Wall", "-Werror", "-lmpi"]);
        job(&folder).run().succeeds().prints("ran on Tessera");
        let library = Installation::shared().prefix().join("lib").join(interface.soname());
        let mut ldd = Command::new("ldd");
        ldd.arg(folder.path().join("a.out")).run().succeeds().prints(library.to_str().unwrap());
    }
}

#[test]
fn lmpi_links_without_a_wrapper() {
    let (prefix, mut cc) = (Installation::shared().prefix(), Command::new("cc"));
    cc.arg("-I").arg(prefix.join("include")).arg("-L").arg(prefix.join("lib"));
    job(&build(cc, "abi/portable.c", &["-lmpi"])).run().succeeds().prints("ran on Tessera");
}

#[test]
fn extensions_work_or_fail_by_name() {
    for interface in Interface::ALL {
        let options = ["-std=c99", "-pedantic", "-Wall", "-Werror"];
        let folder = build(wrapper("mpicc", interface), "abi/extensions.c", &options);
        job(&folder).run().succeeds();
        if interface != Interface::Standard {
            let outcome = job(&folder).arg("fatal").run();
            outcome.fails().reports(": Tessera MPI does not have this extension");
        }
    }
}

#[test]
fn every_form_of_fortran_works() {
    let Some(_) = tool("gfortran") else { return };
    for interface in Interface::ALL {
        for (source, option) in [
            ("fortran/fixed_form.f", "-Werror=line-truncation"),
            ("fortran/integers.F90", "-DUSE_MODULE"),
            ("fortran/typed.F90", "-O2"),
        ] {
            job(&build(wrapper("mpifort", interface), source, &[option])).run().succeeds();
        }
    }
}

#[test]
fn programs_start_with_jemalloc_and_with_sanitizers() {
    let Some(debian) = Debian::find() else { return };
    let jemalloc = debian.libraries().join("libjemalloc.so.2").display().to_string();
    let runpath = format!("-Wl,--no-as-needed,-rpath,{}", debian.libraries().display());
    for interface in Interface::ALL {
        for options in [&[&*runpath, &jemalloc][..], &["-fsanitize=leak"], &["-fsanitize=thread"]] {
            let folder = build(wrapper("mpicc", interface), "launch/ring.c", options);
            job(&folder).run().succeeds().prints("rank 1 of 2");
        }
    }
}
