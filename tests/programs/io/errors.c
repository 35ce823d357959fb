/* Failures have the right class, name the file, and leave no rank waiting. With an argument, one is fatal. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define NO_INFO MPI_INFO_NULL
#define IGNORE MPI_STATUS_IGNORE
enum { CREATE = MPI_MODE_CREATE | MPI_MODE_RDWR, COUNT = 1 << 20, NOBODY = 65534 };

static int rank, size, data[COUNT];
static MPI_File file;

static void check_failure(int code, int class, const char *name) {
    char text[MPI_MAX_ERROR_STRING];
    int length, found;
    MPI_Error_class(code, &found);
    MPI_Error_string(code, text, &length);
    if (found != class || !strstr(text, name)) FAIL("expected class %d and %s, but got: %s", class, name, text);
}

static void interleave(void) {
    MPI_Datatype filetype;
    MPI_Type_create_resized(MPI_INT, 0, size * sizeof(int), &filetype);
    MPI_Type_commit(&filetype);
    CHECK_ERROR(MPI_File_set_view(file, rank * sizeof(int), MPI_INT, filetype, "native", NO_INFO), MPI_SUCCESS);
    MPI_Type_free(&filetype);
}

static void opening(void) {
    check_failure(MPI_File_open(WORLD, "absent/data", CREATE, NO_INFO, &file), MPI_ERR_NO_SUCH_FILE, "absent/data");
    CHECK(file == MPI_FILE_NULL);
    check_failure(MPI_File_delete("absent", NO_INFO), MPI_ERR_NO_SUCH_FILE, "absent");
    check_failure(MPI_File_open(WORLD, ".", MPI_MODE_RDONLY, NO_INFO, &file), MPI_ERR_BAD_FILE, "\".\"");
    CHECK_ERROR(MPI_File_open(WORLD, "data", rank ? CREATE : MPI_MODE_CREATE, NO_INFO, &file), MPI_ERR_AMODE);
    CHECK_ERROR(MPI_File_open(WORLD, "data", rank ? CREATE : MPI_MODE_RDWR, NO_INFO, &file), MPI_ERR_NOT_SAME);

    CHECK_ERROR(MPI_File_open(WORLD, "data", CREATE, NO_INFO, &file), MPI_SUCCESS);
    MPI_File closed = file;
    MPI_File_close(&file);
    CHECK_ERROR(MPI_File_sync(closed), MPI_ERR_FILE);
    check_failure(MPI_File_open(WORLD, "data", CREATE | MPI_MODE_EXCL, NO_INFO, &file), MPI_ERR_FILE_EXISTS, "data");
    const char *name = rank == 1 ? "elsewhere" : "data";
    check_failure(MPI_File_open(WORLD, name, MPI_MODE_RDONLY, NO_INFO, &file), MPI_ERR_NO_SUCH_FILE, "elsewhere");
}

static void refused_permission(void) {
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "file_perm", "0400");
    if (rank == 0) {
        CHECK_ERROR(MPI_File_open(MPI_COMM_SELF, "guarded", CREATE, hints, &file), MPI_SUCCESS);
        MPI_File_close(&file);
        struct stat metadata;
        CHECK(stat("guarded", &metadata) == 0 && (metadata.st_mode & 0777) == 0400);
    }
    MPI_Info_free(&hints);
    /* Root is refused nothing. */
    uid_t user = geteuid();
    if (user == 0 && rank == 0) CHECK(seteuid(NOBODY) == 0);
    check_failure(MPI_File_open(WORLD, "guarded", MPI_MODE_RDWR, NO_INFO, &file), MPI_ERR_ACCESS, "guarded");
    CHECK(seteuid(user) == 0);
}

static void full_disk(void) {
    MPI_Request request;
    CHECK_ERROR(MPI_File_open(WORLD, "/dev/full", MPI_MODE_WRONLY, NO_INFO, &file), MPI_SUCCESS);
    interleave();
    check_failure(MPI_File_write(file, data, 1, MPI_INT, IGNORE), MPI_ERR_NO_SPACE, "/dev/full");
    MPI_File_iwrite_all(file, data, COUNT, MPI_INT, &request);
    check_failure(MPI_Wait(&request, IGNORE), MPI_ERR_NO_SPACE, "/dev/full");
    check_failure(MPI_File_read(file, data, 1, MPI_INT, IGNORE), MPI_ERR_ACCESS, "/dev/full");
    CHECK_ERROR(MPI_File_close(&file), MPI_SUCCESS);
}

