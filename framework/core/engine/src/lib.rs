//! MPI's objects, the progress engine and the host of the components.
