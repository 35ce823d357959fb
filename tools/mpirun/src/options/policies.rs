//! The values of `--map-by`, `--bind-to` and their kin.

use std::fmt;
use std::path::PathBuf;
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
    /// So many ranks lie in each part at this level.
    pub ranks_per_part: Option<(u32, Level)>,
    /// If there are any, the host's ranks take these in turn, whatever the other fields say.
    pub pins: Vec<Pin>,
    pub cores_per_rank: Option<u32>,
    pub threads_are_cores: bool,
    pub processors: Option<CpuList>,
    pub report: bool,
}

/// Where the user has put one rank.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Pin {
    Anywhere,
    /// As the kernel numbers them.
    Processors(CpuList),
    Cores(Vec<CoreChoice>),
}

/// Cores and sockets by their places among those that may be used. `None` stands for all.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum CoreChoice {
    OfHost(Option<CpuList>),
    OfSockets { sockets: Option<CpuList>, cores: Option<CpuList> },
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

/// The value of `--bind-to`, or of `binding=` in a hostfile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BindRequest {
    To(BindTo),
    /// Hydra's `core:2`.
    Several(Level, u32),
    /// Hydra's `user:0+2,1`.
    Listed(Vec<Pin>),
}

impl FromStr for BindRequest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORMS: &str = "use none, hwthread, core, core:N, l3cache, numa, socket or user:0+1,2";
        let text = text.to_ascii_lowercase();
        let text = text.trim_end_matches(":overload-allowed").trim_end_matches(":if-supported");
        let (name, detail) = text.split_once(':').unwrap_or((text, "1"));
        Ok(match (name, Level::named(name)) {
            ("none" | "machine", _) => Self::To(BindTo::Nothing),
            ("user", _) if text != name => {
                let pin = |list: &str| list.replace('+', ",").parse().map(Pin::Processors);
                Self::Listed(detail.split(',').map(pin).collect::<Result<_>>().context(FORMS)?)
            }
            (_, Some(level)) if detail == "1" => Self::To(BindTo::Each(level)),
            (_, Some(level @ (Level::Thread | Level::Core))) => {
                Self::Several(level, positive(detail)?)
            }
            _ => bail!(FORMS),
        })
    }
}

impl Binding {
    /// The same, but as `request` says.
    pub fn with(self, request: &BindRequest) -> Self {
        let unpinned = Self { pins: Vec::new(), ..self };
        match *request {
            BindRequest::To(to) => Self { to: Some(to), ..unpinned },
            BindRequest::Several(level, count) => {
                Self { to: Some(BindTo::Each(level)), cores_per_rank: Some(count), ..unpinned }
            }
            BindRequest::Listed(ref pins) => Self { pins: pins.clone(), ..unpinned },
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MapBy {
    /// Whether consecutive ranks go to different hosts.
    pub node: bool,
    pub ranks_per_host: Option<u32>,
    pub ranks_per_part: Option<(u32, Level)>,
    pub across: Option<Level>,
    pub cores_per_rank: Option<u32>,
    pub threads_are_cores: bool,
    pub rankfile: Option<PathBuf>,
}

impl FromStr for MapBy {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORMS: &str =
            "use slot, core, node, socket, numa, ppr:N:PART, rankfile:file=FILE or PE=N";
        let (mut policy, mut needs_file) = (Self::default(), false);
        let mut words = text.split([':', ',']);
        while let Some(word) = words.next() {
            let (name, value) = word.split_once('=').unwrap_or((word, ""));
            match name.to_ascii_lowercase().as_str() {
                "" | "slot" | "core" | "oversubscribe" => {}
                "node" => policy.node = true,
                "hwthread" | "hwtcpus" => policy.threads_are_cores = true,
                "pe" => policy.cores_per_rank = Some(positive(value)?),
                "rankfile" => needs_file = true,
                "file" if needs_file => policy.rankfile = Some(value.into()),
                "ppr" => {
                    let count = positive(words.next().unwrap_or_default())?;
                    match words.next().unwrap_or_default().to_ascii_lowercase().as_str() {
                        "node" => policy.ranks_per_host = Some(count),
                        part => {
                            let level = Level::named(part)
                                .context("ppr takes a count and a part, as in ppr:2:socket")?;
                            policy.ranks_per_part = Some((count, level));
                            policy.threads_are_cores |= level == Level::Thread;
                        }
                    }
                }
                other => policy.across = Some(Level::named(other).context(FORMS)?),
            }
        }
        ensure!(needs_file == policy.rankfile.is_some(), FORMS);
        Ok(policy)
    }
}

fn positive(text: &str) -> Result<u32> {
    let number = text.parse().ok().filter(|number| (1..=super::MAX_RANKS).contains(number));
    number.with_context(|| format!("`{text}` is not a count"))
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
        let policy: MapBy = "RankFile:FILE=My/Ranks".parse().unwrap();
        assert_eq!(policy.rankfile, Some("My/Ranks".into()));
        for mistake in ["slot:PE=0", "rankfile", "ppr:2", "file=a"] {
            assert!(mistake.parse::<MapBy>().is_err(), "{mistake}");
        }
    }

    #[test]
    fn bindings_are_read_in_hydras_forms_too() {
        let pins = [vec![0, 2], vec![1]].map(|list| Pin::Processors(CpuList(list)));
        assert_eq!("user:0+2,1".parse::<BindRequest>().unwrap(), BindRequest::Listed(pins.into()));
        assert_eq!("core:4".parse::<BindRequest>().unwrap(), BindRequest::Several(Level::Core, 4));
        for mistake in ["user", "user:", "core:0", "socket:2"] {
            assert!(mistake.parse::<BindRequest>().is_err(), "{mistake}");
        }
    }

    #[test]
    fn processor_lists_keep_the_kernels_notation() {
        let list: CpuList = "0-2,5,7-8\n".parse().unwrap();
        assert_eq!(list.0, [0, 1, 2, 5, 7, 8]);
        assert_eq!(list.to_string(), "0-2,5,7-8");
        assert!("0-99999999999".parse::<CpuList>().is_err());
    }
}
