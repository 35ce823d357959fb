//! The command line.

use std::ffi::OsString;

use clap::Parser;

/// Lists Tessera MPI's components and parameters.
///
/// With no option it shows the components, and the parameters that have been set.
#[derive(Parser)]
#[command(name = "tessera_info", version)]
pub struct Options {
    /// Show the parameters of a framework, or of one of its components; `mpi` is the library's own
    #[arg(long, alias = "params", num_args = 1..=2, value_names = ["FRAMEWORK", "COMPONENT"], action = clap::ArgAction::Set)]
    pub param: Vec<String>,
    /// Show every parameter, performance variable and event
    #[arg(short, long)]
    pub all: bool,
    /// Show parameters up to this level: 1 to 3 for users, 4 to 6 for tuners, 7 to 9 for developers
    #[arg(short, long, value_parser = clap::value_parser!(u8).range(1..=9))]
    pub level: Option<u8>,
    /// Set a parameter, as for mpirun
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub mca: Vec<String>,
    /// Start a small job, and say which components it chose and why the others lost
    #[arg(long, conflicts_with_all = ["param", "all", "level", "parsable", "markdown"])]
    pub explain: bool,
    /// The number of ranks in that job
    #[arg(short = 'n', long, default_value_t = 2, requires = "explain")]
    pub ranks: u32,
    /// More options for that job's mpirun, such as --hostfile FILE
    #[arg(last = true, value_name = "MPIRUN_OPTIONS", requires = "explain")]
    pub launch: Vec<OsString>,
    /// This process is a rank of that job
    #[arg(long, hide = true)]
    pub as_rank: bool,
    /// Print JSON
    #[arg(long, group = "format")]
    pub json: bool,
    /// Print lines of fields separated by colons, as ompi_info does
    #[arg(long, alias = "parseable", group = "format")]
    pub parsable: bool,
    /// Print the parameters, performance variables and events as Markdown tables
    #[arg(long, group = "format")]
    pub markdown: bool,
    /// Accepted for ompi_info's users; failures are always shown
    #[arg(long, hide = true)]
    show_failed: bool,
}

impl Options {
    /// `--mca`, in the form in which the launcher delivers it.
    pub fn as_environment(&self) -> Vec<(OsString, OsString)> {
        let (settings, _) = self.mca.as_chunks();
        if settings.is_empty() {
            return Vec::new();
        }
        let names: Vec<_> = settings.iter().map(|[name, _]| name.as_str()).collect();
        let list = ["COMMAND_LINE".into(), names.join(",")];
        let variable =
            |[name, value]: &[String; 2]| (format!("TESSERA_MCA_{name}").into(), value.into());
        settings.iter().chain([&list]).map(variable).collect()
    }
}
