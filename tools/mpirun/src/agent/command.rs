//! Starts a rank: finds its program, and gives it its environment and descriptors.

use std::env;
use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd, ioctl_fionbio};
use tessera_runtime::protocol::Greeting;
use tessera_runtime::{Error, host_name};

use super::lifeline::Lifeline;
use super::output::Output;
use super::process::Process;
use crate::messages::{Failure, Input, Launch, ProcessId, Program, Stream, appnum_of};
use crate::options::CpuList;
use crate::other_mpi;

/// A shell's statuses for a command that it cannot run, and for one that it cannot find.
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;

const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";
const AUDITORS: &str = "LD_AUDIT";
const PRELOADS: &str = "LD_PRELOAD";
const VIRTUAL_CLOCKS: &str = "libtessera_sim.so";

/// What the ranks of one job on this host have in common.
pub struct Starter<'a> {
    launch: &'a Launch,
    lifeline: &'a Lifeline,
    local_size: usize,
    cores: usize,
    /// The file of each program that runs here.
    files: Vec<Option<PathBuf>>,
    /// The installation's `lib`.
    libraries: Option<PathBuf>,
}

impl<'a> Starter<'a> {
    /// Fails before any rank runs if a program or its folder is missing.
    pub fn new(
        launch: &'a Launch,
        lifeline: &'a Lifeline,
        local_size: usize,
        cores: usize,
    ) -> Result<Self, Failure> {
        let mut files = vec![None; launch.programs.len()];
        for rank in launch.layout.ranks_on(launch.host) {
            let appnum = appnum_of(&launch.programs, rank);
            if files[appnum].is_none() {
                files[appnum] = Some(find(&launch.programs[appnum])?);
            }
        }
        let libraries =
            env::current_exe().ok().and_then(|it| Some(it.parent()?.with_file_name("lib")));
        Ok(Self { launch, lifeline, local_size, cores, files, libraries })
    }

    pub fn file_of(&self, rank: u32) -> &Path {
        self.files[appnum_of(&self.launch.programs, rank)].as_deref().unwrap_or(Path::new(""))
    }

    /// Returns the rank, and the pipe to its standard input if that is forwarded.
    pub fn start(
        &self,
        rank: u32,
        local_rank: usize,
        processors: &CpuList,
    ) -> Result<(Process, Option<OwnedFd>), Failure> {
        let appnum = appnum_of(&self.launch.programs, rank);
        self.try_start(rank, local_rank, appnum, processors).map_err(|cause| {
            let command = self.launch.programs[appnum].command.display();
            let action = format!("start `{command}` as rank {rank} on {}", host_name());
            Failure::new(CANNOT_RUN, Error::system(action, cause))
        })
    }

    fn try_start(
        &self,
        rank: u32,
        local_rank: usize,
        appnum: usize,
        processors: &CpuList,
    ) -> io::Result<(Process, Option<OwnedFd>)> {
        let (socket, ranks_socket) = UnixStream::pair()?;
        socket.set_nonblocking(true)?;
        fcntl_setfd(&ranks_socket, FdFlags::empty())?;
        let greeting = Greeting {
            socket: rustix::fs::fstat(&ranks_socket)?.st_ino,
            job: self.launch.id,
            rank,
            appnum: appnum as u32,
            universe_size: self.launch.universe_size,
            cores_on_host: self.cores as u32,
            layout: self.launch.layout.clone(),
            hosts: self.launch.hosts,
            parent_port: self.launch.parent_port.clone(),
            is_tolerant: self.launch.is_tolerant,
        };
        let mut command = self.command(appnum);
        command.env(Greeting::VARIABLE, greeting.to_string());
        command.env("PMI_FD", ranks_socket.as_raw_fd().to_string());
        self.describe_rank(&mut command, rank, local_rank);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).stdin(match self.launch.input {
            Input::Inherited(reader) if reader == rank => Stdio::inherit(),
            Input::Forwarded(reader) if reader == rank => Stdio::piped(),
            _ => Stdio::null(),
        });
        self.lifeline.attach(&mut command, processors.0.iter().copied().collect())?;

