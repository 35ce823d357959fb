//! Type maps: constructors, bounds and loop programs.
