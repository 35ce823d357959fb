//! Carries `tracing` events and panics to the host, since each library has its own copy of both.
//!
//! A component only uses the macros of [`tracing`]. Warnings are always shown;
//! `<framework>_base_verbose` adds `info!` from 1, `debug!` from 40 and `trace!` from 100.

use std::fmt::{self, Write};

use abi_stable::std_types::RStr;
use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Level, Metadata, Subscriber, span};

/// Borrowed UTF-8 text, in C's form.
pub type Text<'a> = RStr<'a>;

/// Where a library's messages go. An origin is a `tracing` target, or `mca_<framework>_<name>`.
#[crate::plain]
pub struct Console {
    /// The verbosity for `origin`, or for the empty origin the greatest of all.
    pub verbosity: extern "C" fn(origin: Text<'_>) -> i32,
    /// Prints one message.
    pub write: extern "C" fn(origin: Text<'_>, is_warning: bool, message: Text<'_>),
    /// Reports a panic and ends the process.
    pub fail: extern "C" fn(origin: Text<'_>, message: Text<'_>),
    /// Room for later versions.
    pub spare: crate::Spare<2>,
}

/// Sends this library's events to `console`, as from `origin` or else from their own targets.
/// Call it again after a verbosity has changed.
pub fn forward_events(console: &'static Console, origin: Option<&'static str>) {
    if tracing::subscriber::set_global_default(Forwarder { console, origin }).is_err() {
        tracing::callsite::rebuild_interest_cache();
    }
}

/// Sends this library's panics to `console`.
pub fn forward_panics(console: &'static Console, origin: &'static str) {
    std::panic::set_hook(Box::new(move |panic| {
        let place = panic.location().map(|place| format!(" ({place})")).unwrap_or_default();
        let message = format!("{}{place}", panic.payload_as_str().unwrap_or("no message"));
        (console.fail)(origin.into(), message.as_str().into());
    }));
}

struct Forwarder {
    console: &'static Console,
    origin: Option<&'static str>,
}

impl Forwarder {
    fn most_detail(&self, target: &str) -> LevelFilter {
        match (self.console.verbosity)(self.origin.unwrap_or(target).into()) {
            ..=0 => LevelFilter::WARN,
            1..40 => LevelFilter::INFO,
            40..100 => LevelFilter::DEBUG,
            100.. => LevelFilter::TRACE,
        }
    }
}

impl Subscriber for Forwarder {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.is_event() && *metadata.level() <= self.most_detail(metadata.target())
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(self.most_detail(""))
    }

    fn event(&self, event: &Event<'_>) {
        let mut message = String::new();
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(message, " {value:?}"),
                name => write!(message, " {name}={value:?}"),
            };
        });
        let origin = self.origin.unwrap_or(event.metadata().target());
        let is_warning = *event.metadata().level() <= Level::WARN;
        (self.console.write)(origin.into(), is_warning, message.trim_start().into());
    }

    // Spans are never enabled.
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}

    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}

    fn enter(&self, _: &span::Id) {}

    fn exit(&self, _: &span::Id) {}
}
