/* Threads share one window's epoch, and then each contend for the lock of a window of their own. */
#include <pthread.h>

#include "window.h"

enum { THREADS = 3, ROUNDS = 30, WIDTH = 10000 };

static struct window common, own[THREADS];

static void *work(void *argument) {
    struct window *mine = argument;
    int *ones = malloc(WIDTH * sizeof(int)), count;
    for (int i = 0; i < WIDTH; i++) ones[i] = 1;
    for (int round = 0; round < ROUNDS; round++) {
        int target = round % size;
        MPI_Accumulate(ones, WIDTH, MPI_INT, target, common.starts[target], WIDTH, MPI_INT, MPI_SUM, common.handle);
        MPI_Win_flush(target, common.handle);

        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, mine->handle);
        MPI_Get(&count, 1, MPI_INT, 0, mine->starts[0], 1, MPI_INT, mine->handle);
        MPI_Win_flush(0, mine->handle);
        count++;
        MPI_Put(&count, 1, MPI_INT, 0, mine->starts[0], 1, MPI_INT, mine->handle);
        MPI_Win_unlock(0, mine->handle);
    }
    MPI_Win_fence(0, mine->handle);
    if (rank == 0) CHECK_EQUAL(*(int *)mine->memory, size * ROUNDS);
    free(ones);
    return NULL;
}

int main(void) {
    join(MPI_THREAD_MULTIPLE);
    CHECK_EQUAL(ROUNDS % size, 0);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        pthread_t threads[THREADS];
        common = open_window(kind, WIDTH * sizeof(int));
        for (int i = 0; i < THREADS; i++) own[i] = open_window(kind, sizeof(int));
        MPI_Win_lock_all(0, common.handle);
        for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, &own[i]);
        for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
        MPI_Win_unlock_all(common.handle);
        MPI_Win_fence(0, common.handle);
        for (int i = 0; i < WIDTH; i++) CHECK_EQUAL(((int *)common.memory)[i], THREADS * ROUNDS);
        for (int i = 0; i < THREADS; i++) close_window(&own[i]);
        close_window(&common);
    }
    MPI_Finalize();
}
