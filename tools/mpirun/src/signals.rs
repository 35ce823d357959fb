//! Signals as events.

use std::io;
use std::os::unix::net::UnixStream;

use rustix::event::PollFlags;
use signal_hook::iterator::backend::SignalDelivery;
use signal_hook::iterator::exfiltrator::SignalOnly;

use crate::poller::{Poller, Source};

pub struct Signals(SignalDelivery<UnixStream, SignalOnly>);

impl Signals {
    /// Catches `signals`, except those that `nohup` or a shell has set to be ignored.
    pub fn catch(signals: &[i32]) -> io::Result<Self> {
        tessera_runtime::unblock_signals();
        let ignored = ignored_signals();
        let wanted = |&&signal: &&i32| signal == libc::SIGCHLD || ignored >> (signal - 1) & 1 == 0;
        let (read, write) = UnixStream::pair()?;
        SignalDelivery::with_pipe(read, write, SignalOnly, signals.iter().filter(wanted)).map(Self)
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        poller.watch(self.0.get_read(), PollFlags::IN, Source::Signals);
    }

    pub fn take(&mut self) -> impl Iterator<Item = i32> {
        self.0.pending()
    }
}

/// "signal 11 (SIGSEGV)"
pub fn describe(signal: i32) -> String {
    match signal_hook::low_level::signal_name(signal) {
        Some(name) => format!("signal {signal} ({name})"),
        None => format!("signal {signal}"),
    }
}

/// The status that a shell reports for a process that `signal` killed.
pub fn exit_status(signal: i32) -> u8 {
    (128 + signal) as u8
}

fn ignored_signals() -> u64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok()).unwrap_or(0)
}
