/* Misuse gives an error of the right class, touches nothing, and leaves the window usable. */
#include <stdint.h>

#include "window.h"

enum { INTS = 4096, BYTES = INTS * sizeof(int) };

static int data[INTS + 1];

/* A dynamic window may report a bad target only when the operation completes. */
#define CHECK_OUTSIDE(call)                                             \
    do {                                                                \
        int code = (call), flushed = MPI_Win_flush(next, win);          \
        CHECK_ERROR(code ? code : flushed, MPI_ERR_RMA_RANGE);          \
    } while (0)

static void leave_the_window(MPI_Win win, int next, MPI_Aint start) {
    MPI_Datatype backwards, strided;
    MPI_Type_vector(2, 1, -1, MPI_INT, &backwards);
    MPI_Type_vector(2, 1, INTS, MPI_INT, &strided);
    MPI_Type_commit(&backwards);
    MPI_Type_commit(&strided);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
    CHECK_OUTSIDE(MPI_Put(data, 1, MPI_INT, next, start + BYTES - 3, 1, MPI_INT, win));
    CHECK_OUTSIDE(MPI_Put(data, INTS + 1, MPI_INT, next, start, INTS + 1, MPI_INT, win));
    CHECK_OUTSIDE(MPI_Put(data, 2, MPI_INT, next, start, 1, backwards, win));
    CHECK_OUTSIDE(MPI_Put(data, 1, MPI_INT, next, INT64_MAX, 1, MPI_INT, win));
    CHECK_OUTSIDE(MPI_Accumulate(data, 2, MPI_INT, next, start, 1, strided, MPI_SUM, win));
    CHECK_OUTSIDE(MPI_Fetch_and_op(data, data + 1, MPI_INT, next, start + BYTES, MPI_SUM, win));
    CHECK_OUTSIDE(MPI_Compare_and_swap(data, data + 1, data + 2, MPI_INT, next, start + BYTES, win));
    CHECK_OUTSIDE(MPI_Get(data, 1, MPI_INT, next, start + BYTES, 1, MPI_INT, win));
    CHECK_OUTSIDE(MPI_Get(data, INTS, MPI_INT, next, start + 1, INTS, MPI_INT, win));

    CHECK_EQUAL(MPI_Get(data, INTS, MPI_INT, next, start, INTS, MPI_INT, win), MPI_SUCCESS);
    CHECK_EQUAL(MPI_Win_unlock(next, win), MPI_SUCCESS);
    for (int i = 0; i < INTS; i++) CHECK_EQUAL(data[i], 0);
    MPI_Type_free(&backwards);
    MPI_Type_free(&strided);
}

static void ignore(void *in, void *inout, int *count, MPI_Datatype *type) {}

static void give_bad_arguments(MPI_Win win, int next, MPI_Aint start) {
    MPI_Op own;
    MPI_Op_create(ignore, 1, &own);
    CHECK_ERROR(MPI_Win_lock(-1, next, 0, win), MPI_ERR_LOCKTYPE);
    CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, size, 0, win), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Win_lock_all(-1, win), MPI_ERR_ASSERT);
    MPI_Win_lock_all(0, win);
    CHECK_ERROR(MPI_Put(data, 1, MPI_INT, size, start, 1, MPI_INT, win), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Put(data, 1, MPI_INT, next, -1, 1, MPI_INT, win), MPI_ERR_DISP);
    CHECK_ERROR(MPI_Put(data, -1, MPI_INT, next, start, -1, MPI_INT, win), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Put(NULL, 1, MPI_INT, next, start, 1, MPI_INT, win), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Put(data, 2, MPI_INT, next, start, 1, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Get(data, 1, MPI_INT, next, start, 2, MPI_INT, win), MPI_ERR_TRUNCATE);
    CHECK_ERROR(MPI_Accumulate(data, 1, MPI_INT, next, start, 1, MPI_FLOAT, MPI_SUM, win), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Accumulate(data, 1, MPI_INT, next, start, 1, MPI_INT, own, win), MPI_ERR_OP);
    CHECK_ERROR(MPI_Accumulate(data, 1, MPI_INT, next, start, 1, MPI_INT, MPI_NO_OP, win), MPI_ERR_OP);
    CHECK_ERROR(MPI_Fetch_and_op(data, data + 1, MPI_FLOAT, next, start, MPI_BAND, win), MPI_ERR_OP);
    CHECK_ERROR(MPI_Compare_and_swap(data, data, data + 1, MPI_FLOAT, next, start, win), MPI_ERR_TYPE);
    CHECK_EQUAL(MPI_Put(data, 1, MPI_INT, MPI_PROC_NULL, 0, 1, MPI_INT, win), MPI_SUCCESS);
    MPI_Win_unlock_all(win);
    MPI_Op_free(&own);
}

