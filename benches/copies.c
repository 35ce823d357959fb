/* Whether a long message between shared buffers would gain from being copied only once.
 *
 *     mpicc -O2 copies.c -o copies && mpirun -n 2 ./copies
 *
 * Prints the median one-way time of a ping-pong in microseconds: as an ordinary message, copied by
 * its receiver, and copied half by each rank. */
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "hop.h"

#define WORLD MPI_COMM_WORLD
enum { SMALLEST = 128 << 10, LARGEST = 32 << 20, BATCH_BYTES = 8 << 20, BATCHES = 15, LINE = 64 };
enum way { MESSAGE, RECEIVER_COPIES, BOTH_COPY, WAYS };

static int rank;
static unsigned char *out, *in, *their_out, *their_in, stamp;

static void tell(void) { MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, 0, WORLD); }
static void hear(void) { MPI_Recv(NULL, 0, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE); }

static void give(enum way way, int size) {
    if (way == MESSAGE) {
        MPI_Send(out, size, MPI_BYTE, 1 - rank, 0, WORLD);
        return;
    }
    tell();
    if (way == BOTH_COPY) {
        hear();
        memcpy(their_in + size / 2, out + size / 2, size / 2);
        tell();
    }
    hear();
}

static void take(enum way way, int size) {
    if (way == MESSAGE) {
        MPI_Recv(in, size, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
        return;
    }
    hear();
    if (way == BOTH_COPY) tell();
    memcpy(in, their_out, way == BOTH_COPY ? size / 2 : size);
    if (way == BOTH_COPY) hear();
    tell();
}

static void ping_pong(enum way way, int size, bool is_rewritten) {
    int used = is_rewritten ? size : 0, differs = 0;
    stamp++;
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            for (int i = 0; i < used; i += LINE) out[i] = stamp;
            give(way, size);
        } else {
            take(way, size);
            for (int i = 0; i < used; i += LINE) differs |= in[i] ^ stamp;
        }
    }
    if (!differs) return;
    fprintf(stderr, "rank %d: wrong data in a message of %d bytes\n", rank, size);
    MPI_Abort(WORLD, 3);
}

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void row(int size, bool is_rewritten) {
    double times[WAYS][BATCHES];
    int repeats = BATCH_BYTES / size + 2;
    for (int batch = 0; batch < BATCHES; batch++)
        for (int way = 0; way < WAYS; way++) {
            ping_pong(way, size, is_rewritten);
            double start = MPI_Wtime();
            for (int i = 0; i < repeats; i++) ping_pong(way, size, is_rewritten);
            times[way][batch] = 1e6 * (MPI_Wtime() - start) / repeats / 2;
        }
    double hop = hop_ns(WORLD);
    if (rank != 0) return;
    printf("%-9s %6d %6.0f", is_rewritten ? "rewritten" : "unchanged", size >> 10, hop);
    for (int way = 0; way < WAYS; way++) {
        qsort(times[way], BATCHES, sizeof(double), ascending);
        printf(" %9.1f", times[way][BATCHES / 2]);
    }
    putchar('\n');
}

int main(int argc, char **argv) {
    MPI_Win window;
    MPI_Aint bytes;
    int ranks, unit;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
    if (ranks != 2) {
        if (rank == 0) fputs("usage: mpirun -n 2 copies\n", stderr);
        MPI_Finalize();
        return 1;
    }
    MPI_Win_allocate_shared(2 * LARGEST, 1, MPI_INFO_NULL, WORLD, &out, &window);
    MPI_Win_shared_query(window, 1 - rank, &bytes, &unit, &their_out);
    memset(out, 0, 2 * LARGEST);
    in = out + LARGEST;
    their_in = their_out + LARGEST;
    if (rank == 0) puts("buffer       KiB hop ns   message  receiver      both");
    for (int is_rewritten = 0; is_rewritten < 2; is_rewritten++)
        for (int size = SMALLEST; size <= LARGEST; size *= 4) row(size, is_rewritten);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
