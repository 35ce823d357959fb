//! Jobs in virtual time.
