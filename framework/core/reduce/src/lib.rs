//! The arithmetic of the predefined reductions.
