/* The rules of a hook: whatever it is shown, the program goes on as it would without it. */
#include "contract.h"

static void traffic(MPI_Comm communicator) {
    EACH(round, 20) {
        int previous = (rank + size - 1) % size, *in = blank(round), total;
        MPI_Request requests[2];
        MPI_Status statuses[2];
        MPI_Irecv(in, round, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, communicator, &requests[0]);
        MPI_Isend(filled(rank, round), round, MPI_INT, (rank + 1) % size, round, communicator, &requests[1]);
        MPI_Waitall(2, requests, round % 2 ? statuses : MPI_STATUSES_IGNORE);
        if (round % 2) expect("the tag in a status", statuses[0].MPI_TAG, round);
        expect_filled("a message", in, previous, round);
        MPI_Allreduce(&round, &total, 1, MPI_INT, MPI_SUM, communicator);
        expect("a sum", total, round * size);
    }
}

static void results(void) { traffic(WORLD); }

static void unchecked(void) {
    int number = 0;
    MPI_Comm freed, stale;
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_dup(WORLD, &freed);
    stale = freed;
    MPI_Comm_free(&freed);
    expect_class("a bad rank", MPI_Send(&number, 1, MPI_INT, 99, 0, WORLD), MPI_ERR_RANK);
    expect_class("a bad count", MPI_Send(&number, -1, MPI_INT, 0, 0, WORLD), MPI_ERR_COUNT);
    expect_class("a null datatype", MPI_Send(&number, 1, MPI_DATATYPE_NULL, 0, 0, WORLD), MPI_ERR_TYPE);
    expect_class("a null communicator", MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
    expect_class("a freed communicator", MPI_Send(&number, 1, MPI_INT, 0, 0, stale), MPI_ERR_COMM);
    expect_class("a bad root", MPI_Bcast(&number, 1, MPI_INT, -99, WORLD), MPI_ERR_ROOT);
    require(MPI_Waitall(-1, NULL, MPI_STATUSES_IGNORE) != MPI_SUCCESS, "a negative count was accepted");
}

static void nothing(void) {
    MPI_Request none = MPI_REQUEST_NULL;
    int *all = rank == 0 ? blank(size) : NULL, *counts = NULL, *starts = NULL;
    MPI_Send(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD);
    MPI_Recv(NULL, 0, MPI_INT, MPI_PROC_NULL, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Wait(&none, MPI_STATUS_IGNORE);
    MPI_Waitall(0, NULL, MPI_STATUSES_IGNORE);
    if (rank == 0) {
        counts = blank(size), starts = blank(size);
        EACH(peer, size) counts[peer] = 1, starts[peer] = peer;
    }
    MPI_Gatherv(&rank, 1, MPI_INT, all, counts, starts, rank ? MPI_DATATYPE_NULL : MPI_INT, 0, WORLD);
    if (rank == 0) EACH(peer, size) expect_at("the gathered ranks", peer, all[peer], peer);
}

static int talk(MPI_Comm communicator, int key, void *attribute, void *calls) {
    traffic(WORLD);
    ++*(int *)calls;
    return MPI_SUCCESS;
}

static void nesting(void) {
    static int calls;
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, talk, &key, &calls);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    expect("the number of callbacks", calls, 1);
    /* This one is called inside MPI_Finalize. */
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

static void threads(void) { in_threads(traffic); }

static void ask_whether_finalized(void) {
    int is_finalized;
    MPI_Finalized(&is_finalized);
    require(is_finalized, "MPI has not been finalized");
}

static void afterwards(void) { atexit(ask_whether_finalized); }

static void alone(void) { traffic(WORLD); }

CONTRACT(
    RULE(results, 3, "It starts and finishes with every rank, and changes no result."),
    RULE(alone, 1, "It serves a job of one rank."),
    RULE(unchecked, 2, "It bears arguments that have not been checked, and calls that fail."),
    RULE(nothing, 2, "It bears arguments with nothing to read."),
    RULE(nesting, 2, "Calls nest when a callback calls MPI, inside MPI_Finalize too."),
    RULE(threads, 2, "The calls of different threads overlap."),
    RULE(afterwards, 2, "It goes on seeing calls after it has finished."))
