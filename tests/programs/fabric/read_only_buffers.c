/* Operands and send buffers may lie in read-only memory, as a Fortran literal does. */
#include "check.h"

enum { COUNT = 3 << 16 };

static const long one = 1, table[COUNT] = {7, [COUNT / 2] = 8, [COUNT - 1] = 9};

static void check_table(const long *values) {
    for (int i = 0; i < COUNT; i++) CHECK_EQUAL(values[i], table[i]);
}

int main(int argc, char **argv) {
    long *base, before, swapped, *got = calloc(COUNT, sizeof *got);
    int rank;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Sendrecv(table, COUNT, MPI_LONG, !rank, 0, got, COUNT, MPI_LONG, !rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    check_table(got);

    MPI_Win_allocate(sizeof table + 2 * sizeof one, sizeof one, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    base[COUNT] = 5, base[COUNT + 1] = 1;
    MPI_Win_fence(0, window);
    MPI_Fetch_and_op(&one, &before, MPI_LONG, !rank, COUNT, MPI_SUM, window);
    MPI_Compare_and_swap(&table[0], &one, &swapped, MPI_LONG, !rank, COUNT + 1, window);
    MPI_Put(table, COUNT, MPI_LONG, !rank, 0, COUNT, MPI_LONG, window);
    MPI_Win_fence(0, window);
    check_table(base);
    CHECK(before == 5 && base[COUNT] == 6 && swapped == 1 && base[COUNT + 1] == 7);
    MPI_Win_fence(0, window);
    MPI_Accumulate(table, COUNT, MPI_LONG, !rank, 0, COUNT, MPI_LONG, MPI_SUM, window);
    MPI_Win_fence(0, window);
    for (int i = 0; i < COUNT; i++) CHECK_EQUAL(base[i], 2 * table[i]);
    MPI_Win_free(&window);
    free(got);
    return MPI_Finalize();
}
