//! Warnings that many ranks have, and only one shows.
//!
//! A card lists the topics of its rank's warnings. A rank leaves one to rank 0, or to the rank before
//! it on its host, if that has it too.

use std::io::Write;

use parking_lot::Mutex;
use tessera_sdk::ProcessId;

use super::Library;

struct Warning {
    topic: String,
    message: String,
}

/// Those that wait for the end of start-up, until that has come.
pub(super) struct Warnings(Mutex<Option<Vec<Warning>>>);

impl Warnings {
    pub fn new() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    pub fn topics(&self) -> Vec<String> {
        self.0.lock().iter().flatten().map(|warning| warning.topic.clone()).collect()
    }
}

impl Library {
    pub(crate) fn warn_once(&self, topic: &str, message: &str) {
        match &mut *self.warnings.0.lock() {
            Some(waiting) => waiting.push(Warning { topic: topic.into(), message: message.into() }),
            None if self.job.lower_ranks_on_host().is_empty() => show(message),
            None => {}
        }
    }

    /// Ends start-up. A card that may not be there yet is taken to have the topic if it is of this
    /// host.
    pub(crate) fn show_warnings(&self) {
        let waiting = self.warnings.0.lock().take();
        for Warning { topic, message } in waiting.into_iter().flatten() {
            let has_it = |rank, if_unknown| {
                let process = ProcessId { rank, ..self.process };
                match self.may_wait_for(process) {
                    true => if_unknown,
                    false => self.card(process).is_ok_and(|card| card.warnings.contains(&topic)),
                }
            };
            let previous = self.job.lower_ranks_on_host().last();
            let is_left = previous.is_some_and(|&rank| has_it(rank, true))
                || self.process.rank != 0 && has_it(0, false);
            if !is_left {
                show(&message);
            }
        }
    }
}

fn show(message: &str) {
    let line = format!("tessera: warning: on {}, {message}\n", tessera_runtime::host_name());
    _ = std::io::stderr().write_all(line.as_bytes());
}
