//! How an agent that Slurm has started meets its parent.
//!
//! It listens on the network by which Slurm reaches the launcher, and prints its address and a
//! secret for the head. The port closes as soon as a caller has shown that secret.

use std::collections::VecDeque;
use std::fmt;
use std::io::{ErrorKind, Read, Write};
use std::net::{IpAddr, SocketAddr, TcpListener, TcpStream, UdpSocket};
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::event::PollFlags;
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::rand::{GetRandomFlags, getrandom};
use serde::{Deserialize, Serialize};
use tessera_runtime::host_name;

use crate::poller::{Poller, Source};

const LAUNCHER_ADDRESS: &str = "SLURM_LAUNCH_NODE_IPADDR";
const MARK: &str = "tessera-agent";
/// The most callers that have yet to show the secret. The oldest makes room.
const MOST_STRANGERS: usize = 16;

type Secret = [u8; 16];

/// Where an agent waits for its parent.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Invitation {
    address: SocketAddr,
    pub secret: Secret,
}

/// The line that an agent prints.
pub struct Announcement {
    /// Slurm's name for its host.
    pub node: String,
    /// The kernel's.
    pub host: String,
    pub invitation: Invitation,
}

impl Announcement {
    pub fn parse(line: &str) -> Option<Self> {
        let words: Vec<_> = line.split_once(MARK)?.1.split_whitespace().collect();
        let [node, host, address, secret] = words[..] else { return None };
        let secret = u128::from_str_radix(secret, 16).ok()?.to_be_bytes();
        let invitation = Invitation { address: address.parse().ok()?, secret };
        Some(Self { node: node.into(), host: host.into(), invitation })
    }
}

impl fmt::Display for Announcement {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { node, host, invitation: Invitation { address, secret } } = self;
        write!(out, "{MARK} {node} {host} {address} {:x}", u128::from_be_bytes(*secret))
    }
}

impl Invitation {
    /// Starts to connect, and waits for nothing. The secret must be the first thing written.
    pub fn call(&self) -> Result<OwnedFd> {
        let family =
            if self.address.is_ipv4() { AddressFamily::INET } else { AddressFamily::INET6 };
        let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
        let socket = rustix::net::socket_with(family, SocketType::STREAM, flags, None)?;
        rustix::net::sockopt::set_tcp_nodelay(&socket, true)?;
        match rustix::net::connect(&socket, &self.address) {
            Ok(()) | Err(Errno::INPROGRESS) => Ok(socket),
            Err(cause) => Err(cause).with_context(|| format!("cannot call {}", self.address)),
        }
    }
}

/// Announces this agent on standard output, and returns the connection from its parent.
pub fn await_parent(patience: Duration) -> Result<OwnedFd> {
    let listener = TcpListener::bind((own_address()?, 0)).context("cannot open a port")?;
    let mut invitation = Invitation { address: listener.local_addr()?, secret: Secret::default() };
    getrandom(&mut invitation.secret, GetRandomFlags::empty())?;
    let node = std::env::var("SLURMD_NODENAME").unwrap_or_else(|_| host_name());
    writeln!(std::io::stdout(), "{}", Announcement { node, host: host_name(), invitation })?;
    admit(&listener, invitation.secret, Instant::now() + patience).map(Into::into)
}

fn own_address() -> Result<IpAddr> {
    let launcher = std::env::var(LAUNCHER_ADDRESS).ok().and_then(|it| it.parse::<IpAddr>().ok());
    let launcher = launcher.with_context(|| format!("{LAUNCHER_ADDRESS} holds no address"))?;
    let any = if launcher.is_ipv4() { IpAddr::from([0; 4]) } else { IpAddr::from([0u16; 8]) };
    // This only asks the kernel for the route: nothing is sent.
    let socket = UdpSocket::bind((any, 0))?;
    socket.connect((launcher, 9)).with_context(|| format!("no route leads to {launcher}"))?;
    Ok(socket.local_addr()?.ip())
}

fn admit(listener: &TcpListener, secret: Secret, deadline: Instant) -> Result<TcpStream> {
    listener.set_nonblocking(true)?;
    let mut callers: VecDeque<(TcpStream, Vec<u8>)> = VecDeque::new();
    loop {
        ensure!(Instant::now() < deadline, "nobody has called the agent on {}", host_name());
        let mut poller = Poller::default();
        poller.watch(listener, PollFlags::IN, Source::Parent);
        callers.iter().for_each(|(caller, _)| poller.watch(caller, PollFlags::IN, Source::Parent));
        poller.wake_at(Some(deadline));
        poller.wait()?;
        for (caller, mut shown) in std::mem::take(&mut callers) {
            let missing = (secret.len() - shown.len()) as u64;
            match (&caller).take(missing).read_to_end(&mut shown) {
                Ok(_) if shown == secret => return Ok(caller),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    callers.push_back((caller, shown))
                }
                _ => {}
            }
        }
        if let Ok((caller, _)) = listener.accept() {
            caller.set_nonblocking(true).and_then(|()| caller.set_nodelay(true))?;
            callers.drain(..(callers.len() + 1).saturating_sub(MOST_STRANGERS));
            callers.push_back((caller, Vec::new()));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_caller_with_the_secret_is_admitted() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let call = |bytes: &[u8]| {
            let mut caller = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            caller.write_all(bytes).unwrap();
            caller
        };
        let callers = [&[][..], &[7; 15], &[8; 16], &[7; 17]].map(call);
        let deadline = Instant::now() + Duration::from_secs(60);
        let admitted = admit(&listener, [7; 16], deadline).unwrap();
        assert_eq!(admitted.peer_addr().unwrap(), callers[3].local_addr().unwrap());
    }
}
