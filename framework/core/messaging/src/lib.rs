//! Point-to-point procedures and request completion.
