//! The values of `--map-by`, `--bind-to` and their kin.

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Error, Result, bail, ensure};
use rustix::thread::CpuSet;
use serde::{Deserialize, Serialize};

/// How an agent divides its host's processors among ranks.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Binding {
    /// If `None`, ranks that fit get equal shares of the cores, and others are not bound.
    pub to: Option<BindTo>,
    /// Consecutive ranks take turns among the parts at this level.
    pub across: Option<Level>,
    pub cores_per_rank: Option<u32>,
    pub threads_are_cores: bool,
    pub processors: Option<CpuList>,
    pub report: bool,
}

/// A kind of part of a host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Level {
    Thread,
    Core,
    Cache,
    Numa,
    Socket,
}

impl Level {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "hwthread" => Self::Thread,
            "core" => Self::Core,
            "l3cache" => Self::Cache,
            "numa" => Self::Numa,
            "socket" | "package" => Self::Socket,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BindTo {
    Nothing,
    Each(Level),
}

impl FromStr for BindTo {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        let name = text.trim_end_matches(":overload-allowed").trim_end_matches(":if-supported");
        if name == "none" {
            return Ok(Self::Nothing);
        }
        Level::named(name)
            .map(Self::Each)
            .context("use none, hwthread, core, l3cache, numa or socket")
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MapBy {
    /// Whether consecutive ranks go to different hosts.
    pub node: bool,
    pub ranks_per_host: Option<u32>,
    pub across: Option<Level>,
    pub cores_per_rank: Option<u32>,
    pub threads_are_cores: bool,
}

impl FromStr for MapBy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let text = text.to_ascii_lowercase();
        let positive = |text: &str| {
            let number = text.parse().ok().filter(|number| (1..=super::MAX_RANKS).contains(number));
            number.with_context(|| format!("`{text}` is not a count"))
        };
        let mut policy = Self::default();
        let mut words = text.split([':', ',']);
        while let Some(word) = words.next() {
            match word {
                "" | "slot" | "core" | "oversubscribe" => {}
                "node" => policy.node = true,
                "hwthread" | "hwtcpus" => policy.threads_are_cores = true,
                "ppr" => {
                    policy.ranks_per_host = Some(positive(words.next().unwrap_or_default())?);
                    ensure!(words.next() == Some("node"), "ppr takes the form ppr:N:node");
                }
                _ => match (word.strip_prefix("pe="), Level::named(word)) {
                    (Some(count), _) => policy.cores_per_rank = Some(positive(count)?),
                    (None, Some(level)) => policy.across = Some(level),
                    (None, None) => bail!("use slot, core, node, socket, numa, ppr:N:node or PE=N"),
                },
            }
        }
        Ok(policy)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum RankBy {
    #[value(aliases = ["core", "fill"])]
    Slot,
    Node,
}

/// Processors in the kernel's notation: `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CpuList(pub Vec<usize>);

impl FromStr for CpuList {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut processors = Vec::new();
        for range in text.trim().split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let (first, last): (usize, usize) = (first.parse()?, last.parse()?);
            ensure!(
                first <= last && last < CpuSet::MAX_CPU,
                "`{range}` is not a range of processors"
            );
            processors.extend(first..=last);
        }
        Ok(Self(processors))
    }
}

impl fmt::Display for CpuList {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let range = |run: &[usize]| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        };
        let ranges: Vec<String> = self.0.chunk_by(|a, b| a + 1 == *b).map(range).collect();
        out.write_str(&ranges.join(","))
    }
}

#[derive(Clone, Copy, Debug)]
pub struct InputRank(pub Option<u32>);

impl FromStr for InputRank {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self((text != "none").then(|| text.parse()).transpose().context("use a rank or none")?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mapping_policies_take_modifiers() {
        let policy: MapBy = "ppr:2:node:PE=4:OVERSUBSCRIBE".parse().unwrap();
        let expected =
            MapBy { ranks_per_host: Some(2), cores_per_rank: Some(4), ..MapBy::default() };
        assert_eq!(policy, expected);
        assert_eq!("package".parse::<MapBy>().unwrap().across, Some(Level::Socket));
        assert!("slot:PE=0".parse::<MapBy>().is_err());
    }

    #[test]
    fn processor_lists_keep_the_kernels_notation() {
        let list: CpuList = "0-2,5,7-8\n".parse().unwrap();
        assert_eq!(list.0, [0, 1, 2, 5, 7, 8]);
        assert_eq!(list.to_string(), "0-2,5,7-8");
        assert!("0-99999999999".parse::<CpuList>().is_err());
    }
}
