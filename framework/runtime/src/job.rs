//! This process's place in its job.

use std::ffi::CString;
use std::io::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::crash::{self, Listener};
use crate::launcher::{self, Launcher, Membership, Mpirun, Preferences, Spawner};
use crate::protocol::{Departure, NameRequest, SpawnedProgram, Status};
use crate::stack::Stack;
use crate::{Error, Result, host_name, process};

/// The job that this process belongs to. A process joins once and stays until it exits.
pub struct Job {
    launcher: Box<dyn Launcher>,
    membership: Membership,
    /// Those of this host, in order.
    local_ranks: Box<[u32]>,
    spawner: Mutex<Option<Arc<Spawner>>>,
    /// A forked child inherits the connection, but must not speak for the rank.
    process_id: u32,
}

impl Job {
    /// Joins the job that the environment describes, or makes a job of one if it describes none.
    pub fn join(preferences: &Preferences<'_>) -> Result<Self> {
        let (launcher, membership) = launcher::detect(preferences)?;
        let Membership { layout, rank, .. } = &membership;
        let local_ranks = layout.ranks_on(layout.host_of(*rank)).collect();
        Ok(Self {
            launcher,
            membership,
            local_ranks,
            spawner: Mutex::default(),
            process_id: std::process::id(),
        })
    }

    /// Differs between jobs, whatever launched them.
    pub fn id(&self) -> u64 {
        self.membership.job
    }

    pub fn rank(&self) -> u32 {
        self.membership.rank
    }

    pub fn size(&self) -> u32 {
        self.membership.layout.size()
    }

    /// Which of the launcher's commands started this process.
    pub fn appnum(&self) -> Option<u32> {
        self.membership.appnum
    }

    /// How many processes can usefully run in all.
    pub fn universe_size(&self) -> Option<u32> {
        self.membership.universe_size
    }

    /// The host of `rank`. Hosts are numbered from 0 without gaps.
    pub fn host_of(&self, rank: u32) -> u32 {
        self.membership.layout.host_of(rank)
    }

    /// How many of the job's ranks are on this host.
    pub fn local_size(&self) -> u32 {
        self.local_ranks.len() as u32
    }

    /// Those of them that come before this process.
    pub fn lower_ranks_on_host(&self) -> &[u32] {
        &self.local_ranks[..self.local_ranks.partition_point(|&rank| rank < self.rank())]
    }

    /// Whether this job, or one that it spawns, may have ranks on another host. Only then is
    /// there reason to open a network port.
    pub fn may_span_hosts(&self) -> bool {
        self.membership.has_spare_hosts || self.local_size() < self.size()
    }

    /// How many processors the job's ranks on this host have between them.
    pub fn cores_on_host(&self) -> u32 {
        self.membership.cores_on_host
    }

    /// Offers this process's card to the job, once, and says whether [`fence`](Self::fence) follows
    /// straight away. It waits for no other rank.
    pub fn publish(&self, card: &[u8], will_fence: bool) -> Result<()> {
        self.launcher.publish(card, will_fence)
    }

    /// Blocks until every rank has published. Under PMIx, if any has said that it will fence, every
    /// rank must call it too.
    pub fn fence(&self) -> Result<()> {
        self.launcher.fence()
    }

    /// Whether the launcher's protocol needs a fence of this process, before it talks to another or
    /// finalises MPI.
    pub fn owes_fence(&self) -> bool {
        self.launcher.owes_fence()
    }

    /// Whether the fence has ended without some ranks, which may never call it.
    pub fn fenced_without_some(&self) -> bool {
        self.launcher.as_mpirun().is_some_and(Mpirun::fenced_without_some)
    }

    /// Blocks until every living rank that has fenced so far has called this too.
    pub fn part(&self) -> Result<()> {
        self.launcher.as_mpirun().map_or(Ok(()), Mpirun::part)
    }

    /// The card of `rank`. Blocks until that has published it, but holds up no other thread's request.
    pub fn card(&self, rank: u32) -> Result<Vec<u8>> {
        self.launcher.card(rank)?.ok_or(Error::NoCard(rank))
    }

    /// Whether a card can be added to after start-up, as under Tessera's `mpirun`.
    pub fn takes_supplements(&self) -> bool {
        self.launcher.as_mpirun().is_some()
    }

    /// In such a job, adds to this process's card under a number from 1.
    pub fn publish_supplement(&self, number: u32, bytes: Vec<u8>) -> Result<()> {
        self.launcher.as_mpirun().map_or(Ok(()), |mpirun| mpirun.publish_supplement(number, bytes))
    }

    /// As [`card`](Self::card), for a supplement.
    pub fn supplement(&self, rank: u32, number: u32) -> Result<Vec<u8>> {
        let asked = self.launcher.as_mpirun().map(|mpirun| mpirun.supplement(rank, number));
        asked.transpose()?.flatten().ok_or(Error::NoCard(rank))
    }

    /// Says whether MPI is initialised. A rank that exits while it is fails the job. At other
    /// times it may end in any way, even by `_exit` or `exec`.
    pub fn set_active(&self, active: bool) {
        self.launcher.set_active(active);
        self.spawner().iter().for_each(|spawner| spawner.mpirun.set_active(active));
    }

