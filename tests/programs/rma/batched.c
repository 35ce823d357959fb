/* Small accumulates that overlap, to several ranks in turn, on a program's own memory. */
#include "counter.h"
#include "window.h"

enum { RANKS = 3, VALUES = 5000, LONGEST = 7, UPDATES = 9000, SAME_OPERATION = 700 };

static unsigned expected[RANKS][VALUES], all_operands[UPDATES][LONGEST];

static void update_at_random(MPI_Win win) {
    for (int turn = 0; turn < UPDATES; turn++) {
        int target = 1 + turn % 2, count = 1 + rand() % LONGEST, kind = turn / SAME_OPERATION % 3;
        int start = rand() % (turn % 5 ? VALUES - LONGEST : 20);
        unsigned *operands = all_operands[turn], *values = &expected[target][start], fetched;
        for (int i = 0; i < count; i++) {
            operands[i] = rand();
            values[i] = kind == 0 ? values[i] + operands[i] : kind == 1 ? values[i] ^ operands[i] : operands[i];
        }
        MPI_Op op = (MPI_Op[]){MPI_SUM, MPI_BXOR, MPI_REPLACE}[kind];
        MPI_Request request;
        MPI_Accumulate(operands, count, MPI_UNSIGNED, target, start * sizeof fetched, count, MPI_UNSIGNED, op, win);
        if (turn % 1001) continue;
        MPI_Rget_accumulate(NULL, 0, MPI_UNSIGNED, &fetched, 1, MPI_UNSIGNED, target, start * sizeof fetched, 1,
                            MPI_UNSIGNED, MPI_NO_OP, win, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_EQUAL(fetched, *values);
    }
}

int main(void) {
    join(MPI_THREAD_SINGLE);
    struct window window = open_window(USER, sizeof expected[0]);
    memset(window.memory, 0, sizeof expected[0]);
    MPI_Barrier(MPI_COMM_WORLD);
    struct counter calls = start_counter("osc_sm_cross_memory_calls");
    MPI_Win_lock_all(0, window.handle);
    if (rank == 0) update_at_random(window.handle);
    MPI_Win_unlock_all(window.handle);
    CHECK(finish_counter(calls) < UPDATES / 20);
    MPI_Bcast(expected, RANKS * VALUES, MPI_UNSIGNED, 0, MPI_COMM_WORLD);
    CHECK(memcmp(window.memory, expected[rank], sizeof expected[0]) == 0);
    close_window(&window);
    return MPI_Finalize();
}
