//! Prints the `tracing` events and the panics of the library and of its plugins.

use std::fmt;
use std::io::{self, Write};
use std::process;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tessera_sdk::log::{self, Console, Text};
use tessera_sdk::parameter::Declaration;

use crate::verdict::{self, Record};

tessera_sdk::parameter! {
    /// How much the library says outside any framework: 1 its choices, 40 details, 100 everything.
    static MPI_BASE_VERBOSE: Integer = 0, level 8, range -1..=i32::MAX as i64;
}

pub(crate) static CONSOLE: Console =
    Console { verbosity, write, fail, spare: tessera_sdk::Spare::NONE };

/// Makes a panic in this library end the process with a one-line report, as one in a plugin does.
pub fn report_panics() {
    log::forward_panics(&CONSOLE, "core");
}

/// Makes `verbose` govern the events of `framework` and of its components.
pub(crate) fn add_framework(framework: &str, verbose: &'static Declaration) {
    frameworks().push((framework.into(), verbose));
}

/// Like `info!(target: framework, ...)`, which would need the name to be a constant.
pub fn inform(framework: &str, message: fmt::Arguments<'_>) {
    if wanted_verbosity(framework) > 0 {
        print(framework, "", &message.to_string());
    }
}

fn frameworks() -> MutexGuard<'static, Vec<(String, &'static Declaration)>> {
    static FRAMEWORKS: Mutex<Vec<(String, &Declaration)>> = Mutex::new(Vec::new());
    FRAMEWORKS.lock().unwrap_or_else(PoisonError::into_inner)
}

extern "C" fn verbosity(origin: Text<'_>) -> i32 {
    let wanted = wanted_verbosity(&origin);
    if verdict::is_recording() { wanted.max(1) } else { wanted }
}

fn wanted_verbosity(origin: &str) -> i32 {
    let frameworks = frameworks();
    let level = |(_, verbose): &(String, &Declaration)| verbose.bits().cast_signed();
    let highest = frameworks.iter().map(level).fold(MPI_BASE_VERBOSE.get(), i64::max);
    let verbosity = if origin.is_empty() || highest == 0 {
        highest
    } else {
        let speaker = speaker(origin);
        let framework = speaker.split('/').next().unwrap_or_default();
        frameworks.iter().rfind(|entry| entry.0 == framework).map_or(MPI_BASE_VERBOSE.get(), level)
    };
    verbosity as i32
}

extern "C" fn write(origin: Text<'_>, is_warning: bool, message: Text<'_>) {
    if is_warning {
        print(&origin, "warning: ", &message);
    } else if verdict::is_recording() {
        let remark = Record::Remark { speaker: speaker(&origin), message: message.to_string() };
        verdict::records().push(remark);
    } else {
        print(&origin, "", &message);
    }
}

extern "C" fn fail(origin: Text<'_>, message: Text<'_>) {
    print(&origin, "internal error: ", &message);
    process::abort();
}

fn print(origin: &str, severity: &str, message: &str) {
    let system = rustix::system::uname();
    let (host, id) = (system.nodename().to_string_lossy(), process::id());
    // One write, so that ranks' lines do not mix.
    let line = format!("[{host}:{id}] {}: {severity}{message}\n", speaker(origin));
    let _ = io::stderr().write_all(line.as_bytes());
}

/// `btl/sm` for `mca_btl_sm::ring`, and `runtime` for `tessera_runtime::pmi`.
fn speaker(origin: &str) -> String {
    let name = origin.split(':').next().unwrap_or_default();
    match name.strip_prefix("mca_").or(name.strip_prefix("tessera_")) {
        Some(name) => name.replacen('_', "/", 1),
        None => name.into(),
    }
}
