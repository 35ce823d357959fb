/* Accumulates on a program's own memory, which its owner applies in one step while it waits. */
#include "counter.h"
#include "window.h"

enum { LONGEST = 20000, UNTOUCHED = -7 };

static const int counts[] = {1, 2, 4, 5, 9, 300, LONGEST};
static int operands[LONGEST], old[LONGEST + 1];

static void update(MPI_Win win, int count, int stride) {
    MPI_Datatype target;
    MPI_Type_vector(count, 1, stride, MPI_INT, &target);
    MPI_Type_commit(&target);
    for (int i = 0; i < count; i++) operands[i] = i + 1;
    old[count] = UNTOUCHED;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    MPI_Accumulate(operands, count, MPI_INT, 1, 0, 1, target, MPI_SUM, win);
    MPI_Get_accumulate(operands, count, MPI_INT, old, count, MPI_INT, 1, 0, 1, target, MPI_PROD, win);
    MPI_Win_flush(1, win);
    for (int i = 0; i < count; i++) CHECK_EQUAL(old[i], 3 + operands[i]);
    MPI_Get_accumulate(operands, count, MPI_INT, old, count, MPI_INT, 1, 0, 1, target, MPI_REPLACE, win);
    MPI_Win_unlock(1, win);
    for (int i = 0; i < count; i++) CHECK_EQUAL(old[i], (3 + operands[i]) * operands[i]);
    CHECK_EQUAL(old[count], UNTOUCHED);
    MPI_Type_free(&target);
}

int main(void) {
    join(MPI_THREAD_SINGLE);
    struct window window = open_window(USER, 2 * (LONGEST + 1) * sizeof(int));
    int *values = window.memory;
    struct counter served = start_counter("osc_sm_copies_served");
    for (int which = 0; which < 7; which++) {
        /* A copy each way would be two for each of the accumulates so far. */
        if (which == 6) CHECK(finish_counter(served) < 2 * (6 * 2 * 3));
        for (int stride = 1, count = counts[which]; stride <= 2; stride++) {
            for (int i = 0; i <= count * stride; i++) values[i] = 3;
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank == 0) update(window.handle, count, stride);
            MPI_Barrier(MPI_COMM_WORLD);
            if (rank == 0) continue;
            for (int i = 0; i <= count * stride; i++)
                CHECK_EQUAL(values[i], i % stride || i == count * stride ? 3 : i / stride + 1);
        }
    }
    close_window(&window);
    return MPI_Finalize();
}
