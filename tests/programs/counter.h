/* Reads one of MPI_T's counters. */
#ifndef COUNTER_H
#define COUNTER_H

#include "check.h"

struct counter {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
};

/* It counts from 0. Its component must have been loaded. */
static inline struct counter start_counter(const char *name) {
    struct counter counter;
    int level, index, length;
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_T_pvar_session_create(&counter.session);
    CHECK_EQUAL(MPI_T_pvar_get_index(name, MPI_T_PVAR_CLASS_COUNTER, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(counter.session, index, NULL, &counter.handle, &length);
    MPI_T_pvar_start(counter.session, counter.handle);
    return counter;
}

static inline unsigned long long finish_counter(struct counter counter) {
    unsigned long long count;
    CHECK_EQUAL(MPI_T_pvar_read(counter.session, counter.handle, &count), MPI_SUCCESS);
    MPI_T_pvar_session_free(&counter.session);
    MPI_T_finalize();
    return count;
}

#endif
