//! Procedures that start and join other jobs.
