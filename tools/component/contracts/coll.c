/* The rules of a coll component. */
#include "contract.h"

static const int lengths[] = {0, 1, 7, 1000, 20001};

/* The case that is being tried. `rank` and `size` are those of its communicator. */
static MPI_Comm comm;
static int root, count, is_in_place, is_blocking;
static char what[160];

/* Makes the blocking call or the nonblocking one, as the case has it. */
#define COLLECTIVE(blocking, nonblocking, ...)                                                  \
    do {                                                                                        \
        MPI_Request request = MPI_REQUEST_NULL;                                                 \
        snprintf(what, sizeof what, "%s of %d ints on %d ranks, root %d%s",                     \
                 is_blocking ? #blocking : #nonblocking, count, size, root,                     \
                 is_in_place ? ", in place" : "");                                              \
        is_blocking ? blocking(__VA_ARGS__, comm) : nonblocking(__VA_ARGS__, comm, &request);   \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                                                  \
    } while (0)

static void use(MPI_Comm communicator) {
    comm = communicator;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
}

/* On all five ranks, then on four beside one, then on three beside two in reverse order. */
static void in_every_case(void (*test)(void)) {
    int world_rank = rank, turn = 0;
    for (int first = 5; first >= 3; first--) {
        MPI_Comm_split(WORLD, world_rank < first, first == 3 ? -world_rank : world_rank, &comm);
        use(comm);
        EACH(i, COUNT(lengths)) EACH(form, 4) {
            count = lengths[i], is_blocking = form % 2, is_in_place = form / 2, root = turn++ % size;
            test();
        }
        MPI_Comm_free(&comm);
    }
}

static int sum(int ranks, int index) {
    int total = 0;
    EACH(origin, ranks) total += value(origin, index);
    return total;
}

static void expect_sums(const int *buffer, int ranks, int first, int length) {
    EACH(i, length) expect_at(what, i, buffer[i], sum(ranks, first + i));
}

/* Blocks of unequal size in reverse order, or else equal ones. */
struct blocks {
    int counts[8], starts[8], total;
};

static struct blocks blocks(int is_uneven) {
    struct blocks blocks = {.total = 0};
    EACH(i, size) {
        int peer = is_uneven ? size - 1 - i : i;
        blocks.counts[peer] = is_uneven ? count * (peer % 3) : count;
        blocks.starts[peer] = blocks.total;
        blocks.total += blocks.counts[peer];
    }
    return blocks;
}

static void fill_block(int *buffer, const struct blocks *all, int peer, int origin) {
    EACH(i, all->counts[peer]) buffer[all->starts[peer] + i] = value(origin, i);
}

static void expect_blocks(const int *buffer, const struct blocks *all) {
    EACH(peer, size) expect_values(what, buffer + all->starts[peer], peer, all->counts[peer]);
    expect_filled(what, buffer + all->total, 0, 0);
}

