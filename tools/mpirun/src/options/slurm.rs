//! The hosts of the Slurm allocation that the launcher runs in.

use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::HostEntry;

pub fn is_in_allocation() -> bool {
    std::env::var_os("SLURM_JOB_NODELIST").is_some()
}

/// None outside an allocation.
pub fn allocation() -> Result<Vec<HostEntry>> {
    let Ok(list) = std::env::var("SLURM_JOB_NODELIST") else { return Ok(Vec::new()) };
    let names = if list.contains('[') { expand(&list)? } else { list.replace(',', "\n") };
    let counts = std::env::var("SLURM_TASKS_PER_NODE").unwrap_or_default();
    let mut slots = slots(&counts);
    Ok(names
        .lines()
        .map(|name| HostEntry {
            name: name.into(),
            slots: slots.next(),
            max_slots: None,
            binding: None,
        })
        .collect())
}

/// Has Slurm spell out a list such as `node[08-11]`, one name to a line.
fn expand(list: &str) -> Result<String> {
    let output = Command::new("scontrol").args(["show", "hostnames", list]).output();
    let output = output.context("cannot run scontrol, to list the allocation's hosts")?;
    ensure!(output.status.success(), "scontrol cannot list the hosts in {list}");
    Ok(String::from_utf8(output.stdout)?)
}

/// Reads counts such as `2(x3),1`.
fn slots(counts: &str) -> impl Iterator<Item = u32> {
    let run = |text: &str| {
        let (slots, hosts) = text.trim_end_matches(')').split_once("(x").unwrap_or((text, "1"));
        Some(std::iter::repeat_n(
            slots.parse().ok().filter(|&slots| slots > 0)?,
            hosts.parse().ok()?,
        ))
    };
    counts.split(',').map_while(run).flatten()
}

#[cfg(test)]
mod tests {
    #[test]
    fn counts_repeat() {
        assert_eq!(super::slots("2(x3),1").collect::<Vec<_>>(), [2, 2, 2, 1]);
    }
}
