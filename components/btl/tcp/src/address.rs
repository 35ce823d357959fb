//! Where a process listens, and which of its addresses another should try first.

use std::cmp::Reverse;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::{fs, io};

use if_addrs::IfAddr;
use rustix::rand::{GetRandomFlags, getrandom};
use tessera_sdk::btl::Reach;
use tessera_sdk::{Result, error, fail};

tessera_sdk::parameter! {
    /// The only interfaces to use, by name or subnet, such as "eth0,10.1.0.0/16".
    static IF_INCLUDE: Text = "", level 1;
    /// Interfaces not to use, by name or subnet. It cannot be set together with btl_tcp_if_include.
    static IF_EXCLUDE: Text = "", level 1;
    /// The lowest port to listen on, for IPv4 and IPv6 alike. 0 leaves the choice to the kernel.
    static PORT_MIN_V4: Integer = 0, level 2, range 0..=65535;
    /// How many ports from btl_tcp_port_min_v4 on may be used. Each rank of a host needs one.
    static PORT_RANGE_V4: Integer = 65535, level 2, range 1..=65535;
}

pub type Secret = [u8; 16];

/// What a process publishes. Only the launcher and the processes that it may talk to can read it.
pub struct Address {
    /// A caller shows this.
    pub password: Secret,
    /// The process answers with this.
    pub countersign: Secret,
    pub port: u16,
    pub hosts: Vec<IpAddr>,
}

/// One address of this host.
pub struct Interface {
    name: String,
    subnet: Subnet,
    /// In megabits a second, if its driver tells.
    speed: Option<u32>,
}

#[derive(Clone, Copy)]
struct Subnet {
    address: IpAddr,
    prefix: u32,
}

impl Address {
    pub fn to_bytes(&self) -> Vec<u8> {
        let octets = |host: &IpAddr| match host {
            IpAddr::V4(host) => host.to_ipv6_mapped().octets(),
            IpAddr::V6(host) => host.octets(),
        };
        let secrets = self.password.into_iter().chain(self.countersign);
        secrets.chain(self.port.to_le_bytes()).chain(self.hosts.iter().flat_map(octets)).collect()
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let (&password, bytes) = bytes.split_first_chunk()?;
        let (&countersign, bytes) = bytes.split_first_chunk()?;
        let (&port, bytes) = bytes.split_first_chunk()?;
        let hosts =
            bytes.as_chunks::<16>().0.iter().map(|&octets| Ipv6Addr::from(octets).to_canonical());
        Some(Self { password, countersign, port: u16::from_le_bytes(port), hosts: hosts.collect() })
    }

    /// The places to try, the likeliest first.
    pub fn places(&self, own: &[Interface], is_on_this_host: bool) -> Vec<SocketAddr> {
        let mut hosts =
            if is_on_this_host { vec![Ipv4Addr::LOCALHOST.into()] } else { self.hosts.clone() };
        hosts.sort_by_key(|&host| {
            (is_also_ours(own, host), Reverse(leading_to(own, host).map(|way| way.speed)))
        });
        hosts.into_iter().map(|host| SocketAddr::new(host, self.port)).collect()
    }

    /// The place at `used`, and then one through each other interface that is just as fast. A
    /// slower one would hold up the end of every message.
    pub fn equal_places(&self, own: &[Interface], used: IpAddr) -> Vec<SocketAddr> {
        let mut hosts = vec![used];
        if let Some(first) = leading_to(own, used).filter(|first| first.speed.is_some()) {
            let mut names = vec![&first.name];
            for &host in self.hosts.iter().filter(|&&host| !is_also_ours(own, host)) {
                if let Some(way) = leading_to(own, host)
                    && way.speed == first.speed
                    && !names.contains(&&way.name)
                {
                    names.push(&way.name);
                    hosts.push(host);
                }
            }
        }
        hosts.into_iter().map(|host| SocketAddr::new(host, self.port)).collect()
    }
}

/// A bridge for containers has the same address on every host.
fn is_also_ours(own: &[Interface], host: IpAddr) -> bool {
    own.iter().any(|own| own.subnet.address == host)
}

/// The interface on whose subnet `host` is.
fn leading_to(own: &[Interface], host: IpAddr) -> Option<&Interface> {
    own.iter().find(|own| own.subnet.contains(host))
}

