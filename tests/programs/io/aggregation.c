/* Collective calls on small interleaved pieces make few system calls, even when several are unfinished. */
#include <string.h>

#include "check.h"

enum { BLOCK = 4, BLOCKS = 20000, COUNT = BLOCK * BLOCKS, CALLS = 3 };

static int rank, size, data[CALLS][COUNT];

/* How many reads and writes this process has asked of the kernel. */
static long system_calls(void) {
    long reads, writes;
    FILE *counters = fopen("/proc/self/io", "r");
    CHECK(counters && fscanf(counters, "rchar: %*d wchar: %*d syscr: %ld syscw: %ld", &reads, &writes) == 2);
    fclose(counters);
    return reads + writes;
}

static void check_hint(MPI_File file, const char *key, const char *expected) {
    char value[MPI_MAX_INFO_VAL];
    int length = sizeof value, found;
    MPI_Info used;
    MPI_File_get_info(file, &used);
    MPI_Info_get_string(used, key, &length, value, &found);
    CHECK(found && strcmp(value, expected) == 0);
    MPI_Info_free(&used);
}

int main(int argc, char **argv) {
    MPI_File file;
    MPI_Datatype block, filetype;
    MPI_Request requests[CALLS];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file);
    MPI_Type_contiguous(BLOCK, MPI_INT, &block);
    MPI_Type_create_resized(block, 0, size * BLOCK * sizeof(int), &filetype);
    MPI_Type_commit(&filetype);
    /* Offsets past 4 GiB are ordinary, and the hole before them costs no round. */
    MPI_File_set_view(file, (5LL << 30) + rank * BLOCK * sizeof(int), MPI_INT, filetype, "native", MPI_INFO_NULL);

    long before = system_calls();
    for (int call = 0; call < CALLS; call++) {
        for (int i = 0; i < COUNT; i++) data[call][i] = (call * COUNT + i) * size + rank;
        MPI_File_iwrite_all(file, data[call], COUNT, MPI_INT, &requests[call]);
    }
    MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE);
    memset(data, 0, sizeof data);
    MPI_File_read_at_all(file, 0, data, CALLS * COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(system_calls() - before < BLOCKS / 10);
    for (int i = 0; i < CALLS * COUNT; i++) CHECK_EQUAL(data[i / COUNT][i % COUNT], i * size + rank);

    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "collective_buffering", "false");
    MPI_Info_set(hints, "cb_nodes", "1");
    MPI_Info_set(hints, "cb_buffer_size", "plenty");
    MPI_File_set_info(file, hints);
    check_hint(file, "collective_buffering", "false");
    check_hint(file, "cb_nodes", "1");
    check_hint(file, "cb_buffer_size", "1048576");
    check_hint(file, "filename", "data");
    before = system_calls();
    MPI_File_read_at_all(file, 0, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    CHECK(system_calls() - before >= BLOCKS);

    MPI_Info_free(&hints);
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "romio_cb_read", "disable");
    MPI_Info_set(hints, "collective_buffering", "true");
    MPI_File_set_info(file, hints);
    check_hint(file, "romio_cb_read", "disable");
    check_hint(file, "romio_cb_write", "automatic");

    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
