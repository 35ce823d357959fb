! As sum.c.
program sum_of_ranks
    use mpi_f08
    implicit none
    integer :: rank, total, length
    character(MPI_MAX_LIBRARY_VERSION_STRING) :: version

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call MPI_Get_library_version(version, length)
    if (rank == 0) print '(a, i0, 2a)', 'sum ', total, ' on ', version(1:7)
    call MPI_Finalize()
end program
