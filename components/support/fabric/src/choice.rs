//! Which provider a component uses, and whether it runs at all.

use std::cmp::Reverse;

use tessera_sdk::btl::Reach;
use tessera_sdk::{Error, HostHandle, Result, fail};

use crate::raw::{Capabilities, Endpoint, Library, Provider};
use crate::{cards, trial};

/// The providers for real networks, the best first.
const HARDWARE: [&str; 4] = ["efa", "cxi", "opx", "verbs"];
/// It also offers itself on plain Ethernet, and on others' cards, where it stalls.
const NEVER_UNASKED: &str = "psm3";
/// A layer with many faults, which may be all that verbs has without IP over InfiniBand.
const LAST_RESORT: &str = "ofi_rxd";

/// How many providers a component tries that has not been named.
const MOST_TRIALS: usize = 3;

/// Declares a component's parameters for libfabric, and `settings()`, which reads them.
#[macro_export]
macro_rules! parameters {
    () => {
        ::tessera_sdk::parameter! {
            /// The only libfabric providers to use, the best first, such as "efa,tcp;ofi_rxm".
            static PROVIDER_INCLUDE: Text = "", level 1;
            /// libfabric providers or layers not to use, such as "verbs,ofi_rxd".
            static PROVIDER_EXCLUDE: Text = "", level 1;
            /// The card or interface to use, as `fi_info` names its domain.
            static DOMAIN: Text = "", level 2;
            /// The libfabric to load, in place of the one that Tessera was built with.
            static LIBRARY: Text = "", level 3;
            /// Whether local buffers are registered even if the provider does not ask for it.
            static ALWAYS_REGISTER: Flag = false, level 8;
        }

        fn settings() -> $crate::Settings {
            $crate::Settings {
                include: PROVIDER_INCLUDE.get(),
                exclude: PROVIDER_EXCLUDE.get(),
                domain: DOMAIN.get(),
                library: LIBRARY.get(),
                always_register: ALWAYS_REGISTER.get(),
            }
        }
    };
}

/// The values of [`parameters!`].
#[derive(Clone, Copy, Default)]
pub struct Settings {
    pub include: &'static str,
    pub exclude: &'static str,
    pub domain: &'static str,
    pub library: &'static str,
    pub always_register: bool,
}

/// What a component asks of libfabric.
pub struct Choice {
    pub settings: Settings,
    /// Whether the component runs on a fast network though the user has not asked for it.
    pub starts_unasked: bool,
    /// What the provider must do. Of one provider's forms, that with the earliest set is best.
    pub capabilities: &'static [Capabilities],
}

/// What the choice knows of a provider.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    name: &'a str,
    domain: &'a str,
}

impl Choice {
    /// Opens an endpoint of the best provider, and has a component that is being opened `set_up` on it.
    /// Unless the user has named that, it does not even load libfabric for a job on one host.
    pub fn open<T>(
        &self,
        host: &HostHandle,
        set_up: impl Fn(Provider, Endpoint) -> Result<T>,
    ) -> Result<T> {
        let (is_named, spans_hosts) = (host.was_named(), host.unreached() == Some(Reach::NETWORK));
        if !is_named && !self.starts_unasked && self.settings.include.is_empty() {
            fail!(OTHER, "it waits to be named");
        }
        if !is_named && !spans_hosts {
            fail!(OTHER, "the job is on one host");
        }
        let providers = self.candidates(is_named, spans_hosts).inspect_err(|cause| {
            let Settings { include, exclude, domain, .. } = self.settings;
            let is_wished_for = !include.is_empty() || !domain.is_empty();
            if !is_named && is_wished_for {
                warn(host, "the network that was asked for", cause);
            } else if !is_named
                && exclude.is_empty()
                && let Some(card) = cards::any_fast()
            {
                warn(host, &format!("the network card {card}"), cause);
            }
        })?;
        let mut errors = Vec::new();
        for provider in nearest_first(providers, host.local_rank()) {
            let endpoint = Endpoint::open(&provider, self.settings.always_register);
            let endpoint =
                if is_named { endpoint } else { endpoint.and_then(trial::send_to_itself) };
            let name = provider.to_string();
            match endpoint.and_then(|endpoint| set_up(provider, endpoint)) {
                Ok(opened) => return Ok(opened),
                Err(error) => errors.push(error.context(name)),
            }
            // Each form of each card could take as long to fail.
            if !is_named && errors.len() == MOST_TRIALS {
                break;
            }
        }
        let cause = errors.swap_remove(0);
        if !is_named {
            warn(host, "the fast network", &cause);
        }
        Err(cause)
    }

