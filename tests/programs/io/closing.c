/* What a close leaves behind, on a local file system. */
#include "refuse.h"

#define WORLD MPI_COMM_WORLD

static int rank;

/* The last rank alone writes, if any does. */
static int write_and_close(int writes) {
    MPI_File file;
    MPI_Offset position;
    CHECK_ERROR(MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_SUCCESS);
    MPI_File_get_position_shared(file, &position);
    CHECK_EQUAL(position, 0);
    MPI_Barrier(WORLD);
    if (writes && rank == 2) CHECK_ERROR(MPI_File_write_shared(file, &rank, 1, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    return MPI_File_close(&file);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    if (rank > 0) give_up(SYS_fdatasync);
    for (int round = 0; round < 3; round++) CHECK_ERROR(write_and_close(1), MPI_SUCCESS);
    if (rank == 0) give_up(SYS_fdatasync);
    CHECK_ERROR(write_and_close(0), MPI_SUCCESS);
    CHECK_ERROR(write_and_close(1), MPI_ERR_ACCESS);
    return MPI_Finalize();
}
