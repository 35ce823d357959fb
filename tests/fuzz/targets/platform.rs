//! Platform files, and the routes in those that are accepted.
#![no_main]

use tessera_platform::Platform;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(platform) = Platform::parse(text) else { return };
    let Some(last) = (platform.hosts().len() as u32).checked_sub(1) else { return };
    for (from, to) in [(0, 0), (0, last), (last, last / 2), (last / 3, last / 2)] {
        for link in platform.route(from, to).unwrap_or_default() {
            assert!(link.bandwidth > 0.0 && link.latency >= 0.0, "{link:?}");
        }
    }
});