    /// The allowed providers, the best first. There is one at least.
    fn candidates(&self, is_named: bool, spans_hosts: bool) -> Result<Vec<Provider>> {
        let (library, mut providers) = (Library::load(self.settings.library)?, Vec::new());
        let reach = if spans_hosts { Capabilities::OTHER_HOSTS } else { Capabilities::NONE };
        for &capabilities in self.capabilities {
            providers.extend(library.providers(capabilities.and(reach))?);
        }
        let offered = names(&providers);
        let rank = |provider: &Provider| {
            let candidate = Candidate { name: provider.name(), domain: provider.domain() };
            self.rank(candidate, is_named, spans_hosts)
        };
        providers.retain(|provider| rank(provider).is_some());
        providers.sort_by_key(|it| (rank(it), self.form_of(it), Reverse(it.speed())));
        if providers.is_empty() {
            let wanted = self.describe(is_named);
            fail!(OTHER, "libfabric has no suitable provider{wanted}; it offers {offered}");
        }
        Ok(providers)
    }

    fn form_of(&self, provider: &Provider) -> Option<usize> {
        self.capabilities.iter().position(|&capabilities| provider.has(capabilities))
    }

    /// The lowest is the best, and `None` is not allowed.
    fn rank(
        &self,
        Candidate { name, domain }: Candidate<'_>,
        is_named: bool,
        spans_hosts: bool,
    ) -> Option<(usize, bool, bool)> {
        let Settings { include, exclude, domain: wanted_domain, .. } = self.settings;
        let is = |entry: &str| {
            name.eq_ignore_ascii_case(entry)
                || name.split(';').any(|layer| layer.eq_ignore_ascii_case(entry))
        };
        if entries(exclude).any(is) || !(wanted_domain.is_empty() || wanted_domain == domain) {
            return None;
        }
        let place = if entries(include).next().is_some() {
            entries(include).position(is)?
        } else if let Some(place) = HARDWARE.into_iter().position(is).filter(|_| !is(LAST_RESORT)) {
            place
        } else {
            is_named.then_some(HARDWARE.len() + usize::from(!is(NEVER_UNASKED)))?
        };
        // A job on one host opens no port to the network, and others are cut off by loopback.
        Some((place, is(LAST_RESORT), (domain == "lo") == spans_hosts))
    }

    fn describe(&self, is_named: bool) -> String {
        let Settings { include, exclude, domain, .. } = self.settings;
        let hardware = if is_named { String::new() } else { HARDWARE.join(",") };
        let among = if include.is_empty() { &hardware } else { include };
        [(" among ", among), (" other than ", exclude), (" with the domain ", domain)]
            .iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(words, value)| format!("{words}'{value:.200}'"))
            .collect()
    }
}

/// Reorders the cards that are like the best one, and so presumably reach the same peers. The ranks
/// of a host take turns among those that are equally near.
fn nearest_first(mut providers: Vec<Provider>, local_rank: usize) -> Vec<Provider> {
    let is_alike = |it: &Provider| providers.first().is_some_and(|best| it.is_like(best));
    let mut distances: Vec<_> =
        providers.iter().map(|it| is_alike(it).then(|| cards::distance(it))).collect();
    let least = distances.iter().flatten().min().copied();
    // A card is listed once for each of its addresses.
    for index in 0..providers.len() {
        let is_same = |other: usize| {
            distances[other] == least && providers[other].domain() == providers[index].domain()
        };
        if (0..index).any(is_same) {
            distances[index] = None;
        }
    }
    let nearest: Vec<_> = (0..providers.len()).filter(|&it| distances[it] == least).collect();
    if let Some(turn) = local_rank.checked_rem(nearest.len()) {
        providers[..=nearest[turn]].rotate_right(1);
    }
    providers
}

