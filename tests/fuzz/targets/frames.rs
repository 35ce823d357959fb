//! Bytes from a peer: btl/tcp cuts them into frames, and ob1 reads each frame's header.
#![no_main]
#![allow(dead_code, reason = "only the parsers of the included files are used")]

#[path = "../../../components/btl/tcp/src/stream/frame.rs"]
mod frame;
#[path = "../../../components/btl/tcp/src/stream/inbound.rs"]
mod inbound;
#[path = "../../../components/pml/ob1/src/wire.rs"]
mod wire;

use std::io::{self, Write};
use std::net::TcpStream;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use inbound::{Found, Inbound, Landings};
use tessera_sdk::Span;
use wire::{Offer, Packet};

const ROOM: usize = 300;
const GUARD: u8 = 0xa5;

libfuzzer_sys::fuzz_target!(|input: (u8, &[u8])| {
    let mut memory = [GUARD; 3 * ROOM];
    let landings = Landings::default();
    #[allow(unsafe_code)]
    // SAFETY: nothing else touches the memory until the landing is closed.
    landings.open(0, unsafe { Span::new(memory[ROOM..].as_mut_ptr(), ROOM) });
    _ = receive(input.1.chunks(usize::from(input.0) + 1), &landings);
    landings.close(0);
    assert!(memory[..ROOM].iter().chain(&memory[2 * ROOM..]).all(|&byte| byte == GUARD));
});

fn receive<'a>(pieces: impl Iterator<Item = &'a [u8]>, landings: &Landings) -> io::Result<()> {
    // This kind of socket takes the same calls, and uses up no port.
    let (mut sender, receiver) = UnixStream::pair()?;
    receiver.set_nonblocking(true)?;
    let (socket, mut inbound) = (TcpStream::from(OwnedFd::from(receiver)), Inbound::default());
    for piece in pieces {
        sender.write_all(piece)?;
        while inbound.fill(&socket, landings)? != Found::Nothing {
            let Some((header, payload)) = inbound.take(landings)? else { continue };
            if let Some(packet) = Packet::parse(header) {
                assert_eq!(Packet::parse(packet.header()), Some(packet));
            }
            if let Some((offer, memory)) = Offer::parse(payload) {
                assert_eq!(Offer::parse(&offer.to_bytes(memory)), Some((offer, memory)));
            }
        }
    }
    Ok(())
}
