//! Start and end, sessions, info objects, attributes and errors.
