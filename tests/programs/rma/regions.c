/* An origin follows what its target attaches and detaches, with no call on the window between. */
#include "window.h"

enum { HALF = 64 };

static void put_and_check(MPI_Win win, MPI_Aint start, const int *memory, int count, int value) {
    int out[2 * HALF], in[2 * HALF];
    for (int i = 0; i < count; i++) out[i] = value + i;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) {
        MPI_Put(out, count, MPI_INT, 1, start, count, MPI_INT, win);
        MPI_Win_flush(1, win);
        MPI_Get_accumulate(out, count, MPI_INT, in, count, MPI_INT, 1, start, count, MPI_INT, MPI_SUM, win);
        MPI_Win_flush(1, win);
        CHECK(!memcmp(in, out, count * sizeof(int)));
    }
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(win);
    for (int i = 0; rank == 1 && i < count; i++) CHECK_EQUAL(memory[i], 2 * out[i]);
}

int main(void) {
    static int memory[2 * HALF];
    MPI_Aint start;
    MPI_Win win;
    join(MPI_THREAD_SINGLE);
    MPI_Get_address(memory, &start);
    MPI_Bcast(&start, 1, MPI_AINT, 1, MPI_COMM_WORLD);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_lock_all(0, win);
    for (int round = 0; round < 3; round++) {
        MPI_Win_attach(win, memory, sizeof memory / 2);
        put_and_check(win, start, memory, HALF, 1000 * round);
        MPI_Win_attach(win, memory + HALF, sizeof memory / 2);
        put_and_check(win, start, memory, 2 * HALF, 1000 * round + 1);
        /* Memory of no size takes nothing with it. */
        MPI_Win_attach(win, memory, 0);
        MPI_Win_detach(win, memory);
        put_and_check(win, start, memory, 2 * HALF, 1000 * round + 2);
        MPI_Win_detach(win, memory);
        MPI_Win_detach(win, memory + HALF);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_free(&win);
    MPI_Finalize();
}
