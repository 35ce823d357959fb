/* Latency, bandwidth and allreduce from 1 B to 64 MiB, to show any cliff at a change of protocol.
 *
 *     mpicc -O2 sweep.c -o sweep && mpirun -n 2 ./sweep [latency|bandwidth|allreduce|memcpy [FROM TO]]
 *
 * Prints "name bytes microseconds" per row: the median, over batches, of the time per message or
 * call. Sizes grow by halves and thirds in turn. Senders rewrite their buffers and receivers read
 * theirs, so that a warm cache does not flatter the result. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hop.h"

#define WORLD MPI_COMM_WORLD
enum { LARGEST = 64 << 20, LINE = 64, BATCHES = 7, WINDOW = 32, MAX_NAPS = 3000 };
static const double BATCH_SECONDS = 0.002;

static int rank, ranks, naps;
static unsigned char *out, *in, stamp;

static void produce(unsigned char *bytes, int size) {
    for (int i = 0; i < size; i += LINE) bytes[i] = stamp;
}

static void consume(const unsigned char *bytes, int size, unsigned char expected) {
    int differs = 0;
    for (int i = 0; i < size; i += LINE) differs |= bytes[i] ^ expected;
    if (!differs) return;
    fprintf(stderr, "rank %d: wrong data in a message of %d bytes\n", rank, size);
    MPI_Abort(WORLD, 3);
}

/* Each of these returns the number of messages or calls that it timed. */

static int latency(int size) {
    for (int sender = 0; sender < 2 && rank < 2; sender++) {
        if (rank == sender) {
            produce(out, size);
            MPI_Send(out, size, MPI_BYTE, 1 - rank, 0, WORLD);
        } else {
            MPI_Recv(in, size, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
            consume(in, size, stamp);
        }
    }
    return 2;
}

static int bandwidth(int size) {
    MPI_Request requests[WINDOW];
    int count = LARGEST / size < WINDOW ? LARGEST / size : WINDOW;
    if (rank >= 2) return count;
    for (int i = 0; i < count; i++) {
        size_t start = (size_t)i * size;
        if (rank == 0) {
            produce(out + start, size);
            MPI_Isend(out + start, size, MPI_BYTE, 1, 1, WORLD, &requests[i]);
        } else {
            MPI_Irecv(in + start, size, MPI_BYTE, 0, 1, WORLD, &requests[i]);
        }
    }
    MPI_Waitall(count, requests, MPI_STATUSES_IGNORE);
    if (rank == 0) {
        MPI_Recv(NULL, 0, MPI_BYTE, 1, 2, WORLD, MPI_STATUS_IGNORE);
    } else {
        for (int i = 0; i < count; i++) consume(in + (size_t)i * size, size, stamp);
        MPI_Send(NULL, 0, MPI_BYTE, 0, 2, WORLD);
    }
    return count;
}

static int allreduce(int size) {
    produce(out, size);
    MPI_Allreduce(out, in, size, MPI_UNSIGNED_CHAR, MPI_MAX, WORLD);
    consume(in, size, stamp);
    return 1;
}

/* The floor for a long message: one copy by one core, while the other rests. */
static int copy(int size) {
    if (rank != 0) return 1;
    produce(out, size);
    consume(memcpy(in, out, size), size, stamp);
    return 1;
}

static const struct benchmark {
    const char *name;
    int (*run)(int size);
} benchmarks[] = {{"latency", latency}, {"bandwidth", bandwidth}, {"allreduce", allreduce}, {"memcpy", copy}};

/* The slowest rank's seconds for `repeats` runs. */
static double batch(const struct benchmark *benchmark, int size, long repeats, int *each) {
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    for (long i = 0; i < repeats; i++) {
        stamp++;
        *each = benchmark->run(size);
    }
    double elapsed = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &elapsed, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return elapsed;
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void row(const struct benchmark *benchmark, int size) {
    double times[BATCHES];
    long repeats = 1;
    int each = 1;
    batch(benchmark, size, 1, &each);
    while (batch(benchmark, size, repeats, &each) < BATCH_SECONDS) repeats *= 2;
    for (int kept = 0; kept < BATCHES;) {
        if (!at_wanted_hop(WORLD)) {
            if (++naps > MAX_NAPS) return; /* The wanted hop does not come. */
            usleep(3000);
            continue;
        }
        times[kept] = batch(benchmark, size, repeats, &each);
        kept += at_wanted_hop(WORLD);
    }
    qsort(times, BATCHES, sizeof *times, ascending);
    if (rank == 0) printf("%s %d %.4f\n", benchmark->name, size, 1e6 * times[BATCHES / 2] / repeats / each);
}

static int next_size(int size) { return size & (size - 1) ? size / 3 * 4 : size + (size + 1) / 2; }

int main(int argc, char **argv) {
    int from = argc > 3 ? atoi(argv[2]) : 1, to = argc > 3 ? atoi(argv[3]) : LARGEST, rows = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    out = memset(aligned_alloc(4096, LARGEST), 0, LARGEST);
    in = memset(aligned_alloc(4096, LARGEST), 0, LARGEST);
    for (size_t i = 0; i < sizeof benchmarks / sizeof *benchmarks && ranks >= 2; i++) {
        if (argc > 1 && strcmp(argv[1], benchmarks[i].name) != 0) continue;
        for (int size = 1; size <= to && size <= LARGEST; size = next_size(size))
            if (size >= from) row(&benchmarks[i], size), rows++;
    }
    if (rows == 0 && rank == 0)
        fputs("usage: mpirun -n 2 sweep [latency|bandwidth|allreduce|memcpy [FROM TO]]\n", stderr);
    MPI_Finalize();
    return rows == 0;
}
