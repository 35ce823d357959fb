//! Carries any bytes through a `String`, so that a name in Latin-1 comes back as it went in.
//!
//! A byte that is not part of valid UTF-8 becomes a character of the last private-use block. So do
//! the bytes of a character that is in that block itself.

const FIRST_ESCAPE: u32 = 0x10_ff00;

pub fn to_text(bytes: &[u8]) -> String {
    let escape = |byte: u8| char::from_u32(FIRST_ESCAPE + u32::from(byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            match escaped_byte(character) {
                Some(_) => text.extend(character.to_string().bytes().filter_map(escape)),
                None => text.push(character),
            }
        }
        text.extend(chunk.invalid().iter().copied().filter_map(escape));
    }
    text
}

pub fn to_bytes(text: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes
}

fn escaped_byte(character: char) -> Option<u8> {
    u32::from(character).checked_sub(FIRST_ESCAPE).map(|byte| byte as u8)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf8_stays_as_it_is() {
        assert_eq!(to_text("größe 大".as_bytes()), "größe 大");
    }

    #[test]
    fn other_bytes_come_back_unchanged() {
        for bytes in [b"gr\xf6\xdfe", &b"\xe5\xa4"[..], "\u{10ffe9}".as_bytes(), b"\xff\xfe"] {
            assert_eq!(to_bytes(&to_text(bytes)), bytes);
        }
    }
}
