//! Datatype procedures.
