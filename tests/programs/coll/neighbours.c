/* Neighbourhood collectives where one rank is several neighbours, and where some are missing. */
#include "check.h"

enum { MOST = 6, LONGEST = 20000, UNTOUCHED = -1, STARTS = 6 };

static int rank, size, send[MOST * LONGEST], got[MOST * LONGEST];

static int value(int from, int block, int index, int start) { return ((index * 8 + start) * 8 + block) * 64 + from; }

/* Block i, of `len` elements, comes from block `origins[i]` of `sources[i]`. */
static void exchange(MPI_Comm comm, int len, int degree, const int *sources, const int *origins) {
    int lens[MOST], reversed[MOST];
    MPI_Aint forward_bytes[MOST], reversed_bytes[MOST];
    MPI_Datatype types[MOST];
    for (int i = 0; i < degree; i++) {
        lens[i] = len;
        reversed[i] = (degree - 1 - i) * len;
        forward_bytes[i] = i * len * sizeof(int);
        reversed_bytes[i] = reversed[i] * sizeof(int);
        types[i] = MPI_INT;
    }
    MPI_Request persistent, request;
    MPI_Neighbor_alltoallw_init(send, lens, forward_bytes, types, got, lens, reversed_bytes, types, comm,
                                MPI_INFO_NULL, &persistent);
    for (int turn = 0; turn < 4 * STARTS; turn++) {
        int form = turn % 4, start = turn / 4, is_gather = form < 2, is_reversed = form % 2;
        for (int i = 0; i < degree * len; i++) send[i] = value(rank, i / len, i % len, start), got[i] = UNTOUCHED;
        if (form == 0) MPI_Neighbor_allgather(send, len, MPI_INT, got, len, MPI_INT, comm);
        if (form == 1) MPI_Ineighbor_allgatherv(send, len, MPI_INT, got, lens, reversed, MPI_INT, comm, &request);
        if (form == 2) MPI_Neighbor_alltoall(send, len, MPI_INT, got, len, MPI_INT, comm);
        if (form == 3) MPI_Start(&persistent);
        if (is_reversed) MPI_Wait(form == 1 ? &request : &persistent, MPI_STATUS_IGNORE);
        for (int i = 0; i < degree; i++)
            for (int k = 0; k < len; k++) {
                int sent = value(sources[i], is_gather ? 0 : origins[i], k, start);
                CHECK_EQUAL(got[(is_reversed ? reversed[i] : i * len) + k], sources[i] == MPI_PROC_NULL ? UNTOUCHED : sent);
            }
    }
    MPI_Request_free(&persistent);
}

static void exchange_and_free(MPI_Comm comm, int degree, const int *sources, const int *origins) {
    static const int lens[] = {0, 1, 300, LONGEST};
    for (int i = 0; i < 4; i++) exchange(comm, lens[i], degree, sources, origins);
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm comm;

    int dimensions[] = {1, 2, size / 2}, periods[] = {1, 1, 0}, sources[MOST];
    MPI_Cart_create(MPI_COMM_WORLD, 3, dimensions, periods, 0, &comm);
    for (int axis = 0; axis < 3; axis++) MPI_Cart_shift(comm, axis, 1, &sources[2 * axis], &sources[2 * axis + 1]);
    exchange_and_free(comm, 6, sources, (int[]){1, 0, 3, 2, 5, 4});

    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int from[] = {rank, previous, previous}, to[] = {next, rank, next}, weights[] = {1, 1, 1};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, from, weights, 3, to, weights,
                                   MPI_INFO_NULL, 0, &comm);
    exchange_and_free(comm, 3, from, (int[]){1, 0, 2});
    return MPI_Finalize();
}
