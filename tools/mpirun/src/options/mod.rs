//! The command line, in Open MPI's and Hydra's spellings.

mod allocation;
mod defaults;
mod environment;
mod foreign;
mod hooks;
mod hosts;
mod output;
mod parameters;
mod policies;
mod rankfile;
mod remote_shell;
mod signals;
mod slurm;
mod spelling;
mod text_file;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::{Args, Command, FromArgMatches, value_parser};

pub use hosts::{DefaultSlots, HostEntry, parse_host_list};
pub use output::{Display, Pattern, Piece, Routing};
pub use policies::{BindRequest, BindTo, Binding, CoreChoice, CpuList, Level, MapBy, Pin, RankBy};
#[cfg(test)]
pub use rankfile::tests::read as read_rankfile;
pub use rankfile::{Rankfile, SeatHost};
pub use remote_shell::RemoteShell;

/// The most ranks in one job.
pub const MAX_RANKS: u32 = 1 << 24;
/// How long ranks have to obey the signal that ends them, unless a parameter says otherwise.
const GRACE: Duration = Duration::from_secs(1);

/// Everything that the user asked for.
pub struct CommandLine {
    pub job: JobOptions,
    pub programs: Vec<ProgramOptions>,
}

// Options that hold for the whole job, wherever they stand.
#[derive(Args, Debug)]
#[command(next_help_heading = "Options for the whole job")]
pub struct JobOptions {
    /// Set an MCA parameter
    #[arg(long, alias = "gmca", num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    mca: Vec<String>,
    /// Read --mca and -x options from files
    #[arg(long, alias = "am", value_name = "FILES", value_delimiter = ',')]
    tune: Vec<PathBuf>,
    /// Set a variable in every rank
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    genv: Vec<OsString>,
    /// Pass these variables on
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    genvlist: Vec<OsString>,
    /// Pass on no variables but those named
    #[arg(long)]
    pub genvnone: bool,
    /// Do not pass this variable on; START* names several
    #[arg(long, value_name = "NAME")]
    unset_env: Vec<OsString>,
    /// Add to the front of a list, such as PATH[:]
    #[arg(long, num_args = 2, value_names = ["NAME[SEPARATOR]", "VALUE"], allow_hyphen_values = true)]
    prepend_env: Vec<String>,
    /// Add to the end of a list
    #[arg(long, num_args = 2, value_names = ["NAME[SEPARATOR]", "VALUE"], allow_hyphen_values = true)]
    append_env: Vec<String>,
    /// Run the programs that have no --wdir in this folder
    #[arg(long, value_name = "FOLDER")]
    pub gwdir: Option<OsString>,

