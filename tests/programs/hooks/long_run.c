/* Makes many calls, and checks that the memory in use has not grown with them, up to its end. */
#include <sys/resource.h>

#include "check.h"

static long exchange(int rounds) {
    int out = 0, in;
    MPI_Request request;
    struct rusage usage;
    for (int tag = 0; tag < rounds; tag++) {
        MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, tag, MPI_COMM_WORLD, &request);
        MPI_Send(&out, 1, MPI_INT, 0, tag, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    long early_kib = exchange(20000);
    exchange(100000);
    MPI_Finalize();
    long growth_kib = exchange(0) - early_kib;
    if (growth_kib > 3072) FAIL("memory grew by %ld KiB", growth_kib);
    return 0;
}