static void barrier(void) {
    EACH(late, size) {
        int arrived = 1, is_done;
        MPI_Request request;
        /* The late rank enters only when all others have seen that the barrier holds them. */
        if (rank == late) EACH(i, size - 1) MPI_Recv(&arrived, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Ibarrier(WORLD, &request);
        if (rank != late) {
            EACH(i, 5) {
                usleep(1000);
                MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
                require(!is_done, "the barrier ended before rank %d began it", late);
            }
            MPI_Send(&arrived, 1, MPI_INT, late, 0, WORLD);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EACH(i, 20) MPI_Barrier(WORLD);
    }
}

static void bcast_case(void) {
    int *buffer = rank == root ? filled(root, count) : blank(count);
    COLLECTIVE(MPI_Bcast, MPI_Ibcast, buffer, count, MPI_INT, root);
    expect_filled(what, buffer, root, count);
}

static void gather_case(void) {
    EACH(is_uneven, 2) EACH(is_for_all, 2) {
        struct blocks all = blocks(is_uneven);
        int own = all.counts[rank], *in = blank(all.total), gets = is_for_all || rank == root;
        void *out = is_in_place && gets ? MPI_IN_PLACE : filled(rank, own);
        if (out == MPI_IN_PLACE) fill_block(in, &all, rank, rank);
        if (is_uneven && is_for_all)
            COLLECTIVE(MPI_Allgatherv, MPI_Iallgatherv, out, own, MPI_INT, in, all.counts, all.starts, MPI_INT);
        else if (is_uneven)
            COLLECTIVE(MPI_Gatherv, MPI_Igatherv, out, own, MPI_INT, in, all.counts, all.starts, MPI_INT, root);
        else if (is_for_all)
            COLLECTIVE(MPI_Allgather, MPI_Iallgather, out, own, MPI_INT, in, own, MPI_INT);
        else
            COLLECTIVE(MPI_Gather, MPI_Igather, out, own, MPI_INT, in, own, MPI_INT, root);
        if (gets) expect_blocks(in, &all);
    }
}

static void scatter_case(void) {
    EACH(is_uneven, 2) {
        struct blocks all = blocks(is_uneven);
        int own = all.counts[rank], *out = blank(all.total);
        void *in = is_in_place && rank == root ? MPI_IN_PLACE : blank(own);
        if (rank == root) EACH(peer, size) fill_block(out, &all, peer, peer);
        if (is_uneven)
            COLLECTIVE(MPI_Scatterv, MPI_Iscatterv, out, all.counts, all.starts, MPI_INT, in, own, MPI_INT, root);
        else
            COLLECTIVE(MPI_Scatter, MPI_Iscatter, out, own, MPI_INT, in, own, MPI_INT, root);
        if (in != MPI_IN_PLACE) expect_filled(what, in, rank, own);
        if (rank == root) expect_blocks(out, &all);
    }
}

static void alltoall_case(void) {
    EACH(is_uneven, 2) {
        struct blocks all = blocks(0);
        if (is_uneven) EACH(peer, size) all.counts[peer] = count / (1 + (peer + rank) % 3);
        int *in = blank(all.total), *out = is_in_place ? in : blank(all.total);
        EACH(peer, size) fill_block(out, &all, peer, rank * size + peer);
        void *send = is_in_place ? MPI_IN_PLACE : out;
        if (is_uneven)
            COLLECTIVE(MPI_Alltoallv, MPI_Ialltoallv, send, all.counts, all.starts, MPI_INT, in,
                       all.counts, all.starts, MPI_INT);
        else
            COLLECTIVE(MPI_Alltoall, MPI_Ialltoall, send, count, MPI_INT, in, count, MPI_INT);
        EACH(peer, size) expect_values(what, in + all.starts[peer], peer * size + rank, all.counts[peer]);
    }
}

static void reduce_case(void) {
    EACH(kind, 4) {
        int gets = kind > 0 || rank == root, *own = filled(rank, count);
        int *in = is_in_place && gets ? own : blank(count);
        void *out = in == own ? MPI_IN_PLACE : own;
        if (kind == 0) COLLECTIVE(MPI_Reduce, MPI_Ireduce, out, in, count, MPI_INT, MPI_SUM, root);
        if (kind == 1) COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, out, in, count, MPI_INT, MPI_SUM);
        if (kind == 2) COLLECTIVE(MPI_Scan, MPI_Iscan, out, in, count, MPI_INT, MPI_SUM);
        if (kind == 3) COLLECTIVE(MPI_Exscan, MPI_Iexscan, out, in, count, MPI_INT, MPI_SUM);
        int ranks = kind < 2 ? size : kind == 2 ? rank + 1 : rank;
        if (gets && ranks > 0) expect_sums(in, ranks, 0, count);
        expect_filled(what, in + count, 0, 0);
        if (in != own) expect_filled("the send buffer of a reduction", own, rank, count);
    }
    struct blocks all = blocks(1);
    int *own = filled(rank, all.total), *in = is_in_place ? own : blank(all.counts[rank]), first = 0;
    COLLECTIVE(MPI_Reduce_scatter, MPI_Ireduce_scatter, is_in_place ? MPI_IN_PLACE : own, in,
               all.counts, MPI_INT, MPI_SUM);
    EACH(peer, rank) first += all.counts[peer];
    expect_sums(in, size, first, all.counts[rank]);
}

/* Joins strings of decimal digits, which is associative but does not commute. */
static void join(void *left, void *right, int *length, MPI_Datatype *type) {
    EACH(i, *length) {
        int scale = 1;
        while (scale <= ((int *)right)[i]) scale *= 10;
        ((int *)right)[i] += ((int *)left)[i] * scale;
    }
}

static void rank_order_case(void) {
    MPI_Op op;
    int *out = blank(count), *in = blank(count), joined[8] = {1};
    MPI_Op_create(join, 0, &op);
    EACH(i, count) out[i] = rank + 1;
    EACH(peer, size - 1) joined[peer + 1] = joined[peer] * 10 + peer + 2;
    COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, out, in, count, MPI_INT, op);
    EACH(i, count) expect_at(what, i, in[i], joined[size - 1]);
    COLLECTIVE(MPI_Scan, MPI_Iscan, out, in, count, MPI_INT, op);
    EACH(i, count) expect_at(what, i, in[i], joined[rank]);
    COLLECTIVE(MPI_Reduce, MPI_Ireduce, out, in, count, MPI_INT, op, root);
    if (rank == root) EACH(i, count) expect_at(what, i, in[i], joined[size - 1]);
    MPI_Op_free(&op);
}

