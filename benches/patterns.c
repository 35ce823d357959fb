/* The rows that applications spend their time in, beyond the classic ones. */
#define _GNU_SOURCE
#include "harness.h"

#include <time.h>

static MPI_Comm grid;
static MPI_Datatype layout;
static MPI_Win window;
static MPI_File file;
static MPI_Request kept[WINDOW];

/* ---- buffers that are sent again with only their ends changed, as in OSU's and Intel's benchmarks ---- */

static void same_pingpong(int n) {
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            out[0] = out[n - 1] = stamp;
            MPI_Send(out, n, MPI_DOUBLE, peer, 0, WORLD);
        } else {
            MPI_Recv(in, n, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE);
            require(in[0] == stamp && in[n - 1] == stamp, "same_pingpong");
        }
    }
}

static void same_exchange(int n) {
    out[0] = out[n - 1] = stamp;
    MPI_Sendrecv(out, n, MPI_DOUBLE, peer, 0, in, n, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE);
    require(in[0] == stamp && in[n - 1] == stamp, "same_exchange");
}

static void reuse(void) {
    row("latency_16KiB", same_pingpong, 2 * KIB, 2);
    row("latency_512KiB", same_pingpong, 64 * KIB, 2);
    row("latency_4MiB", same_pingpong, MIB / 2, 2);
    row("exchange_256KiB", same_exchange, 32 * KIB, 1);
}

/* ---- computing while a transfer is under way; with perfect overlap each row takes WORK_US ---- */

enum { WORK_US = 500 };

/* It counts this thread's own time, so what a helper thread takes from the core is not free. */
static void work(void) {
    struct timespec start, now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while ((now.tv_sec - start.tv_sec) * 1000000 + (now.tv_nsec - start.tv_nsec) / 1000 < WORK_US);
}

static void busy_sender(int n) {
    if (rank == 0) {
        produce(out, n, stamp);
        MPI_Isend(out, n, MPI_DOUBLE, peer, 0, WORLD, kept);
        work();
        MPI_Wait(kept, MPI_STATUS_IGNORE);
    } else {
        MPI_Recv(in, n, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE);
        consume(in, n, stamp, "busy_sender");
        work();
    }
    MPI_Barrier(WORLD);
}

static void busy_receiver(int n) {
    if (rank == 1) MPI_Irecv(in, n, MPI_DOUBLE, peer, 0, WORLD, kept);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        produce(out, n, stamp);
        MPI_Send(out, n, MPI_DOUBLE, peer, 0, WORLD);
    }
    work();
    if (rank == 1) {
        MPI_Wait(kept, MPI_STATUS_IGNORE);
        consume(in, n, stamp, "busy_receiver");
    }
}

static void busy_root(int n) {
    if (rank == 0) produce(in, n, stamp);
    MPI_Ibcast(in, n, MPI_DOUBLE, 0, WORLD, kept);
    if (rank == 0) work();
    MPI_Wait(kept, MPI_STATUS_IGNORE);
    consume(in, n, stamp, "busy_root");
    if (rank == 1) work();
    MPI_Barrier(WORLD);
}

static void overlap(void) {
    row("busy_sender_1MiB", busy_sender, 128 * KIB, 1);
    row("busy_receiver_1MiB", busy_receiver, 128 * KIB, 1);
    row("busy_root_1MiB", busy_root, 128 * KIB, 1);
}

/* ---- other ways to send and receive ---- */

static void synchronous(int n) {
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            produce(out, n, stamp);
            MPI_Ssend(out, n, MPI_DOUBLE, peer, 0, WORLD);
        } else {
            MPI_Recv(in, n, MPI_DOUBLE, peer, 0, WORLD, MPI_STATUS_IGNORE);
            consume(in, n, stamp, "synchronous");
        }
    }
}

