//! Replays a time-independent trace: an ordinary MPI program that does what the lines say.

mod action;
mod collective;
mod player;
mod shortcuts;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use tessera_mpi::Communicator;

use crate::text_file::Lines;
use action::{Action, Parser};
use player::Player;
use shortcuts::Shortcuts;

/// The files of a trace: one for each rank, or one for all.
pub struct Trace(Vec<PathBuf>);

impl Trace {
    /// `path` holds the actions, or else lists the files that do.
    pub fn open(path: &Path) -> Result<Self> {
        let first =
            Lines::open(path)?.next()?.with_context(|| format!("{} is empty", path.display()))?;
        if first
            .split_once(char::is_whitespace)
            .is_some_and(|(rank, _)| rank.parse::<u32>().is_ok())
        {
            return Ok(Self(vec![path.into()]));
        }
        // SimGrid lists them from the folder of the run, which may since have been left or moved.
        let mut files = Vec::new();
        Lines::open(path)?.for_each(|line| {
            let listed = Path::new(line);
            let in_own_folder = listed.iter().skip(listed.iter().count().saturating_sub(2));
            let candidates = [
                path.with_file_name(PathBuf::from_iter(in_own_folder)),
                listed.into(),
                path.with_file_name(listed),
            ];
            let file = candidates.into_iter().find(|file| file.is_file());
            files.push(file.with_context(|| format!("there is no file {line}"))?);
            Ok(())
        })?;
        files.dedup();
        Ok(Self(files))
    }

    pub fn ranks(&self) -> Result<u32> {
        let [shared] = &self.0[..] else { return Ok(self.0.len() as u32) };
        let mut last = 0;
        Lines::open(shared)?.for_each(|line| {
            last = last.max(split(line)?.0);
            Ok(())
        })?;
        Ok(last.saturating_add(1))
    }
}

/// Plays this process's rank.
pub fn run(path: &Path, computes: bool) -> Result<()> {
    let (trace, shortcuts) = (Trace::open(path)?, Shortcuts::open()?);
    tessera_mpi::run(|world| match play(&trace, Player::new(world, shortcuts, computes), world) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            crate::say(format_args!("{error:#}"));
            ExitCode::FAILURE
        }
    });
    Ok(())
}

fn play(Trace(files): &Trace, mut player: Player, world: &Communicator) -> Result<()> {
    let rank = world.rank() as u32;
    let mut parser = Parser::new(rank, world.size() as u32);
    Lines::open(&files[rank as usize % files.len()])?.for_each(|line| {
        let (whose, rest) = split(line)?;
        ensure!(
            whose == rank || files.len() == 1,
            "the file of rank {rank} has a line of rank {whose}"
        );
        if whose == rank { player.play(parser.parse(rest)?) } else { Ok(()) }
    })?;
    player.play(Action::WaitAll)
}

fn split(line: &str) -> Result<(u32, &str)> {
    let parts = line.split_once(char::is_whitespace);
    let parts = parts.and_then(|(rank, rest)| Some((rank.parse().ok()?, rest)));
    parts.context("a line of a trace is a rank, an action and its arguments")
}
