//! One `srun` that starts an agent on each of several hosts.
//!
//! Slurm gives the hosts of one step a common network on Slingshot, and copes better with one step
//! than with thousands.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use rustix::event::PollFlags;

use super::AGENT_FLAG;
use super::call::{Announcement, Invitation};
use super::shell::{Shell, command_of};
use crate::messages::HostId;
use crate::poller::{Poller, Source};

/// Settings for the job's own steps, which would confine or garble the agents'. Ranks still get them.
pub const NOT_FOR_SRUN: [&str; 13] = [
    "SLURM_CPUS_PER_TASK",
    "SRUN_CPUS_PER_TASK",
    "SLURM_GPUS_PER_TASK",
    "SLURM_TRES_PER_TASK",
    "SLURM_NTASKS_PER_GPU",
    "SLURM_EXACT",
    "SLURM_DISTRIBUTION",
    "SLURM_LABELIO",
    "SLURM_UNBUFFEREDIO",
    "SLURM_STDOUTMODE",
    "SLURM_STDERRMODE",
    "SRUN_OUTPUT",
    "SRUN_ERROR",
];

/// Each agent has all of its host, and none is ended for another's sake.
const OPTIONS: [&str; 8] = [
    "--ntasks-per-node=1",
    "--overlap",
    "--whole",
    "--cpu-bind=none",
    "--mpi=none",
    "--input=none",
    "--kill-on-bad-exit=0",
    "--wait=0",
];

pub struct Step {
    pub shell: Shell,
    output: Option<File>,
    unread: Vec<u8>,
    /// The hosts that have not announced their agents, by name.
    awaited: HashMap<String, HostId>,
    invitations: HashMap<HostId, Invitation>,
    deadline: Instant,
}

impl Step {
    /// `groups` has each host's component, in a heterogeneous job.
    pub fn start(
        srun: &[String],
        groups: &HashMap<String, usize>,
        mpirun: &Path,
        hosts: HashMap<String, HostId>,
        patience: Duration,
    ) -> Result<Self> {
        let mut by_group: BTreeMap<_, Vec<&str>> = BTreeMap::new();
        hosts.keys().for_each(|name| by_group.entry(groups.get(name)).or_default().push(name));
        let mut command = command_of(srun);
        for (index, (group, names)) in by_group.iter().enumerate() {
            command.args((index > 0).then_some(":"));
            command.args(group.map(|group| format!("--het-group={group}"))).args(OPTIONS);
            command.args(["--nodes", "--ntasks"].map(|option| format!("{option}={}", names.len())));
            command.args(["--nodelist", &names.join(",")]).arg(mpirun);
            // The last agent's announcement, its parent's call and the head's may each take that long.
            command.args([AGENT_FLAG, &(3 * patience).as_secs().to_string()]);
        }
        NOT_FOR_SRUN.iter().for_each(|name| _ = command.env_remove(name));
        let (shell, output, _) = Shell::start(&mut command)?;
        rustix::io::ioctl_fionbio(&output, true)?;
        Ok(Self {
            shell,
            output: Some(output.into()),
            unread: Vec::new(),
            awaited: hosts,
            invitations: HashMap::new(),
            deadline: Instant::now() + patience,
        })
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        self.shell.watch(poller, Source::Steps);
        self.output.iter().for_each(|pipe| poller.watch(pipe, PollFlags::IN, Source::Steps));
        poller.wake_at(self.is_starting().then_some(self.deadline));
    }

    pub fn serve(&mut self) {
        if self.output.as_mut().is_some_and(|pipe| pipe.read_to_end(&mut self.unread).is_ok()) {
            self.output = None;
        }
        self.shell.read_complaint();
        let whole = self.unread.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let lines: Vec<_> = self.unread.drain(..whole).collect();
        for line in String::from_utf8_lossy(&lines).lines().filter_map(Announcement::parse) {
            let short = line.host.split('.').next().unwrap_or_default();
            let host =
                [&line.node, &line.host, short].iter().find_map(|it| self.awaited.remove(*it));
            self.invitations.extend(host.map(|host| (host, line.invitation)));
        }
    }

    /// Whether more announcements may come.
    pub fn is_starting(&self) -> bool {
        !self.awaited.is_empty() && self.output.is_some() && Instant::now() < self.deadline
    }

    /// How to reach a host's agent, or why there is none.
    pub fn invitation(&self, host: HostId) -> Result<Invitation, String> {
        let cause = match self.output {
            Some(_) => "srun has not started its agent in time (--host-timeout)",
            None => "srun has ended without starting its agent",
        };
        self.invitations
            .get(&host)
            .copied()
            .ok_or_else(|| format!("{cause}{}", self.shell.complaint()))
    }
}
