/* Never ends, for the cause that the argument names. The lines that a report must show are marked with that
   name. */
#include <string.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define CAUSE(name) if (!strcmp(cause, name))

static const char *cause;
static int rank, data[8];
static MPI_Request request;

static void windows(void) {
    int *memory, other = !rank;
    MPI_Win win;
    MPI_Group world, peer;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win);
    MPI_Win_set_name(win, "halo");
    CAUSE("exposure") {
        MPI_Comm_group(WORLD, &world);
        MPI_Group_incl(world, 1, &other, &peer);
        MPI_Win_post(peer, 0, win);
        MPI_Win_wait(win); /* exposure */
    }
    CAUSE("lock") {
        if (rank == 0) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
        MPI_Barrier(WORLD);
        if (rank == 1) MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win); /* lock */
        MPI_Barrier(WORLD);
    }
    MPI_Win_free(&win);
}

__attribute__((noinline)) static void go_wrong(void) {
    CAUSE("probe") MPI_Probe(!rank, 47, WORLD, MPI_STATUS_IGNORE); /* probe */
    CAUSE("partitions") {
        if (rank == 0) MPI_Psend_init(data, 2, 4, MPI_INT, 1, 47, WORLD, MPI_INFO_NULL, &request);
        else MPI_Precv_init(data, 2, 4, MPI_INT, 0, 47, WORLD, MPI_INFO_NULL, &request);
        MPI_Start(&request);
        if (rank == 0) MPI_Pready(0, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* partitions */
    }
    CAUSE("nonblocking") {
        if (rank == 0) MPI_Ibcast(data, 8, MPI_INT, 0, WORLD, &request);
        else MPI_Iallreduce(data, data + 1, 1, MPI_INT, MPI_SUM, WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* nonblocking */
        return;
    }
    CAUSE("busy") {
        for (int found = 0; rank == 0 && !found;) MPI_Iprobe(1, 47, WORLD, &found, MPI_STATUS_IGNORE); /* busy */
        for (volatile int forever = 1; forever;) continue; /* busy */
    }
    windows();
}

int main(int argc, char **argv) {
    cause = argv[1];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    go_wrong(); /* probe */ /* busy */
    return MPI_Finalize();
}
