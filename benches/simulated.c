/* Times patterns of communication in a simulator, for benches/compare-simgrid.
 *
 * Each case starts at a round virtual time on all ranks, so no barrier's algorithm affects it, and
 * lasts until the last rank is done.
 */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { PATTERNS = 6, SIZES = 6, SLOT_SECONDS = 10 };
static const int BYTES[SIZES] = {8, 512, 8 << 10, 64 << 10, 1 << 20, 8 << 20};

static int rank, size;
static char *out, *in;

static void ping_pong(int bytes)
{
    int last = size - 1;
    if (rank == 0) MPI_Send(out, bytes, MPI_BYTE, last, 0, MPI_COMM_WORLD);
    if (rank == 0 || rank == last)
        MPI_Recv(in, bytes, MPI_BYTE, last - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (rank == last) MPI_Send(out, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
}

/* Neighbours are five ranks apart, so that every message leaves its sender's switch. */
static void ring(int bytes)
{
    for (int lap = 0; lap < 2; lap++)
        MPI_Sendrecv(out, bytes, MPI_BYTE, (rank + 5) % size, 0, in, bytes, MPI_BYTE,
                     (rank + 5 * (size - 1)) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void many_to_one(int bytes)
{
    if (rank > 0) {
        MPI_Send(out, bytes, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
        return;
    }
    MPI_Request *requests = malloc(size * sizeof *requests);
    for (int from = 1; from < size; from++)
        MPI_Irecv(in + (size_t)from * bytes, bytes, MPI_BYTE, from, 0, MPI_COMM_WORLD,
                  &requests[from - 1]);
    MPI_Waitall(size - 1, requests, MPI_STATUSES_IGNORE);
    free(requests);
}

static void bcast(int bytes)
{
    MPI_Bcast(out, bytes, MPI_BYTE, 0, MPI_COMM_WORLD);
}

static void allreduce(int bytes)
{
    MPI_Allreduce(out, in, bytes / sizeof(long), MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
}

/* The bytes are a rank's whole buffer, and a block has one at least. */
static void alltoall(int bytes)
{
    int block = bytes > size ? bytes / size : 1;
    MPI_Alltoall(out, block, MPI_BYTE, in, block, MPI_BYTE, MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    const char *names[PATTERNS] = {"ping-pong", "ring", "many-to-one", "bcast", "allreduce", "alltoall"};
    void (*patterns[PATTERNS])(int) = {ping_pong, ring, many_to_one, bcast, allreduce, alltoall};
    double own[PATTERNS * SIZES], longest[PATTERNS * SIZES];

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    out = calloc(1, BYTES[SIZES - 1]);
    in = calloc(rank == 0 ? size : 1, BYTES[SIZES - 1]);
    if (!out || !in) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);

    for (int slot = 0; slot <= PATTERNS * SIZES; slot++) {
        double pause = (slot + 1) * SLOT_SECONDS - MPI_Wtime();
        if (pause < 0) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
        struct timespec length = {(time_t)pause, (long)((pause - (time_t)pause) * 1e9)};
        nanosleep(&length, NULL);
        if (slot == PATTERNS * SIZES) break;
        double start = MPI_Wtime();
        patterns[slot / SIZES](BYTES[slot % SIZES]);
        own[slot] = MPI_Wtime() - start;
    }

    MPI_Reduce(own, longest, PATTERNS * SIZES, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    for (int slot = 0; rank == 0 && slot < PATTERNS * SIZES; slot++)
        printf("%s %d %.9f\n", names[slot / SIZES], BYTES[slot % SIZES], longest[slot]);
    free(out);
    free(in);
    MPI_Finalize();
    return EXIT_SUCCESS;
}