static void probed(int n) {
    for (int sender = 0; sender < 2; sender++) {
        if (rank == sender) {
            produce(out, n, stamp);
            MPI_Send(out, n, MPI_DOUBLE, peer, 7, WORLD);
        } else {
            MPI_Status status;
            int found = 0, count;
            while (!found) MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &found, &status);
            MPI_Get_count(&status, MPI_DOUBLE, &count);
            MPI_Recv(in, count, MPI_DOUBLE, status.MPI_SOURCE, status.MPI_TAG, WORLD, MPI_STATUS_IGNORE);
            consume(in, n, stamp, "probed");
        }
    }
}

static void replace(int n) {
    produce(in, n, stamp + rank);
    MPI_Sendrecv_replace(in, n, MPI_DOUBLE, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE);
    consume(in, n, stamp + peer, "replace");
}

enum { FACES = 26, FACE = 128 };

static void persistent_halo(int unused) {
    (void)unused;
    produce(out, FACES * FACE, stamp + rank);
    MPI_Startall(2 * FACES, kept);
    MPI_Waitall(2 * FACES, kept, MPI_STATUSES_IGNORE);
    consume(in, FACES * FACE, stamp + peer, "persistent_halo");
}

static void wait_any(int n) {
    static MPI_Request receives[KIB], sends[KIB];
    for (int i = 0; i < n; i++) MPI_Irecv(&in[i], 1, MPI_DOUBLE, peer, i, WORLD, &receives[i]);
    for (int i = 0; i < n; i++) {
        out[i] = stamp + i;
        MPI_Isend(&out[i], 1, MPI_DOUBLE, peer, i, WORLD, &sends[i]);
    }
    for (int i = 0, which; i < n; i++) {
        MPI_Waitany(n, receives, &which, MPI_STATUS_IGNORE);
        require(in[which] == stamp + which, "wait_any");
    }
    MPI_Waitall(n, sends, MPI_STATUSES_IGNORE);
}

static void packed(int n) {
    int place = 0;
    double value;
    for (int i = 0; i < n; i++) MPI_Pack(&stamp, 1, MPI_DOUBLE, out, MIB, &place, WORLD);
    MPI_Sendrecv(out, place, MPI_PACKED, peer, 0, in, MIB, MPI_PACKED, peer, 0, WORLD, MPI_STATUS_IGNORE);
    place = 0;
    for (int i = 0; i < n; i++) {
        MPI_Unpack(in, MIB, &place, &value, 1, MPI_DOUBLE, WORLD);
        require(value == stamp, "packed");
    }
}

static void idioms(void) {
    row("ssend_8B", synchronous, 1, 2);
    row("probe_any_64B", probed, 8, 2);
    row("replace_64KiB", replace, 8 * KIB, 1);
    row("waitany_256", wait_any, 256, 256);
    row("pack_256_values", packed, 256, 1);
    for (int i = 0; i < FACES; i++) {
        MPI_Recv_init(in + i * FACE, FACE, MPI_DOUBLE, peer, i, WORLD, &kept[i]);
        MPI_Send_init(out + i * FACE, FACE, MPI_DOUBLE, peer, i, WORLD, &kept[FACES + i]);
    }
    row("persistent_26x1KiB", persistent_halo, 0, 1);
    for (int i = 0; i < 2 * FACES; i++) MPI_Request_free(&kept[i]);
}

/* ---- the other collectives ---- */

enum { MOST_RANKS = 1024 };
static int counts[MOST_RANKS], places[MOST_RANKS];

static void spread(int n) {
    for (int r = 0; r < size; r++) counts[r] = n, places[r] = r * n;
}

static int moving_root(void) { return (long)stamp % size; }

static void bcast(int n) {
    if (rank == moving_root()) produce(in, n, stamp);
    MPI_Bcast(in, n, MPI_DOUBLE, moving_root(), WORLD);
    consume(in, n, stamp, "bcast");
}

static void reduce(int n) {
    produce(out, n, stamp + rank);
    MPI_Reduce(out, in, n, MPI_DOUBLE, MPI_SUM, moving_root(), WORLD);
    if (rank == moving_root()) consume(in, n, sum_of_stamps(), "reduce");
}

