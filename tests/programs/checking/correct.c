/* Correct ways to use MPI that look much like mistakes, on four ranks. Their results must stay right too. */
#include <string.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

enum { RANKS = 4 };
static int rank, left, right;

/* The columns of one matrix are sent and received at once, and the cells between them change. */
static void interleaved_columns(void) {
    int matrix[3][4] = {{rank}, {rank}, {rank}}, plain[5] = {0, 0, 0, 7, 7};
    MPI_Datatype column;
    MPI_Request requests[4];
    MPI_Type_vector(3, 1, 4, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Irecv(&matrix[0][1], 1, column, left, 0, WORLD, &requests[0]);
    MPI_Irecv(plain, 5, MPI_INT, right, 1, WORLD, &requests[1]);
    MPI_Isend(&matrix[0][0], 1, column, right, 0, WORLD, &requests[2]);
    MPI_Isend(&matrix[0][0], 1, column, left, 1, WORLD, &requests[3]);
    MPI_Type_free(&column);
    matrix[1][2] = 9;
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    CHECK(matrix[2][1] == left && matrix[1][2] == 9 && plain[2] == right && plain[3] == 7);
}

static void packed_data(void) {
    char packed[64];
    int position = 0, values[2] = {rank, rank};
    MPI_Pack(values, 2, MPI_INT, packed, sizeof packed, &position, WORLD);
    MPI_Sendrecv(packed, position, MPI_PACKED, right, 0, values, 2, MPI_INT, left, 0, WORLD, IGNORE);
    CHECK_EQUAL(values[1], left);
}

/* Rank 0 takes whoever comes first, and then the others by name. */
static void wildcards(void) {
    MPI_Status status;
    int value;
    if (rank > 0) MPI_Send(&rank, 1, MPI_INT, 0, 2, WORLD);
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD, &status);
    for (int peer = 1; peer < RANKS && rank == 0; peer++)
        if (peer != status.MPI_SOURCE) MPI_Recv(&value, 1, MPI_INT, peer, 2, WORLD, IGNORE);

    /* The second message is sent only after the first has been taken. */
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 0, 3, WORLD);
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 3, WORLD, IGNORE);
    MPI_Barrier(WORLD);
    if (rank == 2) MPI_Send(&rank, 1, MPI_INT, 0, 3, WORLD);
    if (rank == 0) MPI_Recv(&value, 1, MPI_INT, 2, 3, WORLD, IGNORE);

    /* Without buffering, the wildcards would just match in the other order. */
    if (rank == 1) MPI_Send(&rank, 1, MPI_INT, 2, 4, WORLD);
    if (rank == 1 || rank == 2) MPI_Send(&rank, 1, MPI_INT, 0, 4, WORLD);
    if (rank == 2) MPI_Recv(&value, 1, MPI_INT, 1, 4, WORLD, IGNORE);
    for (int count = 0; count < 2 && rank == 0; count++) MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 4, WORLD, IGNORE);
}

static void requests_that_end_otherwise(void) {
    int value = -1, done = 0;
    MPI_Request request;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 99, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, IGNORE);
    CHECK_EQUAL(value, -1);

    MPI_Isend(&rank, 1, MPI_INT, right, 5, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Irecv(&value, 1, MPI_INT, left, 5, WORLD, &request);
    while (!done) MPI_Request_get_status(request, &done, IGNORE);
    CHECK_EQUAL(value++, left);
    MPI_Wait(&request, IGNORE);
    CHECK_EQUAL(value, left + 1);

    MPI_Irecv(&value, 1, MPI_INT, left, 6, WORLD, &request);
    MPI_Barrier(WORLD);
    MPI_Rsend(&rank, 1, MPI_INT, right, 6, WORLD);
    MPI_Wait(&request, IGNORE);

    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Irecv(&value, 1, MPI_INT, RANKS, 0, WORLD, &request), MPI_ERR_RANK);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);
}

