//! What third parties need to write components.
