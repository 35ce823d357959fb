/* In atomic mode, ranks that write and read the same scattered bytes never see a mixture. */
#include "check.h"

enum { PIECES = 200, ROUNDS = 200 };

int main(int argc, char **argv) {
    int rank, data[PIECES], is_atomic;
    MPI_File file;
    MPI_Datatype every_other;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file);
    MPI_Type_vector(PIECES, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    MPI_File_set_view(file, 0, MPI_INT, every_other, "native", MPI_INFO_NULL);
    MPI_File_set_atomicity(file, 1);
    MPI_File_get_atomicity(file, &is_atomic);
    CHECK(is_atomic);

    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < PIECES; i++) data[i] = rank * ROUNDS + round;
        if (round % 4 == 0) MPI_File_write_at_all(file, 0, data, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        else MPI_File_write_at(file, 0, data, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, data, PIECES, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < PIECES; i++) CHECK_EQUAL(data[i], data[0]);
    }
    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
