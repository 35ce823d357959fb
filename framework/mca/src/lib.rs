//! Parameters, and the discovery and selection of components.
