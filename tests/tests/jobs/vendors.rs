//! Tuned and statically linked builds.