static void same_bits_case(void) {
    size_t bytes = count * sizeof(float);
    float *out = (float *)blank(count), *in = (float *)blank(count), *other = (float *)blank(count);
    EACH(i, count) out[i] = (rank % 2 ? -1e6f : 0.37f) / value(rank, i);
    COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, out, in, count, MPI_FLOAT, MPI_SUM);
    COLLECTIVE(MPI_Allreduce, MPI_Iallreduce, out, other, count, MPI_FLOAT, MPI_SUM);
    require(memcmp(in, other, bytes) == 0, "%s: a second call gave other bits", what);
    MPI_Sendrecv(in, count, MPI_FLOAT, (rank + 1) % size, 0, other, count, MPI_FLOAT,
                 (rank + size - 1) % size, 0, comm, MPI_STATUS_IGNORE);
    require(memcmp(in, other, bytes) == 0, "%s: another rank has other bits", what);
}

/* Odd ranks describe their data as one element with gaps, and even ranks as plain ints. */
static void datatypes_case(void) {
    int is_gapped = rank % 2, elements = is_gapped ? 1 : count, *in = blank(count * size);
    MPI_Datatype type = is_gapped ? every_other(count) : MPI_INT;
    int *own = is_gapped ? filled_every_other(rank, count) : filled(rank, count);
    struct blocks all = blocks(0);
    COLLECTIVE(MPI_Allgather, MPI_Iallgather, own, elements, type, in, count, MPI_INT);
    expect_blocks(in, &all);
    COLLECTIVE(MPI_Bcast, MPI_Ibcast, own, elements, type, root);
    (is_gapped ? expect_every_other : expect_filled)(what, own, root, count);
    COLLECTIVE(MPI_Scatter, MPI_Iscatter, in, count, MPI_INT, own, elements, type, root);
    (is_gapped ? expect_every_other : expect_filled)(what, own, rank, count);
}

static void neighbours_case(void) {
    MPI_Comm whole = comm;
    int is_periodic = 1, left, right, *in = blank(2 * count), *out = blank(2 * count);
    MPI_Cart_create(whole, 1, &size, &is_periodic, 0, &comm);
    MPI_Cart_shift(comm, 0, 1, &left, &right);
    EACH(i, count) out[i] = value(2 * rank, i), out[count + i] = value(2 * rank + 1, i);
    COLLECTIVE(MPI_Neighbor_allgather, MPI_Ineighbor_allgather, out, count, MPI_INT, in, count, MPI_INT);
    expect_values(what, in, 2 * left, count);
    expect_filled(what, in + count, 2 * right, count);
    COLLECTIVE(MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, out, count, MPI_INT, in, count, MPI_INT);
    expect_values(what, in, 2 * left + 1, count);
    expect_filled(what, in + count, 2 * right, count);
    MPI_Comm_free(&comm);
    comm = whole;
}

static void bcast(void) { in_every_case(bcast_case); }
static void gather(void) { in_every_case(gather_case); }
static void scatter(void) { in_every_case(scatter_case); }
static void alltoall(void) { in_every_case(alltoall_case); }
static void reduce(void) { in_every_case(reduce_case); }
static void neighbours(void) { in_every_case(neighbours_case); }
static void rank_order(void) { in_every_case(rank_order_case); }
static void same_bits(void) { in_every_case(same_bits_case); }
static void datatypes(void) { in_every_case(datatypes_case); }

