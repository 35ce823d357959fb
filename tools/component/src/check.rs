//! Tests a plugin against its framework's contract, and reports on each rule.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::{Args, ValueEnum};
use tessera_mca::Installation;

use crate::framework::Framework;
use crate::job::{Bench, Verdict};
use crate::new::is_name;

#[derive(Args)]
pub struct Options {
    /// The plugin, called mca_FRAMEWORK_NAME.so or libmca_FRAMEWORK_NAME.so
    pub file: PathBuf,
    /// Test only this rule; it may be repeated
    #[arg(long, value_name = "NAME")]
    pub rule: Vec<String>,
    /// Take a rule's job to hang after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
    /// What goes before the name of each file that the io rules make and delete, such as a folder
    #[arg(long, value_name = "TEXT", default_value = "")]
    pub file_prefix: OsString,
    /// More options for mpirun, such as --host or --mca
    #[arg(last = true, value_name = "MPIRUN_OPTION")]
    pub launcher_options: Vec<OsString>,
}

pub fn check(installation: &Installation, options: &Options) -> Result<()> {
    let (framework, name) = identify(&options.file)?;
    let bench = Bench::new(installation, framework, name, options)?;
    let out = &mut io::stdout();
    let loading = bench.load()?;
    report(
        out,
        &loading,
        "descriptor",
        "The descriptor and the layout agree with this library's.",
    )?;
    ensure!(matches!(loading, Verdict::Kept), "{framework}/{name} cannot be loaded");

    let mut rules = bench.rules()?;
    let names: Vec<_> = rules.iter().map(|rule| rule.name.as_str()).collect();
    if let Some(unknown) = options.rule.iter().find(|wanted| !names.contains(&wanted.as_str())) {
        bail!("{framework} has no rule '{unknown}'; it has {}", names.join(", "));
    }
    rules.retain(|rule| options.rule.is_empty() || options.rule.contains(&rule.name));

    let (mut kept, mut broken) = (0, Vec::new());
    for rule in &rules {
        let verdict = bench.test(rule)?;
        report(out, &verdict, &rule.name, &rule.text)?;
        match verdict {
            Verdict::Kept => kept += 1,
            Verdict::Unused(_) => {}
            Verdict::Broken(_) => broken.push(rule.name.as_str()),
            // The next would probably take as long, and for the same reason.
            Verdict::Hung(_) => {
                broken.push(&rule.name);
                bail!(
                    "{framework}/{name} breaks: {}; later rules were not tested",
                    broken.join(", ")
                )
            }
        }
    }
    ensure!(broken.is_empty(), "{framework}/{name} breaks: {}", broken.join(", "));
    ensure!(
        kept > 0,
        "no job used {framework}/{name}, so nothing was tested; give the hosts or parameters that it \
         needs after --"
    );
    let unused = match rules.len() - kept {
        0 => String::new(),
        unused => format!(", and took no part in {unused}"),
    };
    Ok(writeln!(out, "{framework}/{name} keeps {kept} of {} rules{unused}", rules.len())?)
}

fn identify(file: &Path) -> Result<(Framework, &str)> {
    let parts = || {
        let stem = file.file_name()?.to_str()?.strip_suffix(".so")?;
        let stem = stem.strip_prefix("lib").unwrap_or(stem);
        let (framework, name) = stem.strip_prefix("mca_")?.split_once('_')?;
        Some((Framework::from_str(framework, false).ok()?, name)).filter(|_| is_name(name))
    };
    parts().with_context(|| {
        format!(
            "{} would not be found: a plugin is called mca_FRAMEWORK_NAME.so or \
             libmca_FRAMEWORK_NAME.so, for pml, btl, coll, datatype, osc, io, hook or accelerator",
            file.display()
        )
    })
}

fn report(out: &mut impl Write, verdict: &Verdict, rule: &str, text: &str) -> io::Result<()> {
    let (word, details) = match verdict {
        Verdict::Kept => ("ok", &[][..]),
        Verdict::Unused(details) => ("unused", &details[..]),
        Verdict::Broken(details) => ("BROKEN", &details[..]),
        Verdict::Hung(details) => ("HANGS", &details[..]),
    };
    writeln!(out, "{word:<7}{rule:<13}{text}")?;
    details.iter().try_for_each(|line| writeln!(out, "{:9}{line}", ""))
}
