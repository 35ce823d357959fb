//! `hook/profile`: sums up each rank's calls, and at the end prints a table and writes a web page.
//!
//! Each rank keeps a [`ledger`]. Rank 0 adds them up, one at a time, into a [`summary`].

mod clock;
mod gauge;
mod ledger;
mod ongoing;
mod page;
mod summary;
mod table;
mod volume;

use std::cell::RefCell;
use std::fs;
use std::io::Write;
use std::path::PathBuf;

use tessera_hook_calls::{output_path, program_name, receive_bytes, require_writable, send_bytes};
use tessera_sdk::hook::{Call, Hook, HookHandle};
use tessera_sdk::{CommunicatorHandle, ErrorClass, HostHandle, Result, error};

use crate::clock::Clock;
use crate::ledger::{Account, Ledger};
use crate::summary::Summary;

tessera_sdk::export_component! {
    /// Sums up time and bytes by call and by rank, as a table and a web page.
    framework: hook, name: "profile", priority: 10, open: open,
}
tessera_sdk::needed_for!(Request);

tessera_sdk::parameter! {
    /// The file that rank 0 writes the page to. Empty means no page.
    static OUTPUT: Text = "tessera-profile.html", level 1;
}

struct Profile {
    host: &'static HostHandle,
    /// Only rank 0 has one.
    page: Option<PathBuf>,
    clock: Clock,
    ledger: RefCell<Ledger>,
}

fn open(host: &'static HostHandle) -> Result<HookHandle> {
    let has_page = host.process().rank == 0 && !OUTPUT.get().is_empty();
    let page = has_page.then(|| output_path(host, OUTPUT.get())).transpose()?;
    page.as_deref().map(require_writable).transpose()?;
    let ledger = RefCell::new(Ledger::new(host.process()));
    Ok(HookHandle::new(Profile { host, page, clock: Clock::new(host), ledger }))
}

impl Hook for Profile {
    fn enter(&self, call: &Call<'_>) {
        self.ledger.borrow_mut().enter(call, self.clock.ticks());
    }

    fn exit(&self, call: &Call<'_>, error: Option<ErrorClass>) {
        self.ledger.borrow_mut().exit(call, error.is_none(), self.clock.ticks());
    }

    fn set_category(&self, name: &str) {
        self.ledger.borrow_mut().set_category(name, self.clock.ticks());
    }

    fn finish(&self, job: &CommunicatorHandle) -> Result<()> {
        let host_name = self.host.host_name(self.host.process())?;
        let account = self.ledger.borrow_mut().close(
            host_name,
            self.clock.ticks(),
            self.clock.seconds_per_tick(),
        );
        let Some(summary) = self.host.block_on(self.add_up(job, account))? else { return Ok(()) };
        let mut text = table::of(&summary);
        let written = self.page.as_ref().map_or(Ok(()), |path| {
            fs::write(path, page::of(&summary)?).map_err(|cause| {
                error!(IO, "cannot write the profile to {}: {cause}", path.display())
            })?;
            text += &format!("The full report is in {}\n", path.display());
            Ok(())
        });
        _ = std::io::stderr().write_all(text.as_bytes());
        written
    }
}

impl Profile {
    /// Gives rank 0 the summary of all accounts.
    async fn add_up(&self, job: &CommunicatorHandle, own: Account) -> Result<Option<Summary>> {
        let garbled = |cause| error!(INTERN, "a rank's profile is garbled: {cause}");
        // These messages must not slow those of ranks that are still being measured.
        job.barrier().await?;
        if job.rank() != 0 {
            send_bytes(job, &postcard::to_allocvec(&own).map_err(garbled)?, 0).await?;
            return Ok(None);
        }
        let mut summary = Summary::new(program_name(), job.size(), self.host.has_virtual_time());
        summary.add(0, own);
        for rank in 1..job.size() {
            let bytes = receive_bytes(job, rank).await?;
            summary.add(rank, postcard::from_bytes(&bytes).map_err(garbled)?);
        }
        Ok(Some(summary))
    }
}
