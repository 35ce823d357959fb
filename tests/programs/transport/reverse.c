/* Usage: reverse COUNT. Sends that are received in reverse, which a list would take hours over. */
#include "message.h"

int main(int argc, char **argv) {
    int count = atoi(argv[1]), *values = calloc(count, sizeof *values);
    MPI_Request *requests = calloc(count, sizeof *requests);
    start();
    if (rank == 0) {
        for (int i = 0; i < count; i++) {
            values[i] = 3 * i;
            MPI_Isend(&values[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
        }
    } else {
        for (int i = count - 1; i >= 0; i--) MPI_Irecv(&values[i], 1, MPI_INT, 0, i, WORLD, &requests[i]);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++) CHECK_EQUAL(values[i], 3 * i);

    /* Now every message waits for its receive. */
    for (int i = 0; rank == 0 && i < count; i++) MPI_Isend(&values[i], 1, MPI_INT, 1, i, WORLD, &requests[i]);
    for (int i = count - 1; rank == 1 && i >= 0; i--) {
        if (i == count - 1) MPI_Probe(0, i, WORLD, MPI_STATUS_IGNORE);
        values[i] = -1;
        MPI_Irecv(&values[i], 1, MPI_INT, i % 2 ? 0 : MPI_ANY_SOURCE, i, WORLD, &requests[i]);
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++) CHECK_EQUAL(values[i], 3 * i);
    return MPI_Finalize();
}