/* Persistent calls may start in any order, so odd ranks start theirs in reverse. */
static void several_at_once(int is_persistent) {
    enum { CALLS = 12 };
    MPI_Request requests[CALLS];
    int *buffers[CALLS];
    EACH(i, CALLS) {
        int length = lengths[1 + i % 4], *buffer = buffers[i] = filled(rank, length);
        if (i % 3 && is_persistent)
            MPI_Bcast_init(buffer, length, MPI_INT, i % size, WORLD, MPI_INFO_NULL, &requests[i]);
        else if (i % 3)
            MPI_Ibcast(buffer, length, MPI_INT, i % size, WORLD, &requests[i]);
        else if (is_persistent)
            MPI_Allreduce_init(MPI_IN_PLACE, buffer, length, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[i]);
        else
            MPI_Iallreduce(MPI_IN_PLACE, buffer, length, MPI_INT, MPI_SUM, WORLD, &requests[i]);
    }
    EACH(round, is_persistent ? 3 : 1) {
        if (is_persistent) EACH(i, CALLS) MPI_Start(&requests[rank % 2 ? CALLS - 1 - i : i]);
        EACH(i, CALLS) MPI_Wait(&requests[(i + 5 * rank) % CALLS], MPI_STATUS_IGNORE);
        EACH(i, CALLS) {
            int length = lengths[1 + i % 4];
            snprintf(what, sizeof what, "call %d of %d at once", i, CALLS);
            if (i % 3) expect_filled(what, buffers[i], i % size, length);
            else expect_sums(buffers[i], size, 0, length);
            EACH(j, length) buffers[i][j] = value(rank, j);
        }
    }
}

static void overlap(void) { EACH(round, 3) several_at_once(0); }

static void persistent(void) { several_at_once(1); }

static void inter(void) {
    MPI_Comm half, bridge;
    int side = rank % 2, total = 0, expected = 0, number = value(rank, 0);
    MPI_Comm_split(WORLD, side, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - side, 0, &bridge);
    MPI_Barrier(bridge);
    MPI_Allreduce(&number, &total, 1, MPI_INT, MPI_SUM, bridge);
    EACH(peer, size) if (peer % 2 != side) expected += value(peer, 0);
    expect("the sum over the remote group", total, expected);
    MPI_Bcast(&number, 1, MPI_INT, side ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL, bridge);
    expect("the number after a broadcast between groups", number, value(side ? 0 : rank, 0));
}

static void mixed_calls(MPI_Comm communicator) {
    EACH(round, 30) {
        int total, number = value(rank, round);
        MPI_Allreduce(&number, &total, 1, MPI_INT, MPI_SUM, communicator);
        expect("a sum", total, sum(size, round));
        MPI_Bcast(&number, 1, MPI_INT, round % size, communicator);
        expect("a number that was broadcast", number, value(round % size, round));
        MPI_Barrier(communicator);
    }
}

static void threads(void) { in_threads(mixed_calls); }

CONTRACT(
    RULE(barrier, 5, "No rank leaves a barrier before all have entered it."),
    RULE(bcast, 5, "A broadcast gives every rank the root's data."),
    RULE(gather, 5, "A gather or allgather puts each rank's data in that rank's block."),
    RULE(scatter, 5, "A scatter gives each rank its block."),
    RULE(alltoall, 5, "An alltoall swaps one block between each pair of ranks."),
    RULE(reduce, 5, "A reduction or scan combines the right ranks, and leaves its input alone."),
    RULE(neighbours, 5, "A neighbourhood collective keeps the order of the edges."),
    RULE(rank_order, 5, "An operation that does not commute is applied in rank order."),
    RULE(same_bits, 5, "An allreduce gives the same bits on every rank and in every call."),
    RULE(datatypes, 5, "Ranks may describe the same data by different counts and datatypes."),
    RULE(overlap, 4, "Several calls may be unfinished at once."),
    RULE(persistent, 4, "Persistent calls start in any order, and are told apart by tag."),
    RULE(inter, 5, "An intercommunicator is served rightly, or declined."),
    RULE(threads, 3, "Another thread may enter during any wait."))
