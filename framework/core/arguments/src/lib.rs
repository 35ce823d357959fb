//! The arguments of MPI's procedures, free of any binary interface.
