//! The components that use libfabric.
