//! Exports what debuggers look for, so that they find it in a stripped program too.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    for name in [
        "proctable",
        "proctable_size",
        "being_debugged",
        "debug_state",
        "i_am_starter",
        "partial_attach_ok",
        "Breakpoint",
    ] {
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic-symbol=MPIR_{name}");
    }
}
