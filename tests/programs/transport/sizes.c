/* Every size near a change of protocol, in each order of send and receive, with and without gaps,
 * and into buffers that are too small. Each rank sends to the next, which may be itself. */
#include "message.h"

enum order { RECEIVE_FIRST, MESSAGE_FIRST, BLOCKING, ORDERS };

static MPI_Datatype by_stride[3];

static void shift(int size, int room, enum order order, int out_stride, int in_stride) {
    static unsigned seed;
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks, result;
    unsigned char *out = message(size, out_stride, ++seed + rank), *in = untouched(room * in_stride);
    MPI_Request send, receive;
    MPI_Status status;
    if (order == RECEIVE_FIRST) {
        MPI_Irecv(in, room, by_stride[in_stride], previous, 1, WORLD, &receive);
        MPI_Sendrecv(NULL, 0, MPI_BYTE, previous, 2, NULL, 0, MPI_BYTE, next, 2, WORLD, &status);
        CHECK_EQUAL(MPI_Send(out, size, by_stride[out_stride], next, 1, WORLD), MPI_SUCCESS);
        result = MPI_Wait(&receive, &status);
    } else {
        MPI_Isend(out, size, by_stride[out_stride], next, 1, WORLD, &send);
        if (order == MESSAGE_FIRST) {
            MPI_Probe(previous, 1, WORLD, &status);
            CHECK_EQUAL(bytes_in(&status), size);
        }
        result = MPI_Recv(in, room, by_stride[in_stride], previous, 1, WORLD, &status);
        CHECK_EQUAL(MPI_Wait(&send, MPI_STATUS_IGNORE), MPI_SUCCESS);
    }
    CHECK_ERROR(result, (size > room ? MPI_ERR_TRUNCATE : MPI_SUCCESS));
    CHECK_EQUAL(status.MPI_SOURCE, previous);
    CHECK_EQUAL(status.MPI_TAG, 1);
    if (size <= room) CHECK_EQUAL(bytes_in(&status), size);
    check_and_free(in, size < room ? size : room, room, in_stride, seed + previous);
    free(out);
}

static void try_size(int size) {
    static int turn;
    for (int order = 0; order < ORDERS; order++, turn++) {
        shift(size, size + turn % 2 * 70, order, 1, 1);
        shift(size, size / 2, order, 1, 1 + turn / 3 % 2);
        if (size < MIB) shift(size, size, order, 1 + (turn % 4 != 0), 1 + (turn % 4 != 1));
    }
}

int main(void) {
    start();
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    by_stride[1] = MPI_BYTE;
    by_stride[2] = gapped_byte();
    for (int size = 0; size <= 66; size++) try_size(size);
    for (int size = 128; size <= 256 * KIB; size *= 2)
        for (int more = -1; more <= 1; more++) try_size(size + more);
    try_size(MIB + 4099);
    MPI_Type_free(&by_stride[2]);
    return MPI_Finalize();
}
