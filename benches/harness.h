/* The harness of the portable MPI benchmarks. Build one group at a time:
 *     mpicc -O2 -DGROUP=p2p bench.c
 *
 * Prints "row microseconds" per row: the median, over batches, of the slowest rank's time per
 * operation. Every row checks the data that it moved, and senders rewrite their buffers where a
 * warm cache would flatter the result.
 *
 * A virtual machine's two cores move between physical cores whenever they idle, which changes the
 * cost of a cache-line hop tenfold. With BENCH_HOP_NS set, a two-rank job keeps only the batches
 * that ran at about that cost. With BENCH_ROW set, only the rows run whose names contain it. */
#include <mpi.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "hop.h"

#define WORLD MPI_COMM_WORLD
enum { KIB = 1024, MIB = KIB * KIB, BATCHES = 9, WINDOW = 64 };
static const double BATCH_SECONDS = 0.008;
static const size_t BUFFER_BYTES = 32 * MIB;

static int rank, size, peer;
static double *out, *in;
static double stamp; /* Differs in every operation, so stale data fails the check. */

static void require(int holds, const char *what) {
    if (holds) return;
    fprintf(stderr, "rank %d: wrong result in %s\n", rank, what);
    MPI_Abort(WORLD, 3);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

struct timing {
    const char *name;
    int operations_per_call, is_calibrated, kept, tries;
    long repeats;
    double start, times[BATCHES];
};

/* Ends a batch, and begins the next unless the row is complete. Batches grow until they are long enough. */
static int next_batch(struct timing *t) {
    double elapsed = MPI_Wtime() - t->start;
    if (getenv("BENCH_ROW") && !strstr(t->name, getenv("BENCH_ROW"))) return 0;
    MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    if (t->is_calibrated) {
        t->times[t->kept] = elapsed;
        t->kept += at_wanted_hop(WORLD);
    } else if (t->repeats < 2 || elapsed < BATCH_SECONDS) {
        t->repeats = t->repeats ? 2 * t->repeats : 1;
    } else {
        t->is_calibrated = 1;
    }
    if (t->kept == BATCHES) {
        qsort(t->times, BATCHES, sizeof *t->times, ascending);
        if (rank == 0) printf("%s %.5f\n", t->name, 1e6 * t->times[BATCHES / 2] / t->repeats / t->operations_per_call);
        return 0;
    }
    for (; t->is_calibrated && ++t->tries < 1000 && !at_wanted_hop(WORLD); usleep(3000)) {}
    if (t->tries >= 1000) { /* The wanted hop does not come. */
        if (rank == 0) printf("%s nan\n", t->name);
        return 0;
    }
    MPI_Barrier(WORLD);
    t->start = MPI_Wtime();
    return 1;
}

/* Times the statement that follows, as one row. Adding to `stamp` itself would take longer than the
 * shortest calls do. */
#define ROW(name, operations_per_call)                                        \
    for (struct timing timing = {name, operations_per_call}; next_batch(&timing);) \
        for (long left = timing.repeats, done = stamp; left > 0 && (stamp = ++done); left--)

static inline void row(const char *name, void (*operation)(int), int n, int operations_per_call) {
    ROW(name, operations_per_call) operation(n);
}

/* Writes one value per cache line, and the last. */
static void produce(double *data, int n, double value) {
    for (int i = 0; i < n; i += 8) data[i] = value;
    data[n - 1] = value;
}

static void consume(const double *data, int n, double value, const char *what) {
    int equal = data[n - 1] == value;
    for (int i = 0; i < n; i += 8) equal &= data[i] == value;
    require(equal, what);
}

static inline double sum_of_stamps(void) { return size * stamp + size * (size - 1) / 2; }

static int run(int argc, char **argv, void (*group)(void), int wanted, int needs_buffers) {
    int provided;
    MPI_Init_thread(&argc, &argv, wanted, &provided);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    require(provided >= wanted, "MPI_Init_thread");
    peer = rank ^ 1;
    if (needs_buffers) {
        out = memset(aligned_alloc(4096, BUFFER_BYTES), 1, BUFFER_BYTES);
        in = memset(aligned_alloc(4096, BUFFER_BYTES), 1, BUFFER_BYTES);
    }
    group();
    return MPI_Finalize();
}
