/* 200 MiB of sends to a rank that is busy inside MPI. Its memory must not follow. */
#include <sys/resource.h>

#include "message.h"

enum { COUNT = 25600, SIZE = 8 * KIB };

static long peak_kib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

int main(void) {
    static MPI_Request requests[COUNT];
    static unsigned char in[SIZE];
    unsigned char *out = message(SIZE + COUNT, 1, 0);
    start();
    /* A provider may make its own buffers at the first message: 35 MiB on verbs. */
    MPI_Sendrecv(out, SIZE, MPI_BYTE, 1 - rank, 3, in, SIZE, MPI_BYTE, 1 - rank, 3, WORLD, MPI_STATUS_IGNORE);
    long before = peak_kib();
    if (rank == 0) {
        for (int i = 0; i < COUNT; i++) MPI_Isend(out + i, SIZE, MPI_BYTE, 1, 0, WORLD, &requests[i]);
        MPI_Send(NULL, 0, MPI_BYTE, 1, 1, WORLD);
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    } else {
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < COUNT; i++) {
            MPI_Recv(in, SIZE, MPI_BYTE, 0, 0, WORLD, MPI_STATUS_IGNORE);
            CHECK(memcmp(in, out + i, SIZE) == 0);
        }
        CHECK(peak_kib() - before < 32 * KIB);
    }

    /* The credit has come back: both send before either receives. */
    MPI_Barrier(WORLD);
    MPI_Send(out, SIZE, MPI_BYTE, 1 - rank, 2, WORLD);
    MPI_Recv(in, SIZE, MPI_BYTE, 1 - rank, 2, WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
