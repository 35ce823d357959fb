//! Logs, profiles and traces of calls.

mod log;
mod profile;
mod trace;

use std::path::Path;

use tessera_tests::Job;

/// What `hooks/phases` calls its first category.
const HOSTILE: &str = "</script><img src=x onerror=\"document.title='pwned'\">\n6 0 # @SCRIPT@";

/// Runs a job in virtual time, in which computing takes none.
fn simulated(job: Job) -> Job {
    on_platform(job, "smpi/simulate-computation:no")
}

fn on_platform<'a>(job: Job<'a>, settings: &str) -> Job<'a> {
    let platform = tessera_tests::repository().join("examples/platforms/cluster.xml");
    let job = job.mca("pml", "sim").mca("pml_sim_platform", platform.display());
    job.mca("pml_sim_config", settings)
}

fn files_in(folder: &Path) -> Vec<String> {
    let entries = std::fs::read_dir(folder).unwrap();
    let mut names: Vec<_> =
        entries.map(|it| it.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}
