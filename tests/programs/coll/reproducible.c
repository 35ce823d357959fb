/* usage: reproducible float|double FILE COUNT
 *
 * FILE has COUNT terms for each rank, and then for each rank the correctly rounded sums of the
 * terms up to its own. Every reducing collective must give those bits. */
#include "check.h"
#include <string.h>

/* Enough copies of the data for a sum to take several rounds. */
enum { COPIES = 250 };

static int rank, size, count, width;
static char *file, *result;

static char *terms_of(int owner) { return file + (size_t)owner * count * width; }
static char *sums_up_to(int owner) { return terms_of(size + owner); }

static void verify(const char *name, const char *got, const char *want, int len) {
    for (int i = 0; i < len; i++)
        if (memcmp(got + i * width, want + i * width, width)) FAIL("%s: element %d of %d is wrong", name, i, len);
    memset(result, 0, (size_t)len * width);
}

static void sum_in_order_of(int key, MPI_Datatype type, MPI_Datatype complex_type) {
    MPI_Comm comm;
    MPI_Request request;
    int place, share = count / size;
    char *own = terms_of(rank), *total = sums_up_to(size - 1);
    MPI_Comm_split(MPI_COMM_WORLD, 0, key, &comm);
    MPI_Comm_rank(comm, &place);
    MPI_Iallreduce(own, result, count / 2, complex_type, MPI_SUM, comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    verify("complex allreduce", result, total, count);
    MPI_Reduce(own, result, count, type, MPI_SUM, 1, comm);
    if (place == 1) verify("reduce", result, total, count);
    MPI_Reduce_scatter_block(own, result, share, type, MPI_SUM, comm);
    verify("reduce-scatter", result, total + place * share * width, share);
    /* Single numbers use few digits. */
    for (int i = 0; i < 24; i++) MPI_Allreduce(own + i * width, result + i * width, 1, type, MPI_SUM, comm);
    verify("allreduce", result, total, 24);
    MPI_Comm_free(&comm);
}

static void long_sum_in_place(MPI_Datatype type) {
    size_t bytes = (size_t)count * width;
    int *shares = calloc(size, sizeof(int));
    char *copies = malloc(COPIES * bytes);
    for (int i = 0; i < COPIES; i++) memcpy(copies + i * bytes, terms_of(rank), bytes);
    shares[1] = count * (COPIES / 2);
    shares[size - 1] = count * (COPIES / 2);
    MPI_Reduce_scatter(MPI_IN_PLACE, copies, shares, type, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < shares[rank] / count; i++) verify("long", copies + i * bytes, sums_up_to(size - 1), count);
    free(copies);
    free(shares);
}

/* The last rank gets the sum of all the others. */
static void sum_across(MPI_Datatype type) {
    MPI_Comm group, comm;
    int is_last = rank == size - 1;
    MPI_Comm_split(MPI_COMM_WORLD, is_last, -rank, &group);
    MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, is_last ? size - 2 : size - 1, 0, &comm);
    MPI_Reduce(terms_of(rank), result, count, type, MPI_SUM, is_last ? MPI_ROOT : 0, comm);
    if (is_last) verify("intercommunicator reduce", result, sums_up_to(size - 2), count);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&group);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(argc == 4);
    int is_double = strcmp(argv[1], "double") == 0;
    MPI_Datatype type = is_double ? MPI_DOUBLE : MPI_FLOAT;
    MPI_Type_size(type, &width);
    count = atoi(argv[3]);
    file = calloc(2 * size * count, width);
    result = calloc(count, width);
    FILE *input = fopen(argv[2], "rb");
    CHECK(input && (int)fread(file, width, 2 * size * count, input) == 2 * size * count);

    for (int order = 1; order <= 3; order++)
        sum_in_order_of(rank * order * 5 % 7, type, is_double ? MPI_C_DOUBLE_COMPLEX : MPI_C_FLOAT_COMPLEX);
    MPI_Scan(terms_of(rank), result, count, type, MPI_SUM, MPI_COMM_WORLD);
    verify("scan", result, sums_up_to(rank), count);
    memcpy(result, terms_of(rank), (size_t)count * width);
    MPI_Exscan(MPI_IN_PLACE, result, count, type, MPI_SUM, MPI_COMM_WORLD);
    verify("exscan", result, rank ? sums_up_to(rank - 1) : terms_of(0), count);
    long_sum_in_place(type);
    sum_across(type);
    return MPI_Finalize();
}
