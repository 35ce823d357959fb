//! The table of MPI's procedures and constants, and its generators.
