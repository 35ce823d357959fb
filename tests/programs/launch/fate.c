/* Rank 1 meets the fate that the argument names, while the others wait for it. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv) {
    const char *fate = argv[1];
    if (!strcmp(fate, "no-init") && !strcmp(getenv("PMI_RANK"), "1")) return 0;

    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    printf("rank %d is process %d\n", rank, getpid());
    MPI_Barrier(MPI_COMM_WORLD);
    if (!strcmp(fate, "all-abort")) MPI_Abort(MPI_COMM_WORLD, 7);
    if (rank == 1) {
        if (!strcmp(fate, "crash")) raise(SIGSEGV);
        if (!strcmp(fate, "no-finalize")) return 0;
        if (!strcmp(fate, "abort-256")) MPI_Abort(MPI_COMM_WORLD, 256);
        if (!strcmp(fate, "linger")) {
            printf("lingering\n");
            for (;;) pause();
        }
    }
    MPI_Finalize();
    if (rank == 1) return 3;
    usleep(200000);
    printf("rank %d wrote its results\n", rank);
    return 0;
}
