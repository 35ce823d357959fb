/* Many windows need few descriptors, and a flood of operations on an absent target little memory. */
#include <sys/resource.h>
#include <unistd.h>

#include "window.h"

static long peak_kibibytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void flood(void) {
    enum { WIDTH = 256, OPERATIONS = 50000 };
    static int ones[WIDTH];
    for (int i = 0; i < WIDTH; i++) ones[i] = 1;
    struct window window = open_window(ALLOCATED, sizeof ones);
    long before = peak_kibibytes();
    MPI_Win_fence(0, window.handle);
    if (rank == 0) usleep(200000);
    for (int i = 0; rank > 0 && i < OPERATIONS; i++)
        MPI_Accumulate(ones, WIDTH, MPI_INT, 0, 0, WIDTH, MPI_INT, MPI_SUM, window.handle);
    MPI_Win_fence(0, window.handle);
    if (rank == 0) CHECK_EQUAL(((int *)window.memory)[WIDTH - 1], (size - 1) * OPERATIONS);
    CHECK(peak_kibibytes() - before < 16 * 1024);
    close_window(&window);
}

static void open_many(void) {
    enum { WINDOWS = 1200 };
    static struct window windows[WINDOWS];
    int next = (rank + 1) % size;
    CHECK_EQUAL(setrlimit(RLIMIT_NOFILE, &(struct rlimit){100, 100}), 0);
    for (int i = 0; i < WINDOWS; i++) windows[i] = open_window(i % KINDS, 64);
    for (int i = 0; i < WINDOWS; i += 7) {
        MPI_Win_fence(0, windows[i].handle);
        MPI_Put(&i, 1, MPI_INT, next, windows[i].starts[next], 1, MPI_INT, windows[i].handle);
        MPI_Win_fence(0, windows[i].handle);
        CHECK_EQUAL(*(int *)windows[i].memory, i);
    }
    for (int i = 0; i < WINDOWS; i++) close_window(&windows[i]);
}

int main(void) {
    join(MPI_THREAD_SINGLE);
    flood();
    open_many();
    MPI_Finalize();
}
