//! Fills in the options that the command line leaves open, from parameters and variables.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use clap::ValueEnum;
use tessera_mca::Installation;

use super::allocation::Scheduler;
use super::output::{Directive, Display};
use super::parameters::{FT_ENABLE, Parameters};
use super::policies::positive;
use super::remote_shell::LauncherKind;
use super::{JobOptions, MapBy, Tolerance, parse_host_list, text_file};

/// A day. A longer time is a mistake, and may overflow a clock.
const MAX_GRACE_SECONDS: u64 = 86_400;

impl JobOptions {
    pub fn take_defaults(&mut self) -> Result<()> {
        let installation = Installation::locate().map_err(|error| anyhow!("{}", error.cause()))?;
        self.take_defaults_from(&installation, std::env::vars_os().collect())
    }

    fn take_defaults_from(
        &mut self,
        installation: &Installation,
        mut variables: BTreeMap<OsString, OsString>,
    ) -> Result<()> {
        variables.extend(self.parameter_variables()?);
        let mut parameters =
            Parameters::read(installation, variables, self.prtemca()?.into_iter())?;
        self.take_hosts(&mut parameters);
        self.take_remote_shell(&mut parameters);
        self.take_mapping(&mut parameters);
        self.take_binding(&mut parameters);
        self.take_output(&mut parameters);
        self.take_process_settings(&mut parameters);
        let tolerance = parameters.take_flag(FT_ENABLE).then_some(Tolerance::Ulfm);
        fill(&mut self.with_ft, tolerance);
        self.warnings.extend(parameters.into_warnings());
        Ok(())
    }

    fn take_hosts(&mut self, from: &mut Parameters) {
        let hostfile = from.variable(&["HYDRA_HOST_FILE", "I_MPI_HYDRA_HOST_FILE"], text);
        fill(&mut self.hostfile, hostfile.map(Into::into));
        fill(&mut self.default_hostfile, from.take("orte_default_hostfile"));
        self.default_hosts =
            from.take_with("orte_default_dash_host", parse_host_list).unwrap_or_default();
        self.default_slots = from.take("orte_set_default_slots");
        fill(&mut self.rmk, from.variable(&["HYDRA_RMK", "I_MPI_HYDRA_RMK"], choice));
        self.ignored_schedulers = from.take_with("ras", Scheduler::left_out_of).unwrap_or_default();
        fill(&mut self.iface, from.variable(&["HYDRA_IFACE"], text));
    }

