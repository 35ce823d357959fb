/* Usage, under smpirun: scaling SMALLEST FACTOR OPERATION:BYTES...
 * The microseconds of one allreduce, bcast or dup, from a common start until the last rank has finished, on the
 * first SMALLEST ranks, then on FACTOR times as many, and so on. It relies on the simulator's one clock. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void perform(const char *operation, char *data, int bytes, MPI_Comm comm) {
    MPI_Comm copy;
    if (strcmp(operation, "allreduce") == 0) {
        MPI_Allreduce(MPI_IN_PLACE, data, bytes / sizeof(long), MPI_LONG, MPI_SUM, comm);
    } else if (strcmp(operation, "bcast") == 0) {
        MPI_Bcast(data, bytes, MPI_BYTE, 0, comm);
    } else if (strcmp(operation, "dup") == 0) {
        MPI_Comm_dup(comm, &copy);
        MPI_Comm_free(&copy);
    } else {
        fprintf(stderr, "%s is not allreduce, bcast or dup\n", operation);
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
}

/* Ranks start at the next whole second, when all that went before has long finished. */
static double measure(const char *operation, int bytes, MPI_Comm comm) {
    char *data = calloc(bytes + 1, 1);
    double now = MPI_Wtime(), start = (long)(now + 0.5) + 1, seconds;
    usleep((start - now) * 1e6);
    perform(operation, data, bytes, comm);
    seconds = MPI_Wtime() - start;
    usleep(250000);
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, comm);
    free(data);
    return seconds;
}

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (argc < 4 || atoi(argv[1]) < 1 || atoi(argv[2]) < 2) {
        fprintf(stderr, "usage: scaling SMALLEST FACTOR OPERATION:BYTES...\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    for (long ranks = atoi(argv[1]); ranks <= size; ranks *= atoi(argv[2])) {
        int range[1][3] = {{0, ranks - 1, 1}};
        MPI_Group world, group;
        MPI_Comm comm;
        if (rank >= ranks) continue;
        MPI_Comm_group(MPI_COMM_WORLD, &world);
        MPI_Group_range_incl(world, 1, range, &group);
        MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &comm);
        MPI_Barrier(comm);
        if (rank == 0) printf("%5ld ranks", ranks);
        for (int i = 3; i < argc; i++) {
            char operation[16] = "";
            int bytes = 0;
            sscanf(argv[i], "%15[a-z]:%d", operation, &bytes);
            double seconds = measure(operation, bytes, comm);
            if (rank == 0) printf(" %9.1f", seconds * 1e6);
        }
        if (rank == 0) printf("\n");
        MPI_Comm_free(&comm);
        MPI_Group_free(&group);
        MPI_Group_free(&world);
    }
    return MPI_Finalize();
}
