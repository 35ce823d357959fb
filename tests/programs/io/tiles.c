/* Each rank has a tile of a matrix in a local file, with rows of a few pages. */
#include "check.h"
#include "counter.h"

enum { ROWS = 200, ROW = 512, COUNT = ROWS * ROW };

static int values[COUNT];

static long writes(void) {
    long count;
    FILE *counters = fopen("/proc/self/io", "r");
    CHECK(counters && fscanf(counters, "rchar: %*d wchar: %*d syscr: %*d syscw: %ld", &count) == 1);
    fclose(counters);
    return count;
}

static void view_tile(MPI_File file, int owner, int ranks) {
    MPI_Datatype tile;
    MPI_Type_vector(ROWS, ROW, ranks * ROW, MPI_INT, &tile);
    MPI_Type_commit(&tile);
    MPI_File_set_view(file, owner * ROW * sizeof(int), MPI_INT, tile, "native", MPI_INFO_NULL);
    MPI_Type_free(&tile);
}

int main(void) {
    int rank, ranks, mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File file;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(MPI_COMM_WORLD, "tiles.data", mode, MPI_INFO_NULL, &file);
    view_tile(file, rank, ranks);
    for (int i = 0; i < COUNT; i++) values[i] = i * ranks + rank;
    long before = writes();
    MPI_File_write(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(writes() - before < ROWS / 10);
    MPI_File_sync(file), MPI_Barrier(MPI_COMM_WORLD), MPI_File_sync(file);

    int owner = (rank + 1) % ranks;
    view_tile(file, owner, ranks);
    struct counter aggregated = start_counter("io_posix_aggregated_transfers");
    MPI_File_read_all(file, values, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) CHECK_EQUAL(values[i], i * ranks + owner);
    CHECK_EQUAL(finish_counter(aggregated), 0);

    aggregated = start_counter("io_posix_aggregated_transfers");
    MPI_File_write_at_all(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    for (int turn = 0; turn < 2; turn++) {
        for (int i = 0; i < COUNT; i++) values[i] = -1;
        MPI_File_read_at_all(file, 0, values, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        for (int i = 0; i < COUNT; i++) CHECK_EQUAL(values[i], i * ranks + owner);
    }
    CHECK_EQUAL(finish_counter(aggregated), 2); /* The write, and the first read after it. */
    MPI_File_close(&file);
    return MPI_Finalize();
}
