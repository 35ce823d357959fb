//! Hostfiles, rankfiles, and the values of mpirun's placement options.
#![no_main]
#![allow(dead_code, unused_imports, reason = "only the parsers of the included files are used")]

#[path = "../../../tools/mpirun/src/options/mod.rs"]
mod options;

use std::sync::OnceLock;

use options::{BindRequest, CommandLine, CpuList, JobOptions, MAX_RANKS, MapBy};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    static JOB: OnceLock<JobOptions> = OnceLock::new();
    let path = tessera_fuzz::as_file(bytes);
    let words = ["--hostfile", &path, "--rankfile", &path, "program"].into_iter().map(Into::into);
    read_files(JOB.get_or_init(|| CommandLine::parse(words).expect("the options are valid").job));
    if let Ok(text) = str::from_utf8(bytes) {
        _ = options::parse_host_list(text);
        _ = (text.parse::<MapBy>(), text.parse::<BindRequest>(), text.parse::<CpuList>());
    }
});

fn read_files(job: &JobOptions) {
    for host in job.hosts().unwrap_or_default() {
        // ssh would take such a name for an option.
        assert!(!host.name.is_empty() && !host.name.starts_with('-'));
        assert!(host.slots.is_none_or(|slots| (1..=MAX_RANKS).contains(&slots)));
    }
    if let Ok(Some(rankfile)) = job.rankfile() {
        assert!(rankfile.ranks() <= MAX_RANKS);
    }
}
