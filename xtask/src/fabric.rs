//! Whether the components that use libfabric can be built here.

use std::process::Command;

/// The cargo feature without which those crates are empty.
pub const FEATURE: &str = "libfabric";

/// The bindings do not compile against older headers.
const OLDEST: &str = "1.22";

/// What this machine lacks, and how to get it.
pub fn obstacle() -> Option<String> {
    let found =
        Command::new("pkg-config").args(["--atleast-version", OLDEST, "libfabric"]).status();
    if !found.is_ok_and(|status| status.success()) {
        return Some(format!(
            "pkg-config finds no libfabric {OLDEST} or later. To get one:\n    \
             micromamba create --prefix DIR --channel conda-forge libfabric=1.22.0\n    \
             export PKG_CONFIG_PATH=DIR/lib/pkgconfig"
        ));
    }
    clang_sys::load_manually().err().map(|_| {
        "libfabric's bindings need libclang. To get it on Debian:\n    apt install libclang-dev"
            .into()
    })
}
