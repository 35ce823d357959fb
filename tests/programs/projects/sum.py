"""As sum.c."""

from mpi4py import MPI  # type: ignore[import-not-found]

total = MPI.COMM_WORLD.allreduce(MPI.COMM_WORLD.rank)
if MPI.COMM_WORLD.rank == 0:
    print(f"sum {total} on {MPI.Get_library_version()[:7]}")
