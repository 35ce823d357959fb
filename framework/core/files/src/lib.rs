//! File procedures.
