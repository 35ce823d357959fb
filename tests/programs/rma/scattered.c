/* Many short runs of a program's own memory, whose owner is told their datatype or else is absent. */
#include "window.h"

enum { LONGEST = 100000, WIDEST = 12, ROOM = LONGEST * WIDEST, UNTOUCHED = -7 };

static int mine[2 * LONGEST], got[LONGEST + 1], places[LONGEST];

/* Sets `places` too. An irregular type has a long description. */
static MPI_Datatype scattering(int count, int stride, int is_irregular) {
    MPI_Datatype type;
    for (int i = 0; i < count; i++) places[i] = i * stride + (is_irregular ? i * 7 % 11 % stride : 0);
    if (is_irregular) MPI_Type_create_indexed_block(count, 1, places, MPI_INT, &type);
    else MPI_Type_vector(count, 1, stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static void access_all(MPI_Win win, int count, MPI_Datatype target) {
    MPI_Datatype even;
    MPI_Type_vector(count, 1, 2, MPI_INT, &even);
    MPI_Type_commit(&even);
    got[count] = UNTOUCHED;
    MPI_Win_lock(MPI_LOCK_SHARED, 1, 0, win);
    MPI_Put(mine, count, MPI_INT, 1, 0, 1, target, win);
    MPI_Win_flush(1, win);
    MPI_Accumulate(mine, 1, even, 1, 0, 1, target, MPI_SUM, win);
    MPI_Win_flush(1, win);
    MPI_Get(got, count, MPI_INT, 1, 0, 1, target, win);
    MPI_Win_unlock(1, win);
    for (int i = 0; i < count; i++) CHECK_EQUAL(got[i], 3 * i);
    CHECK_EQUAL(got[count], UNTOUCHED);
    MPI_Type_free(&even);
}

static void try(struct window *window, int count, int stride, int is_irregular) {
    int *values = window->memory;
    MPI_Datatype target = scattering(count, stride, is_irregular);
    for (int i = 0; i < count * stride; i++) values[i] = UNTOUCHED;
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) access_all(window->handle, count, target);
    MPI_Barrier(MPI_COMM_WORLD);
    for (int i = 0; rank == 1 && i < count * stride; i++)
        CHECK_EQUAL(values[i], i == places[i / stride] ? 3 * (i / stride) : UNTOUCHED);
    MPI_Type_free(&target);
}

int main(void) {
    join(MPI_THREAD_SINGLE);
    struct window window = open_window(USER, ROOM * sizeof(int));
    for (int i = 0; i < 2 * LONGEST; i++) mine[i] = i;
    for (int is_irregular = 0; is_irregular <= 1; is_irregular++) {
        /* Types come back, both while their owner still knows them and after. */
        for (int turn = 0; turn < 60; turn++) try(&window, 40, 2 + turn % (2 + turn / 6), is_irregular);
        for (int count = 1; count <= LONGEST; count *= 10) try(&window, count, 3, is_irregular);
        try(&window, 1500, 700, is_irregular);
    }
    close_window(&window);
    return MPI_Finalize();
}
