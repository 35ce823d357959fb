/* Copies and reduces buffers that overlap in part, which MPI forbids but a component's safe code can ask
 * for. Data as short as this is read whole before any of it is written. */
#include "check.h"

enum { COUNT = 100 };

static int values[3 * COUNT];

static void reset(void) {
    for (int i = 0; i < 3 * COUNT; i++) values[i] = i;
}

static void add_apart(void *in, void *inout, int *count, MPI_Datatype *type) {
    int *left = in, *right = inout;
    CHECK(left + *count <= right || right + *count <= left);
    for (int i = 0; i < *count; i++) right[i] += left[i];
}

int main(int argc, char **argv) {
    MPI_Datatype every_other;
    MPI_Op operations[2] = {MPI_SUM};
    MPI_Init(&argc, &argv);
    MPI_Op_create(add_apart, 1, &operations[1]);
    for (int which = 0; which < 2; which++) {
        reset();
        MPI_Reduce_local(values, values + 1, COUNT, MPI_INT, operations[which]);
        for (int i = 0; i < COUNT; i++) CHECK_EQUAL(values[i + 1], 2 * i + 1);
    }
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    reset();
    MPI_Gather(values, COUNT, MPI_INT, values + 1, 1, every_other, 0, MPI_COMM_SELF);
    for (int i = 0; i < COUNT; i++) CHECK_EQUAL(values[2 * i + 1], i);
    reset();
    MPI_Gather(values, 1, every_other, values + COUNT, COUNT, MPI_INT, 0, MPI_COMM_SELF);
    for (int i = 0; i < COUNT; i++) CHECK_EQUAL(values[COUNT + i], 2 * i);
    return MPI_Finalize();
}
