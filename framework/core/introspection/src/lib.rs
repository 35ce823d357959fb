//! The tool information interface, MPI_T.
