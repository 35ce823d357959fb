/* Rank 1 comes late to a reduction on a communicator of its own making. With an argument, it never comes
   to the second. */
#include <mpi.h>
#include <unistd.h>

int main(int argc, char **argv) {
    int rank;
    MPI_Comm copy;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy); /* made */
    for (int round = 0; round < 2; round++) {
        if (rank == 1) usleep(500000);
        if (rank == 1 && round == 1 && argc > 1) pause();
        MPI_Allreduce(MPI_IN_PLACE, &(int){0}, 1, MPI_INT, MPI_SUM, copy); /* late */
    }
    MPI_Comm_set_name(copy, "<rows>");
    MPI_Ibarrier(copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int round = 0; round < 3; round++) MPI_Barrier(MPI_COMM_WORLD); /* thrice */
    MPI_Barrier(MPI_COMM_WORLD); /* once */
    return MPI_Finalize();
}
