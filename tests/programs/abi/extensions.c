/* The peers' extensions work, or fail by name. With an argument, the failure is fatal. */
#include "check.h"

#include <mpi-ext.h>

/* These conflict with the header if that claims the function. */
#if defined(MPICH)
extern unsigned MPIX_Threadcomm_start(MPI_Comm);
#define UNSUPPORTED_CALL MPIX_Threadcomm_start(MPI_COMM_WORLD)
#elif defined(OPEN_MPI)
extern unsigned MPI_Session_set_info(MPI_Session, MPI_Info);
static unsigned set_hints_of_a_session(int is_fatal) {
    MPI_Session session;
    MPI_Session_init(MPI_INFO_NULL, is_fatal ? MPI_ERRORS_ARE_FATAL : MPI_ERRORS_RETURN, &session);
    unsigned code = MPI_Session_set_info(session, MPI_INFO_ENV);
    MPI_Session_finalize(&session);
    return code;
}
#define UNSUPPORTED_CALL set_hints_of_a_session(argc > 1)
#endif

static void check_own_extensions(void)
{
#ifdef MPICH
    MPI_Request request;
    int value = 1, class;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Irecv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF, &request);
    CHECK(!MPIX_Request_is_complete(request));
    MPI_Send(NULL, 0, MPI_INT, 0, 0, MPI_COMM_SELF);
    while (!MPIX_Request_is_complete(request)) continue;
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(MPIX_Comm_test_threadcomm(MPI_COMM_WORLD, &value) == MPI_SUCCESS && !value);
    MPI_Add_error_class(&class);
    CHECK_EQUAL(MPIX_Delete_error_class(class), MPI_SUCCESS);
    CHECK(MPIX_Delete_error_class(class) != MPI_SUCCESS);
#elif defined(OPEN_MPI)
    MPI_Request request;
    int value = 1;
    MPIX_Allreduce_init(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Request_free(&request);
    CHECK_EQUAL(value, 2);
#endif
}

int main(int argc, char **argv)
{
    int is_supported = 1, size;
    CHECK(MPIX_CUDA_AWARE_SUPPORT && !MPIX_ROCM_AWARE_SUPPORT && !MPIX_Query_rocm_support());
    MPI_Init(&argc, &argv);
    CHECK(MPIX_GPU_query_support(MPIX_GPU_SUPPORT_HIP, &is_supported) == MPI_SUCCESS && !is_supported);
    MPI_Type_size(MPIX_C_FLOAT16, &size);
    CHECK_EQUAL(size, 2);
    check_own_extensions();
#if defined(MPICH) || defined(OPEN_MPI)
    if (argc == 1) MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_EQUAL(UNSUPPORTED_CALL, MPI_ERR_UNSUPPORTED_OPERATION);
#endif
    MPI_Finalize();
}