static void maxloc(int unused) {
    (void)unused;
    struct { double value; int rank; } best = {stamp + rank, rank};
    MPI_Allreduce(MPI_IN_PLACE, &best, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    require(best.rank == size - 1 && best.value == stamp + size - 1, "maxloc");
}

static void gatherv(int n) {
    spread(n);
    produce(out, n, stamp + rank);
    MPI_Gatherv(out, n, MPI_DOUBLE, in, counts, places, MPI_DOUBLE, moving_root(), WORLD);
    for (int r = 0; rank == moving_root() && r < size; r++) consume(in + r * n, n, stamp + r, "gatherv");
}

static void allgatherv(int n) {
    spread(n);
    produce(out, n, stamp + rank);
    MPI_Allgatherv(out, n, MPI_DOUBLE, in, counts, places, MPI_DOUBLE, WORLD);
    for (int r = 0; r < size; r++) consume(in + r * n, n, stamp + r, "allgatherv");
}

static void alltoallv(int n) {
    spread(n);
    for (int r = 0; r < size; r++) produce(out + r * n, n, stamp + rank * size + r);
    MPI_Alltoallv(out, counts, places, MPI_DOUBLE, in, counts, places, MPI_DOUBLE, WORLD);
    for (int r = 0; r < size; r++) consume(in + r * n, n, stamp + r * size + rank, "alltoallv");
}

static void reduce_scatter(int n) {
    for (int r = 0; r < size; r++) produce(out + r * n, n, stamp + rank);
    MPI_Reduce_scatter_block(out, in, n, MPI_DOUBLE, MPI_SUM, WORLD);
    consume(in, n, sum_of_stamps(), "reduce_scatter");
}

static void scan(int n) {
    produce(out, n, stamp);
    MPI_Scan(out, in, n, MPI_DOUBLE, MPI_SUM, WORLD);
    consume(in, n, (rank + 1) * stamp, "scan");
    MPI_Barrier(WORLD);
}

static void neighbours(int n) {
    produce(out, 2 * n, stamp + rank);
    MPI_Neighbor_alltoall(out, n, MPI_DOUBLE, in, n, MPI_DOUBLE, grid);
    require(in[0] == stamp + (rank + size - 1) % size && in[n] == stamp + (rank + 1) % size, "neighbours");
}

static void irregular(void) {
    row("bcast_8B", bcast, 1, 1);
    row("reduce_256KiB", reduce, 32 * KIB, 1);
    row("maxloc", maxloc, 0, 1);
    row("gatherv_4KiB", gatherv, 512, 1);
    row("allgatherv_32KiB", allgatherv, 4 * KIB, 1);
    row("alltoallv_64B", alltoallv, 8, 1);
    row("alltoallv_512KiB", alltoallv, 64 * KIB, 1);
    row("reduce_scatter_256KiB", reduce_scatter, 32 * KIB, 1);
    row("scan_8B", scan, 1, 1);
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &grid);
    row("neighbours_2KiB", neighbours, 256, 1);
    MPI_Comm_free(&grid);
}

/* For more ranks than cores. */
static void throng(void) {
    row("bcast_64KiB", bcast, 8 * KIB, 1);
    row("allgatherv_1KiB", allgatherv, 128, 1);
    row("alltoallv_1KiB", alltoallv, 128, 1);
    row("reduce_scatter_16KiB", reduce_scatter, 2 * KIB, 1);
}

/* ---- one-sided epochs ---- */

static double *exposed;
static MPI_Group others;

static void fenced_put(int n) {
    produce(out, n, stamp);
    MPI_Win_fence(0, window);
    MPI_Put(out, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, window);
    MPI_Win_fence(0, window);
    consume(exposed, n, stamp, "fenced_put");
}

static void posted_put(int n) {
    produce(out, n, stamp);
    MPI_Win_post(others, 0, window);
    MPI_Win_start(others, 0, window);
    MPI_Put(out, n, MPI_DOUBLE, peer, 0, n, MPI_DOUBLE, window);
    MPI_Win_complete(window);
    MPI_Win_wait(window);
    consume(exposed, n, stamp, "posted_put");
}

