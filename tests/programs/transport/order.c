/* Messages of every protocol keep their order when the transport is full. */
#include "message.h"

enum { COUNT = 1500 };

static int size_of(int number) {
    static const int sizes[] = {8, 0, 3000, 41, 8, 20000, 8, 8, 700};
    return number % 250 == 100 ? 600 * KIB : sizes[number % 9];
}

int main(void) {
    static MPI_Request requests[COUNT];
    static unsigned char *out[COUNT];
    start();
    for (int i = 0; rank == 0 && i < COUNT; i++) {
        out[i] = message(size_of(i), 1, i);
        (i % 13 ? MPI_Isend : MPI_Issend)(out[i], size_of(i), MPI_BYTE, ranks - 1, i, WORLD, &requests[i]);
    }
    if (rank == ranks - 1) nap(100);
    for (int i = 0; rank == ranks - 1 && i < COUNT; i++) {
        MPI_Status status;
        unsigned char *in = untouched(size_of(i));
        MPI_Recv(in, size_of(i), MPI_BYTE, i % 2 ? 0 : MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        CHECK_EQUAL(status.MPI_TAG, i);
        check_and_free(in, size_of(i), size_of(i), 1, i);
    }
    if (rank == 0) MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT; i++) free(out[i]);
    return MPI_Finalize();
}
