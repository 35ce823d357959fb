//! Good and bad plugins, for the tests of discovery and selection.
//!
//! The library exports them all. The name that a test gives its copy of the file picks one.

mod loud;
mod mute;
mod scribbler;
mod strangers;

use tessera_sdk::fail;

tessera_sdk::export_component! {
    /// Declines.
    framework: pml, name: "shy", priority: 90, open: |_| fail!(OTHER, "it has no network card"),
}

tessera_sdk::export_component! {
    /// Panics.
    framework: pml, name: "panicky", priority: 90, open: |_| panic!("the sky is falling"),
}
