//! Carries any bytes through a `String`, so that a name in Latin-1 comes back as it went in.
//!
//! A byte that is not part of valid UTF-8 becomes a character of the last private-use block. So do
//! the bytes of a character that is in that block itself.

use std::borrow::Cow;

const FIRST_ESCAPE: u32 = 0x10_ff00;

/// In UTF-8, every character of that block starts with this byte.
const ESCAPE_LEAD: u8 = 0xf4;

#[inline]
#[allow(unsafe_code)]
pub fn to_text(bytes: &[u8]) -> Cow<'_, str> {
    if bytes.is_ascii() {
        // SAFETY: ASCII is UTF-8.
        unsafe { str::from_utf8_unchecked(bytes) }.into()
    } else {
        escaped(bytes)
    }
}

#[inline]
pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if text.is_ascii() { text.as_bytes().into() } else { unescaped(text) }
}

#[cold]
fn escaped(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes)
        && !bytes.contains(&ESCAPE_LEAD)
    {
        return text.into();
    }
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
    text.into()
}

#[cold]
fn unescaped(text: &str) -> Cow<'_, [u8]> {
    if !text.as_bytes().contains(&ESCAPE_LEAD) {
        return text.as_bytes().into();
    }
    let mut bytes = Vec::with_capacity(text.len());
    for character in text.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    bytes.into()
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
