//! What launchers and ranks say to each other: PMI-1, PMI-2, and our own messages.
#![no_main]

use serde::de::DeserializeOwned;
use tessera_runtime::protocol::{Decoder, Greeting, Message, Reply, Request};
use tessera_runtime::{Layout, pmi2};

const RANKS: u32 = 37;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    decode::<Request>(bytes);
    decode::<Reply>(bytes);
    _ = bytes.first_chunk().map(pmi2::body_len);
    if let Ok(command) = pmi2::Command::decode(bytes) {
        let again = pmi2::Command::decode(&command.encode().as_bytes()[pmi2::HEADER_LEN..]);
        assert_eq!(again.ok(), Some(command));
    }
    let Ok(text) = str::from_utf8(bytes) else { return };
    _ = Greeting::parse(text);
    if let Some(layout) = Layout::parse(text, RANKS) {
        let ranks_on = |host| layout.ranks_on(host).count() as u32;
        assert!((0..layout.hosts()).all(|host| ranks_on(host) > 0));
        assert_eq!((0..layout.hosts()).map(ranks_on).sum::<u32>(), RANKS);
    }
});

fn decode<T: DeserializeOwned>(bytes: &[u8]) {
    let mut decoder = Decoder::default();
    for piece in bytes.chunks(7) {
        decoder.feed(piece);
        loop {
            match decoder.take::<T>() {
                Ok(Some(Message::Pmi(line))) => _ = (line.command(), line.parse::<u32>("rank")),
                Ok(Some(Message::Tessera(_))) => {}
                Ok(None) => break,
                Err(_) => return,
            }
        }
    }
}
