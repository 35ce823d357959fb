//! Joining a job: launcher protocols, placement and shared segments.
