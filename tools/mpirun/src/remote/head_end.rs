//! The head's view of its agents on other hosts: which host has which place, and which are lost.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ffi::OsString;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::children::Children;
use super::shell::FAREWELL;
use super::step::{NOT_FOR_SRUN, Step};
use super::tree::{Place, Tree};
use super::wire::{Access, Report, Surroundings};
use crate::messages::{Event, HostId, Order, Orders};
use crate::options::{JobOptions, RemoteShell};
use crate::poller::{Poller, Source};

/// Variables that describe the launcher's own host or login, and so stay there. Each is a prefix.
const NOT_FORWARDED: [&str; 12] = [
    "HOSTNAME=",
    "DISPLAY=",
    "SSH_",
    "XDG_",
    "DBUS_",
    "KRB5CCNAME=",
    "SLURM_",
    "SLURMD_",
    "SLINGSHOT_",
    "CUDA_VISIBLE_DEVICES=",
    "ROCR_VISIBLE_DEVICES=",
    "ZE_AFFINITY_MASK=",
];

pub enum News {
    Event(Event),
    Lost { host: HostId, cause: String },
}

/// How a host is reached.
#[derive(Clone, Copy)]
pub struct Address<'a> {
    pub name: &'a str,
    pub ssh_port: Option<u16>,
}

pub struct Remotes {
    // The agents are dismissed before their steps are waited for.
    children: Children,
    steps: Steps,
    shell: RemoteShell,
    /// Every host that has been given an order.
    names: HashMap<HostId, String>,
    /// Those of them that have an agent now.
    places: HashMap<HostId, Place>,
    hosts: BTreeMap<Place, HostId>,
    last_place: Place,
    /// The places that the head connects to in their parents' stead.
    direct: BTreeSet<Place>,
    /// The hosts that the latest step is starting. Until it has, all orders wait.
    starting: BTreeSet<HostId>,
    /// The hosts that other agents are starting. All orders wait for these too, so that the head
    /// can still start one that they cannot.
    delegated: HashMap<HostId, Access>,
    /// The first such host and the reason, until it is known whether the head did better.
    taken_over: Option<(HostId, String)>,
    has_explained: bool,
    waiting: Orders,
    news: Vec<News>,
}

#[derive(Default)]
struct Steps(Vec<Step>);

impl Remotes {
    pub fn new(options: &JobOptions) -> Result<Self> {
        let shell = options.remote_shell()?;
        let is_forwarded = |(name, _): &(OsString, _)| {
            let is_withheld = shell.is_srun() && NOT_FOR_SRUN.iter().any(|it| it == name);
            let name = format!("{}=", name.display());
            is_withheld || !NOT_FORWARDED.iter().any(|prefix| name.starts_with(prefix))
        };
        // A job on this host alone needs neither of these paths.
        let elsewhere = options.prefix.as_ref().map(|prefix| prefix.join("bin/mpirun"));
        let surroundings = Surroundings {
            directory: std::env::current_dir().unwrap_or_default().into(),
            environment: std::env::vars_os().filter(is_forwarded).collect(),
            mpirun: elsewhere.or_else(|| std::env::current_exe().ok()).unwrap_or_default().into(),
            patience: options.host_timeout,
            tree: Tree { fan_out: options.fan_out() },
        };
        Ok(Self {
            children: Children::new(Place::HEAD, surroundings),
            steps: Steps::default(),
            shell,
            names: HashMap::new(),
            places: HashMap::new(),
            hosts: BTreeMap::new(),
            last_place: Place::HEAD,
            direct: BTreeSet::new(),
            starting: BTreeSet::new(),
            delegated: HashMap::new(),
            taken_over: None,
            has_explained: false,
            waiting: Orders::default(),
            news: Vec::new(),
        })
    }

    pub fn are_idle(&self) -> bool {
        self.waiting.is_empty() && self.children.are_idle()
    }

    pub fn take_news(&mut self) -> Vec<News> {
        self.read_reports();
        std::mem::take(&mut self.news)
    }

