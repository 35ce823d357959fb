//! Lays out an installation. No file in it holds its own path, so the tree may be moved.

mod sdk;

use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::command::Run;
use crate::interfaces;
use crate::prefix::{Mode, Prefix};
use crate::workspace::Workspace;

/// Each program, and its other names.
const PROGRAMS: &[(&str, &[&str])] = &[
    ("mpirun", &["mpiexec"]),
    ("mpicc", &["mpicxx", "mpic++"]),
    ("tessera_report", &[]),
    ("tessera_info", &["ompi_info"]),
    ("tessera_tune", &[]),
    ("tessera_trace", &[]),
    ("smpirun", &[]),
];

pub fn install(workspace: &Workspace, root: &Path) -> Result<Prefix> {
    let prefix = Prefix::create(root)?;
    workspace.build()?;
    programs(workspace, &prefix, PROGRAMS)?;
    interfaces::all(workspace, &prefix)?;
    components(workspace, &prefix)?;
    simulation(workspace, &prefix)?;
    sdk::install(workspace, &prefix)?;
    documents(workspace, &prefix)?;
    manuals(&prefix)?;
    modulefile(workspace, &prefix)?;
    Ok(prefix)
}

/// Just enough for a C program's messages and collectives on one host.
pub fn install_for_one_host(workspace: &Workspace, root: &Path) -> Result<Prefix> {
    const PLUGINS: [&str; 6] = [
        "mca_pml_ob1",
        "mca_btl_self",
        "mca_btl_sm",
        "mca_coll_basic",
        "mca_coll_sm",
        "mca_datatype_generic",
    ];
    let prefix = Prefix::create(root)?;
    workspace.build_only(["mpirun", "mpicc", "mpi_abi", "tessera-api"].iter().chain(&PLUGINS))?;
    programs(workspace, &prefix, &PROGRAMS[..2])?;
    interfaces::standard_c(workspace, &prefix)?;
    plugins(workspace, &prefix, &PLUGINS)?;
    Ok(prefix)
}

fn programs(workspace: &Workspace, prefix: &Prefix, wanted: &[(&str, &[&str])]) -> Result<()> {
    for (program, aliases) in wanted {
        prefix.copy(&workspace.built(program), &format!("bin/{program}"), Mode::Executable)?;
        for alias in *aliases {
            prefix.link(&format!("bin/{alias}"), program)?;
        }
    }
    Ok(())
}

fn plugins(workspace: &Workspace, prefix: &Prefix, components: &[&str]) -> Result<()> {
    for component in components {
        let built = workspace.built(&format!("lib{component}.so"));
        prefix.copy(&built, &format!("lib/tessera/{component}.so"), Mode::Executable)?;
    }
    Ok(())
}

pub fn components(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    plugins(workspace, prefix, &workspace.plugins())?;
    if let Some((components, reason)) = workspace.unbuildable() {
        eprintln!("Left out {}: {reason}", components.join(", "));
    }
    Ok(())
}

fn simulation(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    let library = workspace.built("libtessera_sim_preload.so");
    prefix.copy(&library, "lib/libtessera_sim.so", Mode::Executable)?;
    let header = workspace.source("simulator/preload/include/smpi.h");
    prefix.copy(&header, "include/smpi/smpi.h", Mode::Data)
}

fn documents(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    // An upgrade keeps the site's settings.
    if !prefix.path("etc/mca-params.toml").exists() {
        prefix.copy(&workspace.source("mca-params.toml"), "etc/mca-params.toml", Mode::Data)?;
    }
    for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
        prefix.copy(
            &workspace.source(licence),
            &format!("share/doc/tessera/{licence}"),
            Mode::Data,
        )?;
    }
    Ok(())
}

fn modulefile(workspace: &Workspace, prefix: &Prefix) -> Result<()> {
    let name = concat!("share/modulefiles/tessera/", env!("CARGO_PKG_VERSION"));
    prefix.copy(&workspace.source("packaging/modulefile"), name, Mode::Data)
}

fn manuals(prefix: &Prefix) -> Result<()> {
    for tool in [
        "mpirun",
        "tessera_info",
        "tessera_tune",
        "tessera_trace",
        "tessera_report",
        "tessera_component",
        "smpirun",
    ] {
        for (form, name) in [
            ("man", format!("share/man/man1/{tool}.1")),
            ("bash", format!("share/bash-completion/completions/{tool}")),
            ("zsh", format!("share/zsh/site-functions/_{tool}")),
            ("fish", format!("share/fish/vendor_completions.d/{tool}.fish")),
        ] {
            let text =
                Command::new(prefix.path("bin").join(tool)).args(["--generate", form]).read()?;
            prefix.write(&name, &text, Mode::Data)?;
        }
    }
    prefix.link("share/man/man1/mpiexec.1", "mpirun.1")
}
