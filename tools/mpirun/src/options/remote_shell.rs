//! Chooses the command that starts an agent on another host.

use std::collections::HashMap;
use std::env;
use std::path::Path;

use anyhow::{Context, Result, bail};
use clap::{Args, ValueEnum};

use super::allocation::Scheduler;
use super::{JobOptions, slurm, text_file};

/// Two levels of it reach a thousand hosts.
const USUAL_FAN_OUT: u32 = 32;

#[derive(Args, Debug)]
pub struct ShellOptions {
    /// Reach other hosts by ssh, rsh, slurm, lsf or sge, or fork them here [default: the scheduler's way, or ssh]
    #[arg(long, visible_alias = "bootstrap", value_name = "KIND", hide_possible_values = true)]
    pub(super) launcher: Option<LauncherKind>,
    /// The program that reaches other hosts
    #[arg(long, alias = "bootstrap-exec", value_name = "PROGRAM")]
    pub(super) launcher_exec: Option<String>,
    /// More arguments for that program
    #[arg(long, alias = "bootstrap-exec-args", value_name = "WORDS", allow_hyphen_values = true)]
    pub(super) launcher_exec_args: Option<String>,
    /// The most hosts that mpirun, or one of its agents, connects to [default: 32, or all with --with-ft]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(2..))]
    pub(super) fan_out: Option<u32>,
    /// Have ssh forward X11
    #[arg(long)]
    enable_x: bool,

    /// The words of `plm_rsh_agent`.
    #[arg(skip)]
    pub(super) agent: Option<Vec<String>>,
    #[arg(skip)]
    pub(super) ssh_arguments: Vec<String>,
    #[arg(skip)]
    pub(super) srun_arguments: Vec<String>,
    #[arg(skip)]
    pub(super) avoids_qrsh: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LauncherKind {
    Ssh,
    Rsh,
    #[value(alias = "srun")]
    Slurm,
    #[value(alias = "blaunch")]
    Lsf,
    #[value(alias = "qrsh")]
    Sge,
    Fork,
}

/// What runs a command on another host. Each `command` is a program and its first arguments.
#[derive(Debug, PartialEq, Eq)]
pub enum RemoteShell {
    /// It takes the host, and then a line for the shell there.
    Ssh { command: Vec<String> },
    /// `groups` has each host's component, in a heterogeneous job.
    Srun { command: Vec<String>, groups: HashMap<String, usize> },
    /// Every host is this one.
    Fork,
}

impl RemoteShell {
    pub fn is_srun(&self) -> bool {
        matches!(self, Self::Srun { .. })
    }
}

impl LauncherKind {
    /// The one that a value of Open MPI's parameter `plm` leaves, if it decides the matter.
    pub fn for_plm(list: &str) -> Result<Option<Self>> {
        if let Some(excluded) = list.strip_prefix('^') {
            let is_ours = |name| ["slurm", "lsf"].contains(&name);
            return Ok(excluded.split(',').any(is_ours).then_some(Self::Ssh));
        }
        Ok(Some(match list {
            "rsh" | "ssh" => Self::Ssh,
            "slurm" => Self::Slurm,
            "lsf" => Self::Lsf,
            "isolated" => Self::Fork,
            _ => bail!("use ssh, slurm, lsf or isolated"),
        }))
    }
}

impl JobOptions {
    pub fn fan_out(&self) -> u32 {
        // A host that is lost takes those below it along.
        self.shell.fan_out.unwrap_or(if self.is_tolerant() { u32::MAX } else { USUAL_FAN_OUT })
    }

