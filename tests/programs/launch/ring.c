/* Passes a number round the ranks, and prints what the launcher told the job. */
#include "check.h"

int main(int argc, char **argv) {
    int rank, size, found, *appnum, received = -1;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int previous = (rank + size - 1) % size;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % size, 0, &received, 1, MPI_INT, previous, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK_EQUAL(received, previous);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
    printf("rank %d of %d runs program %d\n", rank, size, found ? *appnum : -1);
    MPI_Finalize();
    return 0;
}
