/* Reductions on pairs, on types with gaps, and on a type that is freed meanwhile. */
#include <complex.h>

#include "check.h"

enum { N = 1500 };

static void every_second(MPI_Datatype old, MPI_Datatype *type) {
    MPI_Type_vector(N / 2, 1, 2, old, type);
    MPI_Type_commit(type);
}

static void gaps(void) {
    static long double complex in[N], inout[N];
    MPI_Datatype type;
    for (int i = 0; i < N; i++) in[i] = i + I, inout[i] = 2 * I;
    every_second(MPI_C_LONG_DOUBLE_COMPLEX, &type);
    MPI_Reduce_local(in, inout, 1, type, MPI_PROD);
    for (int i = 0; i < N; i++) CHECK(inout[i] == (i % 2 ? 2 * I : -2 + 2 * i * I));
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, type, MPI_MAX), MPI_ERR_OP);
    CHECK_ERROR(MPI_Reduce_local(in, inout, 1, MPI_BYTE, MPI_SUM), MPI_ERR_OP);
    MPI_Type_free(&type);
}

static void pairs(void) {
    static struct { long double value; int index; } in[N], inout[N];
    MPI_Datatype type;
    every_second(MPI_LONG_DOUBLE_INT, &type);
    for (int step = 1; step <= 2; step++) {
        for (int i = 0; i < N; i++) {
            in[i].value = i % 3, in[i].index = 4;
            inout[i].value = 1, inout[i].index = 7;
        }
        if (step == 1) MPI_Reduce_local(in, inout, N, MPI_LONG_DOUBLE_INT, MPI_MAXLOC);
        else MPI_Reduce_local(in, inout, 1, type, MPI_MAXLOC);
        for (int i = 0; i < N; i++) {
            int replaced = i % step == 0 && i % 3 >= 1;
            CHECK(inout[i].value == (replaced ? i % 3 : 1) && inout[i].index == (replaced ? 4 : 7));
        }
    }
    MPI_Type_free(&type);
}

static void append_digits(void *in, void *inout, int *count, MPI_Datatype *type) {
    int size = 0;
    CHECK_EQUAL(MPI_Type_size(*type, &size), MPI_SUCCESS);
    for (size_t i = 0; i < *count * size / sizeof(int); i++) ((int *)inout)[i] += 10 * ((int *)in)[i];
}

static void freed_meanwhile(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int digits[2] = {1 + rank, 3 + rank};
    MPI_Datatype type;
    MPI_Op op;
    MPI_Request request;
    MPI_Type_contiguous(2, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Op_create(append_digits, 0, &op);
    MPI_Allreduce_init(MPI_IN_PLACE, digits, 1, type, op, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Type_free(&type);
    MPI_Op_free(&op);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK(digits[0] == 12 && digits[1] == 34);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    gaps();
    pairs();
    freed_meanwhile();
    return MPI_Finalize();
}
