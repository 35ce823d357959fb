/* Every way to send and receive, and every collective, once. It needs three ranks or more. */
#include <mpi.h>
#include <stdlib.h>

static int rank, size, next, previous;
static int out[1 << 16], in[1 << 16];

/* Each rank sends the next one eleven messages: the nth has tag n and n integers, but for the last
   three, which have tag 9. */
static void messages(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request requests[4];
    MPI_Message message;
    int index, flag, count, indices[2];

    MPI_Sendrecv(out, 1, MPI_INT, next, 1, in, 99, MPI_INT, previous, 1, world, MPI_STATUS_IGNORE);

    MPI_Irecv(in, 99, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, world, &requests[0]);
    MPI_Ssend(out, 2, MPI_INT, next, 2, world);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    MPI_Isend(out, 3, MPI_INT, next, 3, world, &requests[0]);
    MPI_Irecv(in, 99, MPI_INT, previous, 3, world, &requests[1]);
    for (int round = 0; round < 3; round++) MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);

    MPI_Issend(out, 4, MPI_INT, next, 4, world, &requests[0]);
    MPI_Irecv(in, 99, MPI_INT, previous, 4, world, &requests[1]);
    do MPI_Testsome(2, requests, &count, indices, MPI_STATUSES_IGNORE);
    while (count != MPI_UNDEFINED);

    MPI_Send_init(out, 5, MPI_INT, next, 5, world, &requests[0]);
    MPI_Recv_init(in, 99, MPI_INT, previous, 5, world, &requests[1]);
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);

    MPI_Isend(out, 6, MPI_INT, next, 6, world, &requests[0]);
    MPI_Request_free(&requests[0]);
    MPI_Mprobe(MPI_ANY_SOURCE, 6, world, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(in, 99, MPI_INT, &message, MPI_STATUS_IGNORE);

    /* In a communicator whose ranks run backwards. */
    MPI_Comm reversed;
    MPI_Comm_split(world, 0, -rank, &reversed);
    MPI_Sendrecv_replace(in, 7, MPI_INT, size - 1 - next, 7, size - 1 - previous, 7, reversed,
                         MPI_STATUS_IGNORE);
    MPI_Comm_free(&reversed);

    MPI_Isend(out, 8, MPI_INT, next, 8, world, &requests[0]);
    do MPI_Iprobe(previous, 8, world, &flag, MPI_STATUS_IGNORE);
    while (!flag);
    MPI_Recv(in, 99, MPI_INT, previous, 8, world, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);

    /* Like receives, which are completed in another order than they match in. */
    for (int n = 0; n < 3; n++) MPI_Irecv(in + 99 * n, 99, MPI_INT, previous, 9, world, &requests[n]);
    for (int n = 0; n < 3; n++) MPI_Send(out, 9 + n, MPI_INT, next, 9, world);
    for (int n = 3; n-- > 0;) MPI_Wait(&requests[n], MPI_STATUS_IGNORE);

    /* None of these is a message. */
    MPI_Send(out, 1, MPI_INT, MPI_PROC_NULL, 0, world);
    MPI_Recv(in, 1, MPI_INT, MPI_PROC_NULL, 0, world, MPI_STATUS_IGNORE);
    MPI_Irecv(in, 1, MPI_INT, previous, 77, world, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
}

static void collectives(void) {
    MPI_Comm world = MPI_COMM_WORLD;
    int *counts = malloc(size * sizeof *counts), *own = malloc(size * sizeof *own);
    int *places = malloc(size * sizeof *places);
    for (int peer = 0; peer < size; peer++) {
        counts[peer] = peer + 1, own[peer] = rank + 1, places[peer] = peer * size;
    }
    /* Away from the root they are not significant, and nothing may read them. */
    int *root_counts = rank == 1 ? counts : (int *)16, *root_places = rank == 1 ? places : (int *)16;

    MPI_Barrier(world);
    MPI_Bcast(in, 10, MPI_INT, 1, world);
    MPI_Reduce(out, in, 11, MPI_INT, MPI_SUM, 2, world);
    MPI_Allreduce(MPI_IN_PLACE, in, 12, MPI_INT, MPI_SUM, world);
    MPI_Scan(out, in, 13, MPI_INT, MPI_SUM, world);
    MPI_Exscan(out, in, 14, MPI_INT, MPI_SUM, world);
    MPI_Gather(out, 15, MPI_INT, in, 15, MPI_INT, 1, world);
    MPI_Scatter(out, 16, MPI_INT, in, 16, MPI_INT, 1, world);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, in, 17, MPI_INT, world);
    MPI_Alltoall(out, 18, MPI_INT, in, 18, MPI_INT, world);
    MPI_Gatherv(out, rank + 1, MPI_INT, in, root_counts, root_places, MPI_INT, 1, world);
    MPI_Scatterv(out, root_counts, root_places, MPI_INT, in, rank + 1, MPI_INT, 1, world);
    MPI_Allgatherv(out, rank + 1, MPI_INT, in, counts, places, MPI_INT, world);
    MPI_Alltoallv(out, counts, places, MPI_INT, in, own, places, MPI_INT, world);
    MPI_Reduce_scatter(out, in, counts, MPI_INT, MPI_SUM, world);
    free(counts), free(own), free(places);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    messages();
    collectives();
    return MPI_Finalize();
}