    pub fn remote_shell(&self) -> Result<RemoteShell> {
        let shell = &self.shell;
        let extra = text_file::words(shell.launcher_exec_args.as_deref().unwrap_or_default());
        let extra = extra.context("the launcher's extra arguments")?;
        // ssh keeps the first value of a setting, so the user's come before ours.
        let command = |program: &str, given: &[String], ours: &[&str]| {
            let program = shell.launcher_exec.as_deref().unwrap_or(program);
            let given = given.iter().chain(&extra).map(String::as_str);
            [program].into_iter().chain(given).chain(ours.iter().copied()).map(Into::into).collect()
        };
        let ssh_arguments = &shell.ssh_arguments;
        let command = match (self.launcher_kind(), &shell.agent) {
            (LauncherKind::Fork, _) => return Ok(RemoteShell::Fork),
            (LauncherKind::Slurm, _) => {
                let command = command("srun", &shell.srun_arguments, &[]);
                return Ok(RemoteShell::Srun { command, groups: slurm::groups()? });
            }
            (LauncherKind::Lsf, _) => command("blaunch", &[], &[]),
            (LauncherKind::Sge, _) => command("qrsh", &[], &["-inherit", "-V"]),
            (LauncherKind::Rsh, _) => command("rsh", ssh_arguments, &[]),
            (LauncherKind::Ssh, _) if shell.launcher_exec.is_some() => {
                command("", ssh_arguments, &[])
            }
            (LauncherKind::Ssh, Some(agents)) => {
                let (program, own) = first_installed(agents).context("plm_rsh_agent is empty")?;
                command(program, &[own, ssh_arguments].concat(), &[])
            }
            (LauncherKind::Ssh, None) => {
                // It must not ask for a password, since the terminal is the job's.
                let x11 = if shell.enable_x { "-X" } else { "-x" };
                command("ssh", ssh_arguments, &[x11, "-T", "-o", "BatchMode=yes"])
            }
        };
        Ok(RemoteShell::Ssh { command })
    }

    fn launcher_kind(&self) -> LauncherKind {
        let shell = &self.shell;
        shell.launcher.unwrap_or_else(|| match self.scheduler() {
            _ if shell.agent.is_some() || shell.launcher_exec.is_some() => LauncherKind::Ssh,
            Some(Scheduler::Slurm) => LauncherKind::Slurm,
            Some(Scheduler::Lsf) if is_installed("blaunch") => LauncherKind::Lsf,
            Some(Scheduler::Sge) if is_installed("qrsh") && !shell.avoids_qrsh => LauncherKind::Sge,
            _ => LauncherKind::Ssh,
        })
    }
}

/// The program and arguments to use of a list such as `ssh -x : rsh`.
fn first_installed(words: &[String]) -> Option<(&String, &[String])> {
    let mut agents = words.split(|word| word == ":").filter_map(<[String]>::split_first);
    agents.clone().find(|(program, _)| is_installed(program)).or_else(|| agents.next())
}

fn is_installed(program: &str) -> bool {
    let folders = env::var_os("PATH").unwrap_or_default();
    Path::new(program).is_file() || env::split_paths(&folders).any(|it| it.join(program).is_file())
}

#[cfg(test)]
mod tests {
    use super::super::defaults::tests::job;
    use super::*;

    fn command(variables: &[(&str, &str)], line: &str) -> String {
        match job(variables, line).remote_shell().unwrap() {
            RemoteShell::Ssh { command } | RemoteShell::Srun { command, .. } => command.join(" "),
            RemoteShell::Fork => String::new(),
        }
    }

    #[test]
    fn each_family_names_the_command_and_its_arguments() {
        let port = [("OMPI_MCA_plm_rsh_args", "-p 2222")];
        assert_eq!(command(&port, "-launcher ssh a"), "ssh -p 2222 -x -T -o BatchMode=yes");
        assert_eq!(command(&port, "--prtemca plm_ssh_agent oarsh a"), "oarsh -p 2222");
        assert_eq!(command(&[("OMPI_MCA_orte_rsh_agent", "absent -a : sh -b")], "a"), "sh -b");
        assert_eq!(command(&[], "-bootstrap-exec x -bootstrap-exec-args -q a"), "x -q");
        assert_eq!(command(&[], "-bootstrap sge a"), "qrsh -inherit -V");
        assert_eq!(command(&[("HYDRA_LAUNCHER", "fork")], "a"), "");
    }

    #[test]
    fn what_slurm_sets_for_launchers_reaches_only_srun() {
        let slurm = [
            ("HYDRA_BOOTSTRAP", "slurm"),
            ("HYDRA_LAUNCHER_EXTRA_ARGS", "--external-launcher"),
            ("OMPI_MCA_plm_slurm_args", "--external-launcher"),
        ];
        assert_eq!(command(&slurm, "a"), "srun --external-launcher");
        assert_eq!(command(&slurm, "--mca plm_rsh_agent oarsh a"), "oarsh");
        assert_eq!(command(&slurm, "--mca plm ^slurm a"), "ssh -x -T -o BatchMode=yes");
    }
}
