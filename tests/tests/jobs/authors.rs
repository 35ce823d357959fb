//! What a third party does with an installation: starts, builds, checks and loads components.

mod author;
mod checks;
mod promise;
mod templates;
