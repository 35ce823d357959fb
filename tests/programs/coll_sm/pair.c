/* Two ranks have paths of their own. Calls of all sizes follow one another, so that the paths alternate. */
#include "check.h"

enum { LONGEST = 10000, PASSES = 5 };

static int in[2 * LONGEST], out[2 * LONGEST];

/* It does not commute, and a result shows which operand came first. */
static void twice_left_plus_right(void *left, void *right, int *count, MPI_Datatype *type) {
    for (int i = 0; i < *count; i++) ((int *)right)[i] += 2 * ((int *)left)[i];
}

static void fill(int *values, int count, int first) {
    for (int i = 0; i < count; i++) values[i] = first + i;
}

/* The root reports it, and the ranks stay in step. */
static void mismatched_reduce(int rank, int root_count, int other_count) {
    int sum;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int code = MPI_Reduce(out, in, rank ? other_count : root_count, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    CHECK(rank != 0 || code != MPI_SUCCESS);
    CHECK_ERROR(MPI_Barrier(MPI_COMM_WORLD), MPI_SUCCESS);
    CHECK_ERROR(MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_SUCCESS);
    CHECK_EQUAL(sum, 1);
}

/* Both ranks report it, and still agree where long data lies. */
static void mismatched_allgather(int rank, int first_count, int second_count) {
    int count = rank ? second_count : first_count;
    CHECK(MPI_Allgather(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD) != MPI_SUCCESS);
    for (count = 20; count <= LONGEST; count *= 2) {
        fill(out, count, rank * count);
        CHECK_ERROR(MPI_Allgather(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD), MPI_SUCCESS);
        for (int i = 0; i < 2 * count; i++) CHECK_EQUAL(in[i], i);
    }
}

int main(int argc, char **argv) {
    int rank, turn = 0;
    MPI_Op operation;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Op_create(twice_left_plus_right, 0, &operation);
    for (int pass = 0; pass < PASSES; pass++) {
        for (int count = 0; count <= LONGEST; count += count / 3 + 1, turn++) {
            int own = turn + 7 * rank, root = (count + pass) % 2;
            fill(pass % 2 ? in : out, count, own);
            MPI_Allreduce(pass % 2 ? MPI_IN_PLACE : out, in, count, MPI_INT, operation, MPI_COMM_WORLD);
            for (int i = 0; i < count; i++) CHECK_EQUAL(in[i], 3 * (turn + i) + 7);

            fill(pass % 2 && rank == root ? in : out, count, own);
            MPI_Reduce(pass % 2 && rank == root ? MPI_IN_PLACE : out, in, count, MPI_INT, operation, root, MPI_COMM_WORLD);
            for (int i = 0; rank == root && i < count; i++) CHECK_EQUAL(in[i], 3 * (turn + i) + 7);

            fill(in, count, pass % 2 ? own : -1), fill(out, count, own);
            MPI_Scan(pass % 2 ? MPI_IN_PLACE : out, in, count, MPI_INT, operation, MPI_COMM_WORLD);
            for (int i = 0; i < count; i++) CHECK_EQUAL(in[i], rank ? 3 * (turn + i) + 7 : turn + i);

            fill(in, count, own);
            MPI_Exscan(pass % 2 ? MPI_IN_PLACE : out, in, count, MPI_INT, operation, MPI_COMM_WORLD);
            for (int i = 0; i < count; i++) CHECK_EQUAL(in[i], turn + i);

            fill(in, count, own);
            MPI_Bcast(in, count, MPI_INT, root, MPI_COMM_WORLD);
            for (int i = 0; i < count; i++) CHECK_EQUAL(in[i], turn + 7 * root + i);
            if (count % 2) MPI_Barrier(MPI_COMM_WORLD);

            fill(out, 2 * count, own);
            MPI_Alltoall(out, count, MPI_INT, in, count, MPI_INT, MPI_COMM_WORLD);
            for (int i = 0; i < 2 * count; i++) CHECK_EQUAL(in[i], turn + 7 * (i / count) + rank * count + i % count);
        }
    }
    mismatched_reduce(rank, LONGEST, LONGEST - 1);
    mismatched_reduce(rank, 1, LONGEST);
    mismatched_reduce(rank, LONGEST, 1);
    mismatched_reduce(rank, LONGEST / 4, LONGEST);
    mismatched_reduce(rank, 1, LONGEST / 4);
    mismatched_reduce(rank, LONGEST / 4, 1);
    mismatched_allgather(rank, LONGEST, 1);
    mismatched_allgather(rank, 100, LONGEST);
    MPI_Op_free(&operation);
    MPI_Finalize();
    return 0;
}
