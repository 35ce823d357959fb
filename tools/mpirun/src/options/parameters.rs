//! Finds the launcher's own parameters, wherever and under whichever name they are set.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow};
use tessera_mca::{Installation, Settings, Source, is_for_launcher, parse_file, parse_flag};

use super::text_file;

/// Open MPI's files, in the home folder. Only the launcher's parameters are taken from them.
const OPEN_MPI_FILES: [&str; 2] = [".openmpi/mca-params.conf", ".prte/mca-params.conf"];

/// The starts of other names, and of the Open MPI 4 names that they are known by here.
const SYNONYMS: [(&str, &str); 22] = [
    ("prte_", "orte_"),
    ("plm_ssh_", "plm_rsh_"),
    ("orte_rsh_agent", "plm_rsh_agent"),
    ("orte_ssh_agent", "plm_rsh_agent"),
    ("pls_rsh_agent", "plm_rsh_agent"),
    ("rmaps_default_", "rmaps_base_"),
    ("hwloc_default_", "hwloc_base_"),
    ("mapby", "rmaps_base_mapping_policy"),
    ("map_by", "rmaps_base_mapping_policy"),
    ("rmaps_base_schedule_policy", "rmaps_base_mapping_policy"),
    ("rankby", "rmaps_base_ranking_policy"),
    ("rank_by", "rmaps_base_ranking_policy"),
    ("rmaps_ppr_", "rmaps_base_"),
    ("rmaps_base_cpus_per_rank", "rmaps_base_cpus_per_proc"),
    ("rmaps_rank_file_path", "orte_rankfile"),
    ("hwloc_base_cpu_set", "hwloc_base_cpu_list"),
    ("hwloc_base_slot_list", "hwloc_base_cpu_list"),
    ("iof_tag_output", "orte_tag_output"),
    ("iof_timestamp_output", "orte_timestamp_output"),
    ("ess_hnp_forward_signals", "ess_base_forward_signals"),
    ("orte_display_alloc", "ras_base_display_alloc"),
    ("orte_report_bindings", "hwloc_base_report_bindings"),
];

/// The starts of names that tune the inner workings of Open MPI's launcher, or ask for what
/// happens here anyway.
const HARMLESS: &str = "
    ess_base_jobid ess_base_nspace ess_base_num_procs ess_base_vpid grpcomm oob regx rml routed schizo
    odls_base_cutoff odls_base_max_threads odls_base_num_threads
    orte_app_num orte_assume_same_shell orte_base_help_aggregate orte_bound_at_launch
    orte_create_session_dirs orte_do_not_resolve orte_ess_ orte_execute_quiet orte_fwd_environment
    orte_hetero_ orte_hnp_uri orte_if_ orte_jobfam_session_dir orte_keep_fqdn_hostnames
    orte_leave_session_attached orte_local_daemon_uri orte_local_tmpdir_base orte_no_session_dirs
    orte_num_ orte_precondition_transports orte_remote_tmpdir_base orte_silence_shared_fs
    orte_tmpdir_base orte_top_session_dir
    plm_base_node_regex_threshold plm_rsh_assume_same_shell plm_rsh_disable_llspawn
    plm_rsh_num_concurrent plm_rsh_pass_environ_mca_params
    rmaps_base_inherit";

/// The library's parameter that only the launcher can honour.
pub const FT_ENABLE: &str = "mpi_ft_enable";

/// Flags that ask for nothing when they are on, as the others do when they are off.
const ON_ANYWAY: [&str; 2] = ["orte_abort_on_non_zero_status", "state_base_error_non_zero_exit"];

#[derive(Default)]
pub struct Parameters {
    /// The strongest setting of each that has not been taken yet.
    settings: BTreeMap<String, Setting>,
    variables: BTreeMap<OsString, OsString>,
    warnings: Vec<String>,
}

struct Setting {
    /// As the user spelt it.
    name: String,
    value: String,
    source: Source,
}

