/* The shared file pointer: alone, in order, when appending, and in a sequential file. */
#include "check.h"

enum { RECORDS = 200 };

static int rank, size;

static MPI_File open_ints(int mode) {
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, mode & MPI_MODE_SEQUENTIAL ? MPI_DISPLACEMENT_CURRENT : 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    return file;
}

static MPI_Offset shared_position(MPI_File file) {
    MPI_Offset position;
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_File_get_position_shared(file, &position);
    MPI_Barrier(MPI_COMM_WORLD);
    return position;
}

static void each_record_is_written_and_read_once(void) {
    MPI_File file = open_ints(MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE);
    int *seen = calloc(size * RECORDS, sizeof(int)), record, count;
    MPI_Request request;
    MPI_Status status;
    for (record = rank * RECORDS; record < (rank + 1) * RECORDS; record++) {
        MPI_File_iwrite_shared(file, &record, 1, MPI_INT, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    CHECK_EQUAL(shared_position(file), size * RECORDS);
    MPI_File_seek_shared(file, -size * RECORDS, MPI_SEEK_END);
    do {
        MPI_File_read_shared(file, &record, 1, MPI_INT, &status);
        MPI_Get_count(&status, MPI_INT, &count);
        seen[record % (size * RECORDS)] += count;
    } while (count == 1);
    MPI_Allreduce(MPI_IN_PLACE, seen, size * RECORDS, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    for (int i = 0; i < size * RECORDS; i++) CHECK_EQUAL(seen[i], 1);
    free(seen);
    MPI_File_close(&file);
}

/* Rank r writes r values, so that rank 0 has none. */
static void ordered_calls_follow_the_ranks(void) {
    MPI_File file = open_ints(MPI_MODE_CREATE | MPI_MODE_WRONLY);
    int values[16], total = size * (size - 1) / 2;
    for (int i = 0; i < rank; i++) values[i] = rank * (rank - 1) / 2 + i;
    MPI_File_write_ordered(file, values, rank, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(shared_position(file), total);
    MPI_File_close(&file);

    MPI_Offset position;
    MPI_File_open(MPI_COMM_WORLD, "data", MPI_MODE_WRONLY | MPI_MODE_APPEND, MPI_INFO_NULL, &file);
    MPI_File_get_position(file, &position);
    CHECK_EQUAL(position, total * sizeof(int));
    values[0] = total + rank;
    MPI_File_write_ordered_begin(file, values, 1, MPI_INT);
    MPI_File_write_ordered_end(file, values, MPI_STATUS_IGNORE);
    MPI_File_close(&file);

    file = open_ints(MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL | MPI_MODE_DELETE_ON_CLOSE);
    MPI_File_read_ordered(file, values, rank, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < rank; i++) CHECK_EQUAL(values[i], rank * (rank - 1) / 2 + i);
    MPI_File_set_view(file, MPI_DISPLACEMENT_CURRENT, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_read_ordered_begin(file, values, 1, MPI_INT);
    MPI_File_read_ordered_end(file, values, MPI_STATUS_IGNORE);
    CHECK_EQUAL(values[0], total + rank);
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    each_record_is_written_and_read_once();
    ordered_calls_follow_the_ranks();
    MPI_Finalize();
    return 0;
}