    fn take_remote_shell(&mut self, from: &mut Parameters) {
        const KINDS: [&str; 3] = ["HYDRA_LAUNCHER", "HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP"];
        const PROGRAMS: [&str; 3] =
            ["HYDRA_LAUNCHER_EXEC", "HYDRA_BOOTSTRAP_EXEC", "I_MPI_HYDRA_BOOTSTRAP_EXEC"];
        const ARGUMENTS: [&str; 2] =
            ["HYDRA_LAUNCHER_EXTRA_ARGS", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"];

        let shell = &mut self.shell;
        shell.agent = from.take_with("plm_rsh_agent", text_file::words);
        let kind = from.take_with("plm", LauncherKind::for_plm).flatten();
        let avoids_others =
            from.take_flag("plm_rsh_force_rsh") | from.take_flag("plm_rsh_force_ssh");
        fill(&mut shell.fan_out, from.take_flag("plm_rsh_no_tree_spawn").then_some(u32::MAX));
        shell.avoids_qrsh = from.take_flag("plm_rsh_disable_qrsh");
        if shell.launcher_exec.is_none() {
            fill(&mut shell.launcher, kind.or(avoids_others.then_some(LauncherKind::Ssh)));
            // Slurm sets these for every job, so they give way to whatever the user has chosen.
            if shell.agent.is_none() {
                let hydras = from.variable(&KINDS, choice);
                if shell.launcher.is_none() || hydras.is_none() || shell.launcher == hydras {
                    shell.launcher_exec = from.variable(&PROGRAMS, text);
                }
                fill(&mut shell.launcher, hydras);
            }
        }
        let words = text_file::words;
        shell.srun_arguments = from.take_with("plm_slurm_args", words).unwrap_or_default();
        shell.ssh_arguments = from.take_with("plm_rsh_args", words).unwrap_or_default();
        // Slurm puts an option of its own there, whatever the launcher.
        let without_slurms = |text: &str| Ok(text.replace("--external-launcher", ""));
        fill(&mut shell.launcher_exec_args, from.variable(&ARGUMENTS, without_slurms));
    }

    fn take_mapping(&mut self, from: &mut Parameters) {
        let policy = from.take::<MapBy>("rmaps_base_mapping_policy");
        let per_host = from.take_with("rmaps_base_n_pernode", positive);
        let per_host = per_host.or(from.take_flag("rmaps_base_pernode").then_some(1));
        let per_socket = from.take_with("rmaps_base_n_persocket", positive);
        let rankfile = from.take("orte_rankfile");
        let is_counted = self.npernode.is_some() || self.npersocket.is_some();
        let names_policy = self.map_by.as_ref().is_some_and(|it| !it.text.starts_with(':'));
        if !is_counted && !names_policy && self.rankfile.is_none() {
            // `--map-by :QUALIFIER` adds to the default policy.
            let text: String = policy.iter().chain(&self.map_by).map(|it| &*it.text).collect();
            self.map_by = text.parse().ok().or(self.map_by.take());
            self.npernode = per_host.or_else(|| from.variable(&["I_MPI_PERHOST"], positive));
            (self.npersocket, self.rankfile) = (per_socket, rankfile);
        }
        let width = from.take_with("rmaps_base_cpus_per_proc", positive);
        fill(&mut self.cpus_per_proc, width);
        fill(&mut self.rank_by, from.take("rmaps_base_ranking_policy"));
        self.nolocal |= from.take_flag("rmaps_base_no_schedule_local");
        let is_allowed = from.take_flag("rmaps_base_oversubscribe");
        self.nooversubscribe |= from.take_flag("rmaps_base_no_oversubscribe") && !is_allowed;
    }

    fn take_binding(&mut self, from: &mut Parameters) {
        fill(&mut self.bind_to, from.take("hwloc_base_binding_policy"));
        fill(&mut self.bind_to, from.variable(&["HYDRA_BINDING"], str::parse));
        fill(&mut self.cpu_set, from.take("hwloc_base_cpu_list"));
        self.use_hwthread_cpus |= from.take_flag("hwloc_base_use_hwthreads_as_cpus");
        self.report_bindings |= from.take_flag("hwloc_base_report_bindings");
    }

    fn take_output(&mut self, from: &mut Parameters) {
        let output = &mut self.output;
        output.tag_output |= from.take_flag("orte_tag_output");
        for (name, directive) in [
            ("orte_timestamp_output", Directive::Timestamp),
            ("iof_base_redirect_app_stderr_to_stdout", Directive::Merge),
        ] {
            output.output.extend(from.take_flag(name).then(|| directive.into()));
        }
        fill(&mut output.output_filename, from.take("orte_output_filename"));
        let list = |text: &str| text.split(',').map(choice).collect::<Result<Vec<Display>>>();
        self.display.extend(from.take_with("display", list).unwrap_or_default());
        for (name, display) in [
            ("ras_base_display_alloc", Display::Allocation),
            ("rmaps_base_display_map", Display::Map),
        ] {
            self.display.extend(from.take_flag(name).then_some(display));
        }
    }

    fn take_process_settings(&mut self, from: &mut Parameters) {
        let delimiter = from.take("mca_base_env_list_delimiter").unwrap_or(';');
        let list: String = from.take("mca_base_env_list").unwrap_or_default();
        let listed = list.split(delimiter).map(str::trim_start).filter(|it| !it.is_empty());
        self.listed_exports = listed.map(Into::into).collect();
        fill(&mut self.forward_signals, from.take("ess_base_forward_signals"));
        self.grace = from.take_with("odls_base_sigkill_timeout", |text| {
            let seconds = text.trim().parse().context("use a whole number of seconds")?;
            ensure!(seconds <= MAX_GRACE_SECONDS, "the most is {MAX_GRACE_SECONDS} seconds");
            Ok(Duration::from_secs(seconds))
        });
    }
}

fn fill<T>(option: &mut Option<T>, default: Option<T>) {
    *option = option.take().or(default);
}

fn text(text: &str) -> Result<String> {
    Ok(text.into())
}

fn choice<T: ValueEnum>(text: &str) -> Result<T> {
    T::from_str(text, true).map_err(|_| {
        let choices = T::value_variants().iter().filter_map(T::to_possible_value);
        anyhow!("use {}", Vec::from_iter(choices.map(|it| it.get_name().to_owned())).join(", "))
    })
}

#[cfg(test)]
pub mod tests {
    use super::super::tests::parse;
    use super::super::{BindTo, Level};
    use super::*;

