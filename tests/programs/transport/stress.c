/* Usage: stress SEED ROUNDS. Random traffic with every byte checked.
 *
 * All ranks draw the same plan for a round, so each knows what it will get. A round's receives on a
 * communicator all have the same wildcards and room for any message, and the status then shows
 * which message each got: the oldest of its sender and tag that is left. */
#include "message.h"

enum { MESSAGES = 60, COMMS = 2, TAGS = 3, LARGEST = 300 * KIB };

struct plan {
    int from, to, comm, tag, size, out_stride, in_stride, is_synchronous, is_received;
    unsigned seed;
};

static unsigned long long state;
static MPI_Comm comms[COMMS];
static MPI_Datatype by_stride[3];

static int below(int limit) {
    state = state * 6364136223846793005ull + 1442695040888963407ull;
    return (state >> 33) % limit;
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

    MPI_Irecv(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, TAGS, WORLD, &doomed);
    if (style == 0) MPI_Cancel(&doomed), MPI_Wait(&doomed, &status);
    for (int step = 0; step < 2; step++) {
        /* Nonblocking receives may go first; blocking ones follow the sends. */
        int is_sending = step == (style == 1 && rank % 2);
        for (int i = 0; i < MESSAGES; i++) {
            struct plan *p = &plans[i];
            int source = any_source ? MPI_ANY_SOURCE : p->from, tag = any_tag ? MPI_ANY_TAG : p->tag;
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

int main(int argc, char **argv) {
    start();
    state = atoi(argv[1]);
    by_stride[1] = MPI_BYTE;
    by_stride[2] = gapped_byte();
    MPI_Comm_dup(WORLD, &comms[0]);
    for (int round = 0; round < atoi(argv[2]); round++) {
        /* A fast rank's messages may come before a slow one has the new communicator. */
        MPI_Comm_dup(WORLD, &comms[1]);
        round_of_messages();
        MPI_Comm_free(&comms[1]);
        /* No rank may start the next round's sends while another still takes any source. */
        MPI_Barrier(WORLD);
    }
    MPI_Comm_free(&comms[0]);
    MPI_Type_free(&by_stride[2]);
    return MPI_Finalize();
}
