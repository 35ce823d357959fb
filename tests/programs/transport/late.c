/* Rank 1 stays outside MPI for a while, as rank 0 sends to it. Then rank 0 does, as rank 1 waits for
 * a message. Neither may keep its core meanwhile. */
#include "message.h"

enum { ABSENCE_MS = 3000 };

int main(void) {
    int value = 0;
    start();
    clock_t before = clock();
    if (rank == 0) {
        MPI_Ssend(&rank, 1, MPI_INT, 1, 0, WORLD);
        nap(ABSENCE_MS / 2);
        MPI_Send(&ranks, 1, MPI_INT, 1, 1, WORLD);
    } else {
        nap(ABSENCE_MS);
        MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Recv(&value, 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, ranks);
    }
    double busy_ms = 1000.0 * (clock() - before) / CLOCKS_PER_SEC;
    if (busy_ms > ABSENCE_MS / (rank == 0 ? 2 : 6)) FAIL("rank %d was busy for %.0f ms", rank, busy_ms);
    return MPI_Finalize();
}