    /// The options of `line`, where the environment is `variables`.
    pub fn job(variables: &[(&str, &str)], line: &str) -> JobOptions {
        let mut job = parse(line).unwrap().job;
        let variables = variables.iter().map(|(name, value)| (name.into(), value.into()));
        job.take_defaults_from(&Installation::at("/absent"), variables.collect()).unwrap();
        job
    }

    #[test]
    fn the_stronger_source_wins_under_any_name() {
        let variables = [("PRTE_MCA_hwloc_default_binding_policy", "socket")];
        let bound = |line| job(&variables, line).binding().to;
        assert_eq!(bound("a"), Some(BindTo::Each(Level::Socket)));
        assert_eq!(bound("--mca hwloc_base_binding_policy none a"), Some(BindTo::Nothing));
        assert_eq!(bound("--prtemca hwloc_default_binding_policy none a"), Some(BindTo::Nothing));
        let line = "--bind-to core --mca hwloc_base_binding_policy none a";
        assert_eq!(bound(line), Some(BindTo::Each(Level::Core)));
    }

    #[test]
    fn an_option_replaces_the_default_mapping_but_a_qualifier_adds_to_it() {
        let variables = [("OMPI_MCA_rmaps_base_mapping_policy", "ppr:2:socket:PE=3")];
        let mapping = |line| {
            let policy = job(&variables, line).map_by();
            (policy.ranks_per_part, policy.cores_per_rank, policy.nolocal)
        };
        assert_eq!(mapping("a"), (Some((2, Level::Socket)), Some(3), false));
        assert_eq!(mapping("--map-by :nolocal a"), (Some((2, Level::Socket)), Some(3), true));
        assert_eq!(mapping("--map-by node a"), (None, None, false));
        assert_eq!(mapping("-N 4 a"), (None, None, false));
    }

    #[test]
    fn what_is_not_honoured_draws_a_warning_unless_it_is_harmless() {
        let variables = [
            ("OMPI_MCA_orte_abort_on_non_zero_status", "0"),
            ("OMPI_MCA_orte_allowed_exit_without_sync", "0"),
            ("OMPI_MCA_orte_keep_fqdn_hostnames", "true"),
            ("OMPI_MCA_plm_base_verbose", "5"),
            ("OMPI_MCA_rmaps_base_mapping_policy", "dist"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("PRTE_MCA_odls_base_exec_agent", "env"),
            ("PRTE_MCA_oob_tcp_if_include", "eth0"),
        ];
        let warnings = job(&variables, "a").warnings;
        let names = Vec::from_iter(warnings.iter().filter_map(|line| line.split('=').next()));
        assert_eq!(
            names,
            ["rmaps_base_mapping_policy", "odls_base_exec_agent", "orte_abort_on_non_zero_status"]
        );
    }
}
