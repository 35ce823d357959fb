//! The actions of a time-independent trace, as SimGrid 3.32 writes them. Sizes become bytes.

use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use tessera_mpi::raw::{
    MPI_ANY_SOURCE as ANY_SOURCE, MPI_ANY_TAG as ANY_TAG, MPI_PROC_NULL as PROC_NULL,
};

/// SimGrid's `MPI_PROC_NULL`. Its other negative ranks stand for any source.
const TRACED_PROC_NULL: i32 = -666;

/// The size of each datatype, by SimGrid's number for it.
const TYPE_SIZES: [u8; 60] = [
    8, 4, 1, 2, 8, 4, 1, 8, 1, 1, 2, 4, 8, 8, 16, 4, 1, 1, 2, 4, 8, 1, 2, 4, 8, 8, 16, 32, 8, 8, 8,
    16, 16, 8, 8, 8, 16, 16, 4, 4, 8, 16, 8, 16, 16, 4, 2, 4, 8, 16, 32, 1, 8, 16, 32, 0, 0, 1, 8,
    8,
];

#[derive(Debug, PartialEq)]
pub enum Action {
    Nothing,
    Compute {
        flops: f64,
    },
    Sleep {
        seconds: f64,
    },
    Send {
        route: Route,
        bytes: usize,
        mode: Mode,
    },
    /// With no size, that of whatever comes.
    Receive {
        route: Route,
        bytes: Option<usize>,
        is_blocking: bool,
    },
    Exchange {
        send: Route,
        sent: usize,
        receive: Route,
        room: usize,
    },
    Wait(Route),
    Test(Route),
    WaitAll,
    /// The operations are those of a reduction.
    Collective {
        collective: Collective,
        flops: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Route {
    pub source: i32,
    pub destination: i32,
    pub tag: i32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    Blocking,
    Nonblocking,
    Synchronous,
    NonblockingSynchronous,
}

/// Some elements of `width` bytes. Reductions keep them apart, as algorithms split by element.
#[derive(Clone, Debug, PartialEq)]
pub struct Elements {
    pub counts: Vec<usize>,
    pub width: usize,
}

#[derive(Debug, PartialEq)]
pub enum Collective {
    Barrier,
    Bcast { bytes: usize, root: i32 },
    Gather { bytes: usize, root: i32 },
    Scatter { bytes: usize, root: i32 },
    Allgather { bytes: usize },
    Alltoall { bytes: usize },
    Gatherv { own: usize, all: Vec<usize>, root: i32 },
    Scatterv { own: usize, all: Vec<usize>, root: i32 },
    Allgatherv { all: Vec<usize> },
    Alltoallv { sent: Vec<usize>, received: Vec<usize> },
    Reduce { elements: Elements, root: i32 },
    Allreduce(Elements),
    Scan(Elements),
    Exscan(Elements),
    ReduceScatter(Elements),
}

impl Route {
    /// Whether it leads to or from `MPI_PROC_NULL`, so that nothing is sent.
    pub fn is_null(self) -> bool {
        [self.source, self.destination].contains(&PROC_NULL)
    }

    /// Whether a receive on this route could match a message on `other`.
    pub fn accepts(self, other: Self) -> bool {
        [ANY_SOURCE, other.source].contains(&self.source)
            && [ANY_TAG, other.tag].contains(&self.tag)
            && self.destination == other.destination
    }
}

pub struct Parser {
    rank: i32,
    size: usize,
    /// The size of an element where a line names no datatype.
    usual_width: usize,
}

/// What follows an action's name.
struct Arguments<'a> {
    parser: &'a Parser,
    words: std::slice::Iter<'a, &'a str>,
}

impl Parser {
    pub fn new(rank: u32, size: u32) -> Self {
        Self { rank: rank as i32, size: size as usize, usual_width: 1 }
    }

