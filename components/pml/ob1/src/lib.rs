//! Matching and message protocols over byte transports.
