/* Busy memory may move to huge pages. It keeps its contents, and untouched memory stays so. */
#define _GNU_SOURCE
#include <sys/mman.h>

#include "window.h"

enum { HUGE = 2 << 20, COPY = 64 << 10, COLLAPSE = 25 };

static long huge_kibibytes(void) {
    char line[256];
    long kibibytes = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (fgets(line, sizeof line, file)) sscanf(line, "AnonHugePages: %ld", &kibibytes);
    fclose(file);
    return kibibytes;
}

int main(void) {
    static char out[COPY], in[COPY];
    unsigned char residence[HUGE / 4096];
    MPI_Win win;
    join(MPI_THREAD_SINGLE);
    char *mapping = mmap(NULL, 4 * HUGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *trial = mapping + HUGE - (size_t)mapping % HUGE, *full = trial + HUGE, *sparse = full + HUGE;
    long at_first = huge_kibibytes();
    memset(trial, 7, 2 * HUGE);
    int is_up_to_us = huge_kibibytes() == at_first && madvise(trial, HUGE, COLLAPSE) == 0;
    long before = huge_kibibytes();

    MPI_Win_create(full, 2 * HUGE, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_fence(0, win);
    for (int round = 0; round < 8; round++) {
        MPI_Aint at = round < 4 ? 0 : HUGE;
        memset(out, round, COPY);
        MPI_Put(out, COPY, MPI_BYTE, 1 - rank, at, COPY, MPI_BYTE, win);
        MPI_Win_fence(0, win);
        /* After the next fence the peer may put again. */
        CHECK(!memcmp(full + at, out, COPY));
        MPI_Get(in, COPY, MPI_BYTE, 1 - rank, at, COPY, MPI_BYTE, win);
        MPI_Win_sync(win);
        MPI_Win_fence(0, win);
        CHECK(!memcmp(in, out, COPY));
    }
    for (int i = COPY; i < HUGE; i++) CHECK_EQUAL(full[i], 7);
    if (is_up_to_us) {
        CHECK_EQUAL(huge_kibibytes() - before, HUGE / 1024);
        CHECK(mincore(sparse + HUGE / 2, HUGE / 2, residence) == 0 && !(residence[0] & 1));
    }
    MPI_Win_free(&win);
    MPI_Finalize();
}
