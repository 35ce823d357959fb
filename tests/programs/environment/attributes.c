/* Attribute callbacks run when they should, and MPI_COMM_SELF's run newest first at the end. */
#include <stdint.h>

#include "check.h"

static int deleted[8], deletions;

static int add_one(MPI_Comm comm, int key, void *state, void *in, void *out, int *keep) {
    (void)comm, (void)key, (void)state;
    *(intptr_t *)out = (intptr_t)in + 1;
    *keep = 1;
    return MPI_SUCCESS;
}

static int note(MPI_Comm comm, int key, void *value, void *state) {
    int finalized;
    (void)key, (void)state;
    MPI_Finalized(&finalized);
    CHECK(!finalized);
    deleted[deletions++] = (intptr_t)value;
    return MPI_Barrier(comm);
}

int main(int argc, char **argv) {
    int first, second, found, *tag_limit;
    intptr_t value;
    MPI_Comm copy;
    MPI_Init(&argc, &argv);
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_TAG_UB, &tag_limit, &found);
    CHECK(found && *tag_limit >= 32767);

    MPI_Comm_create_keyval(add_one, note, &first, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, note, &second, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, second, (void *)1);
    MPI_Comm_set_attr(MPI_COMM_SELF, first, (void *)10);
    MPI_Comm_set_attr(MPI_COMM_SELF, second, (void *)20);
    MPI_Comm_dup(MPI_COMM_SELF, &copy);
    MPI_Comm_get_attr(copy, second, &value, &found);
    CHECK(!found);
    MPI_Comm_get_attr(copy, first, &value, &found);
    CHECK(found && value == 11);

    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Type_set_attr(MPI_INT, first, NULL), MPI_ERR_KEYVAL);
    CHECK_ERROR(MPI_Comm_set_attr(MPI_COMM_SELF, MPI_TAG_UB, NULL), MPI_ERR_KEYVAL);
    MPI_Comm_free_keyval(&first);
    MPI_Comm_free(&copy);
    MPI_Finalize();
    CHECK(deletions == 4 && deleted[0] == 1 && deleted[1] == 11 && deleted[2] == 20 && deleted[3] == 10);
    return 0;
}