    /// Reads a line, less its rank.
    pub fn parse(&mut self, line: &str) -> Result<Action> {
        let words: Vec<&str> = line.split_whitespace().collect();
        let (name, words) = words.split_first().context("the action is missing")?;
        if *name == "init" && !words.is_empty() {
            self.usual_width = size_of::<f64>();
        }
        let action =
            Arguments { parser: self, words: words.iter() }.action(&name.to_ascii_lowercase());
        action.with_context(|| name.to_string())
    }
}

impl Arguments<'_> {
    fn action(&mut self, name: &str) -> Result<Action> {
        let own = self.parser.rank;
        Ok(match name {
            "init" | "finalize" | "comm_size" | "comm_split" | "comm_dup" | "location" => {
                Action::Nothing
            }
            "compute" => Action::Compute { flops: self.amount()? },
            "sleep" => Action::Sleep { seconds: self.amount()? },
            "send" | "bsend" => self.send(Mode::Blocking)?,
            "isend" | "ibsend" => self.send(Mode::Nonblocking)?,
            "ssend" => self.send(Mode::Synchronous)?,
            "issend" => self.send(Mode::NonblockingSynchronous)?,
            "recv" | "irecv" => {
                let route = Route { source: self.source()?, destination: own, tag: self.tag()? };
                let is_unknown =
                    self.words.as_slice().first().is_some_and(|it| it.starts_with('-'));
                let bytes = if is_unknown { None } else { Some(self.bytes()?) };
                Action::Receive { route, bytes, is_blocking: name == "recv" }
            }
            "sendrecv" => {
                let (sent, destination) = (self.count()?, self.destination()?);
                let (room, source) = (self.count()?, self.source()?);
                let (sent, room) = (scale(sent, self.width()?)?, scale(room, self.width()?)?);
                // The line has no tags, so either end may meet a plain send or receive.
                let send = Route { source: own, destination, tag: 0 };
                Action::Exchange {
                    send,
                    sent,
                    receive: Route { source, destination: own, tag: ANY_TAG },
                    room,
                }
            }
            "wait" => Action::Wait(self.route()?),
            "test" => Action::Test(self.route()?),
            "waitall" => Action::WaitAll,
            "reduce" | "allreduce" | "scan" | "exscan" | "reducescatter" => self.reduction(name)?,
            _ => Action::Collective { collective: self.movement(name)?, flops: 0.0 },
        })
    }

    fn send(&mut self, mode: Mode) -> Result<Action> {
        let route =
            Route { source: self.parser.rank, destination: self.destination()?, tag: self.tag()? };
        ensure!(route.tag != ANY_TAG, "a send's tag cannot be negative");
        Ok(Action::Send { route, bytes: self.bytes()?, mode })
    }

    fn reduction(&mut self, name: &str) -> Result<Action> {
        let counts = if name == "reducescatter" { self.counts()? } else { vec![self.count()?] };
        let flops = self.amount()?;
        let root = if name == "reduce" { self.root()? } else { 0 };
        // The widest integer that there is stands in for wider types.
        let size = self.width()?;
        let width = size.clamp(1, size_of::<u64>());
        let elements = Elements { counts: scale_all(counts, size / width)?, width };
        let collective = match name {
            "reduce" => Collective::Reduce { elements, root },
            "allreduce" => Collective::Allreduce(elements),
            "scan" => Collective::Scan(elements),
            "exscan" => Collective::Exscan(elements),
            _ => Collective::ReduceScatter(elements),
        };
        Ok(Action::Collective { collective, flops })
    }

    fn movement(&mut self, name: &str) -> Result<Collective> {
        Ok(match name {
            "barrier" => Collective::Barrier,
            "bcast" => {
                let (count, root) = (self.count()?, self.root()?);
                Collective::Bcast { bytes: scale(count, self.width()?)?, root }
            }
            "gather" | "scatter" | "allgather" | "alltoall" => self.equal_blocks(name)?,
            "gatherv" => {
                let (own, all, root) = (self.count()?, self.counts()?, self.root()?);
                Collective::Gatherv {
                    own: scale(own, self.width()?)?,
                    all: scale_all(all, self.width()?)?,
                    root,
                }
            }
            "scatterv" => {
                let (all, own, root) = (self.counts()?, self.count()?, self.root()?);
                Collective::Scatterv {
                    all: scale_all(all, self.width()?)?,
                    own: scale(own, self.width()?)?,
                    root,
                }
            }
            "allgatherv" => {
                let (_own, all, _own_width) = (self.count()?, self.counts()?, self.width()?);
                Collective::Allgatherv { all: scale_all(all, self.width()?)? }
            }
            "alltoallv" => {
                let (_, sent, _, received) =
                    (self.count()?, self.counts()?, self.count()?, self.counts()?);
                let sent = scale_all(sent, self.width()?)?;
                Collective::Alltoallv { sent, received: scale_all(received, self.width()?)? }
            }
            _ => bail!("this action cannot be replayed"),
        })
    }

    fn equal_blocks(&mut self, name: &str) -> Result<Collective> {
        let has_root = matches!(name, "gather" | "scatter");
        // SimGrid leaves out a receive count of zero, and never leaves out the datatypes.
        let lacks_count = self.words.len() == 3 + usize::from(has_root);
        let (sent, received) = (self.count()?, if lacks_count { 0 } else { self.count()? });
        let root = if has_root { self.root()? } else { 0 };
        let (sent, received) = (scale(sent, self.width()?)?, scale(received, self.width()?)?);
        let is_root = root == self.parser.rank;
        Ok(match name {
            "gather" => Collective::Gather { bytes: if is_root { received } else { sent }, root },
            "scatter" => Collective::Scatter { bytes: if is_root { sent } else { received }, root },
            "allgather" => Collective::Allgather { bytes: received },
            _ => Collective::Alltoall { bytes: received },
        })
    }

