//! Procedures on groups, communicators and topologies.
