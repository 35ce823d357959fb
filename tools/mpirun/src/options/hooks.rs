//! `--profile`, `--trace` and `--check`, which stand for parameters.

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Result, ensure};

use super::JobOptions;

impl JobOptions {
    /// Adds to the `parameters` that `--mca` has given.
    pub(super) fn add_hooks(&self, parameters: &mut BTreeMap<&str, OsString>) -> Result<()> {
        let check = self.check.clone().or((!self.check_ignore.is_empty()).then_some(None));
        for ignored in &self.check_ignore {
            let list = parameters.entry("hook_check_ignore").or_default();
            list.extend([if list.is_empty() { "" } else { "," }, ignored].map(OsString::from));
        }
        for (hook, output, option) in [
            ("check", "hook_check_output", &check),
            ("profile", "hook_profile_output", &self.profile),
            ("trace", "hook_trace_output", &self.trace),
        ] {
            let Some(file) = option else { continue };
            let list = parameters.entry("hook").or_default();
            let text = list.to_string_lossy().into_owned();
            ensure!(!text.contains('^'), "--{hook} cannot add to `--mca hook {text}`; keep one");
            if text.split(',').all(|named| named.trim() != hook) {
                list.extend([if text.is_empty() { "" } else { "," }, hook].map(OsString::from));
            }
            if let Some(file) = file {
                let given = parameters.entry(output).or_insert_with(|| file.clone());
                ensure!(given == file, "--{hook} and --mca {output} name two files; keep one");
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::super::tests::parse;

    #[test]
    fn the_options_add_to_the_hooks_and_take_no_program_for_their_file() {
        let parsed = parse("--mca hook log -trace=t.paje --profile ./a").unwrap();
        let variables = parsed.job.environment().unwrap().of_job();
        let values: Vec<_> = variables.into_iter().map(|(_, value)| value).collect();
        assert_eq!(values, ["hook,hook_trace_output", "log,profile,trace", "t.paje"]);
        assert_eq!(parsed.programs[0].command, ["./a"]);
    }
}
