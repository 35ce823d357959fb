/* Usage: stress SEED ROUNDS|SECONDSs [THREADS]. Random traffic with every byte checked, and ranks
 * that sleep outside MPI at random.
 *
 * All ranks draw the same plan for a round, so each knows what it will get. A round's receives on a
 * communicator all have the same wildcards and room for any message, and the status then shows
 * which message each got: the oldest of its sender and tag that is left. */
#include <pthread.h>

#include "message.h"

enum { MESSAGES = 60, COMMS = 2, TAGS = 3, LARGEST = 300 * KIB, MAX_THREADS = 8, MAX_RANKS = 16 };
enum { BCAST, ALLREDUCE, ALLGATHER, ALLTOALLV, KINDS };

struct plan {
    int from, to, comm, tag, size, out_stride, in_stride, is_synchronous, is_received;
    unsigned seed;
};

struct collective {
    int kind, root, size, stride, counts[2][MAX_RANKS], offsets[2][MAX_RANKS];
    unsigned seed;
    unsigned char *out, *in;
    MPI_Request request;
};

/* Each thread talks to the like thread of the other ranks. */
static _Thread_local unsigned long long state;
static _Thread_local MPI_Comm comms[COMMS], aside;
static MPI_Comm homes[MAX_THREADS];
static MPI_Datatype by_stride[3];
static int first_seed, rounds, seconds;

static int below(int limit) {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    return (state >> 33) % limit;
}

/* It draws apart from the plans, since ranks pass it at different times. */
static void perhaps_stay_away(void) {
    static _Thread_local unsigned own_state;
    if (own_state == 0) own_state = 1 + first_seed * MAX_RANKS + rank;
    if (rand_r(&own_state) % 100 == 0) nap(rand_r(&own_state) % 8);
}

static struct plan draw(int largest) {
    struct plan p = {0};
    int scale = 1 << below(20);
    p.from = below(ranks), p.to = below(ranks), p.comm = below(COMMS), p.tag = below(TAGS);
    p.size = below(scale < largest ? scale : largest);
    p.out_stride = 1 + (below(4) == 0), p.in_stride = 1 + (below(4) == 0);
    p.is_synchronous = below(8) == 0;
    p.seed = below(1 << 30);
    return p;
}

static struct plan *oldest(struct plan *plans, int comm, int source, int tag) {
    for (struct plan *p = plans; p < plans + MESSAGES; p++)
        if (!p->is_received && p->to == rank && p->comm == comm && p->from == source &&
            (tag == MPI_ANY_TAG || p->tag == tag))
            return p;
    FAIL("an unplanned message from rank %d with tag %d", source, tag);
}

static void round_of_messages(void) {
    struct plan plans[MESSAGES];
    unsigned char *out[MESSAGES] = {0}, *in[MESSAGES] = {0};
    MPI_Request sends[MESSAGES], receives[MESSAGES], doomed;
    MPI_Status statuses[MESSAGES], status;
    int largest = below(4) ? 9 * KIB : LARGEST, any_source = below(2), any_tag = below(2), style = below(4);
    for (int i = 0; i < MESSAGES; i++) plans[i] = draw(largest), sends[i] = receives[i] = MPI_REQUEST_NULL;

    MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, TAGS, aside, &doomed);
    if (style == 0) MPI_Cancel(&doomed), MPI_Wait(&doomed, &status);
    for (int step = 0; step < 2; step++) {
        /* Nonblocking receives may go first; blocking ones follow the sends. */
        int is_sending = step == (style == 1 && rank % 2);
        for (int i = 0; i < MESSAGES; i++) {
            struct plan *p = &plans[i];
            int source = any_source ? MPI_ANY_SOURCE : p->from, tag = any_tag ? MPI_ANY_TAG : p->tag;
            perhaps_stay_away();
            if (is_sending && p->from == rank) {
                out[i] = message(p->size, p->out_stride, p->seed);
                (p->is_synchronous ? MPI_Issend : MPI_Isend)(out[i], p->size, by_stride[p->out_stride], p->to,
                                                             p->tag, comms[p->comm], &sends[i]);
            }
            if (is_sending || p->to != rank) continue;
            MPI_Datatype type = by_stride[p->in_stride];
            in[i] = untouched(largest * p->in_stride);
            if (style == 0) {
                MPI_Recv(in[i], largest, type, source, tag, comms[p->comm], &statuses[i]);
            } else if (style == 3) {
                MPI_Message claimed;
                MPI_Mprobe(source, tag, comms[p->comm], &claimed, &status);
                MPI_Imrecv(in[i], largest, type, &claimed, &receives[i]);
            } else {
                MPI_Irecv(in[i], largest, type, source, tag, comms[p->comm], &receives[i]);
            }
        }
    }
    if (style != 0) {
        MPI_Waitall(MESSAGES, receives, statuses);
        MPI_Cancel(&doomed), MPI_Wait(&doomed, &status);
    }
    MPI_Waitall(MESSAGES, sends, MPI_STATUSES_IGNORE);

    for (int i = 0; i < MESSAGES; i++) {
        free(out[i]);
        if (!in[i]) continue;
        struct plan *got = oldest(plans, plans[i].comm, statuses[i].MPI_SOURCE, any_tag ? MPI_ANY_TAG : plans[i].tag);
        got->is_received = 1;
        CHECK_EQUAL(statuses[i].MPI_TAG, got->tag);
        CHECK_EQUAL(bytes_in(&statuses[i]), got->size);
        check_and_free(in[i], got->size, largest, plans[i].in_stride, got->seed);
    }
}

