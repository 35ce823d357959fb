/* The rules of a pml. */
#include "contract.h"

/* From nothing, to far past any limit on eager messages. */
static const int lengths[] = {0, 1, 15, 1000, 20000, 300000};

static void expect_status(const MPI_Status *status, int source, int tag, int count) {
    int received;
    MPI_Get_count(status, MPI_INT, &received);
    expect("the source in a status", status->MPI_SOURCE, source);
    expect("the tag in a status", status->MPI_TAG, tag);
    expect("the count in a status", received, count);
}

static void ring(MPI_Comm communicator) {
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    EACH(i, COUNT(lengths)) {
        int count = lengths[i], *in = blank(count + 5);
        MPI_Status status;
        MPI_Sendrecv(filled(rank, count), count, MPI_INT, next, i, in, count + 5, MPI_INT, previous, i,
                     communicator, &status);
        expect_status(&status, previous, i, count);
        expect_filled("a message", in, previous, count);
    }
}

static void delivery(void) { ring(WORLD); }

static void itself(void) { ring(WORLD); }

static void order(void) {
    enum { MESSAGES = 60 };
    MPI_Request requests[MESSAGES];
    EACH(i, MESSAGES) {
        int count = lengths[i * 5 % COUNT(lengths)], *buffer = rank ? blank(count) : filled(i, count);
        MPI_Status status;
        if (rank == 0) {
            MPI_Isend(buffer, count, MPI_INT, 1, i % 3, WORLD, &requests[i]);
            continue;
        }
        int source = i % 2 ? 0 : MPI_ANY_SOURCE, tag = i % 5 ? i % 3 : MPI_ANY_TAG;
        MPI_Recv(buffer, count, MPI_INT, source, tag, WORLD, &status);
        expect_status(&status, 0, i % 3, count);
        expect_filled("the message that is due", buffer, i, count);
    }
    if (rank == 0) MPI_Waitall(MESSAGES, requests, MPI_STATUSES_IGNORE);
}

static void matching(void) {
    enum { TAGS = 8 };
    MPI_Comm communicators[2] = {WORLD};
    MPI_Request requests[2 * TAGS];
    int *out = filled(rank, 2 * TAGS), *largest, is_set, in;
    MPI_Comm_dup(WORLD, &communicators[1]);
    MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &largest, &is_set);
    if (rank > 0) {
        EACH(i, 2 * TAGS)
            MPI_Isend(&out[i], 1, MPI_INT, 0, *largest - i / 2, communicators[i % 2], &requests[i]);
        MPI_Waitall(2 * TAGS, requests, MPI_STATUSES_IGNORE);
        return;
    }
    for (int i = 2 * TAGS - 1; i >= 0; i--)
        for (int source = size - 1; source > 0; source--) {
            MPI_Recv(&in, 1, MPI_INT, source, *largest - i / 2, communicators[i % 2], MPI_STATUS_IGNORE);
            expect("the message with this source, tag and communicator", in, value(source, i));
        }
}

