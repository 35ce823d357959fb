//! `hook/trace`: records what each rank does and when, and writes that as one file at the end.

mod clocks;
mod messages;
mod recorder;
mod spool;
mod usage;

use std::cell::RefCell;
use std::io::Write;
use std::path::{Path, PathBuf};

use tessera_hook_calls::{output_path, program_name, require_writable};
use tessera_hook_parts as parts;
use tessera_hook_timeline::{self as timeline, Format, Header};
use tessera_sdk::hook::{Activity, Call, Hook, HookHandle};
use tessera_sdk::{CommunicatorHandle, ErrorClass, HostHandle, Result, error, fail};

use crate::recorder::Recorder;
use crate::spool::Spool;

tessera_sdk::export_component! {
    /// Records calls and messages on a timeline, for Perfetto, for Paje's tools or for a replay.
    framework: hook, name: "trace", priority: 20, open: open,
}
tessera_sdk::needed_for!(Request);

tessera_sdk::choices! {
    enum ChosenFormat {
        Auto = 0 => "auto",
        Perfetto = 1 => "perfetto" | "json",
        Paje = 2 => "paje",
        TimeIndependent = 3 => "ti",
    }
}

tessera_sdk::parameter! {
    /// The trace's format; `ti` is SimGrid's time-independent one. `auto` means `paje` for a name
    /// that ends in `.paje` or `.trace`, `ti` for `.ti`, and `perfetto` for `.json` or no ending.
    static FORMAT: Choice<ChosenFormat> = ChosenFormat::Auto, level 1;
    /// The file that rank 0 writes. Empty means `tessera-trace` with the format's ending.
    static OUTPUT: Text = "", level 1;
    /// The flops that a second of real computing stands for in a time-independent trace.
    static HOST_SPEED: Real = 1e9, level 2, range 1.0..=1e21;
}

struct Trace {
    host: &'static HostHandle,
    format: Format,
    output: PathBuf,
    /// There is one from the job's start to its finish.
    recorder: RefCell<Option<Recorder>>,
}

fn open(host: &'static HostHandle) -> Result<HookHandle> {
    let ending = Path::new(OUTPUT.get()).extension().and_then(|ending| ending.to_str());
    let (format, usual_name) = match (FORMAT.get(), ending) {
        (ChosenFormat::Paje, _) | (ChosenFormat::Auto, Some("paje" | "trace")) => {
            (Format::Paje, "tessera-trace.paje")
        }
        (ChosenFormat::TimeIndependent, _) | (ChosenFormat::Auto, Some("ti")) => {
            (Format::TimeIndependent, "tessera-trace.ti")
        }
        (ChosenFormat::Auto, Some(ending)) if ending != "json" => fail!(
            ARG,
            "a trace cannot be written as .{ending}; end its name with .json, .paje or .ti, or set hook_trace_format"
        ),
        _ => (Format::Perfetto, "tessera-trace.json"),
    };
    let output =
        output_path(host, if OUTPUT.get().is_empty() { usual_name } else { OUTPUT.get() })?;
    if host.process().rank == 0 {
        require_writable(&output)?;
    }
    Ok(HookHandle::new(Trace { host, format, output, recorder: RefCell::new(None) }))
}

impl Hook for Trace {
    fn start(&self, job: &CommunicatorHandle) -> Result<()> {
        let (host, folder) = (self.host, self.folder());
        let first_reading = host.block_on(clocks::compare(host, job))?[job.rank()];
        let header = Header {
            rank: job.rank() as u32,
            ranks: job.size() as u32,
            host: host.host_name(host.process())?,
            program: program_name(),
            format: self.format,
            output: self.output.file_name().unwrap_or_default().to_string_lossy().into(),
            start: host.now(),
            is_virtual: host.has_virtual_time(),
            first_reading,
        };
        let spool = Spool::new(parts::Spool::create(&folder, &header)?);
        let host_speed = (!host.has_virtual_time()).then(|| HOST_SPEED.get());
        self.recorder.replace(Some(Recorder::new(host, spool, host_speed)));
        Ok(())
    }

    fn enter(&self, call: &Call<'_>) {
        self.record(|recorder| recorder.enter(call));
    }

    fn exit(&self, call: &Call<'_>, error: Option<ErrorClass>) {
        self.record(|recorder| recorder.exit(call, error));
    }

    fn set_category(&self, name: &str) {
        self.record(|recorder| recorder.set_category(name));
    }

    fn note_activity(&self, activity: &Activity) {
        self.record(|recorder| recorder.note_activity(activity));
    }

    fn finish(&self, job: &CommunicatorHandle) -> Result<()> {
        let Some(recorder) = self.recorder.take() else { return Ok(()) };
        let (len, folder) = (recorder.finish().close(), self.folder());
        let last_readings = self.host.block_on(async {
            // These messages must not slow those of ranks that are still being traced.
            job.barrier().await?;
            let last_readings = clocks::compare(self.host, job).await?;
            parts::collect(job, &folder, len).await.map(|()| last_readings)
        })?;
        if job.rank() != 0 {
            return Ok(());
        }
        let trace = timeline::assemble(&folder, Some(&self.output), &last_readings)
            .map_err(|cause| error!(IO, "{cause:#}"))?;
        _ = std::io::stderr().write_all(trace.to_string().as_bytes());
        Ok(())
    }
}

impl Trace {
    fn folder(&self) -> PathBuf {
        parts::folder(&self.output, "trace", self.host.process().job)
    }

    #[inline]
    fn record(&self, step: impl FnOnce(&mut Recorder)) {
        self.recorder.borrow_mut().as_mut().map(step);
    }
}
