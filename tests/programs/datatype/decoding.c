/* What a program can ask about datatypes. */
#include <string.h>

#include "check.h"

#define SAME(array, ...) CHECK(memcmp(array, (__typeof__(*array)[]){__VA_ARGS__}, sizeof((__typeof__(*array)[]){__VA_ARGS__})) == 0)

static int integers[16];
static MPI_Aint addresses[4];
static MPI_Count large[8];
static MPI_Datatype types[2];

static void decode(MPI_Datatype type, int combiner, int ni, int na, int nl, int nd) {
    MPI_Count counts[4];
    int found;
    MPI_Type_get_envelope_c(type, &counts[0], &counts[1], &counts[2], &counts[3], &found);
    CHECK_EQUAL(found, combiner);
    SAME(counts, ni, na, nl, nd);
    CHECK_EQUAL(MPI_Type_get_contents_c(type, ni, na, nl, nd, integers, addresses, large, types), MPI_SUCCESS);
}

static void contents(void) {
    MPI_Datatype type, inner;
    int unused;
    MPI_Type_create_hvector(2, 3, 40, MPI_INT, &inner);
    MPI_Type_create_struct(2, (int[]){1, 5}, (MPI_Aint[]){-8, 16}, (MPI_Datatype[]){MPI_CHAR, inner}, &type);
    MPI_Type_free(&inner);
    decode(type, MPI_COMBINER_STRUCT, 3, 2, 0, 2);
    SAME(integers, 2, 1, 5);
    SAME(addresses, -8, 16);
    CHECK(types[0] == MPI_CHAR);
    inner = types[1];
    decode(inner, MPI_COMBINER_HVECTOR, 2, 1, 0, 1);
    SAME(addresses, 40);
    CHECK_EQUAL(MPI_Type_free(&inner), MPI_SUCCESS);
    CHECK_ERROR(MPI_Type_get_contents(type, 2, 2, 2, integers, addresses, types), MPI_ERR_ARG);

    MPI_Type_create_darray_c(2, 1, 1, (MPI_Count[]){1LL << 40}, (int[]){MPI_DISTRIBUTE_CYCLIC},
                             (int[]){MPI_DISTRIBUTE_DFLT_DARG}, (int[]){2}, MPI_ORDER_C, MPI_INT, &type);
    decode(type, MPI_COMBINER_DARRAY, 7, 0, 1, 1);
    SAME(integers, 2, 1, 1, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_DFLT_DARG, 2, MPI_ORDER_C);
    SAME(large, 1LL << 40);
    CHECK_ERROR(MPI_Type_get_envelope(type, &unused, &unused, &unused, &unused), MPI_ERR_TYPE);
    MPI_Type_size(type, &unused);
    CHECK_EQUAL(unused, MPI_UNDEFINED);
    MPI_Type_size_c(type, large);
    SAME(large, 1LL << 41);

    MPI_Type_create_resized_c(MPI_INT, -4, 12, &type);
    decode(type, MPI_COMBINER_RESIZED, 0, 0, 2, 1);
    SAME(large, -4, 12);
}

static void predefined(void) {
    MPI_Datatype type, again;
    char name[MPI_MAX_OBJECT_NAME];
    int size;
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &type);
    MPI_Type_create_f90_real(7, MPI_UNDEFINED, &again);
    MPI_Type_size(type, &size);
    CHECK(type == again && size == 8);
    decode(type, MPI_COMBINER_F90_REAL, 2, 0, 0, 0);
    SAME(integers, 7, MPI_UNDEFINED);
    CHECK_ERROR(MPI_Type_free(&type), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_create_f90_integer(39, &type), MPI_ERR_ARG);

    MPI_Type_match_size(MPI_TYPECLASS_COMPLEX, 16, &type);
    CHECK(type == MPI_COMPLEX16);
    MPI_Type_get_value_index(MPI_INT, MPI_INT, &type);
    MPI_Type_get_name(type, name, &size);
    CHECK(strcmp(name, "MPI_2INT") == 0);
    MPI_Type_get_value_index(MPI_BYTE, MPI_FLOAT, &type);
    CHECK(type == MPI_DATATYPE_NULL);
    MPI_Type_get_name(type, name, &size);
    CHECK(strcmp(name, "MPI_DATATYPE_NULL") == 0);

    MPI_Type_size(MPI_SHORT_INT, &size);
    MPI_Type_get_extent(MPI_SHORT_INT, &addresses[0], &addresses[1]);
    CHECK(size == 6 && addresses[1] == sizeof(struct { short value; int index; }));
}

/* The standard's own example of bound markers. */
static void markers(void) {
    MPI_Datatype marked, two;
    MPI_Type_struct(3, (int[]){1, 1, 1}, (MPI_Aint[]){-3, 0, 6}, (MPI_Datatype[]){MPI_LB, MPI_INT, MPI_UB}, &marked);
    MPI_Type_contiguous(2, marked, &two);
    MPI_Type_lb(two, &addresses[0]);
    MPI_Type_ub(two, &addresses[1]);
    MPI_Type_get_true_extent(two, &addresses[2], &addresses[3]);
    SAME(addresses, -3, 15, 0, 13);
}

static void bad_arguments(void) {
    MPI_Datatype type;
    CHECK_ERROR(MPI_Type_contiguous(-1, MPI_INT, &type), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Type_vector(1, -1, 1, MPI_INT, &type), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Type_contiguous(1, MPI_DATATYPE_NULL, &type), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_Type_create_subarray(1, (int[]){4}, (int[]){2}, (int[]){3}, MPI_ORDER_C, MPI_INT, &type), MPI_ERR_ARG);
    MPI_Type_contiguous_c(1LL << 40, MPI_INT, &type);
    CHECK_ERROR(MPI_Send(integers, 1, type, 0, 0, MPI_COMM_SELF), MPI_ERR_TYPE);
    MPI_Type_commit(&type);
    CHECK_ERROR(MPI_Send(integers, 1 << 30, type, 0, 0, MPI_COMM_SELF), MPI_ERR_COUNT);
    CHECK_ERROR(MPI_Send(NULL, 1, MPI_INT, 0, 0, MPI_COMM_SELF), MPI_ERR_BUFFER);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    contents();
    predefined();
    markers();
    bad_arguments();
    return MPI_Finalize();
}
