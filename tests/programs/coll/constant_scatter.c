/* Scatters in place from memory that cannot be written. It needs two ranks. */
#include "check.h"

static const int table[4] = {10, 11, 12, 13}, counts[2] = {1, 2}, starts[2] = {3, 0};

int main(int argc, char **argv) {
    int rank, got[4] = {0};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Scatter(table, 2, MPI_INT, rank ? got : MPI_IN_PLACE, 2, MPI_INT, 0, MPI_COMM_WORLD);
    MPI_Scatterv(table, counts, starts, MPI_INT, rank ? got + 2 : MPI_IN_PLACE, 2, MPI_INT, 0, MPI_COMM_WORLD);
    CHECK(rank == 0 || (got[0] == 12 && got[1] == 13 && got[2] == 10 && got[3] == 11));
    return MPI_Finalize();
}
