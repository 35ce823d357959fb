/* One way to use every kind of window, so that each test runs on all of them. */
#ifndef WINDOW_H
#define WINDOW_H

#include <string.h>

#include "check.h"

enum kind { USER, ALLOC_MEM, MIXED, ALLOCATED, SHARED, DYNAMIC, KINDS };

static int rank, size, is_on_one_host;

struct window {
    MPI_Win handle;
    enum kind kind;
    void *memory;
    /* The displacement of each rank's first byte. */
    MPI_Aint *starts;
};

static inline void join(int wanted_level) {
    int level;
    MPI_Init_thread(NULL, NULL, wanted_level, &level);
    CHECK(level >= wanted_level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm host;
    int neighbours;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_size(host, &neighbours);
    MPI_Comm_free(&host);
    is_on_one_host = neighbours == size;
}

static inline int uses_alloc_mem(enum kind kind) {
    return kind == ALLOC_MEM || (kind == MIXED && rank % 2);
}

/* Its memory is zeroed, and its displacements are in bytes. Across hosts none is shared. */
static inline struct window open_window(enum kind kind, MPI_Aint bytes) {
    if (kind == SHARED && !is_on_one_host) kind = ALLOCATED;
    struct window window = {.kind = kind, .starts = calloc(size, sizeof(MPI_Aint))};
    MPI_Comm world = MPI_COMM_WORLD;
    if (kind == ALLOCATED) {
        MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, world, &window.memory, &window.handle);
    } else if (kind == SHARED) {
        MPI_Win_allocate_shared(bytes, 1, MPI_INFO_NULL, world, &window.memory, &window.handle);
    } else if (kind == DYNAMIC) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, world, &window.handle);
        MPI_Win_attach(window.handle, window.memory = malloc(bytes), bytes);
        MPI_Get_address(window.memory, &window.starts[rank]);
        MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, window.starts, 1, MPI_AINT, world);
    } else {
        if (uses_alloc_mem(kind)) MPI_Alloc_mem(bytes, MPI_INFO_NULL, &window.memory);
        else window.memory = malloc(bytes);
        MPI_Win_create(window.memory, bytes, 1, MPI_INFO_NULL, world, &window.handle);
    }
    memset(window.memory, 0, bytes);
    MPI_Barrier(world);
    return window;
}

static inline void close_window(struct window *window) {
    CHECK_EQUAL(MPI_Win_free(&window->handle), MPI_SUCCESS);
    CHECK(window->handle == MPI_WIN_NULL);
    if (uses_alloc_mem(window->kind)) MPI_Free_mem(window->memory);
    else if (window->kind != ALLOCATED && window->kind != SHARED) free(window->memory);
    free(window->starts);
}

#endif
