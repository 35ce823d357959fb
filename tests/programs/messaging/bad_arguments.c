/* Each bad argument returns its class, through the handler of the right object. One rank. */
#include "check.h"

static MPI_Comm reported_on;

static void note(MPI_Comm *comm, int *code, ...) {
    (void)code;
    reported_on = *comm;
}

int main(int argc, char **argv) {
    int data[4] = {0};
    MPI_Comm comm, freed;
    MPI_Errhandler handler;
    MPI_Request requests[2], stale;
    MPI_Status statuses[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_create_errhandler(note, &handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
    MPI_Errhandler_free(&handler);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);

    CHECK_ERROR(MPI_Send(data, -1, MPI_INT, 0, 0, comm), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Send(NULL, 1, MPI_INT, 0, 0, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Send(data, 1, MPI_DATATYPE_NULL, 0, 0, comm), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 1, 0, comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, comm), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, MPI_ANY_TAG, comm), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Recv(data, 1, MPI_INT, 0, -9, comm, statuses), MPI_ERR_TAG);
    CHECK_ERROR(MPI_Irecv(data, 1, MPI_INT, 0, 0, comm, NULL), MPI_ERR_ARG);
    CHECK(reported_on == comm);

    MPI_Comm_dup(comm, &freed);
    MPI_Comm copy = freed;
    MPI_Comm_free(&freed);
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, 0, copy), MPI_ERR_COMM);
    CHECK_ERROR(MPI_Send(data, 1, MPI_INT, 0, 0, (MPI_Comm)MPI_INT), MPI_ERR_COMM);
    CHECK(reported_on == MPI_COMM_SELF);

    MPI_Irecv(data, 1, MPI_INT, 0, 0, comm, &requests[0]);
    MPI_Isend(data + 1, 2, MPI_INT, 0, 0, comm, &requests[1]);
    stale = requests[0];
    CHECK_ERROR(MPI_Start(&requests[0]), MPI_ERR_REQUEST);
    reported_on = MPI_COMM_NULL;
    CHECK_EQUAL(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK_EQUAL(statuses[0].MPI_ERROR, MPI_ERR_TRUNCATE);
    CHECK_EQUAL(statuses[1].MPI_ERROR, MPI_SUCCESS);
    CHECK(reported_on == comm);
    CHECK_ERROR(MPI_Wait(&stale, statuses), MPI_ERR_REQUEST);

    MPI_Datatype gapped;
    MPI_Type_vector(2, 1, 2, MPI_INT, &gapped);
    MPI_Type_commit(&gapped);
    MPI_Send("five", 5, MPI_CHAR, 0, 0, comm);
    CHECK_ERROR(MPI_Recv(data, 1, gapped, 0, 0, comm, statuses), MPI_ERR_TYPE);
    return MPI_Finalize();
}
