/* Two ranks that wait for each other outside MPI, on the pipes that the first two arguments name. */
#include <fcntl.h>
#include <unistd.h>

#include "transport/message.h"

static int own_pipe, other_pipe;

static inline void start_with_pipes(char **argv) {
    start();
    own_pipe = open(argv[1 + rank], O_RDWR), other_pipe = open(argv[2 - rank], O_RDWR);
    CHECK(ranks == 2 && own_pipe >= 0 && other_pipe >= 0);
}

static inline void stay_away(void) {
    char word;
    CHECK(read(own_pipe, &word, 1) == 1);
}

static inline void release_the_other(void) { CHECK(write(other_pipe, "", 1) == 1); }

/* Rank `absent` enters MPI only when the other's request has finished. */
static inline void finish_without(int absent, MPI_Request *request) {
    if (rank == absent) stay_away();
    MPI_Wait(request, MPI_STATUS_IGNORE);
    if (rank != absent) release_the_other();
}
