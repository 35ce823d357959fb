/* Bad arguments and mismatched sizes come back as errors, and leave the communicator usable. */
#include "check.h"

enum { RANKS = 5 };

static int rank, in[8 * RANKS], out[8 * RANKS];

static void bad_arguments(MPI_Comm comm) {
    int ones[RANKS] = {1, 1, 1, 1, 1}, negative[RANKS] = {1, 1, -1, 1, 1}, starts[RANKS] = {0, 1, 2, 3, 4};
    MPI_Datatype uncommitted;
    MPI_Request request;
    MPI_Op op = MPI_SUM;
    MPI_Type_contiguous(2, MPI_INT, &uncommitted);
    CHECK_ERROR(MPI_Bcast(in, 1, MPI_INT, RANKS, comm), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Bcast(in, 1, MPI_INT, MPI_ROOT, comm), MPI_ERR_ROOT);
    CHECK_ERROR(MPI_Ibcast(in, -1, MPI_INT, 0, comm, &request), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Bcast(NULL, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Bcast(in, 1, uncommitted, 0, comm), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Allgather(in, 1, MPI_INT, out, 1, MPI_DATATYPE_NULL, comm), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Allgather(in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allgather(&out[rank], 1, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allgather_c(in, 1, MPI_INT, out, (MPI_Count)1 << 60, MPI_INT, comm), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Allgatherv(in, 1, MPI_INT, out, negative, starts, MPI_INT, comm), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Allgatherv(in, 1, MPI_INT, out, NULL, starts, MPI_INT, comm), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Alltoallv(in, ones, starts, MPI_INT, in, ones, starts, MPI_INT, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allreduce(in, in, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Allreduce(in, out, 1, MPI_FLOAT, MPI_BAND, comm), MPI_ERR_OP);
    CHECK_ERROR(MPI_Scan(in, out, 1, MPI_INT, MPI_REPLACE, comm), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_scatter(in, out, negative, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_TOPOLOGY);
    CHECK_ERROR(MPI_Reduce_local(in, in, 1, MPI_INT, MPI_SUM), MPI_ERR_BUFFER);
    CHECK_ERROR(MPI_Op_free(&op), MPI_ERR_OP);
    MPI_Type_free(&uncommitted);
}

/* What is not significant on a rank is not looked at. */
static void ignored_arguments(MPI_Comm comm) {
    int ones[RANKS] = {1, 1, 1, 1, 1}, starts[RANKS] = {4, 3, 2, 1, 0}, sum = 0;
    if (rank == 0) {
        CHECK_ERROR(MPI_Gatherv(MPI_IN_PLACE, -1, MPI_DATATYPE_NULL, out, ones, starts, MPI_INT, 0, comm), MPI_SUCCESS);
        CHECK_EQUAL(out[0], 4);
    } else {
        CHECK_ERROR(MPI_Gatherv(&rank, 1, MPI_INT, NULL, NULL, NULL, MPI_DATATYPE_NULL, 0, comm), MPI_SUCCESS);
    }
    CHECK_ERROR(MPI_Exscan(&rank, rank ? &sum : NULL, 1, MPI_INT, MPI_SUM, comm), MPI_SUCCESS);
    CHECK_EQUAL(sum, rank * (rank - 1) / 2);
}

static void mismatched_sizes(MPI_Comm comm) {
    CHECK(MPI_Bcast(in, rank ? 8 : 1, MPI_INT, 0, comm) != MPI_SUCCESS || rank == 0);
    in[1] = rank;
    CHECK(MPI_Bcast(in, rank ? 1 : 8, MPI_INT, 0, comm) != MPI_SUCCESS || rank == 0);
    CHECK_EQUAL(in[1], rank);
    CHECK(MPI_Reduce(in, out, rank == 3 ? 2 : 4, MPI_INT, MPI_SUM, 0, comm) != MPI_SUCCESS || rank != 0);
    CHECK(MPI_Allreduce(in, out, rank == 3 ? 2 : 4, MPI_INT, MPI_SUM, comm) != MPI_SUCCESS);
    CHECK_ERROR(MPI_Gather(in, 8, MPI_INT, out, 1, MPI_INT, 0, comm), rank ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    bad_arguments(MPI_COMM_WORLD);
    mismatched_sizes(MPI_COMM_WORLD);
    ignored_arguments(MPI_COMM_WORLD);
    return MPI_Finalize();
}
