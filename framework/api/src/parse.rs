//! Reads the table of procedures. `table/README.md` gives its grammar.

use anyhow::{Context, Result, bail, ensure};

use crate::procedure::{Direction, Length};
use crate::{Interface, Kind, Parameter, Procedure};

const TABLES: [&str; 12] = [
    include_str!("../table/messaging.txt"),
    include_str!("../table/datatypes.txt"),
    include_str!("../table/collectives.txt"),
    include_str!("../table/communicators.txt"),
    include_str!("../table/topology.txt"),
    include_str!("../table/environment.txt"),
    include_str!("../table/processes.txt"),
    include_str!("../table/windows.txt"),
    include_str!("../table/files.txt"),
    include_str!("../table/tools.txt"),
    include_str!("../table/conversions.txt"),
    include_str!("../table/deprecated.txt"),
];

/// Every procedure, in the table's order.
pub fn procedures() -> Result<Vec<Procedure>> {
    let mut procedures = Vec::new();
    for entry in TABLES.into_iter().flat_map(entries) {
        procedures.extend(parse_entry("MPI_", &entry).with_context(|| format!("in `{entry}`"))?);
    }
    Ok(procedures)
}

/// The extensions that an interface has.
pub fn extensions(interface: Interface) -> Result<Vec<Procedure>> {
    let (standard, mut extensions) = (procedures()?, Vec::new());
    let (mut is_wanted, mut flags) = (false, String::new());
    for entry in entries(include_str!("../table/extensions.txt")) {
        if let Some((names, rest)) = entry.strip_prefix('[').and_then(|it| it.split_once(']')) {
            let interfaces = names.split(' ').map(Interface::named).collect::<Result<Vec<_>>>()?;
            (is_wanted, flags) = (interfaces.contains(&interface), rest.into());
        } else if is_wanted {
            let extension = parse_extension(&format!("{entry}{flags}"), &standard);
            extensions.push(extension.with_context(|| format!("in `{entry}`"))?);
        }
    }
    Ok(extensions)
}

fn entries(table: &str) -> Vec<String> {
    let table = table.replace("\n    ", " ");
    let lines = table.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(String::from).collect()
}

fn parse_extension(entry: &str, standard: &[Procedure]) -> Result<Procedure> {
    let (prefix, entry) = entry.split_at(entry.find('_').context("the name has no prefix")? + 1);
    let mut extension = parse_entry(prefix, entry)?.swap_remove(0);
    if extension.synonym {
        extension.parameters = extension.shares_body_of(standard)?.parameters.clone();
    }
    Ok(extension)
}

fn parse_entry(prefix: &str, entry: &str) -> Result<Vec<Procedure>> {
    let (name, rest) = entry.split_once('(').context("no parameter list")?;
    let (parameters, flags) = rest.split_once(')').context("the parameter list does not end")?;
    let mut procedure = Procedure {
        prefix: prefix.into(),
        name: name.into(),
        parameters: parse_parameters(parameters)?,
        ..Procedure::default()
    };
    procedure.anytime = procedure.is_tool();
    procedure.c_only = procedure.is_tool();

    let mut words = flags.split_whitespace();
    while let Some(word) = words.next() {
        match word {
            "->" => procedure.returns = Some(parse_kind(words.next().unwrap_or_default())?),
            "=" => procedure.alias_of = Some(words.next().context("no name after =")?.into()),
            "anytime" => procedure.anytime = true,
            "hot" => procedure.hot = true,
            "brief" => (procedure.hot, procedure.brief) = (true, true),
            "initialises" => procedure.initialises = true,
            "twin" => procedure.takes_twin = true,
            "interface" => procedure.takes_interface = true,
            "file_errors" => procedure.file_errors = true,
            "conversion" => procedure.conversion = true,
            "c_only" => procedure.c_only = true,
            "no_f08" => procedure.no_f08 = true,
            "synonym" => procedure.synonym = true,
            "unsupported" => (procedure.unsupported, procedure.anytime) = (true, true),
            "collective" => procedure.collective = true,
            _ => bail!("unknown flag `{word}`"),
        }
    }
    check_lengths(&procedure)?;
    if !procedure.collective {
        return Ok(vec![procedure]);
    }
    let nonblocking = variant(&procedure, format!("I{}", name.to_lowercase()), "out request")?;
    let persistent = variant(&procedure, format!("{name}_init"), "optional info, out request")?;
    Ok(vec![procedure, nonblocking, persistent])
}

