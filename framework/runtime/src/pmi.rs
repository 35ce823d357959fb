//! The lines of the PMI-1 wire protocol: `cmd=get kvsname=job key=name`.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The key under which a launcher stores the job's [`Layout`](crate::Layout).
pub const MAPPING_KEY: &str = "PMI_process_mapping";

/// Words of the form `key=value`, separated by spaces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Line(pub String);

impl Line {
    pub fn command(&self) -> &str {
        self.get("cmd").unwrap_or_default()
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.split(' ').find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
    }

    /// The value of a field that must be there.
    pub fn parse<T: FromStr>(&self, key: &str) -> Result<T> {
        self.get(key)
            .and_then(|value| value.parse().ok())
            .ok_or_else(|| Error::Protocol(format!("`{:.200}` has no valid `{key}`", self.0)))
    }

    /// Whether this reply reports success, which some launchers leave unsaid.
    pub fn succeeded(&self) -> bool {
        self.get("rc").is_none_or(|code| code == "0")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_found_by_their_whole_key() {
        let line = Line("cmd=put  keys=no key=a value=b=c rc=-1".into());
        assert_eq!(line.command(), "put");
        assert_eq!(line.get("key"), Some("a"));
        assert_eq!(line.get("value"), Some("b=c"));
        assert_eq!(line.get("val"), None);
        assert!(line.parse::<u32>("key").is_err());
        assert!(!line.succeeded());
    }
}
