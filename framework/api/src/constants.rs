//! Reads a table of constants: ours, or another binary interface's.

use anyhow::{Context, Result};

use crate::Interface;

#[derive(Clone, Debug)]
pub struct Constants(Vec<Constant>);

#[derive(Clone, Debug)]
pub struct Constant {
    /// The kind of parameter that takes it.
    pub section: String,
    /// The name without `MPI_`.
    pub name: String,
    pub value: i64,
    /// The object whose address it is in C, in an interface where handles are addresses.
    pub symbol: Option<String>,
}

impl Constants {
    /// The constants of the standard ABI.
    pub fn standard() -> Result<Self> {
        Self::parse(include_str!("../table/constants.txt"))
    }

    /// The constants as the core has them: `tessera_arguments` negates one.
    pub(crate) fn of_core() -> Result<Self> {
        let mut constants = Self::standard()?;
        for constant in constants.0.iter_mut().filter(|constant| constant.section == "darg") {
            constant.value = -constant.value;
        }
        Ok(constants)
    }

    /// Those whose names begin with `MPIX_`.
    pub(crate) fn of_extensions(interface: Interface) -> Result<Self> {
        let lines = include_str!("../table/constants-extensions.txt").lines();
        let constant = |line: &str| {
            let words: Vec<_> = line.split(' ').collect();
            let value = words.get(2 + interface as usize).and_then(|value| number(value));
            let value = value.with_context(|| format!("in `{line}`"))?;
            Ok(Constant { section: words[1].into(), name: words[0].into(), value, symbol: None })
        };
        lines.filter(|line| !line.starts_with('#')).map(constant).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn with_extensions(mut self, interface: Interface) -> Result<Self> {
        self.0.extend(Self::of_extensions(interface)?.0);
        Ok(self)
    }

    /// Reads `[section]` lines, each followed by `NAME value [symbol]` lines.
    pub fn parse(table: &str) -> Result<Self> {
        let mut constants = Vec::new();
        let mut section = "";
        for line in table.lines().filter(|line| !line.starts_with('#')) {
            let mut words = line.split_whitespace();
            match words.next() {
                Some(word) if word.starts_with('[') => section = word.trim_matches(['[', ']']),
                Some(name) => constants.push(Constant {
                    section: section.into(),
                    name: name.into(),
                    value: words.next().and_then(number).with_context(|| format!("in `{line}`"))?,
                    symbol: words.next().map(String::from),
                }),
                None => {}
            }
        }
        Ok(Self(constants))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Constant> {
        self.0.iter()
    }

    pub fn section<'a>(&'a self, section: &'a str) -> impl Iterator<Item = &'a Constant> {
        self.iter().filter(move |constant| constant.section == section)
    }

    pub fn value(&self, name: &str) -> Option<i64> {
        self.iter().find(|constant| constant.name == name).map(|constant| constant.value)
    }
}

fn number(text: &str) -> Option<i64> {
    match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    }
}
