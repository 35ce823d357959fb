/* Cancelled receives and sends, among others with the same tag that must still match in order. */
#include "message.h"

enum { COUNT = 30, LARGE = MIB };

static int cancel(MPI_Request *request) {
    MPI_Status status;
    int was_cancelled;
    MPI_Cancel(request);
    MPI_Wait(request, &status);
    MPI_Test_cancelled(&status, &was_cancelled);
    return was_cancelled;
}

static void receives(int next, int previous) {
    MPI_Request requests[COUNT];
    int values[COUNT];
    for (int i = 0; i < COUNT; i++) {
        values[i] = -1;
        MPI_Irecv(&values[i], 1, MPI_INT, i % 4 ? previous : MPI_ANY_SOURCE, 1, WORLD, &requests[i]);
    }
    for (int i = 0; i < COUNT; i += 3) CHECK(cancel(&requests[i]));
    MPI_Barrier(WORLD);
    for (int i = 0; i < COUNT; i++)
        if (i % 3) MPI_Send(&i, 1, MPI_INT, next, 1, WORLD);
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < COUNT; i++) CHECK_EQUAL(values[i], i % 3 ? i : -1);
}

static void sends(int next, int previous) {
    MPI_Request requests[COUNT], large;
    int values[COUNT], value, is_done;
    unsigned char *bytes = message(LARGE, 1, 0);
    MPI_Isend(bytes, LARGE, MPI_BYTE, next, 2, WORLD, &large);
    for (int i = 0; i < COUNT; i++) {
        values[i] = i;
        MPI_Issend(&values[i], 1, MPI_INT, next, 2, WORLD, &requests[i]);
    }
    CHECK(cancel(&large));
    for (int i = 0; i < COUNT; i += 3) CHECK(cancel(&requests[i]));
    MPI_Test(&requests[1], &is_done, MPI_STATUS_IGNORE);
    CHECK(!is_done);
    MPI_Barrier(WORLD);
    for (int i = 0; i < COUNT; i++) {
        if (i % 3 == 0) continue;
        MPI_Recv(&value, 1, MPI_INT, previous, 2, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(value, i);
    }
    MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    free(bytes);
}

static void send_that_has_matched(int next, int previous) {
    MPI_Request send, receive, later;
    unsigned char *out = message(LARGE, 1, 7), *in = untouched(LARGE);
    MPI_Irecv(in, LARGE, MPI_BYTE, previous, 3, WORLD, &receive);
    MPI_Irecv(NULL, 0, MPI_BYTE, previous, 4, WORLD, &later);
    MPI_Barrier(WORLD);
    MPI_Isend(out, LARGE, MPI_BYTE, next, 3, WORLD, &send);
    /* A send that has not left its process may be cancelled. Once a later one has left, it has. */
    MPI_Send(NULL, 0, MPI_BYTE, next, 4, WORLD);
    CHECK(!cancel(&send));
    MPI_Wait(&later, MPI_STATUS_IGNORE);
    MPI_Wait(&receive, MPI_STATUS_IGNORE);
    check_and_free(in, LARGE, LARGE, 1, 7);
    free(out);
}

int main(void) {
    start();
    int next = (rank + 1) % ranks, previous = (rank + ranks - 1) % ranks;
    receives(next, previous);
    sends(next, previous);
    send_that_has_matched(next, previous);
    return MPI_Finalize();
}
