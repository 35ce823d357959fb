/* What a rank costs as its job grows.
 *
 *     mpicc -O2 growth.c -o growth && mpirun -n 256 ./growth [start]
 *
 * Prints "name value" per row. Memory is the mean over the ranks of the proportional set size, in
 * which a page that several ranks share counts once. With `start` the job only starts and ends, for
 * the caller to time. */
#define _GNU_SOURCE
#include <mpi.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "hop.h"

#define WORLD MPI_COMM_WORLD
enum { BLOCK = 1024, BATCHES = 9, TRIPS = 5000, MAX_TRIES = 300 };

static int rank, size;

static long memory_kib(void) {
    char line[256];
    long kib = 0;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    while (file && fgets(line, sizeof line, file) && sscanf(line, "Pss: %ld", &kib) != 1) {}
    if (file) fclose(file);
    return kib;
}

/* Passes a token round the ring twice, since a barrier would talk to more ranks than two. */
static long sum_round_ring(long value) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    long sum = 0;
    for (int lap = 0; lap < 2; lap++) {
        if (rank != 0) MPI_Recv(&sum, 1, MPI_LONG, previous, 0, WORLD, MPI_STATUS_IGNORE);
        if (lap == 0) sum += value;
        MPI_Send(&sum, 1, MPI_LONG, next, 0, WORLD);
        if (rank == 0) MPI_Recv(&sum, 1, MPI_LONG, previous, 0, WORLD, MPI_STATUS_IGNORE);
    }
    return sum;
}

static void report_memory(const char *name) {
    sum_round_ring(0);
    long sum = sum_round_ring(memory_kib());
    if (rank == 0) printf("%s %.2f\n", name, sum / 1024.0 / size);
}

static void alltoall(void) {
    char *out = calloc(size, BLOCK), *in = calloc(size, BLOCK);
    MPI_Alltoall(out, BLOCK, MPI_BYTE, in, BLOCK, MPI_BYTE, WORLD);
    free(out);
    free(in);
}

/* A launcher binds no rank of a crowded host, and these two must not share a core. */
static void take_own_core(void) {
    cpu_set_t cores;
    sched_getaffinity(0, sizeof cores, &cores);
    if (size == 2 || CPU_COUNT(&cores) < 2) return;
    for (int core = 0, seen = 0; core < CPU_SETSIZE; core++)
        if (CPU_ISSET(core, &cores) && seen++ != rank) CPU_CLR(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

static double pingpong_us(void) {
    double word = 0, start = MPI_Wtime();
    for (int i = 0; i < 2 * TRIPS; i++) {
        if (i % 2 == rank) MPI_Send(&word, 1, MPI_DOUBLE, 1 - rank, 1, WORLD);
        else MPI_Recv(&word, 1, MPI_DOUBLE, 1 - rank, 1, WORLD, MPI_STATUS_IGNORE);
    }
    return 1e6 * (MPI_Wtime() - start) / (2 * TRIPS);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void report_latency(MPI_Comm pair) {
    double times[BATCHES];
    take_own_core();
    usleep(200000); /* The others fall asleep. */
    for (int kept = 0, tries = 0; kept < BATCHES; tries++) {
        if (tries == MAX_TRIES) return; /* The wanted hop does not come. */
        if (!at_wanted_hop(pair)) {
            usleep(3000);
            continue;
        }
        times[kept] = pingpong_us();
        kept += at_wanted_hop(pair);
    }
    qsort(times, BATCHES, sizeof *times, ascending);
    if (rank == 0) printf("latency_us %.3f\n", times[BATCHES / 2]);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (argc == 1 && size >= 2) {
        MPI_Comm pair;
        report_memory("idle_MiB");
        alltoall();
        report_memory("alltoall_MiB");
        MPI_Comm_split(WORLD, rank < 2 ? 0 : MPI_UNDEFINED, rank, &pair);
        if (rank < 2) report_latency(pair);
        sum_round_ring(0);
    }
    MPI_Finalize();
    return 0;
}
