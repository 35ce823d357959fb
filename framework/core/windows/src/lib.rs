//! One-sided procedures.
