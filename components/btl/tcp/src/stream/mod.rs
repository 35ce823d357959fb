//! Frames over a nonblocking socket.

mod frame;
mod inbound;
mod outbound;

use std::io;
use std::net::TcpStream;

pub use frame::{MAX_PAYLOAD, Prefix, Target};
use inbound::Inbound;
pub use inbound::{Found, Landings};
pub use outbound::{Outbound, SMALL_PAYLOAD};

use crate::liveness;

pub struct Stream {
    pub socket: TcpStream,
    pub inbound: Inbound,
    pub outbound: Outbound,
}

impl Stream {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        socket.set_nodelay(true)?;
        liveness::probe_when_idle(&socket)?;
        Ok(Self { socket, inbound: Inbound::default(), outbound: Outbound::new() })
    }

    /// Whether the other host has every byte. Until then an exit could reset the connection and
    /// lose some.
    pub fn is_acknowledged(&self) -> bool {
        self.outbound.is_unheard
            || (self.outbound.is_flushed() && liveness::unacknowledged(&self.socket) == 0)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::net::TcpListener;

    use rustix::net::sockopt;
    use tessera_sdk::Span;
    use tessera_sdk::btl::Header;

    use super::frame::PREFIX_LEN;
    use super::inbound::READ_AHEAD;
    use super::*;

    fn pair() -> [Stream; 2] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        [TcpStream::connect(listener.local_addr().unwrap()).unwrap(), listener.accept().unwrap().0]
            .map(|socket| {
                socket.set_nonblocking(true).unwrap();
                sockopt::set_socket_send_buffer_size(&socket, 100_000).unwrap();
                Stream::new(socket).unwrap()
            })
    }

    fn landing(len: usize) -> (Landings, *mut u8) {
        let (landings, room) = (Landings::default(), Span::of_mut(vec![0; len].leak()));
        landings.open(7, room);
        (landings, room.address())
    }

    #[test]
    fn frames_of_any_size_and_kind_pass_a_socket_that_takes_them_in_parts() {
        const FRAMES: usize = 280;
        let [Stream { socket, mut outbound, .. }, mut receiver] = pair();
        let (landings, address) = landing(MAX_PAYLOAD + FRAMES);
        let pattern = Vec::from_iter((0..MAX_PAYLOAD + FRAMES).map(|at| (at % 251) as u8)).leak();
        let sizes = [0, 1, READ_AHEAD - PREFIX_LEN, READ_AHEAD + 7, MAX_PAYLOAD, 9, SMALL_PAYLOAD];
        let pattern = &*pattern;
        let payload = |number: usize| &pattern[number..][..sizes[number % sizes.len()]];
        let (mut sent, mut received) = (0, 0);
        while received < FRAMES {
            outbound.flush(&socket).unwrap();
            while sent < FRAMES && outbound.has_room(payload(sent).len()) {
                let bytes = payload(sent);
                let prefix = Prefix::new(Header(sent as u64, u64::MAX), bytes.len());
                let target = Some(Target { landing: 7, offset: sent });
                match sent % 4 {
                    0 => outbound.lend(&socket, Prefix { target, ..prefix }, Span::of(bytes)),
                    1 => {
                        outbound.reserve(bytes.len()).copy_from_slice(bytes);
                        outbound.commit(&socket, prefix, false)
                    }
                    turn => outbound.send(&socket, prefix, bytes, turn == 2),
                }
                .unwrap();
                sent += 1;
            }
            receiver.inbound.fill(&receiver.socket, &landings).unwrap();
            while let Some((header, bytes)) = receiver.inbound.take(&landings).unwrap() {
                assert!(header == Header(received as u64, u64::MAX) && bytes == payload(received));
                let is_in_place = bytes.as_mut_ptr() == address.wrapping_add(received);
                assert_eq!(is_in_place, received % 4 == 0);
                received += 1;
            }
        }
    }

    #[test]
    fn a_held_frame_arrives_though_nobody_flushes_it() {
        let ([mut sender, mut receiver], landings) = (pair(), Landings::default());
        sender.outbound.send(&sender.socket, Prefix::new(Header(1, 2), 1), &[3], true).unwrap();
        assert!(!sender.outbound.is_flushed());
        receiver.socket.set_nonblocking(false).unwrap();
        receiver.socket.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
        assert_eq!(receiver.inbound.fill(&receiver.socket, &landings).unwrap(), Found::Frame);
    }

    #[test]
    fn a_frame_that_does_not_fit_is_refused_before_it_is_stored() {
        let direct = |landing, offset| Some(Target { landing, offset });
        for (len, target, complaint) in [
            (MAX_PAYLOAD + 1, None, "past the limit"),
            (1, direct(8, 0), "outside any receive"),
            (2, direct(7, 99), "outside any receive"),
            (2, direct(7, usize::MAX), "outside any receive"),
        ] {
            let ([mut sender, Stream { socket, mut inbound, .. }], (landings, _)) =
                (pair(), landing(100));
            let prefix = Prefix { header: Header(0, 0), len, target };
            sender.socket.write_all(&prefix.to_bytes()).unwrap();
            let error = (0..1_000_000).find_map(|_| inbound.fill(&socket, &landings).err());
            assert!(error.unwrap().to_string().contains(complaint));
        }
    }
}
