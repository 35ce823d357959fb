//! `hook/check`: finds mistakes in a program's use of MPI.
//!
//! Each rank finds what it can see alone: [`buffers`], [`requests`], [`handles`] and [`threads`]. It also
//! keeps a [`log`] of its communication. When the job has ended, well or not, `tessera_report` replays all
//! logs together, and finds what lies between ranks. So the checker sends nothing while the program runs,
//! and changes no call's order or timing in a way that could make a correct program hang.

mod buffers;
mod checker;
mod collectives;
mod epochs;
mod handles;
mod log;
mod memory;
mod messages;
mod plan;
mod requests;
mod threads;
mod windows;
mod work;

use std::cell::RefCell;
use std::path::PathBuf;

use tessera_hook_calls::{output_path, program_name, require_writable};
use tessera_hook_parts::{self as parts, Reporter, Spool};
use tessera_hook_records::check::{Header, Ignored, Kind};
use tessera_sdk::hook::{Call, Hook, HookHandle};
use tessera_sdk::{CommunicatorHandle, ErrorClass, HostHandle, Result, error, fail};

use crate::checker::Checker;
use crate::log::{Log, nanoseconds};

// It is the innermost hook, so that the others see the program's own buffers.
tessera_sdk::export_component! {
    /// Finds mistakes in the program's use of MPI, and keeps the job's exit status from being 0 if it does.
    framework: hook, name: "check", priority: 5, open: open,
}
tessera_sdk::needed_for!(Request);

tessera_sdk::parameter! {
    /// The file in which rank 0 lists the findings as JSON. Empty means `tessera-check.json`, which is
    /// made only if there are some.
    static OUTPUT: Text = "", level 1;
    /// The findings to pass over, with commas between: each `KIND`, `KIND:LIBRARY` or `all:LIBRARY`.
    static IGNORE: Text = "", level 1;
}

struct Check {
    host: &'static HostHandle,
    folder: PathBuf,
    checker: RefCell<Checker>,
}

fn open(host: &'static HostHandle) -> Result<HookHandle> {
    let ignored: Ignored =
        IGNORE.get().parse().map_err(|cause| error!(ARG, "hook_check_ignore: {cause}"))?;
    let is_output_wanted = !OUTPUT.get().is_empty();
    let output =
        output_path(host, if is_output_wanted { OUTPUT.get() } else { "tessera-check.json" })?;
    let process = host.process();
    if process.rank == 0 {
        Reporter::find(host)?;
        require_writable(&output)?;
    }
    // Otherwise the first rank to record would make it, and hide a mistyped name from rank 0.
    if output.parent().is_some_and(|folder| !folder.is_dir()) {
        fail!(IO, "cannot write {}: its folder does not exist on this host", output.display());
    }
    let header = Header {
        rank: process.rank,
        ranks: host.job_size() as u32,
        program: program_name(),
        clock: if host.has_virtual_time() { String::new() } else { host.host_name(process)? },
        start: nanoseconds(host),
        output: output.file_name().unwrap_or_default().to_string_lossy().into(),
        is_output_wanted,
        ignored: IGNORE.get().into(),
    };
    let folder = parts::folder(&output, "check", process.job);
    let log = Log::new(host, Spool::create(&folder, &header)?, header.start);
    let checker = Checker::new(log, !ignored.covers(Kind::BufferChanged, &[]));
    Ok(HookHandle::new(Check { host, folder, checker: checker.into() }))
}

impl Hook for Check {
    fn enter(&self, call: &Call<'_>) {
        self.checker.borrow_mut().enter(call);
    }

    fn exit(&self, call: &Call<'_>, error: Option<ErrorClass>) {
        self.checker.borrow_mut().exit(call, error);
    }

    fn finish(&self, job: &CommunicatorHandle) -> Result<()> {
        let len = self.checker.borrow_mut().finish();
        let collected = self.host.block_on(parts::collect(job, &self.folder, len));
        if job.rank() != 0 {
            return collected;
        }
        let arguments = ["check".as_ref(), self.folder.as_os_str()];
        let has_passed =
            collected.and_then(|()| Ok(Reporter::start(self.host, &arguments)?.finish()));
        if !matches!(has_passed, Ok(true)) {
            self.host.fail_at_exit()?;
        }
        has_passed.map(drop)
    }
}