fn variant(blocking: &Procedure, name: String, more_parameters: &str) -> Result<Procedure> {
    let mut variant = Procedure { name, hot: false, ..blocking.clone() };
    variant.parameters.extend(parse_parameters(more_parameters)?);
    Ok(variant)
}

fn check_lengths(procedure: &Procedure) -> Result<()> {
    for parameter in &procedure.parameters {
        let names = match &parameter.length {
            Length::Of(name) => vec![name],
            Length::Prefix { used, capacity } => vec![used, capacity],
            _ => continue,
        };
        for name in names {
            ensure!(procedure.parameter(name).is_some(), "the length `{name}` is no parameter");
        }
    }
    Ok(())
}

fn parse_parameters(list: &str) -> Result<Vec<Parameter>> {
    list.split_terminator(',').map(parse_parameter).collect()
}

fn parse_parameter(text: &str) -> Result<Parameter> {
    let (text, length) = match text.split_once('[') {
        Some((text, length)) => (text, parse_length(length.trim_end_matches(']'))),
        None => (text, Length::Scalar),
    };
    let (words, kind) = text.split_once(':').unwrap_or((text, ""));
    let mut words = words.split_whitespace();
    let name = words.next_back().context("a parameter has no name")?;
    let mut parameter = Parameter {
        name: name.into(),
        kind: parse_kind(if kind.is_empty() { name } else { kind.trim() })?,
        direction: Direction::In,
        length,
        optional: false,
        unresolved: false,
        outline: false,
        untouched: false,
        later: false,
        root_only: false,
        large_only: false,
    };
    for word in words {
        match word {
            "ref" => parameter.direction = Direction::Ref,
            "out" => parameter.direction = Direction::Out,
            "inout" => parameter.direction = Direction::InOut,
            "set" => parameter.direction = Direction::Set,
            "optional" => parameter.optional = true,
            "unresolved" => parameter.unresolved = true,
            "outline" => parameter.outline = true,
            "untouched" => parameter.untouched = true,
            "later" => parameter.later = true,
            "root" => parameter.root_only = true,
            "large" => parameter.large_only = true,
            _ => bail!("unknown qualifier `{word}`"),
        }
    }
    Ok(parameter)
}

fn parse_length(text: &str) -> Length {
    match text.split_once(" of ") {
        Some((used, capacity)) => Length::Prefix { used: used.into(), capacity: capacity.into() },
        None if text == "*" => Length::Unknown,
        None if text.starts_with("MAX_") => Length::Limit(text.into()),
        None => Length::Of(text.into()),
    }
}

fn parse_kind(name: &str) -> Result<Kind> {
    Kind::named(name).with_context(|| format!("unknown kind `{name}`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_collective_brings_its_nonblocking_and_persistent_forms() -> Result<()> {
        let forms = parse_entry("MPI_", "Barrier(comm) collective hot")?;
        let shapes: Vec<_> = forms
            .iter()
            .map(|form| (form.name.as_str(), form.parameters.len(), form.hot))
            .collect();
        assert_eq!(
            shapes,
            [("Barrier", 1, true), ("Ibarrier", 2, false), ("Barrier_init", 3, false)]
        );
        Ok(())
    }

    #[test]
    fn mistakes_are_named() {
        for (entry, complaint) in [
            ("Send(buf: bufer)", "unknown kind `bufer`"),
            ("Send(ouy comm)", "unknown qualifier `ouy`"),
            ("Send(comm) warm", "unknown flag `warm`"),
            ("Send(ranks: int[n])", "the length `n` is no parameter"),
        ] {
            assert_eq!(
                parse_entry("MPI_", entry).map_err(|error| error.to_string()).err().as_deref(),
                Some(complaint)
            );
        }
    }

    #[test]
    fn every_alias_has_the_signature_of_the_body_it_shares() -> Result<()> {
        let procedures = procedures()?;
        for alias in procedures.iter().filter(|procedure| procedure.alias_of.is_some()) {
            let owner = alias.shares_body_of(&procedures)?;
            assert_eq!(crate::body::types(alias), crate::body::types(owner), "{}", alias.name);
        }
        Ok(())
    }
}
