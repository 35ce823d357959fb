/* Many unfinished collectives at once, and what a user may do meanwhile. */
#include "check.h"

enum { CALLS = 24, LEN = 3000 };

static int rank, size, data[CALLS][LEN];
static MPI_Request requests[CALLS];

static void fill(int round) {
    for (int call = 0; call < CALLS; call++)
        for (int i = 0; i < LEN; i++) data[call][i] = rank + call * i + round;
}

static void verify(int round) {
    for (int call = 0; call < CALLS; call++)
        for (int i = 0; i < LEN; i++) {
            int common = call * i + round;
            CHECK_EQUAL(data[call][i], call % 2 ? call % size + common : size * (size - 1) / 2 + size * common);
        }
}

static void add(void *left, void *right, int *len, MPI_Datatype *type) {
    int bytes;
    MPI_Type_size(*type, &bytes);
    for (size_t i = 0; i < *len * bytes / sizeof(int); i++) ((int *)right)[i] += ((int *)left)[i];
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm comm;
    MPI_Datatype triple;
    MPI_Op sum;

    /* The communicator, the datatype and the operation are freed while they are in use. */
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    MPI_Type_contiguous(3, MPI_INT, &triple);
    MPI_Type_commit(&triple);
    MPI_Op_create(add, 1, &sum);
    fill(0);
    for (int call = 0; call < CALLS; call++) {
        if (call % 2) MPI_Ibcast(data[call], LEN / 3, triple, call % size, comm, &requests[call]);
        else MPI_Iallreduce(MPI_IN_PLACE, data[call], LEN / 3, triple, sum, comm, &requests[call]);
        if (call == CALLS / 2) MPI_Barrier(comm);
    }
    MPI_Type_free(&triple);
    MPI_Op_free(&sum);
    MPI_Comm_free(&comm);
    for (int call = CALLS; call-- > 0;) MPI_Wait(&requests[call], MPI_STATUS_IGNORE);
    verify(0);

    /* Each rank starts persistent collectives in an order of its own. */
    comm = MPI_COMM_WORLD;
    for (int call = 0; call < CALLS; call++) {
        MPI_Request *request = &requests[call];
        if (call % 2) MPI_Bcast_init(data[call], LEN, MPI_INT, call % size, comm, MPI_INFO_NULL, request);
        else MPI_Allreduce_init(MPI_IN_PLACE, data[call], LEN, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, request);
    }
    for (int round = 1; round < 4; round++) {
        fill(round);
        for (int i = 0; i < CALLS; i++) MPI_Start(&requests[(i + 5 * rank * round) % CALLS]);
        for (int i = 0; i < CALLS; i++) MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        verify(round);
    }
    for (int call = 0; call < CALLS; call++) MPI_Request_free(&requests[call]);
    return MPI_Finalize();
}
