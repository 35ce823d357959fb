//! Tests that run real jobs, one module for each area of `tests/programs`.