/* A receive is cancelled as its message comes. Either it has the message, or the next receive does. */
static void race_a_cancel(void) {
    int size = below(1 << below(21)), is_cancelled, left = (rank + ranks - 1) % ranks;
    unsigned seed = below(1 << 30);
    unsigned char *out = message(size, 1, seed + rank), *in = untouched(size);
    MPI_Request send, receive;
    MPI_Status status;
    MPI_Irecv(in, size, MPI_BYTE, left, 0, aside, &receive);
    MPI_Isend(out, size, MPI_BYTE, (rank + 1) % ranks, 0, aside, &send);
    perhaps_stay_away();
    for (int polls = below(20), flag; polls > 0; polls--) MPI_Request_get_status(receive, &flag, &status);
    MPI_Cancel(&receive), MPI_Wait(&receive, &status);
    MPI_Test_cancelled(&status, &is_cancelled);
    if (is_cancelled) {
        check_and_free(in, 0, size, 1, 0);
        MPI_Recv(in = untouched(size), size, MPI_BYTE, left, 0, aside, &status);
    }
    MPI_Wait(&send, &status);
    check_and_free(in, size, size, 1, seed + left);
    free(out);
}

static int block_size(const struct collective *c, int from, int to) {
    return c->kind == ALLTOALLV ? (c->seed + 31u * from + 17u * to) * 2654435761u % (c->size + 1) : (unsigned)c->size;
}

static unsigned block_seed(const struct collective *c, int from, int to) {
    return c->seed + from + (c->kind == ALLTOALLV ? MAX_RANKS * to : 0);
}

#define EITHER(blocking, nonblocking, ...) \
    (below(2) ? blocking(__VA_ARGS__, comm) : nonblocking(__VA_ARGS__, comm, &c->request))

static void begin_collective(struct collective *c) {
    *c = (struct collective){.request = MPI_REQUEST_NULL};
    c->kind = below(KINDS), c->root = below(ranks), c->size = below(1 << below(18)), c->seed = below(1 << 30);
    c->stride = c->kind == ALLREDUCE ? 1 : 1 + (below(4) == 0);
    MPI_Comm comm = comms[below(COMMS)];
    MPI_Datatype type = by_stride[c->stride];
    c->out = untouched(ranks * c->size), c->in = untouched(ranks * c->size * c->stride);
    for (int peer = 0; peer < ranks; peer++) {
        c->counts[0][peer] = block_size(c, rank, peer), c->counts[1][peer] = block_size(c, peer, rank);
        c->offsets[0][peer] = c->offsets[1][peer] = peer * c->size;
        for (int i = 0; i < c->size; i++) c->out[peer * c->size + i] = byte_at(i, block_seed(c, rank, peer));
    }
    if (c->kind == BCAST && rank == c->root) EITHER(MPI_Bcast, MPI_Ibcast, c->out, c->size, MPI_BYTE, c->root);
    if (c->kind == BCAST && rank != c->root) EITHER(MPI_Bcast, MPI_Ibcast, c->in, c->size, type, c->root);
    if (c->kind == ALLREDUCE) EITHER(MPI_Allreduce, MPI_Iallreduce, c->out, c->in, c->size, MPI_UINT8_T, MPI_SUM);
    if (c->kind == ALLGATHER) EITHER(MPI_Allgather, MPI_Iallgather, c->out, c->size, MPI_BYTE, c->in, c->size, type);
    if (c->kind == ALLTOALLV)
        EITHER(MPI_Alltoallv, MPI_Ialltoallv, c->out, c->counts[0], c->offsets[0], MPI_BYTE, c->in, c->counts[1],
               c->offsets[1], type);
}

