//! The command line.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Parser;

use crate::cell::{Cell, Operation};

/// Measures collective algorithms and protocol thresholds, and writes the settings that are faster.
///
/// It starts from the settings that a job would have, and changes one only where the gain is above
/// the noise. Run it on idle hosts, with as many ranks as your jobs have.
#[derive(Parser)]
#[command(name = "tessera_tune", version)]
pub struct Options {
    /// The number of ranks [default: one for each slot]
    #[arg(short = 'n', long)]
    pub ranks: Option<u32>,
    /// The folder for mca-params.toml and rules.toml, which every host must see
    #[arg(short, long, value_name = "DIR", default_value = "tuning")]
    pub output: PathBuf,
    /// Replace those files if they exist
    #[arg(long)]
    pub force: bool,
    /// About how long to take
    #[arg(long, default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub seconds: u32,
    /// Tune for these operations alone
    #[arg(long, value_name = "OPERATIONS", value_delimiter = ',')]
    pub only: Vec<Operation>,
    /// Start with a parameter set, as for mpirun
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    pub mca: Vec<String>,
    /// Start from a parameter file, such as that of an earlier run
    #[arg(long, value_name = "FILE")]
    pub tune: Option<String>,
    /// More options for mpirun, such as --hostfile FILE
    #[arg(last = true, value_name = "MPIRUN_OPTIONS")]
    pub launch: Vec<OsString>,
    /// Time these, as a rank of a job
    #[arg(long, hide = true, num_args = 0..)]
    pub measure: Option<Vec<Cell>>,
}

impl Options {
    pub fn wants(&self, operation: Operation) -> bool {
        self.only.is_empty() || self.only.contains(&operation)
    }
}
