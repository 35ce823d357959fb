//! The commands of the PMI-2 wire protocol: `22    cmd=kvs-get;key=a;;b;`.
//!
//! Six characters give the length of the rest. A semicolon ends a field, unless it is doubled.

use std::str::FromStr;

use crate::{Error, Result};

/// The size of the length that starts a command.
pub const HEADER_LEN: usize = 6;

/// The fields of one command, in order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command(Vec<(String, String)>);

/// How many bytes follow `header`, which is less than a million.
pub fn body_len(header: &[u8; HEADER_LEN]) -> Result<usize> {
    let text = String::from_utf8_lossy(header);
    text.trim().parse().map_err(|_| Error::Protocol(format!("{text:?} in place of a length")))
}

impl Command {
    pub fn new(name: &str) -> Self {
        Self(Vec::new()).with("cmd", name)
    }

    #[must_use]
    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.0.push((key.to_owned(), value.to_string()));
        self
    }

    /// Reads what follows a header.
    pub fn decode(body: &[u8]) -> Result<Self> {
        let text = String::from_utf8_lossy(body);
        let malformed = || Error::Protocol(format!("`{text:.200}` is not a PMI-2 command"));
        let (mut rest, mut fields) = (&*text, Vec::new());
        while !rest.is_empty() {
            let (key, mut value);
            (key, rest) = rest.split_once('=').ok_or_else(malformed)?;
            value = String::new();
            loop {
                let (piece, after) = rest.split_once(';').ok_or_else(malformed)?;
                value.push_str(piece);
                rest = after.strip_prefix(';').unwrap_or(after);
                if rest.len() == after.len() {
                    break;
                }
                value.push(';');
            }
            fields.push((key.to_owned(), value));
        }
        Ok(Self(fields))
    }

    /// The header and the body.
    pub fn encode(&self) -> String {
        let field =
            |(key, value): &(String, String)| format!("{key}={};", value.replace(';', ";;"));
        let body: String = self.0.iter().map(field).collect();
        format!("{:<HEADER_LEN$}{body}", body.len())
    }

    pub fn name(&self) -> &str {
        self.get("cmd").unwrap_or_default()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find(|field| field.0 == key).map(|field| field.1.as_str())
    }

    /// The value of a field that must be there.
    pub fn parse<T: FromStr>(&self, key: &str) -> Result<T> {
        self.get(key)
            .and_then(|value| value.parse().ok())
            .ok_or_else(|| Error::Protocol(format!("`{:.80}` has no valid `{key}`", self.name())))
    }

    pub fn succeeded(&self) -> bool {
        self.get("rc").is_none_or(|code| code == "0")
    }

    /// What the reply to a look-up found.
    pub fn found(&self) -> Option<&str> {
        let is_found = self.get("found").is_some_and(|flag| flag.eq_ignore_ascii_case("true"));
        self.get("value").filter(|_| is_found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_is_read_by_its_fields() -> Result<()> {
        let reply = Command::decode(b"cmd=kvs-get-response;rc=0;found=TRUE;value=a=b;;c;")?;
        assert_eq!((reply.name(), reply.found()), ("kvs-get-response", Some("a=b;c")));
        assert_eq!(Command::decode(b"found=FALSE;value=;")?.found(), None);
        assert!(!Command::decode(b"cmd=x;rc=-1;")?.succeeded());
        assert_eq!((body_len(b"42    ")?, body_len(b"    42")?), (42, 42));
        Ok(())
    }

    #[test]
    fn any_value_survives_the_wire() -> Result<()> {
        for value in ["", ";", ";;", "a;", ";a", "=", "é \n"] {
            let command = Command::new("kvs-put").with("value", value).with("key", value);
            let bytes = command.encode().into_bytes();
            let (header, body) = bytes.split_first_chunk().unwrap();
            assert_eq!((body_len(header)?, Command::decode(body)?), (body.len(), command));
        }
        Ok(())
    }

    #[test]
    fn malformed_commands_are_refused() {
        for body in ["cmd", "cmd=x", "cmd=x;rest", "cmd=x;;"] {
            assert!(Command::decode(body.as_bytes()).is_err(), "{body}");
        }
        for header in [b"cmd=in", b"      ", b"-1    "] {
            assert!(body_len(header).is_err());
        }
    }
}
