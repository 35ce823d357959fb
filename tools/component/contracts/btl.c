/* The rules of a btl, as they show through pml/ob1. */
#include "contract.h"

static void expect_next(int source, int number, int count) {
    /* With room to spare, so that a message out of turn is not merely truncated. */
    int room = count + 100, *buffer = blank(room), received;
    MPI_Status status;
    MPI_Recv(buffer, room, MPI_INT, source, MPI_ANY_TAG, WORLD, &status);
    require(status.MPI_TAG == number, "message %d came when %d was due", status.MPI_TAG, number);
    MPI_Get_count(&status, MPI_INT, &received);
    expect("the length of a message", received, count);
    expect_filled("a message", buffer, number, count);
    free(buffer);
}

static void send_numbered(int destination, int number, int count) {
    int *buffer = filled(number, count);
    MPI_Send(buffer, count, MPI_INT, destination, number, WORLD);
    free(buffer);
}

static void exchange(int to, int from, int number, int count) {
    int *buffer = filled(number, count);
    MPI_Request request;
    MPI_Isend(buffer, count, MPI_INT, to, number, WORLD, &request);
    expect_next(from, number, count);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    free(buffer);
}

static void delivery(void) {
    EACH(number, 1000) {
        if (rank == 0) send_numbered(1, number, number % 70);
        else expect_next(0, number, number % 70);
    }
}

static void sizes(void) {
    int number = 0;
    for (int power = 1; power <= 1 << 19; power *= 2)
        EACH(step, 3) exchange(size - 1 - rank, size - 1 - rank, number++, power - 1 + step);
}

static void itself(void) { sizes(); }

static void reserve(void) {
    for (int count = 2; count < 1 << 19; count *= 7) {
        int *in = blank(2 * count);
        MPI_Datatype type = every_other(count);
        MPI_Sendrecv(filled_every_other(rank, count), 1, type, 1 - rank, 0, in, 1, type, 1 - rank, 0,
                     WORLD, MPI_STATUS_IGNORE);
        expect_every_other("a message that was packed in place", in, 1 - rank, count);
    }
}

static void no_room(void) {
    enum { MESSAGES = 1500, LENGTH = 1000 };
    static MPI_Request requests[MESSAGES];
    if (rank == 0) {
        EACH(i, MESSAGES) MPI_Isend(filled(i, LENGTH), LENGTH, MPI_INT, 1, i, WORLD, &requests[i]);
        MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
    } else {
        usleep(LONG_ENOUGH_TO_SLEEP_US);
        EACH(i, MESSAGES) expect_next(0, i, LENGTH);
    }
}

static void senders(void) {
    enum { MESSAGES = 200 };
    int *next = calloc(size, sizeof *next);
    if (rank > 0) EACH(i, MESSAGES) send_numbered(0, i, 10 * rank);
    else EACH(i, MESSAGES * (size - 1)) {
        MPI_Status status;
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        expect_next(status.MPI_SOURCE, next[status.MPI_SOURCE]++, 10 * status.MPI_SOURCE);
    }
}

static void waking(void) {
    EACH(number, 2) {
        if (rank == number) {
            usleep(LONG_ENOUGH_TO_SLEEP_US);
            send_numbered(1 - rank, number, 1);
        } else {
            expect_next(1 - rank, number, 1);
        }
    }
    exchange(1 - rank, 1 - rank, 2, 1);
}

static void leaving(void) {
    exchange(1 - rank, 1 - rank, 0, 1);
    if (rank == 1) usleep(LONG_ENOUGH_TO_SLEEP_US);
    EACH(number, 100) {
        if (rank == 0) send_numbered(1, number, 200);
        else expect_next(0, number, 200);
    }
}

CONTRACT(
    RULE(delivery, 2, "Frames arrive whole, once and in order."),
    RULE(sizes, 2, "Payloads of every size arrive, in both directions at once."),
    RULE(itself, 1, "So do those that a process sends to itself."),
    RULE(reserve, 2, "A payload that is reserved, filled and committed arrives."),
    RULE(no_room, 2, "A frame is refused, not lost, when there is no room."),
    RULE(senders, 4, "A frame names its sender, and may come from one that has no endpoint here."),
    RULE(waking, 2, "A frame wakes a receiver that sleeps."),
    RULE(leaving, 2, "Frames that were accepted arrive after their sender has finished."))
