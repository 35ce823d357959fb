//! The variables that the command line gives the ranks, MCA parameters among them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use anyhow::{Context, Result, ensure};
use tessera_mca::{Place, Source};

use super::{JobOptions, ProgramOptions, text_file};

const PARAMETER_PREFIX: &str = "TESSERA_MCA_";

type Variable = (OsString, OsString);

/// The variables for every rank.
pub struct Environment {
    /// Those that a program's own `-x` replaces.
    exported: BTreeMap<OsString, OsString>,
    fixed: Vec<Variable>,
    /// The names of the launcher's variables that ranks do not inherit.
    pub unset: Vec<OsString>,
}

impl Environment {
    /// Of two with one name, the later holds.
    pub fn of_job(&self) -> Vec<Variable> {
        self.exported.clone().into_iter().chain(self.fixed.iter().cloned()).collect()
    }

    pub fn of(&self, program: &ProgramOptions) -> Result<Vec<Variable>> {
        let mut exported = self.exported.clone();
        for setting in program.envlist.iter().chain(&program.export) {
            exported.extend(export(setting)?);
        }
        Ok(exported.into_iter().chain(self.fixed.clone()).chain(program.environment()?).collect())
    }
}

impl JobOptions {
    pub fn environment(&self) -> Result<Environment> {
        let tuned = self.tuned("x", 1)?.into_iter().flat_map(|(_, words)| words);
        let tuned: Vec<OsString> = tuned.map(Into::into).collect();
        let mut exported = BTreeMap::new();
        for setting in
            [&self.listed_exports, &tuned, &self.genvlist, &self.exports].into_iter().flatten()
        {
            exported.extend(export(setting)?);
        }
        let mut fixed = pairs(&self.genv)?;
        for (words, is_in_front) in [(&self.prepend_env, true), (&self.append_env, false)] {
            for [list, addition] in words.as_chunks().0 {
                let (name, separator) = list_variable(list)?;
                let given = fixed.iter().rfind(|(other, _)| *other == name).map(|(_, it)| it);
                let old =
                    given.or(exported.get(&name)).cloned().or_else(|| std::env::var_os(&name));
                let mut parts = Vec::from_iter(old.filter(|it| !it.is_empty()));
                parts.insert(if is_in_front { 0 } else { parts.len() }, addition.into());
                fixed.push((name, parts.join(OsStr::new(separator))));
            }
        }
        fixed.extend(self.parameter_variables()?);
        let unset = self.unset_env.iter().flat_map(|pattern| inherited(pattern));
        Ok(Environment { exported, fixed, unset: unset.map(|(name, _)| name).collect() })
    }

    /// The variables that carry `--mca`, and the options that stand for parameters.
    pub(super) fn parameter_variables(&self) -> Result<Vec<Variable>> {
        let mut parameters = self.parameters()?;
        self.add_hooks(&mut parameters)?;
        if let Some(interface) = &self.iface {
            parameters.entry("btl_tcp_if_include").or_insert_with(|| interface.into());
        }
        if let Some(kinds) = &self.memory_alloc_kinds {
            parameters.entry("mpi_memory_alloc_kinds").or_insert_with(|| kinds.into());
        }
        if !self.tune.is_empty() {
            let absolute = |file| std::path::absolute(file).map(OsString::from);
            let files: Vec<_> = self.tune.iter().map(absolute).collect::<Result<_, _>>()?;
            parameters.insert("mca_base_tune_files", files.join(OsStr::new(",")));
        }
        if !parameters.is_empty() {
            // Lets the library tell these from variables that the user set.
            let names: Vec<&str> = parameters.keys().copied().collect();
            parameters.insert("COMMAND_LINE", names.join(",").into());
        }
        let variable = |(name, value)| (format!("{PARAMETER_PREFIX}{name}").into(), value);
        Ok(parameters.into_iter().map(variable).collect())
    }

    /// The name, value and source of each `--prtemca`, which only the launcher reads.
    pub(super) fn prtemca(&self) -> Result<Vec<(String, String, Source)>> {
        let tuned = self.tuned("prtemca", 2)?;
        let tuned = tuned.iter().map(|(place, words)| (&words[..], Source::File(place.clone())));
        let given = self.prtemca.chunks(2).map(|words| (words, Source::CommandLine));
        Ok(tuned.chain(given).map(|(it, source)| (it[0].clone(), it[1].clone(), source)).collect())
    }

    /// The `count` values of each `option` in the tune files. The library reads their `--mca`.
    fn tuned(&self, option: &str, count: usize) -> Result<Vec<(Place, Vec<String>)>> {
        let mut found = Vec::new();
        for file in &self.tune {
            text_file::for_each_numbered_line(file, |number, line| {
                let words =
                    if line.starts_with('-') { text_file::words(line)? } else { Vec::new() };
                let mut words = words.into_iter();
                while let Some(word) = words.next() {
                    let name = word.trim_start_matches('-');
                    let values =
                        Vec::from_iter(words.by_ref().take(if name == "x" { 1 } else { 2 }));
                    if name == option {
                        ensure!(values.len() == count, "{word} lacks a name or a value");
                        found.push((Place { file: file.clone(), line: number }, values));
                    }
                }
                Ok(())
            })?;
        }
        Ok(found)
    }