    /// Run on the hosts in this file, if there is no other hostfile and no allocation
    #[arg(long, value_name = "FILE")]
    default_hostfile: Option<PathBuf>,
    /// Take the hosts from slurm, pbs, lsf or sge, or from none (user) [default: whichever runs this job]
    #[arg(long, value_name = "SCHEDULER", hide_possible_values = true)]
    rmk: Option<allocation::Scheduler>,
    #[command(flatten)]
    shell: remote_shell::ShellOptions,
    /// Where the installation is on other hosts [default: where it is here]
    #[arg(long, value_name = "FOLDER")]
    pub prefix: Option<PathBuf>,
    /// Send messages between hosts over this network interface
    #[arg(long, value_name = "NAME")]
    iface: Option<String>,
    /// Give up on a host that has been silent for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 30, value_parser = value_parser!(u32).range(2..))]
    pub host_timeout: u32,
    /// Put this many ranks on each host
    #[arg(long, short = 'N', visible_alias = "ppn", aliases = ["perhost", "grr"], value_name = "COUNT", value_parser = count())]
    npernode: Option<u32>,
    /// Put this many ranks in each socket
    #[arg(long, value_name = "COUNT", value_parser = count())]
    npersocket: Option<u32>,
    /// Give each rank this many cores
    #[arg(long, alias = "cpus-per-rank", value_name = "COUNT", value_parser = count())]
    cpus_per_proc: Option<u32>,
    /// Put no rank on this host
    #[arg(long, alias = "skip-launch-node")]
    nolocal: bool,
    /// Refuse more ranks than slots
    #[arg(long)]
    nooversubscribe: bool,
    /// Spread ranks by slot, core, node, socket, numa, seq or ppr:N:PART; :PE=N gives each N cores
    #[arg(long, value_name = "POLICY")]
    map_by: Option<MapBy>,
    /// Take each rank's host and cores from lines such as `rank 0=node1 slot=0-3`
    #[arg(long, alias = "rf", value_name = "FILE")]
    rankfile: Option<PathBuf>,
    /// Number ranks host after host (slot), core after core, or across each node, socket or numa
    #[arg(long, value_name = "POLICY")]
    pub rank_by: Option<RankBy>,
    /// Bind each rank to none, or to a hwthread, core, l3cache, numa or socket
    #[arg(long, alias = "binding", value_name = "LEVEL")]
    bind_to: Option<BindRequest>,
    /// Use only these processors, such as 0-3,8
    #[arg(long, alias = "cpu-list", value_name = "LIST")]
    cpu_set: Option<CpuList>,
    /// Count hardware threads as cores
    #[arg(long)]
    use_hwthread_cpus: bool,
    /// Print each rank's host and processors
    #[arg(long, visible_alias = "display-map")]
    report_bindings: bool,
    /// Print the hosts and their slots (allocation), or each rank's host and processors (map)
    #[arg(
        long,
        value_name = "LIST",
        value_delimiter = ',',
        ignore_case = true,
        hide_possible_values = true
    )]
    pub display: Vec<Display>,
    /// Print each rank's host, and start nothing
    #[arg(long)]
    pub do_not_launch: bool,
    /// The value of MPI_UNIVERSE_SIZE [default: $MPIEXEC_UNIVERSE_SIZE, or the number of slots]
    #[arg(long, value_name = "COUNT", value_parser = universe_size)]
    usize: Option<u32>,

    #[command(flatten)]
    pub output: output::OutputOptions,
    /// The rank that reads standard input, or none
    #[arg(long, value_name = "RANK", default_value = "0")]
    pub stdin: policies::InputRank,

    /// Print where the time went, and write a report [default: tessera-profile.html]
    #[arg(long, value_name = "FILE", require_equals = true)]
    profile: Option<Option<OsString>>,
    /// Record a timeline: .json for Perfetto, .paje, or .ti to replay [default: tessera-trace.json]
    #[arg(long, value_name = "FILE", require_equals = true)]
    trace: Option<Option<OsString>>,
    /// Find mistakes in the use of MPI, and list them in a JSON file too [default: tessera-check.json]
    #[arg(long, value_name = "FILE", require_equals = true)]
    check: Option<Option<OsString>>,
    /// Check, but pass over these findings: each a KIND, KIND:LIBRARY or all:LIBRARY
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    check_ignore: Vec<String>,
    /// The kinds of memory that the program asks for, such as cuda:device
    #[arg(long, value_name = "LIST", alias = "memory-allocation-kinds")]
    memory_alloc_kinds: Option<String>,
    /// Go on when a rank dies (ulfm or mpi), or end the job (no) [default: no]
    #[arg(long, value_name = "MODE", ignore_case = true, hide_possible_values = true)]
    with_ft: Option<Tolerance>,
    /// Do not look for deadlocks
    #[arg(long)]
    pub no_deadlock_check: bool,
    /// End the job after this long [default: $MPIEXEC_TIMEOUT]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Pass on these signals too, or none
    #[arg(long, value_name = "SIGNALS")]
    forward_signals: Option<signals::SignalList>,
    /// Write the launcher's process id to a file, to standard output (-) or to standard error (+)
    #[arg(long, value_name = "FILE", allow_hyphen_values = true)]
    pub report_pid: Option<PathBuf>,
    /// Read programs and their options from a file, one to a line
    #[arg(long, visible_alias = "configfile", value_name = "FILE")]
    app: Option<PathBuf>,

    /// Start no job, but spawn those that the process on standard input asks for.
    #[arg(long, hide = true)]
    pub serve_spawns: bool,
    /// Allow more ranks than slots, even if a parameter forbids it.
    #[arg(long, hide = true)]
    oversubscribe: bool,
    /// Set a parameter of the launcher.
    #[arg(long, hide = true, num_args = 2, allow_hyphen_values = true)]
    prtemca: Vec<String>,

    #[arg(skip)]
    hostfile: Option<PathBuf>,
    #[arg(skip)]
    names_all_hosts: bool,
    /// Every program's `-x`, the first program's last.
    #[arg(skip)]
    exports: Vec<OsString>,
    #[arg(skip)]
    pub warnings: Vec<String>,

    // Only parameters set these.
    #[arg(skip)]
    listed_exports: Vec<OsString>,
    #[arg(skip)]
    default_hosts: Vec<HostEntry>,
    #[arg(skip)]
    pub default_slots: Option<DefaultSlots>,
    #[arg(skip)]
    ignored_schedulers: Vec<allocation::Scheduler>,
    #[arg(skip)]
    grace: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Tolerance {
    #[value(aliases = ["mpi", "yes", "true"])]
    Ulfm,
    #[value(alias = "false")]
    No,
}

