/* Calls with arguments of each kind, some of them bad, in one rank. */
#include <mpi.h>
#include <stddef.h>

static int on_delete(MPI_Comm comm, int keyval, void *value, void *state) {
    int size;
    return MPI_Comm_size(comm, &size);
}

int main(int argc, char **argv) {
    int data[4] = {0}, dimensions[2] = {0, 0}, keyval, flag;
    void *value;
    MPI_Comm named;
    MPI_File file;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);

    MPI_Irecv(data, 4, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    MPI_Send(data, 4, MPI_INT, 0, 7, MPI_COMM_WORLD);
    MPI_Waitall(1, &request, MPI_STATUSES_IGNORE);
    MPI_Allreduce(MPI_IN_PLACE, data, 4, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    MPI_Dims_create(6, 2, dimensions);
    MPI_Send(data, -1, MPI_DOUBLE, MPI_PROC_NULL, 0, MPI_COMM_WORLD);
    MPI_Comm_rank(MPI_COMM_WORLD, NULL);
    MPI_File_open(MPI_COMM_SELF, "/no/such/file", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);

    MPI_Comm_dup(MPI_COMM_WORLD, &named);
    MPI_Comm_set_name(named, "MPI_a\n\"b\"");
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, on_delete, &keyval, NULL);
    MPI_Comm_get_attr(named, keyval, &value, &flag);
    MPI_Comm_set_attr(named, keyval, NULL);
    MPI_Comm_free(&named);
    return MPI_Finalize();
}
