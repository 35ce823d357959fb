/* What a program is told of the kinds of memory. Its argument says whether a GPU works. */
#include <mpi.h>
#include <mpi-ext.h>
#include <string.h>

#include "check.h"

#define KINDS "mpi_memory_alloc_kinds"
#define ASSERTION "mpi_assert_memory_alloc_kinds"

static MPI_Info hint(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/* An empty text stands for no value. */
#define CHECK_HINT(get_info, object, key, expected)                                       \
    do {                                                                                  \
        char value[MPI_MAX_INFO_VAL] = "";                                                \
        MPI_Info info;                                                                    \
        get_info(object, &info);                                                          \
        MPI_Info_get_string(info, key, &(int){sizeof value}, value, &(int){0});           \
        if (strcmp(value, expected)) FAIL("%s is \"%s\", not \"%s\"", key, value, expected); \
    } while (0)

int main(int argc, char **argv) {
    int works = strcmp(argv[1], "works") == 0, answer;
    MPI_Session session;
    MPI_Comm comm;
    MPI_Win window;
    MPI_File file;
    MPI_Init(&argc, &argv);
    CHECK_HINT(MPI_Comm_get_info, MPI_COMM_WORLD, KINDS, argc > 2 ? argv[2] : "mpi,system");

    MPI_Session_init(hint(KINDS, "cuda:device,rocm,cuda:texture,mpi:alloc_mem"), MPI_ERRORS_ARE_FATAL, &session);
    CHECK_HINT(MPI_Session_get_info, session, KINDS,
               works ? "mpi,system,cuda:device,mpi:alloc_mem,cuda" : "mpi,system,mpi:alloc_mem");
    MPI_Session_finalize(&session);

    CHECK(MPIX_CUDA_AWARE_SUPPORT && !MPIX_ROCM_AWARE_SUPPORT);
    CHECK_EQUAL(MPIX_Query_cuda_support(), works);
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_CUDA, &answer);
    CHECK_EQUAL(answer, works);
    MPIX_GPU_query_support(MPIX_GPU_SUPPORT_HIP, &answer);
    CHECK(!answer && !MPIX_Query_rocm_support() && !MPIX_Query_ze_support());

    const char *asserted = works ? "system,cuda:managed" : "";
    MPI_Info info = hint(ASSERTION, "system,cuda:managed");
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    CHECK_HINT(MPI_Comm_get_info, comm, ASSERTION, asserted);
    if (works) CHECK_HINT(MPI_Comm_get_info, comm, KINDS, asserted);
    MPI_Win_create_dynamic(info, MPI_COMM_WORLD, &window);
    CHECK_HINT(MPI_Win_get_info, window, ASSERTION, asserted);
    MPI_Win_free(&window);
    MPI_File_open(MPI_COMM_WORLD, "/dev/null", MPI_MODE_RDONLY, info, &file);
    CHECK_HINT(MPI_File_get_info, file, ASSERTION, asserted);
    MPI_File_close(&file);

    MPI_Comm_dup_with_info(MPI_COMM_WORLD, hint(ASSERTION, "system"), &comm);
    CHECK_HINT(MPI_Comm_get_info, comm, KINDS, "system");
    MPI_Allreduce(MPI_IN_PLACE, (answer = 1, &answer), 1, MPI_INT, MPI_SUM, comm);
    CHECK_EQUAL(answer, 2);
    return MPI_Finalize();
}