/// Opens this process's port, and returns it with its address and the host's interfaces.
pub fn listen(reach: Reach) -> Result<(TcpListener, Address, Vec<Interface>)> {
    let failed = |cause| error!(OTHER, "cannot listen: {cause}");
    let interfaces =
        if reach == Reach::NETWORK { interfaces().map_err(failed)? } else { Vec::new() };
    let mut hosts = vec![Ipv4Addr::LOCALHOST.into()];
    if reach == Reach::NETWORK {
        hosts = choose(&interfaces, IF_INCLUDE.get(), IF_EXCLUDE.get())?;
    }
    let listener = bind(&hosts)?;
    let set_up = || {
        listener.set_nonblocking(true)?;
        // Every other rank may call at once, while this one computes.
        rustix::net::listen(&listener, i32::MAX)?;
        let mut secrets = [Secret::default(); 2];
        getrandom(secrets.as_flattened_mut(), GetRandomFlags::empty())?;
        let [password, countersign] = secrets;
        io::Result::Ok(Address {
            password,
            countersign,
            port: listener.local_addr()?.port(),
            hosts,
        })
    };
    let address = set_up().map_err(failed)?;
    Ok((listener, address, interfaces))
}

fn bind(hosts: &[IpAddr]) -> Result<TcpListener> {
    let scope = match hosts {
        _ if hosts.iter().all(IpAddr::is_loopback) => IpAddr::from(Ipv4Addr::LOCALHOST),
        _ if hosts.iter().all(IpAddr::is_ipv4) => Ipv4Addr::UNSPECIFIED.into(),
        // This takes IPv4 callers too.
        _ => Ipv6Addr::UNSPECIFIED.into(),
    };
    let first = PORT_MIN_V4.get() as u16;
    let last = if first == 0 { 0 } else { first.saturating_add(PORT_RANGE_V4.get() as u16 - 1) };
    (first..=last).map(|port| TcpListener::bind((scope, port))).find_map(|it| it.ok()).ok_or_else(
        || {
            error!(
                OTHER,
                "cannot listen on any port from {first} to {last}: {}",
                io::Error::last_os_error()
            )
        },
    )
}

fn interfaces() -> io::Result<Vec<Interface>> {
    let usable =
        if_addrs::get_if_addrs()?.into_iter().filter(|it| it.ip().is_ipv4() || !it.is_link_local());
    let interface = |it: if_addrs::Interface| {
        let prefix = match &it.addr {
            IfAddr::V4(address) => address.prefixlen,
            IfAddr::V6(address) => address.prefixlen,
        };
        let speed = fs::read_to_string(format!("/sys/class/net/{}/speed", it.name));
        Interface {
            subnet: Subnet { address: it.ip(), prefix: prefix.into() },
            speed: speed.ok().and_then(|text| text.trim().parse().ok()),
            name: it.name,
        }
    };
    Ok(usable.map(interface).collect())
}

/// The addresses that the two lists leave. Loopback counts only if it is named, or if there is no
/// other.
fn choose(interfaces: &[Interface], include: &str, exclude: &str) -> Result<Vec<IpAddr>> {
    if !include.is_empty() && !exclude.is_empty() {
        fail!(OTHER, "btl_tcp_if_include and btl_tcp_if_exclude are both set; keep one");
    }
    let mut chosen = Vec::new();
    for interface in interfaces {
        let is_wanted = match include {
            "" => !interface.subnet.address.is_loopback() && !interface.is_in(exclude)?,
            _ => interface.is_in(include)?,
        };
        chosen.extend(is_wanted.then_some(interface.subnet.address));
    }
    if chosen.is_empty() && include.is_empty() && exclude.is_empty() {
        chosen.push(Ipv4Addr::LOCALHOST.into());
    }
    if chosen.is_empty() {
        let all: Vec<_> =
            interfaces.iter().map(|it| format!("{} {}", it.name, it.subnet.address)).collect();
        let list = if include.is_empty() { "exclude" } else { "include" };
        fail!(
            OTHER,
            "btl_tcp_if_{list} is '{include}{exclude}', which leaves none of {}",
            all.join(", ")
        );
    }
    Ok(chosen)
}