impl Parameters {
    /// `variables` are those of a rank, so `--mca` and `--tune` are among them.
    pub fn read(
        installation: &Installation,
        variables: BTreeMap<OsString, OsString>,
        prtemca: impl Iterator<Item = (String, String, Source)>,
    ) -> Result<Self> {
        let mut parameters = Self::default();
        for file in OPEN_MPI_FILES {
            let path = variables.get(&OsString::from("HOME")).map(|it| Path::new(it).join(file));
            if let Some(Err(error)) =
                path.filter(|it| it.exists()).map(|it| parameters.add_file(&it))
            {
                parameters.warnings.push(format!("{error:#}; the file is ignored"));
            }
        }
        for (variable, value) in &variables {
            let variable = variable.to_string_lossy();
            if let Some(name) = variable.strip_prefix("PRTE_MCA_") {
                let source = Source::Environment(variable.to_string());
                parameters.add(name, &value.to_string_lossy(), source);
            }
        }
        let settings = Settings::read(installation, variables.clone().into_iter());
        for (name, setting) in settings.map_err(|error| anyhow!("{}", error.cause()))?.iter() {
            parameters.add(name, &setting.value, setting.source.clone());
        }
        prtemca.for_each(|(name, value, source)| parameters.add(&name, &value, source));
        Ok(Self { variables, ..parameters })
    }

    fn add_file(&mut self, path: &Path) -> Result<()> {
        let entries = parse_file(path, &text_file::read(path)?)
            .map_err(|it| anyhow!("{}:{}: {}", path.display(), it.line, it.message))?;
        for entry in entries {
            let place = tessera_mca::Place { file: path.into(), line: entry.line };
            self.add(&entry.name, &entry.value, Source::File(place));
        }
        Ok(())
    }

    /// Of two settings from equally strong sources, the later holds.
    fn add(&mut self, name: &str, value: &str, source: Source) {
        let strength = |source: &Source| match source {
            Source::Default | Source::File(_) => 0,
            Source::Environment(_) => 1,
            Source::CommandLine | Source::Program => 2,
            Source::Override(_) => 3,
        };
        let usual = SYNONYMS.iter().fold(name.to_owned(), |name, (other, usual)| {
            name.strip_prefix(other).map_or_else(|| name.clone(), |rest| format!("{usual}{rest}"))
        });
        let is_strongest =
            self.settings.get(&usual).is_none_or(|it| strength(&it.source) <= strength(&source));
        if (is_for_launcher(name) || name == FT_ENABLE) && is_strongest {
            self.settings.insert(usual, Setting { name: name.into(), value: value.into(), source });
        }
    }

    /// A parameter's value, if it is set. One that `parse` refuses draws a warning.
    pub fn take_with<T>(&mut self, name: &str, parse: impl Fn(&str) -> Result<T>) -> Option<T> {
        let setting = self.settings.remove(name).filter(|it| !it.value.is_empty())?;
        parse(&setting.value).map_err(|error| self.ignore(&setting, format!("{error:#}"))).ok()
    }

    pub fn take<T: FromStr<Err: Into<anyhow::Error>>>(&mut self, name: &str) -> Option<T> {
        self.take_with(name, |text| text.parse().map_err(Into::into))
    }

    pub fn take_flag(&mut self, name: &str) -> bool {
        let parse = |text: &str| parse_flag(text).context("use true or false");
        self.take_with(name, parse).unwrap_or(false)
    }

    /// The first of Hydra's or Intel's variables `names` that is set.
    pub fn variable<T>(&mut self, names: &[&str], parse: impl Fn(&str) -> Result<T>) -> Option<T> {
        let value_of = |name| self.variables.get(&OsString::from(name)).filter(|it| !it.is_empty());
        let (name, value) = names.iter().find_map(|name| Some((name, value_of(name)?)))?;
        let value = value.to_string_lossy().into_owned();
        let warn = |error| self.warnings.push(format!("{name}={value} is ignored: {error:#}"));
        parse(&value).map_err(warn).ok()
    }

    /// A line for each setting that will not have the effect that it has in Open MPI.
    pub fn into_warnings(mut self) -> Vec<String> {
        for (name, setting) in std::mem::take(&mut self.settings) {
            let is_harmless = HARMLESS.split_whitespace().any(|start| name.starts_with(start))
                || ["_verbose", "_priority", "_debug"].iter().any(|end| name.ends_with(end))
                || setting.value.is_empty()
                || parse_flag(&setting.value) == Some(ON_ANYWAY.contains(&name.as_str()));
            if !is_harmless {
                self.ignore(&setting, "this launcher has no such setting");
            }
        }
        self.warnings
    }

    fn ignore(&mut self, Setting { name, value, source }: &Setting, reason: impl Display) {
        self.warnings.push(format!("{name}={value:.200} (from {source}) is ignored: {reason}"));
    }
}
