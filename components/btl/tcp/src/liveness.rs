//! Tells a host that has stopped answering from a process that is merely busy.
//!
//! The kernel's keep-alive probes cover an idle connection. `TCP_USER_TIMEOUT` would cover the
//! rest, but it also ends a connection whose reader computes for long with a full socket.
#![allow(unsafe_code)]

use std::io;
use std::net::TcpStream;
use std::os::fd::AsRawFd;
use std::time::Duration;

use rustix::net::sockopt;

tessera_sdk::parameter! {
    /// The seconds of silence after which a connection whose host does not answer ends the job.
    static LINK_TIMEOUT: Integer = 30, level 4, range 4..=86400;
}

/// How often a connection is worth a look.
pub fn interval() -> Duration {
    Duration::from_secs(LINK_TIMEOUT.get() as u64 / 4)
}

/// How long the launcher has to say that the process behind a broken connection has died. It may need
/// as long as the connection did to notice a silent host.
pub fn wait_for_launcher() -> Duration {
    Duration::from_secs(2 * LINK_TIMEOUT.get() as u64)
}

pub fn probe_when_idle(socket: &TcpStream) -> io::Result<()> {
    sockopt::set_socket_keepalive(socket, true)?;
    sockopt::set_tcp_keepidle(socket, interval())?;
    sockopt::set_tcp_keepintvl(socket, interval())?;
    Ok(sockopt::set_tcp_keepcnt(socket, 3)?)
}

/// Fails if the kernel has tried again and again, and has heard nothing for the whole time-out.
pub fn check(socket: &TcpStream) -> io::Result<()> {
    let mut len = size_of::<libc::tcp_info>() as libc::socklen_t;
    // SAFETY: the record is all integers, and the kernel writes `len` bytes of it at most.
    let info = unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        let place = (&raw mut info).cast();
        libc::getsockopt(socket.as_raw_fd(), libc::IPPROTO_TCP, libc::TCP_INFO, place, &mut len);
        info
    };
    let silence = i64::from(info.tcpi_last_ack_recv / 1000);
    if info.tcpi_retransmits.max(info.tcpi_probes) >= 2 && silence >= LINK_TIMEOUT.get() {
        return Err(io::Error::other(format!("that host has not answered for {silence} s")));
    }
    Ok(())
}

/// The bytes that the socket has taken and the other host has not acknowledged.
pub fn unacknowledged(socket: &TcpStream) -> usize {
    let mut bytes: libc::c_int = 0;
    // SAFETY: this request writes one integer.
    unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &mut bytes) };
    bytes as usize
}
