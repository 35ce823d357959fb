//! Logs, profiles and traces of calls.