static void collectives(void) {
    int all[RANKS] = {0}, sum = rank, counts[RANKS] = {1, 1, 1, 1}, places[RANKS] = {3, 2, 1, 0};
    MPI_Request request;
    MPI_Comm half, inter;
    all[3 - rank] = rank;
    MPI_Iallgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, counts, places, MPI_INT, WORLD, &request);
    MPI_Wait(&request, IGNORE);
    CHECK(all[0] == 3 && all[2] == 1);
    /* Arguments that only the root needs may be anything elsewhere. */
    MPI_Gather(&rank, 1, MPI_INT, rank ? &rank : all, rank ? 9 : 1, rank ? MPI_DOUBLE : MPI_INT, 0, WORLD);

    MPI_Allreduce_init(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 2; round++) MPI_Start(&request), MPI_Wait(&request, IGNORE);
    MPI_Request_free(&request);
    CHECK_EQUAL(sum, 24);

    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, !(rank % 2), 0, &inter);
    MPI_Bcast(&sum, 1, MPI_INT, rank % 2 ? 1 : rank ? MPI_ROOT : MPI_PROC_NULL, inter);
    MPI_Comm_free(&inter), MPI_Comm_free(&half);
}

static void one_sided(void) {
    enum { COUNTER, GUARDED, PAYLOAD, FLAG, CELLS };
    int *memory, value, one = 1;
    MPI_Win win;
    MPI_Group world, before, after;
    MPI_Win_allocate(CELLS * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win);
    memset(memory, 0, CELLS * sizeof(int));
    MPI_Win_fence(0, win);
    MPI_Accumulate(&one, 1, MPI_INT, 0, COUNTER, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_fence(0, win);
    MPI_Get(&value, 1, MPI_INT, 0, COUNTER, 1, MPI_INT, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(value, RANKS);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Get(&value, 1, MPI_INT, 0, GUARDED, 1, MPI_INT, win);
    MPI_Win_flush(0, win);
    value++;
    MPI_Put(&value, 1, MPI_INT, 0, GUARDED, 1, MPI_INT, win);
    MPI_Win_unlock(0, win);
    MPI_Barrier(WORLD);

    /* A flag in the window tells rank 2 that rank 1's data is there. */
    MPI_Win_lock_all(0, win);
    if (rank == 1) {
        MPI_Put(&one, 1, MPI_INT, 0, PAYLOAD, 1, MPI_INT, win);
        MPI_Win_flush(0, win);
        MPI_Accumulate(&one, 1, MPI_INT, 0, FLAG, 1, MPI_INT, MPI_REPLACE, win);
    }
    for (value = 0; rank == 2 && !value; MPI_Win_flush(0, win)) MPI_Fetch_and_op(NULL, &value, MPI_INT, 0, FLAG, MPI_NO_OP, win);
    if (rank == 2) MPI_Get(&value, 1, MPI_INT, 0, PAYLOAD, 1, MPI_INT, win);
    MPI_Win_unlock_all(win);
    CHECK(rank != 2 || value == 1);
    MPI_Barrier(WORLD);

    /* Each neighbour in turn writes to the same cell. */
    MPI_Comm_group(WORLD, &world);
    MPI_Group_incl(world, 1, &left, &before), MPI_Group_incl(world, 1, &right, &after);
    for (int round = 0; round < 2; round++) {
        MPI_Win_post(round ? after : before, 0, win);
        MPI_Win_start(round ? before : after, 0, win);
        MPI_Put(&rank, 1, MPI_INT, round ? left : right, PAYLOAD, 1, MPI_INT, win);
        MPI_Win_complete(win);
        MPI_Win_wait(win);
    }
    CHECK_EQUAL(memory[PAYLOAD], right);
    MPI_Group_free(&world), MPI_Group_free(&before), MPI_Group_free(&after);
    MPI_Win_free(&win);
}

static int free_at_the_end(MPI_Comm self, int key, void *comm, void *unused) {
    return MPI_Comm_free(comm);
}

int main(int argc, char **argv) {
    static MPI_Comm kept;
    int key;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    left = (rank + RANKS - 1) % RANKS, right = (rank + 1) % RANKS;
    MPI_Comm_dup(WORLD, &kept);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, free_at_the_end, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, &kept);
    interleaved_columns();
    packed_data();
    wildcards();
    requests_that_end_otherwise();
    collectives();
    one_sided();
    return MPI_Finalize();
}
