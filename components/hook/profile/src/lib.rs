//! `hook/profile`: sums up each rank's calls, and at the end prints a table and writes a web page.
//!
//! Each rank keeps a [`ledger`]. Rank 0 passes them, one at a time, to `tessera_report`. If the job
//! dies first, that program reads the files that the ledgers lie in.

mod clock;
mod gauge;
mod ledger;
mod ongoing;
mod sites;
mod volume;

use std::cell::RefCell;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tessera_hook_calls::{output_path, program_name, receive_bytes, require_writable, send_bytes};
use tessera_hook_parts::{self as parts, Reporter};
use tessera_hook_records::profile::{Identity, Sheet};
use tessera_sdk::hook::{Activity, ActivityKind, Call, Hook, HookHandle};
use tessera_sdk::{CommunicatorHandle, ErrorClass, HostHandle, Result, fail};

use crate::clock::Clock;
use crate::ledger::Ledger;

tessera_sdk::export_component! {
    /// Sums up time and bytes by call, by line and by rank, as a table and a web page.
    framework: hook, name: "profile", priority: 10, open: open,
}
tessera_sdk::needed_for!(Request);

tessera_sdk::parameter! {
    /// The file that rank 0 writes the page to, or with the ending `.json` its numbers alone. Empty
    /// means no file.
    static OUTPUT: Text = "tessera-profile.html", level 1;
}

struct Profile {
    host: &'static HostHandle,
    page: Option<PathBuf>,
    /// The file that the ledger lies in.
    part: Option<PathBuf>,
    clock: Clock,
    /// There is one until the job's finish.
    ledger: RefCell<Option<Ledger>>,
}

fn open(host: &'static HostHandle) -> Result<HookHandle> {
    let ending = Path::new(OUTPUT.get()).extension().unwrap_or_default().to_string_lossy();
    if !["", "html", "htm", "json"].contains(&&*ending) {
        fail!(ARG, "a profile cannot be written as .{ending}; end its name with .html or .json");
    }
    let page = (!OUTPUT.get().is_empty()).then(|| output_path(host, OUTPUT.get())).transpose()?;
    let (process, rank) = (host.process(), host.process().rank as usize);
    if rank == 0 {
        Reporter::find(host)?;
        page.as_deref().map(require_writable).transpose()?;
    }
    // A rank that cannot make its file is missing only from the profile of a job that dies.
    let create = |page: &PathBuf| {
        let folder = parts::folder(page, "profile", process.job);
        let path = parts::path(&folder, rank);
        // Not its parents too, which would hide a mistyped name from rank 0. Another rank may be first.
        _ = fs::create_dir(&folder);
        File::create_new(&path).ok().zip(Some(path))
    };
    let (file, part) = page.as_ref().and_then(create).unzip();
    let clock = Clock::new(host);
    let seconds_per_tick = clock.seconds_per_tick();
    let today = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64();
    let identity = Identity {
        rank,
        ranks: host.job_size(),
        origin: today - clock.ticks() * seconds_per_tick,
        host: host.host_name(process)?,
        program: program_name(),
        output: page
            .as_deref()
            .and_then(Path::file_name)
            .unwrap_or_default()
            .to_string_lossy()
            .into(),
        is_virtual: host.has_virtual_time(),
    };
    let ledger =
        RefCell::new(Some(Ledger::new(host, Sheet::new(file), identity, seconds_per_tick)));
    Ok(HookHandle::new(Profile { host, page, part, clock, ledger }))
}

impl Hook for Profile {
    fn enter(&self, call: &Call<'_>) {
        self.book(|ledger| ledger.enter(call, || self.clock.ticks()));
    }

    fn exit(&self, call: &Call<'_>, error: Option<ErrorClass>) {
        self.book(|ledger| ledger.exit(call, error.is_none(), self.clock.ticks()));
    }

    fn set_category(&self, name: &str) {
        self.book(|ledger| ledger.set_category(name, self.clock.ticks()));
    }

    fn note_activity(&self, activity: &Activity) {
        let seconds = activity.end - activity.start;
        match activity.kind {
            ActivityKind::IDLE => self.book(|ledger| ledger.note_idleness(seconds)),
            ActivityKind::HELPED => self.book(|ledger| ledger.note_help(seconds)),
            _ => {}
        }
    }

    fn finish(&self, job: &CommunicatorHandle) -> Result<()> {
        let (now, seconds_per_tick) = (self.clock.ticks(), self.clock.seconds_per_tick());
        self.book(|ledger| ledger.stop(now, seconds_per_tick));
        // Later messages must not slow those of ranks that are still being measured.
        self.host.block_on(job.barrier())?;
        let Some(sheet) = self.ledger.take().map(Ledger::into_bytes) else { return Ok(()) };
        if let Some(part) = &self.part {
            _ = fs::remove_file(part);
            part.parent().map(fs::remove_dir);
        }
        self.host.block_on(self.report(job, &sheet))
    }
}

impl Profile {
    #[inline(always)]
    fn book(&self, step: impl FnOnce(&mut Ledger)) {
        self.ledger.borrow_mut().as_mut().map(step);
    }

    async fn report(&self, job: &CommunicatorHandle, sheet: &[u8]) -> Result<()> {
        if job.rank() != 0 {
            return send_bytes(job, sheet, 0).await;
        }
        let page = self.page.as_deref().unwrap_or(Path::new(""));
        let mut reporter = Reporter::start(self.host, &["sum-up".as_ref(), page.as_ref()]);
        reporter.iter_mut().for_each(|reporter| reporter.feed(sheet));
        for rank in 1..job.size() {
            let sheet = receive_bytes(job, rank).await?;
            reporter.iter_mut().for_each(|reporter| reporter.feed(&sheet));
        }
        reporter.map(|reporter| _ = reporter.finish())
    }
}
