//! The launchers that a process can talk to, and how it tells which one started it.

mod alone;
mod claim;
mod mpirun;
mod pmi;
mod pmix;
mod spawner;

use std::net::TcpStream;
use std::os::fd::{AsFd, OwnedFd};
use std::str::FromStr;

pub use mpirun::Mpirun;
pub use pmi::PmiVersion;
pub use spawner::Spawner;

use self::claim::Claim;
use crate::channel::Channel;
use crate::protocol::Greeting;
use crate::{Error, Layout, Processors, Result, host, process, within_quota};

/// The services of a launcher. See [`Job`](crate::Job) for their meaning.
pub trait Launcher: Send + Sync {
    fn publish(&self, card: &[u8], will_fence: bool) -> Result<()>;
    fn fence(&self) -> Result<()>;
    fn card(&self, rank: u32) -> Result<Option<Vec<u8>>>;

    fn owes_fence(&self) -> bool {
        false
    }

    fn set_active(&self, _active: bool) {}
    fn leave(&self) {}

    /// The services that only Tessera's own launcher has.
    fn as_mpirun(&self) -> Option<&Mpirun> {
        None
    }

    /// Has the launcher show `message` and end the job. False if it cannot.
    fn report(&self, _status: i32, _message: &str, _stack: &crate::stack::Stack) -> bool {
        false
    }

    /// Has the launcher end the job without a word from us.
    fn abort(&self, _status: i32) {}
}

/// How to speak to a launcher other than Tessera's.
pub struct Preferences<'a> {
    /// It is loaded only under a launcher that needs it.
    pub pmix_library: &'a str,
    /// The one to ask for first, if the environment is not to decide.
    pub pmi_version: Option<PmiVersion>,
}

/// What a process learns when it joins.
pub struct Membership {
    pub job: u64,
    pub rank: u32,
    pub appnum: Option<u32>,
    pub universe_size: Option<u32>,
    pub cores_on_host: u32,
    pub layout: Layout,
    /// Whether the launcher has hosts beyond those of `layout`. A rank's own network namespace
    /// counts as one.
    pub has_spare_hosts: bool,
    pub parent_port: Option<String>,
}

pub type Joined = (Box<dyn Launcher>, Membership);

/// Variables that hold the number of tasks in a launch. Slurm's is unset in a batch script.
const TASK_COUNTS: [&str; 4] =
    ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"];
/// Variables that hold a task's number, under launchers that may not give the count.
const TASK_NUMBERS: [&str; 4] = ["PMIX_RANK", "PALS_RANKID", "ALPS_APP_PE", "FLUX_TASK_RANK"];

pub fn detect(preferences: &Preferences<'_>) -> Result<Joined> {
    let socket = variable("PMI_FD")?.and_then(process::adopt_socket);
    let claim = Claim::from_environment();
    if socket.is_none() && claim.as_ref().is_some_and(Claim::is_taken) {
        // The rank has started this program, as by `system`.
        return Ok(alone::join());
    }
    let Some(joined) = join_launcher(socket, preferences)? else {
        refuse_parallel_launch()?;
        return Ok(alone::join());
    };
    claim.into_iter().for_each(Claim::take);
    process::buffer_output_by_line();
    Ok(joined)
}

fn join_launcher(socket: Option<OwnedFd>, preferences: &Preferences<'_>) -> Result<Option<Joined>> {
    // Only a launcher that has PMI-2 sets this variable.
    let offered =
        if std::env::var_os("PMI_JOBID").is_some() { PmiVersion::Two } else { PmiVersion::One };
    let version = preferences.pmi_version.unwrap_or(offered);
    if let Some(socket) = socket {
        let has_own_network = host::is_from_another_network_namespace(socket.as_fd());
        let (launcher, mut membership) = match greeting_for(&socket) {
            Some(greeting) => mpirun::join(Channel::new(socket), greeting),
            None => {
                let (rank, size) = (required("PMI_RANK")?, required("PMI_SIZE")?);
                pmi::join(Channel::new(socket), rank, size, version)?
            }
        };
        membership.has_spare_hosts |= has_own_network && membership.layout.size() > 1;
        return Ok(Some((launcher, membership)));
    }
    let namespace = variable::<String>("PMIX_NAMESPACE")?;
    if let Some(address) = variable::<String>("PMI_PORT")? {
        match TcpStream::connect(&address)
            .and_then(|socket| socket.set_nodelay(true).map(|()| socket))
        {
            Ok(socket) => {
                let (channel, id) = (Channel::new(socket.into()), required("PMI_ID")?);
                return pmi::join_by_id(channel, id, version).map(Some);
            }
            // The port is left over from an outer launch.
            Err(_) if namespace.is_some() => {}
            Err(cause) => {
                return Err(Error::system(format!("reach the launcher at {address}"), cause));
            }
        }
    }
    let Some(namespace) = namespace else { return Ok(None) };
    pmix::join(preferences.pmix_library).map(Some).map_err(|cause| Error::CannotJoin {
        evidence: format!("PMIX_NAMESPACE={namespace}"),
        reason: format!(
            "{cause}; the parameter pmix_library should name the launcher's own libpmix"
        ),
    })
}

fn greeting_for(socket: &OwnedFd) -> Option<Greeting> {
    let greeting = Greeting::parse(&std::env::var(Greeting::VARIABLE).ok()?)?;
    (rustix::fs::fstat(socket).ok()?.st_ino == greeting.socket).then_some(greeting)
}

/// Keeps the tasks of a launch from each running as rank 0 of 1.
fn refuse_parallel_launch() -> Result<()> {
    let setting = |name| Some((name, std::env::var(name).ok()?));
    let count = TASK_COUNTS.into_iter().find_map(setting);
    if count.as_ref().is_some_and(|(_, tasks)| tasks == "1") {
        return Ok(());
    }
    let Some((name, value)) = count.or_else(|| TASK_NUMBERS.into_iter().find_map(setting)) else {
        return Ok(());
    };
    let evidence = format!("{name}={value}");
    let reason = if std::env::var_os("PMI_FD").is_some() {
        "the launcher's connection, PMI_FD, was closed by a program in between"
    } else {
        "the launcher offers no PMI connection"
    };
    Err(Error::CannotJoin { evidence, reason: reason.into() })
}

/// The processors of this process, or of its parent if that has more.
///
/// Other launchers do not say what the ranks have between them, but bind each to a part of what
/// they have themselves.
fn cores_of_parent() -> u32 {
    let parents = Processors::of(rustix::process::getppid()).map_or(1, |set| set.count());
    within_quota(Processors::allowed().count().max(parents))
}

fn variable<T: FromStr>(name: &'static str) -> Result<Option<T>> {
    let Some(value) = std::env::var_os(name) else { return Ok(None) };
    let value = value.to_string_lossy().into_owned();
    value.parse().map(Some).map_err(|_| Error::BadVariable { name, value })
}

fn required<T: FromStr>(name: &'static str) -> Result<T> {
    variable(name)?.ok_or(Error::BadVariable { name, value: String::new() })
}