// One program, with the options that stand before it.
#[derive(Args, Debug)]
#[command(next_help_heading = "Options for the program that follows")]
pub struct ProgramOptions {
    /// How many ranks run it [default: one for each slot]
    #[arg(short = 'n', long = "np", short_alias = 'c', alias = "n", value_name = "COUNT", value_parser = count())]
    pub ranks: Option<u32>,
    /// Run it on these hosts, such as a:2,b
    #[arg(long, short = 'H', visible_alias = "hosts", value_name = "HOSTS")]
    pub host: Vec<String>,
    /// Run it, and the programs that name no hosts, on those in this file
    #[arg(
        long,
        short = 'f',
        visible_alias = "machinefile",
        alias = "machine",
        value_name = "FILE"
    )]
    hostfile: Option<PathBuf>,
    /// Run it in this folder
    #[arg(long, alias = "wd", value_name = "FOLDER")]
    pub wdir: Option<OsString>,
    /// Look for it in these folders first
    #[arg(long, value_name = "FOLDERS")]
    pub path: Option<OsString>,
    /// Set a variable in its ranks
    #[arg(long, num_args = 2, value_names = ["NAME", "VALUE"], allow_hyphen_values = true)]
    env: Vec<OsString>,
    /// Set a variable or pass it on, in its ranks and in those that are given no other value
    #[arg(short = 'x', long = "set-env", alias = "x", value_name = "NAME[=VALUE]")]
    export: Vec<OsString>,
    /// Pass these variables on to its ranks
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    envlist: Vec<OsString>,
    /// Pass on no variables to its ranks but those named
    #[arg(long)]
    pub envnone: bool,
    /// Pass on all variables to its ranks, in spite of --genvnone
    #[arg(long)]
    pub envall: bool,
    /// The error handler that its ranks start with
    #[arg(long, value_name = "NAME", ignore_case = true, value_parser = ["mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return", "fatal", "abort", "return"])]
    initial_errhandler: Option<String>,
    #[arg(hide = true)]
    pub command: Vec<OsString>,
}

fn count() -> clap::builder::RangedI64ValueParser<u32> {
    value_parser!(u32).range(1..=i64::from(MAX_RANKS))
}

/// Hydra's `SYSTEM` is the number of slots, which 0 stands for.
fn universe_size(text: &str) -> Result<u32> {
    if text.eq_ignore_ascii_case("system") { Ok(0) } else { policies::positive(text) }
}

