/* Each kind of epoch keeps accesses apart, and wakes the ranks that have fallen asleep in it. */
#include <unistd.h>

#include "window.h"

enum { ROUNDS = 40, LONG_ENOUGH_TO_SLEEP_US = 30000 };

static MPI_Group group_of(int member) {
    MPI_Group world, group;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_incl(world, 1, &member, &group);
    MPI_Group_free(&world);
    return group;
}

static void pass_round_a_ring(struct window *window) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, *memory = window->memory;
    MPI_Group origins = group_of(previous), targets = group_of(next);
    for (int round = 1; round <= ROUNDS; round++) {
        int value = round * size + rank, is_done = 0;
        if (round == 2 && rank == 0) usleep(LONG_ENOUGH_TO_SLEEP_US);
        /* A put that did not wait for the post would be lost here. */
        *memory = -1;
        MPI_Win_post(origins, 0, window->handle);
        MPI_Win_start(targets, 0, window->handle);
        MPI_Put(&value, 1, MPI_INT, next, window->starts[next], 1, MPI_INT, window->handle);
        MPI_Win_complete(window->handle);
        if (round % 2) MPI_Win_wait(window->handle);
        else while (!is_done) MPI_Win_test(window->handle, &is_done);
        CHECK_EQUAL(*memory, round * size + previous);
    }
    *memory = 0;
    MPI_Group_free(&origins);
    MPI_Group_free(&targets);
}

/* Writers raise two counters one after the other, and readers must never see them differ. */
static void count_under_locks(struct window *window) {
    MPI_Win win = window->handle;
    MPI_Aint start = window->starts[0];
    int seen[2];
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        for (int i = 0; i < 2; i++) {
            MPI_Get(seen, 1, MPI_INT, 0, start + i * sizeof(int), 1, MPI_INT, win);
            MPI_Win_flush(0, win);
            if (round == 1 && i == 1 && rank == size - 1) usleep(LONG_ENOUGH_TO_SLEEP_US);
            seen[0]++;
            MPI_Put(seen, 1, MPI_INT, 0, start + i * sizeof(int), 1, MPI_INT, win);
            MPI_Win_flush(0, win);
        }
        MPI_Win_unlock(0, win);

        if (round % 2) MPI_Win_lock_all(0, win);
        else MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        MPI_Get(seen, 2, MPI_INT, 0, start, 2, MPI_INT, win);
        if (round % 2) MPI_Win_unlock_all(win);
        else MPI_Win_unlock(0, win);
        CHECK_EQUAL(seen[0], seen[1]);
    }
    MPI_Win_fence(0, win);
    if (rank == 0) CHECK_EQUAL(*(int *)window->memory, size * ROUNDS);
}

/* Rank 0 only polls its own memory, and each rank holds a shared lock on it meanwhile. */
static void serve_while_polling(struct window *window) {
    volatile int *arrivals = (int *)window->memory + 2;
    int one = 1;
    MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, window->handle);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Accumulate(&one, 1, MPI_INT, 0, window->starts[0] + 2 * sizeof(int), 1, MPI_INT, MPI_SUM, window->handle);
    MPI_Win_flush(0, window->handle);
    while (rank == 0 && *arrivals != size) MPI_Win_sync(window->handle);
    MPI_Win_unlock(0, window->handle);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* Ranks that poll a location by locking it again and again must let its writer in. */
static void poll_under_locks(struct window *window, int lock_type) {
    MPI_Aint flag = window->starts[0] + 3 * sizeof(int);
    int is_writer = rank == size - 1, seen = lock_type;
    do {
        MPI_Win_lock(is_writer ? MPI_LOCK_EXCLUSIVE : lock_type, 0, 0, window->handle);
        if (is_writer) MPI_Put(&seen, 1, MPI_INT, 0, flag, 1, MPI_INT, window->handle);
        else MPI_Get(&seen, 1, MPI_INT, 0, flag, 1, MPI_INT, window->handle);
        MPI_Win_unlock(0, window->handle);
    } while (seen != lock_type);
    MPI_Barrier(MPI_COMM_WORLD);
}

static void use_requests(struct window *window, int n) {
    int next = (rank + 1) % size, *out = malloc(n * sizeof(int)), *in = calloc(n, sizeof(int));
    MPI_Win win = window->handle;
    MPI_Aint start = window->starts[next];
    MPI_Request requests[2];
    for (int i = 0; i < n; i++) out[i] = i + 1;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, win);
    MPI_Rput(out, n, MPI_INT, next, start, n, MPI_INT, win, requests);
    MPI_Wait(requests, MPI_STATUS_IGNORE);
    for (int i = 0; i < n; i++) out[i] = 5;
    MPI_Win_flush(next, win);
    MPI_Raccumulate(out, n, MPI_INT, next, start, n, MPI_INT, MPI_PROD, win, &requests[0]);
    MPI_Rget_accumulate(out, n, MPI_INT, in, n, MPI_INT, next, start, n, MPI_INT, MPI_SUM, win, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < n; i++) CHECK_EQUAL(in[i], 5 * (i + 1));
    MPI_Win_flush(next, win);
    MPI_Rget(in, n, MPI_INT, next, start, n, MPI_INT, win, requests);
    for (int is_done = 0; !is_done;) MPI_Test(requests, &is_done, MPI_STATUS_IGNORE);
    for (int i = 0; i < n; i++) CHECK_EQUAL(in[i], 5 * (i + 2));
    MPI_Win_unlock(next, win);
    free(out);
    free(in);
}

int main(void) {
    enum { MOST = 100000 };
    join(MPI_THREAD_SINGLE);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct window window = open_window(kind, MOST * sizeof(int));
        pass_round_a_ring(&window);
        MPI_Barrier(MPI_COMM_WORLD);
        count_under_locks(&window);
        serve_while_polling(&window);
        poll_under_locks(&window, MPI_LOCK_SHARED);
        poll_under_locks(&window, MPI_LOCK_EXCLUSIVE);
        use_requests(&window, 1);
        use_requests(&window, MOST);
        close_window(&window);
    }
    MPI_Finalize();
}