    fn parameters(&self) -> Result<BTreeMap<&str, OsString>> {
        let mut parameters = BTreeMap::new();
        for [name, value] in self.mca.as_chunks().0 {
            let is_name = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
            ensure!(
                !name.is_empty() && name.bytes().all(is_name),
                "`{name}` is not a parameter's name; write `--mca NAME VALUE`"
            );
            let first = parameters.entry(name.as_str()).or_insert_with(|| OsString::from(value));
            ensure!(
                first == value.as_str(),
                "--mca gives {name} two values, `{}` and `{value}`; keep one",
                first.display()
            );
        }
        Ok(parameters)
    }
}

impl ProgramOptions {
    fn environment(&self) -> Result<Vec<Variable>> {
        let name = format!("{PARAMETER_PREFIX}mpi_initial_errhandler");
        let errhandler = self.initial_errhandler.as_ref().map(|value| (name.into(), value.into()));
        Ok(pairs(&self.env)?.into_iter().chain(errhandler).collect())
    }
}

/// `NAME=VALUE`, or the launcher's own variables that `NAME` or `START*` names.
fn export(setting: &OsStr) -> Result<Vec<Variable>> {
    let mut parts = setting.as_bytes().splitn(2, |&byte| byte == b'=').map(OsStr::from_bytes);
    let name = checked_name(parts.next().unwrap_or_default())?;
    Ok(match parts.next() {
        Some(value) => vec![(name, value.into())],
        None => inherited(&name),
    })
}

fn inherited(pattern: &OsStr) -> Vec<Variable> {
    match pattern.as_bytes().strip_suffix(b"*") {
        Some(start) => {
            std::env::vars_os().filter(|it| it.0.as_bytes().starts_with(start)).collect()
        }
        None => Vec::from_iter(std::env::var_os(pattern).map(|value| (pattern.into(), value))),
    }
}

/// The name and the separator in `PATH[:]`.
fn list_variable(text: &str) -> Result<(OsString, &str)> {
    let (name, separator) = (text.strip_suffix(']').and_then(|it| it.split_once('[')))
        .with_context(|| format!("`{text}` lacks its separator; write `{text}[:]`"))?;
    Ok((checked_name(name.as_ref())?, separator))
}

fn pairs(words: &[OsString]) -> Result<Vec<Variable>> {
    let pair = |[name, value]: &[OsString; 2]| Ok((checked_name(name)?, value.clone()));
    words.as_chunks().0.iter().map(pair).collect()
}

fn checked_name(name: &OsStr) -> Result<OsString> {
    ensure!(
        !name.is_empty() && !name.as_bytes().contains(&b'='),
        "`{}` is not a variable's name",
        name.display()
    );
    Ok(name.into())
}

#[cfg(test)]
mod tests {
    use super::super::tests::parse;

    fn variables(line: &str) -> anyhow::Result<Vec<String>> {
        let variables = parse(line)?.job.environment()?.of_job();
        Ok(variables
            .iter()
            .map(|(name, value)| format!("{}={}", name.display(), value.display()))
            .collect())
    }

    #[test]
    fn parameters_become_variables_that_say_where_they_came_from() {
        assert_eq!(
            variables("--mca pml ob1 -x A=b=c --mca btl self --mca pml ob1 a").unwrap(),
            [
                "A=b=c",
                "TESSERA_MCA_COMMAND_LINE=btl,pml",
                "TESSERA_MCA_btl=self",
                "TESSERA_MCA_pml=ob1"
            ]
        );
    }

    #[test]
    fn a_program_gets_its_own_export_or_else_the_first() {
        let line = parse("-x A=1 a : -x A=2 -x B=3 b : c").unwrap();
        let environment = line.job.environment().unwrap();
        let values = line.programs.iter().map(|program| {
            let variables = environment.of(program).unwrap();
            variables.into_iter().map(|(_, value)| value).collect::<std::ffi::OsString>()
        });
        assert_eq!(Vec::from_iter(values), ["13", "23", "13"]);
    }

    #[test]
    fn lists_grow_at_either_end() {
        let all = variables("-x A=b --prepend-env A[:] a --append-env A[,] c x").unwrap();
        assert_eq!(all.last().unwrap(), "A=a:b,c");
        assert!(variables("--prepend-env A a x").is_err());
    }

    #[test]
    fn conflicting_parameters_are_refused() {
        let message = variables("--mca pml ob1 --mca pml cm a").unwrap_err().to_string();
        assert!(message.contains("`ob1` and `cm`"), "{message}");
    }
}