/* A limit on one rank cuts a write short, in the middle of what it aggregates for the others. */
static void short_write(void) {
    struct rlimit usual, low;
    CHECK_ERROR(MPI_File_open(WORLD, "data", CREATE, NO_INFO, &file), MPI_SUCCESS);
    interleave();
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    low = usual, low.rlim_cur = (3 << 19) + 2;
    if (rank == 1) setrlimit(RLIMIT_FSIZE, &low);
    check_failure(MPI_File_write_all(file, data, COUNT, MPI_INT, IGNORE), MPI_ERR_IO, "data");
    setrlimit(RLIMIT_FSIZE, &usual);
    CHECK_ERROR(MPI_File_write_all(file, data, 100, MPI_INT, IGNORE), MPI_SUCCESS);
}

static void bad_arguments_on_one_rank(void) {
    int count = rank == 1 ? -1 : 100, class = rank == 1 ? MPI_ERR_COUNT : MPI_SUCCESS;
    MPI_Request request;
    CHECK_ERROR(MPI_File_write_all(file, data, count, MPI_INT, IGNORE), class);
    CHECK_ERROR(MPI_File_read_ordered(file, data, count, MPI_INT, IGNORE), class);
    CHECK_ERROR(MPI_File_iread_at_all(file, 0, data, count, MPI_INT, &request), class);
    CHECK_ERROR(MPI_Wait(&request, IGNORE), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_set_view(file, rank == 1 ? -8 : 0, MPI_INT, MPI_INT, "native", NO_INFO), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_set_size(file, rank), MPI_ERR_NOT_SAME);
}

static void bad_arguments(void) {
    MPI_Offset bytes;
    CHECK_ERROR(MPI_File_read_at(file, -1, data, 1, MPI_INT, IGNORE), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_read_at(file, 1LL << 62, data, 1, MPI_INT, IGNORE), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_read(file, data, 3, MPI_BYTE, IGNORE), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_seek(file, -1, MPI_SEEK_SET), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_seek_shared(file, 0, 12345), MPI_ERR_ARG);
    CHECK_ERROR(MPI_File_read_all_end(file, data, IGNORE), MPI_ERR_IO);
    MPI_File_seek(file, 0, MPI_SEEK_SET);
    CHECK_ERROR(MPI_File_read_all_begin(file, data, 2, MPI_INT), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_read_all_begin(file, data, 5, MPI_INT), MPI_ERR_IO);
    CHECK_ERROR(MPI_File_read_all_end(file, data, IGNORE), MPI_SUCCESS);
    MPI_File_get_position(file, &bytes);
    CHECK_EQUAL(bytes, 2);
    CHECK_ERROR(MPI_File_set_view(file, 0, MPI_DOUBLE, MPI_INT, "native", NO_INFO), MPI_ERR_TYPE);
    CHECK_ERROR(MPI_File_set_size(file, 10), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_preallocate(file, 5000), MPI_SUCCESS);
    CHECK_ERROR(MPI_File_preallocate(file, 20), MPI_SUCCESS);
    MPI_File_get_size(file, &bytes);
    CHECK_EQUAL(bytes, 5000);
    MPI_File_close(&file);

    MPI_File_open(WORLD, "data", MPI_MODE_RDONLY | MPI_MODE_SEQUENTIAL, NO_INFO, &file);
    check_failure(MPI_File_write_shared(file, data, 1, MPI_INT, IGNORE), MPI_ERR_READ_ONLY, "data");
    check_failure(MPI_File_read(file, data, 1, MPI_INT, IGNORE), MPI_ERR_UNSUPPORTED_OPERATION, "data");
    MPI_File_close(&file);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    if (argc > 1) MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    opening();
    full_disk();
    short_write();
    bad_arguments_on_one_rank();
    bad_arguments();
    refused_permission();
    MPI_Finalize();
    return 0;
}
