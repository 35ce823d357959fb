//! Tests that run real jobs on a staged installation.