pub fn warn(host: &HostHandle, network: &str, cause: &Error) {
    let message = format!("{network} is not used, so messages between hosts go over TCP: {cause}");
    host.warn_once("libfabric", &message);
}

fn entries(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|entry| !entry.is_empty())
}

fn names(providers: &[Provider]) -> String {
    let mut names: Vec<_> = providers.iter().map(Provider::to_string).collect();
    names.sort();
    names.dedup();
    if names.is_empty() { "none".into() } else { names.join(", ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOFTWARE: &[(&str, &str)] = &[
        ("tcp;ofi_rxm", "eth0"),
        ("tcp;ofi_rxm", "lo"),
        ("udp;ofi_rxd", "eth0"),
        ("shm", "shm"),
        ("tcp", "eth0"),
    ];

    fn best(
        offered: &[(&str, &str)],
        settings: Settings,
        is_named: bool,
        spans_hosts: bool,
    ) -> Option<String> {
        let choice = Choice { settings, starts_unasked: true, capabilities: &[] };
        let ranked = offered.iter().filter_map(|&(name, domain)| {
            let rank = choice.rank(Candidate { name, domain }, is_named, spans_hosts)?;
            Some((rank, format!("{name} {domain}")))
        });
        ranked.min_by_key(|(rank, _)| *rank).map(|(_, name)| name)
    }

    #[test]
    fn only_hardware_is_used_unasked() {
        let settings = Settings::default();
        assert_eq!(best(SOFTWARE, settings, false, true), None);
        let with_card = [SOFTWARE, &[("verbs;ofi_rxm", "mlx5_0")]].concat();
        for is_named in [false, true] {
            assert_eq!(best(&with_card, settings, is_named, true).unwrap(), "verbs;ofi_rxm mlx5_0");
        }
        assert_eq!(best(&with_card, Settings { exclude: "verbs", ..settings }, false, true), None);
    }

    #[test]
    fn doubtful_providers_wait_to_be_asked_for() {
        let doubtful = [("psm3", "eth0"), ("verbs;ofi_rxd", "mlx5_0-dgram")];
        let (offered, settings) = ([&doubtful, SOFTWARE].concat(), Settings::default());
        assert_eq!(best(&offered, settings, false, true), None);
        assert_eq!(best(&offered, settings, true, true).unwrap(), "psm3 eth0");
        assert_eq!(best(&offered[1..], settings, true, true).unwrap(), "tcp;ofi_rxm eth0");
        let verbs = Settings { include: "verbs", ..settings };
        assert_eq!(best(&offered, verbs, false, true).unwrap(), "verbs;ofi_rxd mlx5_0-dgram");
    }

    #[test]
    fn loopback_is_for_one_host() {
        assert_eq!(best(SOFTWARE, Settings::default(), true, true).unwrap(), "tcp;ofi_rxm eth0");
        assert_eq!(best(SOFTWARE, Settings::default(), true, false).unwrap(), "tcp;ofi_rxm lo");
    }

    #[test]
    fn lists_name_providers_or_layers() {
        let with = |include, exclude, domain| {
            best(SOFTWARE, Settings { include, exclude, domain, ..Default::default() }, false, true)
        };
        assert_eq!(with(" efa, SHM ,tcp", "", "").unwrap(), "shm shm");
        assert_eq!(with("udp", "", "").unwrap(), "udp;ofi_rxd eth0");
        assert_eq!(with("udp;ofi_rxd", "", "").unwrap(), "udp;ofi_rxd eth0");
        assert_eq!(with("tcp", "ofi_rxm", "").unwrap(), "tcp eth0");
        assert_eq!(with("tcp", "", "lo").unwrap(), "tcp;ofi_rxm lo");
        assert_eq!(with("tc", "", ""), None);
    }
}
