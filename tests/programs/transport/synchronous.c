/* A synchronous send of any size completes only when it has matched, however its receive comes. */
#include "message.h"

enum way { POSTED, LATE, PROBED, CANCELLED, WAYS };

static void pass_on(enum way way, int size, int stride, MPI_Datatype type) {
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks, flag;
    unsigned char *out = message(size, stride, size + way), *in = untouched(size * stride);
    MPI_Request send, receive = MPI_REQUEST_NULL;
    MPI_Message probed;
    MPI_Status status;
    if (way == POSTED) MPI_Irecv(in, size, type, previous, 0, WORLD, &receive);
    MPI_Barrier(WORLD);
    MPI_Issend(out, size, type, next, 0, WORLD, &send);
    if (way != POSTED) {
        /* Once a later message has been answered, this one has arrived. */
        MPI_Sendrecv(NULL, 0, MPI_BYTE, next, 1, NULL, 0, MPI_BYTE, previous, 1, WORLD, &status);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, previous, 2, NULL, 0, MPI_BYTE, next, 2, WORLD, &status);
        MPI_Test(&send, &flag, &status);
        CHECK(!flag);
        MPI_Barrier(WORLD);
    }
    if (way == LATE) MPI_Recv(in, size, type, previous, 0, WORLD, &status);
    if (way == PROBED) MPI_Mprobe(previous, 0, WORLD, &probed, &status), MPI_Mrecv(in, size, type, &probed, &status);
    if (way == CANCELLED) MPI_Cancel(&send);
    MPI_Wait(&receive, &status);
    MPI_Wait(&send, &status);
    MPI_Test_cancelled(&status, &flag);
    CHECK_EQUAL(flag, way == CANCELLED);
    MPI_Barrier(WORLD);
    MPI_Iprobe(previous, 0, WORLD, &flag, &status);
    CHECK(!flag);
    check_and_free(in, way == CANCELLED ? 0 : size, size, stride, size + way);
    free(out);
}

int main(void) {
    static const int sizes[] = {0, 100, 16 * KIB - 1, 16 * KIB, 40 * KIB + 1, 128 * KIB, 128 * KIB + 1};
    start();
    MPI_Datatype types[] = {MPI_BYTE, gapped_byte()};
    for (int i = 0; i < 7; i++)
        for (enum way way = 0; way < WAYS; way++)
            for (int stride = 1; stride <= 2; stride++) pass_on(way, sizes[i], stride, types[stride - 1]);
    return MPI_Finalize();
}