    /// Whether the job goes on when a rank dies. Only Tessera's `mpirun` can tell the others of that.
    pub fn is_tolerant(&self) -> bool {
        self.launcher.as_mpirun().is_some_and(Mpirun::is_tolerant)
    }

    /// In such a job, has `observer` hear, on any thread, of each rank that dies or exits.
    pub fn watch_for_departures(&'static self, observer: fn(&[Departure])) -> Result<()> {
        self.launcher.as_mpirun().map_or(Ok(()), |mpirun| mpirun.watch_for_departures(observer))
    }

    /// Keeps Tessera's `mpirun` informed for its reports on hangs. Fails if that is gone.
    pub fn set_status(&self, status: Status) -> Result<()> {
        self.launcher.as_mpirun().map_or(Ok(()), |mpirun| mpirun.set_status(status))
    }

    /// Whether anybody listens to [`set_status`](Self::set_status).
    pub fn is_watched(&self) -> bool {
        self.launcher.as_mpirun().is_some()
    }

    /// Where the job that spawned this one waits for it.
    pub fn parent_port(&self) -> Option<&str> {
        self.membership.parent_port.as_deref()
    }

    /// Starts another job, and returns its number. Unless Tessera's launcher started this
    /// process, the one at `mpirun` is started to do it.
    pub fn spawn(
        &self,
        programs: Vec<SpawnedProgram>,
        parent_port: &str,
        mpirun: &Path,
    ) -> Result<u32> {
        if self.launcher.as_mpirun().is_none()
            && let spawner @ None = &mut *self.spawner()
        {
            *spawner = Some(Spawner::start(mpirun)?.into());
        }
        self.ask_mpirun(|mpirun| mpirun.spawn(programs, parent_port))
    }

    /// Whether a job that this process spawned has any rank left.
    pub fn is_running(&self, spawned: u32) -> Result<bool> {
        self.ask_mpirun(|mpirun| mpirun.is_running(spawned))
    }

    /// Whether the job with this id is known to have no rank left.
    pub fn has_ended(&self, id: u64) -> bool {
        self.ask_mpirun(|mpirun| mpirun.has_ended(id)).unwrap_or(false)
    }

    /// Asks the name service that Tessera's `mpirun` keeps for jobs across hosts, if there is one.
    pub fn ask_name_service(&self, request: NameRequest) -> Option<Result<Option<String>>> {
        self.launcher
            .as_mpirun()
            .filter(|_| self.may_span_hosts())
            .map(|mpirun| mpirun.name(request))
    }

    fn ask_mpirun<T>(&self, ask: impl FnOnce(&Mpirun) -> Result<T>) -> Result<T> {
        let spawner = self.spawner().clone();
        let mpirun = self.launcher.as_mpirun().or(spawner.as_ref().map(|spawner| &spawner.mpirun));
        ask(mpirun.ok_or_else(|| Error::Refused("this process has spawned no job".into()))?)
    }

    fn spawner(&self) -> MutexGuard<'_, Option<Arc<Spawner>>> {
        self.spawner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Tells the launcher that this process is about to exit in good order.
    pub fn leave(&self) {
        if self.process_id == std::process::id() {
            self.spawner().take().into_iter().for_each(|spawner| spawner.finish());
            self.launcher.leave();
        }
    }

    /// Has a crash report its stack. `printer` gives the path of `tessera_report`.
    pub fn watch_for_crashes(&self, printer: impl FnOnce() -> PathBuf) {
        crash::watch(match self.launcher.as_mpirun() {
            Some(mpirun) => Listener::Mpirun(mpirun.socket()),
            None => Listener::User {
                rank_and_host: self.rank_and_host(),
                printer: CString::new(printer().into_os_string().into_vec()).unwrap_or_default(),
            },
        });
    }

    /// Lets the job run to its end, but keeps its exit status from being 0.
    pub fn fail_at_exit(&self) {
        if self.launcher.as_mpirun().is_none_or(|mpirun| mpirun.fail_at_exit().is_err()) {
            process::fail_at_exit();
        }
    }

    /// Ends the whole job with `status`. `message` is shown after this process's rank and host, and
    /// then `stack`. `printer` is the path of `tessera_report`.
    pub fn abort(&self, status: i32, message: &str, stack: &Stack, printer: &Path) -> ! {
        process::flush_output();
        if !self.launcher.report(status, message, stack) {
            let line = format!("tessera: {}: {message}\n", self.rank_and_host());
            // There is nobody left to tell if this fails.
            let _ = std::io::stderr().write_all(line.as_bytes());
            crash::print_stack(printer, stack);
            self.launcher.abort(status);
        }
        process::exit_at_once(process::exit_status_of_abort(status))
    }

    /// Ends this process alone, in a job that tolerates failures.
    pub fn die(&self, status: i32, message: &str) -> ! {
        process::flush_output();
        _ = writeln!(std::io::stderr(), "tessera: {}: {message}", self.rank_and_host());
        process::exit_at_once(process::exit_status_of_abort(status))
    }

    fn rank_and_host(&self) -> String {
        format!("rank {} on {}", self.rank(), host_name())
    }
}
