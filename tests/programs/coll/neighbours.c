/* Neighbourhood collectives where one rank is several neighbours, and where some are missing. */
#include "check.h"

enum { MOST = 6, UNTOUCHED = -1 };

static int rank, size;

/* Block i comes from block `origins[i]` of `sources[i]`. */
static void exchange(MPI_Comm comm, int degree, const int *sources, const int *origins) {
    int send[MOST], ones[MOST], reversed[MOST];
    MPI_Aint forward_bytes[MOST], reversed_bytes[MOST];
    MPI_Datatype types[MOST];
    for (int i = 0; i < degree; i++) {
        send[i] = 100 * rank + i;
        ones[i] = 1;
        reversed[i] = degree - 1 - i;
        forward_bytes[i] = i * sizeof(int);
        reversed_bytes[i] = reversed[i] * sizeof(int);
        types[i] = MPI_INT;
    }
    for (int form = 0; form < 4; form++) {
        int got[MOST], is_gather = form < 2, is_reversed = form % 2;
        MPI_Request request = MPI_REQUEST_NULL;
        for (int i = 0; i < degree; i++) got[i] = UNTOUCHED;
        if (form == 0) MPI_Neighbor_allgather(send, 1, MPI_INT, got, 1, MPI_INT, comm);
        if (form == 1) MPI_Ineighbor_allgatherv(send, 1, MPI_INT, got, ones, reversed, MPI_INT, comm, &request);
        if (form == 2) MPI_Neighbor_alltoall(send, 1, MPI_INT, got, 1, MPI_INT, comm);
        if (form == 3) {
            MPI_Neighbor_alltoallw_init(send, ones, forward_bytes, types, got, ones, reversed_bytes, types,
                                        comm, MPI_INFO_NULL, &request);
            MPI_Start(&request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (form == 3) MPI_Request_free(&request);
        for (int i = 0; i < degree; i++) {
            int sent = 100 * sources[i] + (is_gather ? 0 : origins[i]);
            CHECK_EQUAL(got[is_reversed ? reversed[i] : i], sources[i] == MPI_PROC_NULL ? UNTOUCHED : sent);
        }
    }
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
    exchange(comm, 6, sources, (int[]){1, 0, 3, 2, 5, 4});

    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    int from[] = {rank, previous, previous}, to[] = {next, rank, next}, weights[] = {1, 1, 1};
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 3, from, weights, 3, to, weights,
                                   MPI_INFO_NULL, 0, &comm);
    exchange(comm, 3, from, (int[]){1, 0, 2});
    return MPI_Finalize();
}