/* Adds to a patch of the peer's matrix and reads it back, as Global Arrays does. */
static void locked_patch(int n) {
    static double total;
    total += 1;
    for (int i = 0; i < n; i++) out[i] = 1;
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window);
    MPI_Accumulate(out, n, MPI_DOUBLE, peer, 8 * KIB, 1, layout, MPI_SUM, window);
    MPI_Win_flush(peer, window);
    MPI_Get(in, n, MPI_DOUBLE, peer, 8 * KIB, 1, layout, window);
    MPI_Win_unlock(peer, window);
    consume(in, n, total, "locked_patch");
}

static void epochs(void) {
    MPI_Group world;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &peer, &others);
    MPI_Win_allocate(MIB, sizeof(double), MPI_INFO_NULL, WORLD, &exposed, &window);
    memset(exposed, 0, MIB);
    row("post_start_1KiB", posted_put, 128, 1);
    MPI_Type_vector(32, 32, 256, MPI_DOUBLE, &layout);
    MPI_Type_commit(&layout);
    row("locked_patch_8KiB", locked_patch, 32 * 32, 1);
    MPI_Type_free(&layout);
    row("fence_1KiB", fenced_put, 128, 1);
    MPI_Win_free(&window);
}

/* ---- objects that libraries make and free at every step ---- */

static void duplicate(int unused) {
    (void)unused;
    MPI_Comm copy;
    double sum = stamp + rank;
    MPI_Comm_dup(WORLD, &copy);
    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, copy);
    require(sum == sum_of_stamps(), "duplicate");
    MPI_Comm_free(&copy);
}

static void fresh_type(int n) {
    int sizes[2] = {n, n}, part[2] = {n, 1}, corner[2] = {0, n - 1}, last = n * n - 1;
    MPI_Type_create_subarray(2, sizes, part, corner, MPI_ORDER_C, MPI_DOUBLE, &layout);
    MPI_Type_commit(&layout);
    out[last] = stamp;
    MPI_Sendrecv(out, 1, layout, peer, 0, in, 1, layout, peer, 0, WORLD, MPI_STATUS_IGNORE);
    require(in[last] == stamp, "fresh_type");
    MPI_Type_free(&layout);
}

static void fresh_window(int n) {
    exposed = in;
    MPI_Win_create(in, n * sizeof *in, sizeof *in, MPI_INFO_NULL, WORLD, &window);
    fenced_put(n);
    MPI_Win_free(&window);
}

static void objects(void) {
    row("dup_and_use", duplicate, 0, 1);
    row("type_and_use", fresh_type, 32, 1);
    row("window_and_use", fresh_window, 128, 1);
}

/* ---- files ---- */

static void independent(int n) {
    produce(out, n, stamp + rank);
    MPI_File_write_at(file, 0, out, n, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, 0, in, n, MPI_DOUBLE, MPI_STATUS_IGNORE);
    consume(in, n, stamp + rank, "independent");
}

static void fresh_file(int n) {
    MPI_File_open(WORLD, "small.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    produce(out, n, stamp + rank);
    MPI_File_write_at_all(file, rank * n * sizeof *out, out, n, MPI_DOUBLE, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, rank * n * sizeof *out, in, n, MPI_DOUBLE, MPI_STATUS_IGNORE);
    consume(in, n, stamp + rank, "fresh_file");
    MPI_File_close(&file);
}

static void files(void) {
    enum { BLOCK = 4, BLOCKS = 4 * KIB };
    MPI_File_open(WORLD, "strided.dat", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_Type_vector(BLOCKS, BLOCK, 2 * BLOCK, MPI_DOUBLE, &layout);
    MPI_Type_commit(&layout);
    MPI_File_set_view(file, rank * MIB, MPI_DOUBLE, layout, "native", MPI_INFO_NULL);
    row("independent_strided_128KiB", independent, BLOCK * BLOCKS, 2);
    MPI_Type_free(&layout);
    MPI_File_close(&file);
    row("open_write_close_64KiB", fresh_file, 8 * KIB, 1);
}

int main(int argc, char **argv) { return run(argc, argv, GROUP, MPI_THREAD_SINGLE, 1); }