#define CHECK_SYNC(call) CHECK_ERROR(call, MPI_ERR_RMA_SYNC)
#define GET(target) MPI_Get(data, 1, MPI_INT, target, window->starts[target], 1, MPI_INT, win)

static void leave_the_epoch(struct window *window, int next) {
    MPI_Win win = window->handle;
    int flag;
    CHECK_SYNC(GET(next));
    CHECK_SYNC(MPI_Win_flush(next, win));
    CHECK_SYNC(MPI_Win_flush_local_all(win));
    CHECK_SYNC(MPI_Win_unlock(next, win));
    CHECK_SYNC(MPI_Win_unlock_all(win));
    CHECK_SYNC(MPI_Win_complete(win));
    CHECK_SYNC(MPI_Win_wait(win));
    CHECK_SYNC(MPI_Win_test(win, &flag));

    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
    if (next != rank) CHECK_SYNC(GET(next));
    CHECK_SYNC(MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win));
    CHECK_SYNC(MPI_Win_lock_all(0, win));
    CHECK_SYNC(MPI_Win_fence(0, win));
    CHECK_SYNC(MPI_Win_free(&win));
    MPI_Win_unlock(rank, win);
    CHECK_SYNC(GET(rank));

    MPI_Win_post(MPI_GROUP_EMPTY, 0, win);
    MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
    CHECK_SYNC(GET(next));
    CHECK_SYNC(MPI_Win_post(MPI_GROUP_EMPTY, 0, win));
    MPI_Win_complete(win);
    CHECK_SYNC(MPI_Win_free(&win));
    MPI_Win_wait(win);

    MPI_Win_fence(0, win);
    CHECK_EQUAL(GET(next), MPI_SUCCESS);
    CHECK_SYNC(MPI_Win_flush(next, win));
    CHECK_SYNC(MPI_Win_lock_all(0, win));
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    CHECK_SYNC(GET(next));
}

static void detach(struct window *window, int next) {
    MPI_Win win = window->handle;
    CHECK_ERROR(MPI_Win_attach(win, (char *)window->memory + 8, 8), MPI_ERR_RMA_ATTACH);
    CHECK_ERROR(MPI_Win_detach(win, (char *)window->memory + 8), MPI_ERR_ARG);
    CHECK_EQUAL(MPI_Win_detach(win, window->memory), MPI_SUCCESS);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock_all(0, win);
    CHECK_OUTSIDE(GET(next));
    MPI_Win_unlock_all(win);
}

static void create_badly(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Aint too_much = rank == size - 1 ? INT64_MAX / 2 : 8;
    MPI_Win win;
    void *base;
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Win_create(data, -1, 1, MPI_INFO_NULL, world, &win), MPI_ERR_SIZE);
    CHECK_ERROR(MPI_Win_create(data, 8, 0, MPI_INFO_NULL, world, &win), MPI_ERR_DISP);
    CHECK_ERROR(MPI_Win_allocate(too_much, 1, MPI_INFO_NULL, world, &base, &win), MPI_ERR_NO_MEM);
    CHECK_ERROR(MPI_Win_allocate_shared(too_much, 1, MPI_INFO_NULL, world, &base, &win),
                is_on_one_host ? MPI_ERR_NO_MEM : MPI_ERR_RMA_SHARED);
    CHECK_ERROR(MPI_Win_fence(0, MPI_WIN_NULL), MPI_ERR_WIN);
    CHECK_ERROR(MPI_Alloc_mem(INT64_MAX / 2, MPI_INFO_NULL, &base), MPI_ERR_NO_MEM);
    CHECK_ERROR(MPI_Free_mem(data), MPI_ERR_BASE);
}

int main(void) {
    join(MPI_THREAD_SINGLE);
    int next = (rank + 1) % size;
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct window window = open_window(kind, BYTES);
        MPI_Win_set_errhandler(window.handle, MPI_ERRORS_RETURN);
        memset(data, 1, sizeof data);
        leave_the_window(window.handle, next, window.starts[next]);
        give_bad_arguments(window.handle, next, window.starts[next]);
        leave_the_epoch(&window, next);
        if (kind == DYNAMIC) detach(&window, next);
        else CHECK_ERROR(MPI_Win_attach(window.handle, data, 8), MPI_ERR_RMA_FLAVOR);
        close_window(&window);
    }
    create_badly();
    MPI_Finalize();
}
