/* Prints the microseconds that the slowest survivor takes to agree, and then to detect the death of
 * the last rank, to agree again and to shrink. All ranks must be on one host. */
#include <mpi.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

enum { AGREEMENTS = 500 };

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1e6 + time.tv_nsec * 1e-3;
}

int main(int argc, char **argv) {
    MPI_Comm world = MPI_COMM_WORLD, survivors;
    int rank, size, flag = 1;
    double times[4], start = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Comm_rank(world, &rank);
    MPI_Comm_size(world, &size);

    for (int count = -AGREEMENTS / 10; count < AGREEMENTS; count++) {
        if (count == 0) start = now();
        MPIX_Comm_agree(world, &flag);
    }
    times[0] = (now() - start) / AGREEMENTS;

    double death = now() + 100e3;
    MPI_Bcast(&death, 1, MPI_DOUBLE, 0, world);
    if (rank == size - 1) {
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){death / 1e6, (long)death % 1000000 * 1000}, NULL);
        raise(SIGKILL);
    }
    MPI_Recv(&flag, 1, MPI_INT, size - 1, 0, world, MPI_STATUS_IGNORE);
    times[1] = (start = now()) - death;
    MPIX_Comm_agree(world, &flag);
    times[2] = now() - start;
    start = now();
    MPIX_Comm_shrink(world, &survivors);
    times[3] = now() - start;

    MPI_Allreduce(MPI_IN_PLACE, times, 4, MPI_DOUBLE, MPI_MAX, survivors);
    if (rank == 0) printf("agree %.1f detect %.0f agree_after %.0f shrink %.0f\n", times[0], times[1], times[2], times[3]);
    MPI_Finalize();
}
