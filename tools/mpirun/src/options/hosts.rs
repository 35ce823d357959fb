//! Lists of hosts: `--host a:2,b`, and hostfiles in Open MPI's and Hydra's dialects.

use anyhow::{Context, Result, bail, ensure};

use super::{BindRequest, JobOptions, MAX_RANKS, slurm, text_file};

/// One mention of a host.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HostEntry {
    /// As `ssh` takes it, perhaps with `user@`.
    pub name: String,
    pub slots: Option<u32>,
    pub max_slots: Option<u32>,
    pub binding: Option<BindRequest>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum LauncherKind {
    Ssh,
    Slurm,
}

/// What runs a command on another host.
pub enum RemoteShell {
    Ssh { program: String, arguments: Vec<String> },
    Srun,
}

/// It must not ask for a password, since the terminal is the job's.
const SSH: &str = "ssh -x -T -o BatchMode=yes";

impl JobOptions {
    /// The hosts in the hostfile, or else in Slurm's allocation, if there is either.
    pub fn hosts(&self) -> Result<Vec<HostEntry>> {
        let from_environment = || std::env::var_os("HYDRA_HOST_FILE").map(Into::into);
        let Some(file) = self.hostfile.clone().or_else(from_environment) else {
            return slurm::allocation();
        };
        let mut hosts = Vec::new();
        text_file::for_each_line(&file, |line| parse_line(line).map(|host| hosts.push(host)))?;
        ensure!(!hosts.is_empty(), "{} names no host", file.display());
        Ok(hosts)
    }

    pub fn remote_shell(&self) -> Result<RemoteShell> {
        let mut parameters = self.mca.as_chunks().0.iter().chain(self.prtemca.as_chunks().0);
        let named =
            parameters.find(|[name, _]| name == "plm_rsh_agent").map(|[_, value]| value.clone());
        let variable = |prefix| std::env::var(format!("{prefix}_MCA_plm_rsh_agent")).ok();
        let named = named.or_else(|| variable("TESSERA")).or_else(|| variable("OMPI"));
        let prefers_srun = named.is_none() && slurm::is_in_allocation();
        if self.launcher.map_or(prefers_srun, |kind| kind == LauncherKind::Slurm) {
            return Ok(RemoteShell::Srun);
        }
        let mut words =
            text_file::words(named.as_deref().unwrap_or(SSH)).context("plm_rsh_agent")?.into_iter();
        Ok(RemoteShell::Ssh {
            program: words.next().context("plm_rsh_agent is empty")?,
            arguments: words.collect(),
        })
    }
}

pub fn parse_host_list(list: &str) -> Result<Vec<HostEntry>> {
    list.split(',').map(|entry| parse_host(entry.trim())).collect()
}

/// `name slots=2 max_slots=4`, or `name:2 user=me`.
fn parse_line(line: &str) -> Result<HostEntry> {
    let line = line.split('#').next().unwrap_or_default().replace('=', " = ");
    let words: Vec<&str> = line.split_whitespace().collect();
    let (first, settings) = words.split_first().context("a host's name is missing")?;
    let mut host = parse_host(first)?;
    for setting in settings.chunks(3) {
        match *setting {
            ["slots" | "cpu" | "count", "=", count] => host.slots = Some(parse_slots(count)?),
            ["max_slots" | "max-slots", "=", count] => host.max_slots = Some(parse_slots(count)?),
            ["user" | "username", "=", user] => {
                host.name = checked(&format!("{user}@{}", host.name))?
            }
            ["binding", "=", request] => {
                host.binding =
                    Some(request.parse().with_context(|| format!("`{request}` is not a binding"))?)
            }
            ["ifhn", "=", _] => {}
            _ => bail!(
                "`{}` is not one of slots=N, max_slots=N, user=NAME and binding=LEVEL",
                setting[0]
            ),
        }
    }
    host.slots = host.slots.or(host.max_slots);
    ensure!(host.max_slots.is_none() || host.slots <= host.max_slots, "slots exceeds max_slots");
    Ok(host)
}

/// `name` or `name:slots`. An IPv6 address takes brackets before its slots.
fn parse_host(text: &str) -> Result<HostEntry> {
    let (name, slots) = match text.rsplit_once(':') {
        Some((name, slots)) if !name.contains(':') || name.ends_with(']') => (name, Some(slots)),
        _ => (text, None),
    };
    let name = checked(name.trim_start_matches('[').trim_end_matches(']'))?;
    Ok(HostEntry {
        name,
        slots: slots.map(parse_slots).transpose()?,
        max_slots: None,
        binding: None,
    })
}

pub fn checked(name: &str) -> Result<String> {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || "-_.:@%".contains(letter);
    ensure!(
        !name.is_empty() && !name.starts_with('-') && name.chars().all(is_allowed),
        "`{name}` is not a host's name"
    );
    Ok(name.into())
}

fn parse_slots(text: &str) -> Result<u32> {
    let slots = text.parse().ok().filter(|slots| (1..=MAX_RANKS).contains(slots));
    slots.with_context(|| format!("`{text}` is not a number of slots, from 1 to {MAX_RANKS}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Vec<(String, Option<u32>)>> {
        let mut hosts = Vec::new();
        text_file::for_each_line_of("hosts", text.as_bytes(), |line| {
            parse_line(line).map(|host| hosts.push((host.name, host.slots)))
        })?;
        Ok(hosts)
    }

    #[test]
    fn both_dialects_read_as_people_save_them() {
        let text =
            "\u{feff}# rack 1\r\na\tslots = 2 max_slots=4 # fast\r\n\r\n b:3 user=me\n::1\n[::2]:5";
        let expected = [("a", Some(2)), ("me@b", Some(3)), ("::1", None), ("::2", Some(5))];
        assert_eq!(read(text).unwrap(), expected.map(|(name, slots)| (name.to_owned(), slots)));
    }

    #[test]
    fn a_mistake_is_reported_with_its_line() {
        for (line, culprit) in [
            ("b slots=two", "`two`"),
            ("b slot=2", "`slot`"),
            ("b:0", "`0`"),
            ("b binding=shelf", "`shelf`"),
            ("b c", "`c`"),
            ("-v", "`-v`"),
            ("b slots=3 max_slots=2", "max_slots"),
        ] {
            let message = format!("{:#}", read(&format!("a\n\n{line}")).unwrap_err());
            assert!(
                message.starts_with("hosts, line 3: ") && message.contains(culprit),
                "{message}"
            );
        }
    }
}
