//! Builds, installs, tests and benchmarks the project.

fn main() {}
