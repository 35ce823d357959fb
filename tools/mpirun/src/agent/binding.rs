//! Divides a host's processors among its ranks.

use anyhow::{Result, ensure};

use super::topology;
use crate::options::{BindTo, Binding, CpuList, Level};

pub struct Assignment {
    /// What the ranks have between them.
    pub shared: CpuList,
    /// By local rank. Empty if ranks are not bound.
    own: Vec<CpuList>,
}

impl Assignment {
    pub fn is_bound(&self) -> bool {
        !self.own.is_empty()
    }

    pub fn of(&self, local_rank: usize) -> &CpuList {
        self.own.get(local_rank).unwrap_or(&self.shared)
    }
}

pub fn assign(binding: &Binding, ranks: usize) -> Result<Assignment> {
    let mut shared = topology::allowed_processors();
    if let Some(chosen) = &binding.processors {
        ensure!(
            chosen.0.iter().all(|processor| shared.0.contains(processor)),
            "--cpu-set names processors {chosen}, but only {shared} may be used"
        );
        shared.0.retain(|processor| chosen.0.contains(processor));
    }
    let own = divide(binding, ranks, shared.0.len(), |level| topology::parts(&shared, level))?;
    Ok(Assignment { shared, own })
}

fn divide(
    binding: &Binding,
    ranks: usize,
    processors: usize,
    parts: impl Fn(Level) -> Vec<CpuList>,
) -> Result<Vec<CpuList>> {
    let is_default = binding.to.is_none() && binding.cores_per_rank.is_none();
    if binding.to == Some(BindTo::Nothing) || (is_default && (ranks == 1 || ranks > processors)) {
        return Ok(Vec::new());
    }
    let mut units = parts(Level::Core);
    let wants_threads =
        binding.threads_are_cores || binding.to == Some(BindTo::Each(Level::Thread));
    if wants_threads || (is_default && ranks > units.len()) {
        units =
            units.iter().flat_map(|core| &core.0).map(|&thread| CpuList(vec![thread])).collect();
    }
    // Processors are not always numbered socket by socket.
    let sockets = parts(Level::Socket);
    units.sort_by_key(|unit| position(&sockets, unit));

    let mut shares: Vec<CpuList> = if is_default {
        let boundary = |rank| rank * units.len() / ranks;
        (0..ranks).map(|rank| union(&units[boundary(rank)..boundary(rank + 1)])).collect()
    } else {
        let width = binding.cores_per_rank.unwrap_or(1) as usize;
        ensure!(width <= units.len(), "PE={width} asks for more than its {} cores", units.len());
        units.chunks_exact(width).map(union).collect()
    };
    if let Some(level) = binding.across {
        shares = take_turns(shares, &parts(level));
    }
    if let Some(BindTo::Each(level @ (Level::Cache | Level::Numa | Level::Socket))) = binding.to {
        let wholes = parts(level);
        shares = shares.iter().map(|share| wholes[position(&wholes, share)].clone()).collect();
    }
    Ok(shares.into_iter().cycle().take(ranks).collect())
}

/// Reorders `shares` so that consecutive ones lie in different `wholes`.
fn take_turns(shares: Vec<CpuList>, wholes: &[CpuList]) -> Vec<CpuList> {
    let mut taken = vec![0; wholes.len()];
    let with_turn = |share: CpuList| {
        let turn = &mut taken[position(wholes, &share)];
        *turn += 1;
        (*turn, share)
    };
    let mut turns: Vec<(u32, CpuList)> = shares.into_iter().map(with_turn).collect();
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().map(|(_, share)| share).collect()
}

/// Which of `wholes` a part begins in.
fn position(wholes: &[CpuList], part: &CpuList) -> usize {
    wholes.iter().position(|whole| whole.0.contains(&part.0[0])).unwrap_or(0)
}

fn union(parts: &[CpuList]) -> CpuList {
    let mut processors: Vec<usize> = parts.iter().flat_map(|part| part.0.clone()).collect();
    processors.sort_unstable();
    CpuList(processors)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// On two sockets of two cores of two threads, numbered across the sockets.
    fn bind(binding: Binding, ranks: usize) -> String {
        let parts = |level| {
            let lists = if level == Level::Core { "0,4 1,5 2,6 3,7" } else { "0,2,4,6 1,3,5,7" };
            lists.split(' ').map(|list| list.parse().unwrap()).collect()
        };
        let shares = divide(&binding, ranks, 8, parts).unwrap();
        shares.iter().map(CpuList::to_string).collect::<Vec<_>>().join(" ")
    }

    fn to(level: Level) -> Binding {
        Binding { to: Some(BindTo::Each(level)), ..Binding::default() }
    }

    #[test]
    fn ranks_that_fit_share_out_the_cores() {
        assert_eq!(bind(Binding::default(), 2), "0,2,4,6 1,3,5,7");
        assert_eq!(bind(Binding::default(), 4), "0,4 2,6 1,5 3,7");
        assert_eq!(bind(Binding::default(), 8), "0 4 2 6 1 5 3 7");
        assert_eq!(bind(Binding::default(), 9), "");
    }

    #[test]
    fn a_named_level_is_obeyed_even_when_crowded() {
        assert_eq!(bind(to(Level::Core), 5), "0,4 2,6 1,5 3,7 0,4");
        assert_eq!(bind(to(Level::Thread), 2), "0 4");
        assert_eq!(bind(to(Level::Socket), 3), "0,2,4,6 0,2,4,6 1,3,5,7");
    }

    #[test]
    fn mapping_sets_order_and_width() {
        assert_eq!(
            bind(Binding { across: Some(Level::Socket), ..to(Level::Core) }, 3),
            "0,4 1,5 2,6"
        );
        assert_eq!(bind(Binding { cores_per_rank: Some(2), ..to(Level::Thread) }, 2), "0,4 2,6");
    }
}
