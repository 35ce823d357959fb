//! Collective procedures.
