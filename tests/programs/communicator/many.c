/* 100,000 communicators are alive at once, and each keeps its messages apart. Two ranks. */
#include "check.h"

enum { COUNT = 100000, STEP = 97 };
static MPI_Comm comms[COUNT];

int main(int argc, char **argv) {
    int rank, value;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 0; i < COUNT; i++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (int i = 0; rank == 0 && i < COUNT; i += STEP) MPI_Send(&i, 1, MPI_INT, 1, 0, comms[i]);
    for (int i = (COUNT - 1) / STEP * STEP; rank == 1 && i >= 0; i -= STEP) {
        MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comms[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
    }
    for (int i = 0; i < COUNT; i++) MPI_Comm_free(&comms[i]);
    return MPI_Finalize();
}