        let mut child = command.spawn()?;
        let id = ProcessId { job: self.launch.job, rank };
        let reader = [Input::Inherited(rank), Input::Forwarded(rank)].contains(&self.launch.input);
        let output = |stream, pipe: Option<OwnedFd>| {
            let pipe = nonblocking(pipe.ok_or(io::ErrorKind::BrokenPipe)?)?;
            io::Result::Ok(Output::new(id, stream, pipe, reader || rank == 0))
        };
        let outputs = vec![
            output(Stream::Stdout, child.stdout.take().map(Into::into))?,
            output(Stream::Stderr, child.stderr.take().map(Into::into))?,
        ];
        let input = child.stdin.take().map(|pipe| nonblocking(pipe.into())).transpose()?;
        Ok((Process::new(id, Some(child), socket.into(), outputs), input))
    }

    fn command(&self, appnum: usize) -> Command {
        let program = &self.launch.programs[appnum];
        let mut command = Command::new(self.files[appnum].as_deref().unwrap_or(Path::new("")));
        command.arg0(&program.command).args(&program.arguments);
        if !program.inherits_environment {
            command.env_clear();
        }
        program.unset.iter().for_each(|name| _ = command.env_remove(name));
        command.envs(program.environment.iter().map(|(name, value)| (name, value)));
        if let Some(directory) = &program.directory {
            command.current_dir(directory);
            command.envs(std::path::absolute(directory).map(|directory| ("PWD", directory)));
        }
        // The installation's libraries come before the user's, unless an option names those.
        let ours = self.libraries.clone().map(PathBuf::into_os_string);
        let folders = match setting(program, LIBRARY_PATH) {
            Some(named) => [Some(named.into()), ours],
            None => [ours, inherited(program, LIBRARY_PATH)],
        };
        let folders: Vec<OsString> =
            folders.into_iter().flatten().filter(|it| !it.is_empty()).collect();
        command.env(LIBRARY_PATH, folders.join(OsStr::new(":")));
        self.replace_other_mpis(&mut command, program);
        self.preload_virtual_clocks(&mut command, program);
        let (name, value) = other_mpi::GUARD;
        let is_set = setting(program, name).is_some() || inherited(program, name).is_some();
        if self.launch.layout.size() > 1 && !is_set {
            command.env(name, value);
        }
        command
    }

    /// Has libc's clocks and sleeps follow virtual time, in a job that is simulated.
    fn preload_virtual_clocks(&self, command: &mut Command, program: &Program) {
        let variable = |name| {
            let inherited = inherited(program, name);
            setting(program, name).map(OsString::from).or(inherited).filter(|it| !it.is_empty())
        };
        let is_simulated = variable("TESSERA_MCA_pml").is_some_and(|pml| pml == "sim")
            || variable("TESSERA_MCA_pml_sim_platform").is_some();
        if let Some(folder) = self.libraries.as_ref().filter(|_| is_simulated) {
            // The loader splits the list at spaces, but finds a bare name on the library path.
            let has_space = folder.as_os_str().as_encoded_bytes().contains(&b' ');
            let ours = if has_space { VIRTUAL_CLOCKS.into() } else { folder.join(VIRTUAL_CLOCKS) };
            let all: Vec<OsString> = variable(PRELOADS).into_iter().chain([ours.into()]).collect();
            command.env(PRELOADS, all.join(OsStr::new(":")));
        }
    }

    /// Has the loader give a program our library in place of the one it was built for, unless an
    /// option names the loader's auditors.
    fn replace_other_mpis(&self, command: &mut Command, program: &Program) {
        // With any auditor, Valgrind finds invalid frees in glibc's own clean-up.
        if Path::new(&program.command).ends_with("valgrind") {
            return;
        }
        let ours = self.libraries.as_ref().map(|folder| folder.join("tessera/audit.so"));
        let Some(ours) = ours.filter(|it| it.exists() && setting(program, AUDITORS).is_none())
        else {
            return;
        };
        let inherited = inherited(program, AUDITORS);
        let others = inherited.iter().flat_map(env::split_paths).filter(|other| *other != ours);
        if let Ok(auditors) = env::join_paths(others.chain([ours.clone()])) {
            command.env(AUDITORS, auditors);
        }
    }

    /// Sets the variables that scripts written for Open MPI and for Hydra read.
    fn describe_rank(&self, command: &mut Command, rank: u32, local_rank: usize) {
        let facts: [(&[&str], usize); 5] = [
            (&["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"], rank as usize),
            (&["OMPI_COMM_WORLD_SIZE", "PMI_SIZE"], self.launch.layout.size() as usize),
            (
                &["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK", "MPI_LOCALRANKID"],
                local_rank,
            ),
            (&["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"], self.local_size),
            (&["OMPI_UNIVERSE_SIZE"], self.launch.universe_size as usize),
        ];
        for (names, value) in facts {
            command.envs(names.iter().map(|name| (name, value.to_string())));
        }
    }
}

/// Looks on the search path, then in the program's folder, then in the launcher's.
fn find(program: &Program) -> Result<PathBuf, Failure> {
    let failure = |status, what: &str, name: &OsStr| {
        Failure::new(status, format!("cannot {what} `{}` on {}", name.display(), host_name()))
    };
    let directory = program.directory.as_deref().unwrap_or(OsStr::new("."));
    if !Path::new(directory).is_dir() {
        return Err(failure(1, "find the working directory", directory));
    }
    let is_bare = !program.command.as_encoded_bytes().contains(&b'/');
    let system_path = setting(program, "PATH").map(OsString::from).or_else(|| env::var_os("PATH"));
    let paths = [program.path.clone(), system_path.filter(|_| is_bare)];
    let files: Vec<PathBuf> = (paths.iter().flatten().flat_map(env::split_paths))
        .chain([directory.into(), ".".into()])
        .filter_map(|folder| std::path::absolute(folder.join(&program.command)).ok())
        .filter(|file| file.is_file())
        .collect();
    let may_run = |file: &&PathBuf| rustix::fs::access(*file, rustix::fs::Access::EXEC_OK).is_ok();
    let file = files.iter().find(may_run).or(files.first());
    file.cloned().ok_or_else(|| failure(NOT_FOUND, "find the program", &program.command))
}

fn setting<'a>(program: &'a Program, name: &str) -> Option<&'a OsStr> {
    let variable = program.environment.iter().rfind(|(candidate, _)| candidate == name);
    variable.map(|(_, value)| value.as_os_str())
}

fn inherited(program: &Program, name: &str) -> Option<OsString> {
    let is_unset = program.unset.iter().any(|unset| unset == name);
    env::var_os(name).filter(|_| program.inherits_environment && !is_unset)
}

fn nonblocking(pipe: OwnedFd) -> io::Result<OwnedFd> {
    ioctl_fionbio(&pipe, true)?;
    Ok(pipe)
}
