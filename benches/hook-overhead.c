/* What a hook adds to a call: run this on one rank with the hook and without, and subtract.
   It prints the nanoseconds per call in the quickest of many short rounds. */
#include <mpi.h>
#include <stdio.h>

enum { ROUNDS = 100, REPEATS = 1000 };
static double out, in;

static int inquire(void) {
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return 1;
}

static int block(void) {
    MPI_Send(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD);
    MPI_Recv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return 2;
}

static int overlap(void) {
    MPI_Request requests[2];
    MPI_Irecv(&in, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Isend(&out, 1, MPI_DOUBLE, 0, 0, MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    return 3;
}

static int reduce(void) {
    MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return 1;
}

static void measure(const char *name, int (*calls)(void)) {
    double best = 1;
    for (int round = 0; round < ROUNDS; round++) {
        int count = 0;
        double start = MPI_Wtime();
        for (int repeat = 0; repeat < REPEATS; repeat++) count += calls();
        double each = (MPI_Wtime() - start) / count;
        if (each < best) best = each;
    }
    printf("%-22s %6.0f ns\n", name, best * 1e9);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    measure("Comm_rank", inquire);
    measure("Send, Recv", block);
    measure("Irecv, Isend, Waitall", overlap);
    measure("Allreduce", reduce);
    return MPI_Finalize();
}