pub fn grammar() -> Command {
    let command = Command::new("mpirun")
        .display_name("mpirun (Tessera MPI)")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Starts an MPI job. Every long option may also be written with one dash.")
        .override_usage("mpirun [OPTIONS] PROGRAM [ARGUMENTS] [: [OPTIONS] PROGRAM [ARGUMENTS]]...")
        .no_binary_name(true)
        .args_override_self(true);
    JobOptions::augment_args(ProgramOptions::augment_args(command))
}

impl CommandLine {
    pub fn parse(arguments: impl Iterator<Item = OsString>) -> Result<Self> {
        let mut whole = grammar();
        whole.build();
        let mut words = spelling::Sorted::default();
        words.add(&whole, arguments)?;
        let mut job: JobOptions = read(&mut whole, &words.job)?;
        if let Some(file) = &job.app {
            text_file::for_each_line(file, |line| {
                Ok(words.add(&whole, text_file::words(line)?.into_iter().map(OsString::from))?)
            })?;
            job = read(&mut whole, &words.job)?;
        }
        let programs: Vec<ProgramOptions> =
            words.programs.iter().map(|words| read(&mut whole, words)).collect::<Result<_>>()?;
        ensure!(
            (job.serve_spawns || !programs.is_empty())
                && programs.iter().all(|program| !program.command.is_empty()),
            "no program to run; try `mpirun -n 2 ./program`, or `mpirun --help`"
        );
        job.share(&read(&mut whole, &words.shared)?, &programs);
        job.warnings = words.warnings;
        Ok(Self { job, programs })
    }
}

fn read<T: FromArgMatches>(grammar: &mut Command, words: &[OsString]) -> Result<T> {
    Ok(T::from_arg_matches(&grammar.try_get_matches_from_mut(words)?)?)
}

impl JobOptions {
    /// Takes over what holds for the programs that say nothing else. The first mention counts.
    fn share(&mut self, loose: &ProgramOptions, programs: &[ProgramOptions]) {
        let all = [loose].into_iter().chain(programs);
        self.exports = all.clone().rev().flat_map(|it| it.export.clone()).collect();
        let sequence = self.map_by().hostfile;
        self.hostfile = sequence.or_else(|| all.into_iter().find_map(|it| it.hostfile.clone()));
        self.names_all_hosts = programs.iter().all(|program| !program.host.is_empty());
    }

    pub fn is_tolerant(&self) -> bool {
        self.with_ft == Some(Tolerance::Ulfm)
    }

    pub fn grace(&self) -> Duration {
        self.grace.unwrap_or(GRACE)
    }

    pub fn timeout(&self) -> Result<Option<Duration>> {
        let seconds = or_variable(self.timeout, "MPIEXEC_TIMEOUT")?;
        Ok(seconds.map(|seconds| Duration::from_secs(seconds.into())))
    }

    pub fn universe_size(&self) -> Result<Option<u32>> {
        or_variable(self.usize, "MPIEXEC_UNIVERSE_SIZE")
    }

    pub fn map_by(&self) -> MapBy {
        let policy = self.map_by.clone().unwrap_or_default();
        let per_socket = self.npersocket.map(|count| (count, Level::Socket));
        let is_refused = self.nooversubscribe && !self.oversubscribe;
        MapBy {
            ranks_per_host: self.npernode.or(policy.ranks_per_host),
            ranks_per_part: per_socket.or(policy.ranks_per_part),
            cores_per_rank: policy.cores_per_rank.or(self.cpus_per_proc),
            nolocal: self.nolocal || policy.nolocal,
            may_oversubscribe: policy
                .may_oversubscribe
                .filter(|_| !self.oversubscribe)
                .or(Some(!is_refused)),
            ..policy
        }
    }

