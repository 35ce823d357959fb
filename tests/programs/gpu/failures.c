/* A call whose copy fails returns the driver's reason, and the job goes on. It needs the stand-in. */
#include "device.h"

static const char *reason;

#define CHECK_FAILS(call)                                                   \
    do {                                                                    \
        char text[MPI_MAX_ERROR_STRING];                                    \
        int code = (call);                                                  \
        MPI_Error_string(code, text, &(int){0});                            \
        if (!code || !strstr(text, reason)) FAIL("%s: %s", #call, text);    \
    } while (0)

static void use_failing_device(int count, MPI_Win window, MPI_File file) {
    int *host = calloc(count, sizeof(int)), *device = allocate(DEVICE, count), bytes = count * sizeof(int);
    MPI_Request request;
    CHECK_FAILS(MPI_Pack(device, count, MPI_INT, host, bytes, &(int){0}, WORLD));
    CHECK_FAILS(MPI_Unpack(host, bytes, &(int){0}, device, count, MPI_INT, WORLD));
    CHECK_FAILS(MPI_Reduce_local(host, device, count, MPI_INT, MPI_SUM));
    CHECK_FAILS(MPI_Allreduce(host, device, count, MPI_INT, MPI_SUM, WORLD));
    CHECK_FAILS(MPI_Allreduce(device, host, count, MPI_INT, MPI_SUM, WORLD));
    CHECK_FAILS(MPI_Sendrecv(host, count, MPI_INT, peer, 0, device, count, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE));

    MPI_Irecv(device, count, MPI_INT, peer, 0, WORLD, &request);
    MPI_Send(host, count, MPI_INT, peer, 0, WORLD);
    CHECK_FAILS(MPI_Wait(&request, MPI_STATUS_IGNORE));

    /* The message of a send that has failed may or may not arrive. */
    MPI_Irecv(host, count, MPI_INT, peer, 1, WORLD, &request);
    CHECK_FAILS(MPI_Send(device, count, MPI_INT, peer, 1, WORLD));
    MPI_Barrier(WORLD);
    MPI_Cancel(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    CHECK_FAILS(MPI_Put(device, count, MPI_INT, peer, 0, count, MPI_INT, window));
    CHECK_FAILS(MPI_Get(device, count, MPI_INT, peer, 0, count, MPI_INT, window));
    MPI_File_write_at(file, 0, host, count, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_FAILS(MPI_File_read_at(file, 0, device, count, MPI_INT, MPI_STATUS_IGNORE));
    CHECK_FAILS(MPI_File_write_at(file, 0, device, count, MPI_INT, MPI_STATUS_IGNORE));
}

int main(int argc, char **argv) {
    enum { LONG = 800000 };
    MPI_Win window;
    MPI_File file;
    join(MPI_THREAD_SINGLE);
    use_device(0);
    if (argc < 2) MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Win_allocate(LONG * sizeof(int), 1, MPI_INFO_NULL, WORLD, &(void *){0}, &window);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    MPI_Win_lock_all(0, window);
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    EACH(is_late, 2) {
        reason = is_late ? "CUDA_ERROR_ECC_UNCORRECTABLE" : "CUDA_ERROR_ILLEGAL_ADDRESS";
        DRIVER(stand_in_fail)(is_late ? 0 : CUDA_ERROR_ILLEGAL_ADDRESS, is_late ? CUDA_ERROR_ECC_UNCORRECTABLE : 0);
        use_failing_device(1, window, file);
        use_failing_device(LONG, window, file);
    }
    MPI_File_close(&file);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);

    DRIVER(stand_in_fail)(CUDA_SUCCESS, CUDA_SUCCESS);
    int *device = allocate(DEVICE, LONG);
    FILL(device, LONG, value(rank, i));
    MPI_Bcast(device, LONG, MPI_INT, 0, WORLD);
    CHECK_ALL(device, LONG, value(0, i));
    return MPI_Finalize();
}
