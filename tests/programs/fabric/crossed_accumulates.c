/* Usage: crossed_accumulates ROUNDS. Each rank adds many rows to the next one's window at the same time, so
 * requests and replies cross. The atomics of ofi_rxm lose some of those on verbs. */
#include "check.h"

enum { ROWS = 64, LENGTH = 512 };

static double memory[ROWS][2 * LENGTH], ones[ROWS][2 * LENGTH];

int main(int argc, char **argv) {
    int rank, size, rounds = atoi(argv[1]);
    MPI_Datatype rows;
    MPI_Win win;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Type_vector(ROWS, LENGTH, 2 * LENGTH, MPI_DOUBLE, &rows);
    MPI_Type_commit(&rows);
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < LENGTH; i++) ones[row][i] = 1;
    MPI_Win_create(memory, sizeof memory, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    for (int round = 0; round < rounds; round++) MPI_Accumulate(ones, 1, rows, (rank + 1) % size, 0, 1, rows, MPI_SUM, win);
    MPI_Win_fence(0, win);
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < 2 * LENGTH; i++) CHECK(memory[row][i] == (i < LENGTH ? rounds : 0));
    MPI_Win_free(&win);
    return MPI_Finalize();
}
