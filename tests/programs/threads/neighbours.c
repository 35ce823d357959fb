/* Passes a number round the ranks on two duplicates of the world, one of which is on a second worker. Each
 * rank prints how many such workers it has the addresses of. */
#include "counter.h"

int main(int argc, char **argv) {
    int level, rank, size;
    MPI_Comm comms[2];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    struct counter known = start_counter("mpi_known_workers");
    for (int i = 0; i < 2; i++) {
        int previous = (rank + size - 1) % size, got = -1;
        MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
        MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &got, 1, MPI_INT, previous, 0, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(got, previous);
    }
    printf("knows %llu\n", finish_counter(known));
    return MPI_Finalize();
}