    pub fn binding(&self) -> Binding {
        let map_by = self.map_by();
        let binding = Binding {
            to: None,
            pins: Vec::new(),
            ranks_per_part: map_by.ranks_per_part,
            across: map_by.across,
            cores_per_rank: map_by.cores_per_rank,
            threads_are_cores: self.use_hwthread_cpus || map_by.threads_are_cores,
            numbering: self.rank_by,
            processors: map_by.processors.or_else(|| self.cpu_set.clone()),
            report: self.report_bindings || self.display.contains(&Display::Map),
        };
        let in_order = map_by.is_ordered.then_some(&BindRequest::InOrder);
        self.bind_to.iter().chain(in_order).fold(binding, Binding::with)
    }
}

/// An option's value, or else a variable's. One that is not positive stands for none.
fn or_variable(option: Option<u32>, name: &str) -> Result<Option<u32>> {
    let (None, Ok(text)) = (option, std::env::var(name)) else {
        return Ok(option.filter(|&value| value > 0));
    };
    let value: i32 = text
        .trim()
        .parse()
        .with_context(|| format!("{name} is `{text}`, but must be a whole number"))?;
    Ok((value > 0).then_some(value as u32))
}

#[cfg(test)]
mod tests {
    use super::*;

    pub fn parse(line: &str) -> Result<CommandLine> {
        CommandLine::parse(line.split(' ').map(OsString::from))
    }

    #[test]
    fn options_after_the_program_are_its_arguments() {
        let parsed = parse("-np 3 -mca btl ^tcp ./a -np 4 --help").unwrap();
        assert_eq!(parsed.programs[0].ranks, Some(3));
        assert_eq!(parsed.programs[0].command, ["./a", "-np", "4", "--help"]);
        assert_eq!(parsed.job.mca, ["btl", "^tcp"]);
    }

    #[test]
    fn colons_separate_programs_but_share_job_options() {
        let parsed = parse("-n2 -env A : a x : --np=5 -l -genv B -1 b").unwrap();
        let [first, second] = &parsed.programs[..] else { panic!("two programs") };
        assert_eq!((first.ranks, second.ranks), (Some(2), Some(5)));
        assert_eq!(first.env, ["A", ":"]);
        assert_eq!(first.command, ["a", "x"]);
        assert!(
            second.env.is_empty() && parsed.job.output.routing().label.0.contains(&Piece::Rank)
        );
        assert_eq!(parsed.job.genv, ["B", "-1"]);
    }

    #[test]
    fn the_flags_of_other_launchers_are_accepted() {
        let line = "--oversubscribe --allow-run-as-root --prtemca a b -ppn 2 -bind-to none -c 4 a";
        let parsed = parse(line).unwrap();
        assert_eq!(parsed.job.map_by().ranks_per_host, Some(2));
        assert_eq!(parsed.job.binding().to, Some(BindTo::Nothing));
    }

    #[test]
    fn older_spellings_add_up() {
        let job =
            parse("-bynode -npersocket 2 -cpus-per-rank 3 -perhost 4 -nolocal a").unwrap().job;
        let policy = job.map_by();
        assert!(policy.node && policy.nolocal);
        assert_eq!(policy.ranks_per_part, Some((2, Level::Socket)));
        assert_eq!((policy.cores_per_rank, policy.ranks_per_host), (Some(3), Some(4)));
    }

    #[test]
    fn a_placement_that_differs_between_programs_draws_a_warning() {
        assert!(parse("--bind-to core a : --bind-to core b").unwrap().job.warnings.is_empty());
        assert_eq!(parse("--bind-to none a : --bind-to core b").unwrap().job.warnings.len(), 1);
    }

    #[test]
    fn mistakes_are_named() {
        for (line, culprit) in [
            ("-n 0 a", "'0'"),
            ("-nq 2 a", "--nq"),
            ("--bind-to shelf a", "shelf"),
            ("-n 2", "no program"),
            ("a : -n 2", "no program"),
            ("--mca btl", "--mca"),
        ] {
            let message = parse(line).err().unwrap().to_string();
            assert!(message.contains(culprit), "{line}: {message}");
        }
    }
}