    fn next<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let word = self.words.next().with_context(|| format!("{what} is missing"))?;
        word.parse().ok().with_context(|| format!("`{word}` is not {what}"))
    }

    fn amount(&mut self) -> Result<f64> {
        let amount: f64 = self.next("an amount")?;
        ensure!(amount >= 0.0 && amount.is_finite(), "{amount} is not an amount");
        Ok(amount)
    }

    /// Counts may be written as `1e6`.
    fn count(&mut self) -> Result<usize> {
        let count: f64 = self.next("a count")?;
        ensure!(count >= 0.0 && count.fract() == 0.0, "{count} is not a count");
        Ok(count as usize)
    }

    fn counts(&mut self) -> Result<Vec<usize>> {
        (0..self.parser.size).map(|_| self.count()).collect()
    }

    fn bytes(&mut self) -> Result<usize> {
        scale(self.count()?, self.width()?)
    }

    fn width(&mut self) -> Result<usize> {
        if self.words.len() == 0 {
            return Ok(self.parser.usual_width);
        }
        match self.next::<i64>("a datatype's number")? {
            -1 => bail!(
                "the trace does not give the size of a derived datatype; \
                 make it with Tessera's smpirun"
            ),
            number => {
                let size = usize::try_from(number).ok().and_then(|number| TYPE_SIZES.get(number));
                Ok(usize::from(*size.with_context(|| format!("there is no datatype {number}"))?))
            }
        }
    }

    fn any_rank(&mut self) -> Result<i32> {
        let (rank, size) = (self.next::<i32>("a rank")?, self.parser.size);
        ensure!(rank < size as i32, "there is no rank {rank} among {size}");
        Ok(rank)
    }

    fn root(&mut self) -> Result<i32> {
        let root = if self.words.len() == 0 { 0 } else { self.any_rank()? };
        ensure!(root >= 0, "{root} is not a root");
        Ok(root)
    }

    fn source(&mut self) -> Result<i32> {
        Ok(match self.any_rank()? {
            TRACED_PROC_NULL => PROC_NULL,
            rank => rank.max(ANY_SOURCE),
        })
    }

    fn destination(&mut self) -> Result<i32> {
        Ok(Some(self.any_rank()?).filter(|&rank| rank >= 0).unwrap_or(PROC_NULL))
    }

    fn tag(&mut self) -> Result<i32> {
        Ok(Some(self.next("a tag")?).filter(|&tag| tag >= 0).unwrap_or(ANY_TAG))
    }

    fn route(&mut self) -> Result<Route> {
        Ok(Route { source: self.source()?, destination: self.destination()?, tag: self.tag()? })
    }
}

fn scale(count: usize, width: usize) -> Result<usize> {
    count.checked_mul(width).filter(|&bytes| bytes <= 1 << 40).context("a block has at most 1 TiB")
}

fn scale_all(counts: Vec<usize>, width: usize) -> Result<Vec<usize>> {
    counts.into_iter().map(|count| scale(count, width)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Action> {
        Parser::new(1, 2).parse(line)
    }

    #[test]
    fn counts_become_bytes() {
        let route = Route { source: ANY_SOURCE, destination: 1, tag: ANY_TAG };
        let receive = Action::Receive { route, bytes: Some(4000), is_blocking: false };
        assert_eq!(parse("irecv -555 -444\t1e3 1").unwrap(), receive);
        let cases = [
            ("gather 3 3 0 0 0", Collective::Gather { bytes: 24, root: 0 }),
            ("gather 3 0 0 0", Collective::Gather { bytes: 24, root: 0 }),
            ("scatterv 1 2 2 0 1 1", Collective::Scatterv { own: 8, all: vec![4, 8], root: 0 }),
            ("allreduce 5 0 26", Collective::Allreduce(Elements { counts: vec![10], width: 8 })),
        ];
        for (line, collective) in cases {
            assert_eq!(parse(line).unwrap(), Action::Collective { collective, flops: 0.0 });
        }
    }

    #[test]
    fn a_bad_line_names_its_fault() {
        let cases = [
            ("send 2 0 1", "send: there is no rank 2 among 2"),
            ("send 0 0", "send: a count is missing"),
            ("bcast 1e30", "bcast: a block has at most 1 TiB"),
            ("compute lots", "compute: `lots` is not an amount"),
            ("waitAny 2", "waitAny: this action cannot be replayed"),
        ];
        for (line, expected) in cases {
            assert_eq!(format!("{:#}", parse(line).unwrap_err()), expected);
        }
    }
}
