//! Compiles the arithmetic that Rust has no types for.

fn main() {
    println!("cargo::rerun-if-changed=src/foreign.c");
    // A fused multiply-add would make a complex product depend on the processor.
    cc::Build::new().file("src/foreign.c").flag("-ffp-contract=off").compile("tessera_foreign");
}