static int expected_byte(const struct collective *c, int block, int index) {
    if (c->kind == ALLGATHER || c->kind == ALLTOALLV)
        return index < c->counts[1][block] ? byte_at(index, block_seed(c, block, rank)) : UNTOUCHED;
    if (block > 0) return UNTOUCHED;
    if (c->kind == BCAST) return rank == c->root ? UNTOUCHED : byte_at(index, block_seed(c, c->root, rank));
    unsigned char sum = 0;
    for (int peer = 0; peer < ranks; peer++) sum += byte_at(index, block_seed(c, peer, rank));
    return sum;
}

static void end_collective(struct collective *c) {
    MPI_Wait(&c->request, MPI_STATUS_IGNORE);
    unsigned char *at = c->in;
    for (int block = 0; block < ranks; block++)
        for (int i = 0; i < c->size; i++)
            for (int gap = 0; gap < c->stride; gap++, at++)
                if (*at != (gap ? UNTOUCHED : expected_byte(c, block, i)))
                    FAIL("collective %d of %d bytes is wrong at byte %d of block %d", c->kind, c->size, i, block);
    CHECK_EQUAL(*at, UNTOUCHED);
    free(c->out), free(c->in);
}

static void *run_rounds(void *thread) {
    MPI_Comm home = homes[(size_t)thread];
    double end = MPI_Wtime() + seconds;
    state = first_seed + 1000003 * (size_t)thread;
    MPI_Comm_dup(home, &comms[0]), MPI_Comm_dup(home, &aside);
    int round = 0;
    for (int goes_on = 1; goes_on;) {
        struct collective collective;
        /* A fast rank's messages may come before a slow one has the new communicator. */
        MPI_Comm_dup(home, &comms[1]);
        begin_collective(&collective);
        round_of_messages();
        race_a_cancel();
        end_collective(&collective);
        MPI_Comm_free(&comms[1]);
        goes_on = ++round < rounds || MPI_Wtime() < end;
        /* Also, no rank may start the next round's sends while another still takes any source. */
        MPI_Allreduce(MPI_IN_PLACE, &goes_on, 1, MPI_INT, MPI_LAND, home);
    }
    MPI_Comm_free(&comms[0]), MPI_Comm_free(&aside);
    if (seconds && rank == 0) printf("thread %zu: %d rounds of %d messages\n", (size_t)thread, round, MESSAGES);
    return NULL;
}

int main(int argc, char **argv) {
    size_t threads = argc > 3 ? atoi(argv[3]) : 1;
    pthread_t others[MAX_THREADS];
    int provided;
    MPI_Init_thread(NULL, NULL, threads > 1 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(WORLD, &rank), MPI_Comm_size(WORLD, &ranks);
    CHECK(threads <= MAX_THREADS && ranks <= MAX_RANKS);
    first_seed = atoi(argv[1]);
    *(strchr(argv[2], 's') ? &seconds : &rounds) = atoi(argv[2]);
    by_stride[1] = MPI_BYTE, by_stride[2] = gapped_byte();

    for (size_t i = 0; i < threads; i++) MPI_Comm_dup(WORLD, &homes[i]);
    for (size_t i = 1; i < threads; i++) CHECK(pthread_create(&others[i], NULL, run_rounds, (void *)i) == 0);
    run_rounds(0);
    for (size_t i = 1; i < threads; i++) pthread_join(others[i], NULL);
    for (size_t i = 0; i < threads; i++) MPI_Comm_free(&homes[i]);
    MPI_Type_free(&by_stride[2]);
    return MPI_Finalize();
}