    fn read_reports(&mut self) {
        // An attempt to take a host over may fail at once, and so add a report.
        while let reports = self.children.take_reports()
            && !reports.is_empty()
        {
            for (_, report) in reports {
                match report {
                    Report::Event(event) => self.news.push(News::Event(event)),
                    Report::Summary(it) => self.news.extend(it.into_events().map(News::Event)),
                    Report::Lost { place, cause } => self.recover_or_lose(place, &cause),
                }
            }
        }
    }

    /// A host's first order starts its agent.
    pub fn send<'a>(&mut self, orders: Orders, address_of: impl Fn(HostId) -> Address<'a>) {
        self.waiting.append(orders);
        if self.steps.0.last().is_some_and(Step::is_starting) && !self.starting.is_empty() {
            return;
        }
        for host in std::mem::take(&mut self.starting) {
            match self.steps.0.last().map(|step| step.invitation(host)) {
                Some(Ok(invitation)) => self.adopt(host, Access::Call(invitation)),
                Some(Err(cause)) => self.news.push(News::Lost { host, cause }),
                None => {}
            }
        }
        if self.awaits_agents() {
            return;
        }
        let new = self.waiting.hosts().filter(|host| !self.names.contains_key(host));
        let new: BTreeSet<_> = new.collect();
        self.names.extend(new.iter().map(|&host| (host, address_of(host).name.into())));
        if self.shell.is_srun() {
            self.start_step(new);
        } else {
            new.into_iter().for_each(|host| self.adopt(host, self.access(address_of(host))));
        }
        if self.starting.is_empty() && !self.awaits_agents() {
            std::mem::take(&mut self.waiting).into_iter().for_each(|it| self.pass_on(it));
        }
    }

    fn awaits_agents(&mut self) -> bool {
        self.read_reports();
        if self.delegated.is_empty() && self.taken_over.is_none() {
            return false;
        }
        if !self.children.are_settled() {
            return true;
        }
        self.delegated.clear();
        let reached = self.taken_over.take().filter(|(host, _)| self.places.contains_key(host));
        if let Some((_, note)) = reached.filter(|_| !self.has_explained) {
            self.has_explained = true;
            self.news.push(News::Event(Event::Note(note)));
        }
        false
    }

    pub fn set_stopped(&mut self, is_stopped: bool) {
        self.children.set_stopped(is_stopped);
    }

    fn pass_on(&mut self, (hosts, order): (Vec<HostId>, Order)) {
        let mut places = Vec::new();
        for host in hosts {
            match self.places.get(&host) {
                Some(&place) => places.push(place),
                None if matches!(order, Order::Start(_)) => {
                    self.news.push(News::Lost { host, cause: "it was lost earlier".into() });
                }
                None => {}
            }
        }
        self.children.order(&places, &order);
    }

    fn access(&self, Address { name, ssh_port }: Address<'_>) -> Access {
        let RemoteShell::Ssh { command } = &self.shell else { return Access::Fork };
        let port = ssh_port.into_iter().flat_map(|port| ["-p".into(), port.to_string()]);
        Access::Shell(command.iter().cloned().chain(port).chain([name.into()]).collect())
    }

    fn start_step(&mut self, hosts: BTreeSet<HostId>) {
        let (RemoteShell::Srun { command, groups }, false) = (&self.shell, hosts.is_empty()) else {
            return;
        };
        let Surroundings { mpirun, patience, .. } = self.children.surroundings();
        let by_name = hosts.iter().map(|host| (self.names[host].clone(), *host)).collect();
        let patience = Duration::from_secs((*patience).into());
        match Step::start(command, groups, Path::new(mpirun), by_name, patience) {
            Ok(step) => {
                self.steps.0.push(step);
                self.starting = hosts;
            }
            Err(error) => {
                let lost = |host| News::Lost { host, cause: format!("{error:#}") };
                self.news.extend(hosts.into_iter().map(lost));
            }
        }
    }

    /// Gives a host the next place whose parent is not lost.
    fn adopt(&mut self, host: HostId, access: Access) {
        let Tree { fan_out } = self.children.surroundings().tree;
        let first_parent = Place(self.last_place.0 / fan_out);
        let living = self.hosts.range(first_parent..).next().map(|(&place, _)| place);
        let place = match living {
            _ if first_parent == Place::HEAD => Place(self.last_place.0 + 1),
            Some(parent) => Place((parent.0 * fan_out).max(self.last_place.0) + 1),
            None => {
                let cause = "the agents through which it would be reached are lost".into();
                return self.news.push(News::Lost { host, cause });
            }
        };
        self.last_place = place;
        self.places.insert(host, place);
        self.hosts.insert(place, host);
        if self.children.surroundings().tree.parent(place) != Some(Place::HEAD) {
            self.delegated.insert(host, access.clone());
        }
        self.children.adopt(place, access);
    }

    fn name_at(&self, place: Place) -> Option<&str> {
        self.hosts.get(&place).map(|host| self.names[host].as_str())
    }

    /// `top`, and then the agents that are reached through it.
    fn branch(&self, top: Place) -> Vec<(Place, HostId)> {
        let tree = self.children.surroundings().tree;
        let is_end_of_way = |&step: &Place| step == top || self.direct.contains(&step);
        let all = self.hosts.range(top..).map(|(&place, &host)| (place, host));
        all.filter(|&(place, _)| tree.way_up(place).find(is_end_of_way) == Some(top)).collect()
    }

    fn recover_or_lose(&mut self, top: Place, cause: &str) {
        match self.hosts.get(&top) {
            Some(&host) if self.delegated.contains_key(&host) => self.take_over(top, host, cause),
            Some(_) => self.lose_branch(top, cause),
            None => {}
        }
    }

    /// Connects to a host that its parent cannot reach, and to those below it, which would
    /// probably fare no better.
    fn take_over(&mut self, top: Place, host: HostId, cause: &str) {
        let parent = self.children.surroundings().tree.parent(top).and_then(|it| self.name_at(it));
        let note = format!(
            "{} cannot reach {}, so mpirun connects to such hosts itself; \
             --mca plm_rsh_no_tree_spawn 1 skips the attempt: {cause}",
            parent.unwrap_or("an agent"),
            self.names[&host]
        );
        self.taken_over.get_or_insert((host, note));
        for (place, host) in self.branch(top) {
            if let Some(access) = self.delegated.remove(&host) {
                self.children.add_child(place, &access);
                self.direct.insert(place);
            }
        }
    }

    /// Reports a host, and then those that were reached through it.
    fn lose_branch(&mut self, top: Place, cause: &str) {
        let name = self.name_at(top).unwrap_or_default().to_owned();
        let parent = self.children.surroundings().tree.parent(top);
        let parent = parent.filter(|_| !self.direct.contains(&top)).and_then(|it| self.name_at(it));
        let way = parent.map(|parent| {
            format!("\n  its agent is reached from {parent}, since the job has more hosts than --fan-out")
        });
        for (place, host) in self.branch(top) {
            self.hosts.remove(&place);
            self.places.remove(&host);
            self.delegated.remove(&host);
            let cause = match place == top {
                true => format!("{cause}{}", way.as_deref().unwrap_or_default()),
                false => format!("the way to it leads through {name}, which is lost: {cause}"),
            };
            self.news.push(News::Lost { host, cause });
        }
    }

    pub fn watch<'a>(&'a self, poller: &mut Poller<'a>) {
        self.children.watch(poller);
        self.steps.0.iter().for_each(|step| step.watch(poller));
    }

    /// Serves one of the sources that it has watched.
    pub fn serve(&mut self, source: Source) {
        match source {
            Source::Child(child) => self.children.serve(child),
            _ => self.steps.0.iter_mut().for_each(Step::serve),
        }
    }

    pub fn check_deadlines(&mut self, now: Instant) {
        self.children.check_deadlines(now);
    }
}

impl Drop for Steps {
    fn drop(&mut self) {
        let deadline = Instant::now() + FAREWELL;
        self.0.iter_mut().for_each(|step| step.shell.end(deadline));
    }
}
