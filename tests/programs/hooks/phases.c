/* Two ranks compute, sleep and poll, in categories with awkward names. With the argument `die`,
   rank 0 is then killed while rank 1 waits for it. */
#include <mpi.h>
#include <signal.h>
#include <string.h>
#include <time.h>

/* A probe for it finds nothing, so a rank polls however late it comes. */
enum { UNUSED_TAG = 99 };

static void compute(double seconds) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    double end = now.tv_sec + now.tv_nsec * 1e-9 + seconds;
    do clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    while (now.tv_sec + now.tv_nsec * 1e-9 < end);
}

int main(int argc, char **argv) {
    int rank, value = 0, is_done = 0;
    MPI_Request request;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);

    TRACE_smpi_set_category("</script><img src=x onerror=\"document.title='pwned'\">\n6 0 # @SCRIPT@");
    if (rank == 0) {
        compute(0.02);
        TRACE_smpi_set_category("__proto__");
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
        MPI_Send(&value, 1, MPI_INT, 1, 1, MPI_COMM_WORLD);
    } else if (rank == 1) {
        MPI_Irecv(&value, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &request);
        MPI_Iprobe(0, UNUSED_TAG, MPI_COMM_WORLD, &is_done, MPI_STATUS_IGNORE);
        while (!is_done) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    }
    TRACE_smpi_set_category(NULL);

    if (argc > 1 && !strcmp(argv[1], "die")) {
        if (rank == 1) MPI_Sendrecv(&rank, 1, MPI_INT, 0, 2, &value, 1, MPI_INT, 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Send(&value, 1, MPI_INT, 1, 3, MPI_COMM_WORLD);
        MPI_Recv(&value, 1, MPI_INT, 1, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        raise(SIGKILL);
    }
    MPI_Pcontrol(0);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Pcontrol(1);
    return MPI_Finalize();
}