static void own_tags(void) {
    int in = UNTOUCHED, out = 5, is_done;
    MPI_Request request;
    MPI_Irecv(&in, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    MPI_Bcast(&out, 1, MPI_INT, 0, WORLD);
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    require(!is_done, "MPI_ANY_TAG matched the message of a collective");
    MPI_Barrier(WORLD);
    MPI_Send(&out, 1, MPI_INT, 1 - rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect("the message", in, out);
}

static void early(void) {
    EACH(round, 30) {
        MPI_Comm communicator;
        int number = round;
        MPI_Comm_dup(WORLD, &communicator);
        if (rank == round % size) {
            EACH(peer, size) if (peer != rank) MPI_Send(&number, 1, MPI_INT, peer, 0, communicator);
        } else {
            MPI_Recv(&number, 1, MPI_INT, MPI_ANY_SOURCE, 0, communicator, MPI_STATUS_IGNORE);
        }
        expect("the first message of a communicator", number, round);
        MPI_Comm_free(&communicator);
    }
}

static void datatypes(void) {
    EACH(i, COUNT(lengths)) {
        int count = lengths[i], *gapped = blank(2 * count), *dense = blank(count), peer = 1 - rank;
        MPI_Datatype type = every_other(count);
        MPI_Sendrecv(filled(rank, count), count, MPI_INT, peer, 0, gapped, 1, type, peer, 0, WORLD,
                     MPI_STATUS_IGNORE);
        expect_every_other("a buffer with gaps", gapped, peer, count);
        MPI_Sendrecv(gapped, 1, type, peer, 0, dense, count, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
        expect_filled("a message from a buffer with gaps", dense, rank, count);
    }
}

static void truncation(void) {
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    EACH(i, COUNT(lengths)) {
        int room = lengths[i], *in = blank(room);
        if (rank == 0) {
            int code = MPI_Send(filled(0, room + 3), room + 3, MPI_INT, 1, 0, WORLD);
            expect_class("the send", code, MPI_SUCCESS);
        } else {
            int code = MPI_Recv(in, room, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
            expect_class("the receive", code, MPI_ERR_TRUNCATE);
            expect_filled("a truncated message", in, 0, room);
        }
    }
}

static void synchronous(void) {
    int number = 1, is_done;
    MPI_Request request;
    if (rank == 0) {
        MPI_Issend(&number, 1, MPI_INT, 1, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        require(!is_done, "the send completed before its receive was posted");
        MPI_Barrier(WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    } else {
        EACH(i, 2) MPI_Barrier(WORLD);
        MPI_Recv(&number, 1, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

static void probes(void) {
    EACH(i, COUNT(lengths)) {
        int count = lengths[i], *in = blank(count), is_there;
        MPI_Status status;
        MPI_Message message;
        if (rank == 0) {
            MPI_Send(filled(i, count), count, MPI_INT, 1, i, WORLD);
            continue;
        }
        MPI_Probe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
        expect_status(&status, 0, i, count);
        MPI_Mprobe(0, i, WORLD, &message, &status);
        MPI_Iprobe(0, i, WORLD, &is_there, MPI_STATUS_IGNORE);
        require(!is_there, "a probe found a message that had been claimed");
        MPI_Mrecv(in, count, MPI_INT, &message, &status);
        expect_status(&status, 0, i, count);
        expect_filled("a claimed message", in, i, count);
    }
}

static void cancelling(void) {
    int in = UNTOUCHED, was_cancelled;
    MPI_Request request;
    MPI_Status status;
    MPI_Irecv(&in, 1, MPI_INT, 1 - rank, 0, WORLD, &request);
    MPI_Cancel(&request);
    MPI_Wait(&request, &status);
    MPI_Test_cancelled(&status, &was_cancelled);
    require(was_cancelled, "a receive with no message was not cancelled");
    MPI_Barrier(WORLD);
    ring(WORLD);
    expect("the buffer of the cancelled receive", in, UNTOUCHED);
}

static void persistent(void) {
    int in, out;
    MPI_Request requests[2];
    MPI_Recv_init(&in, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[0]);
    MPI_Send_init(&out, 1, MPI_INT, 1 - rank, 0, WORLD, &requests[1]);
    EACH(round, 20) {
        out = value(rank, round);
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        expect("the message of this start", in, value(1 - rank, round));
    }
    EACH(i, 2) MPI_Request_free(&requests[i]);
}

static void waking(void) {
    if (rank == 0) usleep(LONG_ENOUGH_TO_SLEEP_US);
    ring(WORLD);
}

static void threads(void) { in_threads(ring); }

CONTRACT(
    RULE(delivery, 3, "A message of any size arrives whole, with its source, tag and size."),
    RULE(itself, 1, "So does one that a process sends to itself."),
    RULE(order, 2, "Messages from one sender match in the order in which they were sent."),
    RULE(matching, 3, "A receive takes only a message of its source, tag and communicator."),
    RULE(own_tags, 2, "MPI_ANY_TAG never matches the library's negative tags."),
    RULE(early, 3, "A message that comes before its communicator is added is kept."),
    RULE(datatypes, 2, "The two sides may have different datatypes, whose gaps stay untouched."),
    RULE(truncation, 2, "A message that is too long fills the buffer, and only the receive fails."),
    RULE(synchronous, 2, "A synchronous send completes only after it has matched."),
    RULE(probes, 2, "A probe gives a message's envelope, and a claim takes it out of matching."),
    RULE(cancelling, 2, "A receive that has not matched can be cancelled."),
    RULE(persistent, 2, "A prepared operation can be started many times."),
    RULE(waking, 2, "A message wakes a receiver that sleeps."),
    RULE(threads, 2, "Another thread may enter during any wait."))