impl Interface {
    fn is_in(&self, list: &str) -> Result<bool> {
        let mut is_in = false;
        for entry in list.split(',').map(str::trim) {
            is_in |= match Subnet::parse(entry) {
                Some(subnet) => subnet.contains(self.subnet.address),
                None if entry.contains('/') => {
                    fail!(OTHER, "'{entry}' is not a subnet, such as 10.1.0.0/16")
                }
                None => entry == self.name,
            };
        }
        Ok(is_in)
    }
}

impl Subnet {
    fn parse(text: &str) -> Option<Self> {
        let (address, prefix) =
            text.split_once('/').map_or((text, None), |(address, prefix)| (address, Some(prefix)));
        let address: IpAddr = address.parse().ok()?;
        let width = if address.is_ipv4() { 32 } else { 128 };
        let prefix = prefix.map_or(Some(width), |prefix| prefix.parse().ok())?;
        (prefix <= width).then_some(Self { address, prefix })
    }

    fn contains(self, other: IpAddr) -> bool {
        match (self.address, other) {
            (IpAddr::V4(a), IpAddr::V4(b)) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= self.prefix
            }
            (IpAddr::V6(a), IpAddr::V6(b)) => {
                (a.to_bits() ^ b.to_bits()).leading_zeros() >= self.prefix
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host() -> Vec<Interface> {
        [
            ("lo", "127.0.0.1/8"),
            ("docker0", "172.17.0.1/16"),
            ("eth0", "10.1.2.3/16"),
            ("eth0", "fd00::3/64"),
        ]
        .map(|(name, subnet)| Interface {
            name: name.into(),
            subnet: Subnet::parse(subnet).unwrap(),
            speed: None,
        })
        .into()
    }

    fn chosen(include: &str, exclude: &str) -> String {
        choose(&host(), include, exclude)
            .map_or_else(|error| error.to_string(), |hosts| format!("{hosts:?}"))
    }

    #[test]
    fn interfaces_are_chosen_by_name_or_subnet() {
        assert_eq!(chosen("", ""), "[172.17.0.1, 10.1.2.3, fd00::3]");
        assert_eq!(chosen("lo, 10.0.0.0/8", ""), "[127.0.0.1, 10.1.2.3]");
        assert_eq!(chosen("", "docker0,fd00::/8"), "[10.1.2.3]");
    }

    #[test]
    fn lists_that_cannot_be_meant_are_refused() {
        assert!(chosen("eth1", "").contains("'eth1', which leaves none of lo 127.0.0.1, docker0"));
        assert!(chosen("10.0.0.0/33", "").contains("not a subnet"));
        assert!(chosen("eth0", "lo").contains("both set"));
    }

    #[test]
    fn a_neighbours_address_is_tried_first_and_our_own_last() {
        let hosts =
            ["172.17.0.1", "192.168.0.9", "fd00::9"].map(|host| host.parse().unwrap()).into();
        let sent = Address { password: [1; 16], countersign: [2; 16], port: 7, hosts };
        let places = Address::parse(&sent.to_bytes()).unwrap().places(&host(), false);
        assert_eq!(format!("{places:?}"), "[[fd00::9]:7, 192.168.0.9:7, 172.17.0.1:7]");
    }

    #[test]
    fn the_fastest_network_comes_first_and_only_its_equals_run_beside_it() {
        let own = [
            ("slow", "10.0.0.1/24", Some(1000)),
            ("tunnel", "10.0.1.1/24", None),
            ("ib0", "10.0.2.1/24", Some(100_000)),
            ("ib0", "fd00::1/64", Some(100_000)),
            ("ib1", "10.0.3.1/24", Some(100_000)),
            ("docker0", "172.17.0.1/16", Some(100_000)),
        ]
        .map(|(name, subnet, speed)| Interface {
            name: name.into(),
            subnet: Subnet::parse(subnet).unwrap(),
            speed,
        });
        let hosts = ["172.17.0.1", "10.0.0.2", "10.0.1.2", "10.0.2.2", "fd00::2", "10.0.3.2"];
        let hosts = hosts.map(|host| host.parse().unwrap()).into();
        let address = Address { password: [1; 16], countersign: [2; 16], port: 7, hosts };
        let equals = |used| format!("{:?}", address.equal_places(&own, used));
        assert_eq!(equals(address.places(&own, false)[0].ip()), "[10.0.2.2:7, 10.0.3.2:7]");
        assert_eq!(equals(address.hosts[2]), "[10.0.1.2:7]");
    }
}
