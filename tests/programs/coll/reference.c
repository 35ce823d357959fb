/* Every collective against values computed locally, on groups of 1 to 9 and 16 ranks.
 *
 * usage: reference intra|inter|restarted, on 16 ranks. The cases take turns at blocking, nonblocking and
 * persistent calls, at roots, and at datatypes with and without gaps. The restarted ones are all
 * persistent and have run before on other data, and every third rank makes no plans. */
#include "check.h"
#include <string.h>

enum { RANKS = 16, UNTOUCHED = 0x5a5a5a5a, EVERYONE = -1 };

/* The case. A process's id is its rank plus the `first` of its group. */
static MPI_Comm comm;
static int rank, size, peers, is_inter, first, first_peer;
static int turn, count, in_place, is_restarted;
static int root, root_id, is_root, is_member;
static const char *name;
static MPI_Datatype spaced;
static MPI_Op composition;

#define CALL(Name, lower_name, ...)                                   \
    do {                                                              \
        MPI_Request request = MPI_REQUEST_NULL;                       \
        int form = is_restarted ? 2 : turn % 3;                       \
        name = #Name;                                                 \
        if (form == 0) MPI_##Name(__VA_ARGS__, comm);                 \
        if (form == 1) MPI_I##lower_name(__VA_ARGS__, comm, &request); \
        if (form == 2) {                                              \
            MPI_##Name##_init(__VA_ARGS__, comm, MPI_INFO_NULL, &request); \
            if (is_restarted) run_on_other_data(&request);            \
            MPI_Start(&request);                                      \
        }                                                             \
        MPI_Wait(&request, MPI_STATUS_IGNORE);                        \
        if (form == 2) MPI_Request_free(&request);                    \
    } while (0)

/* ---- buffers ---- */

/* Every `step`th word is an element. `want` is what `words` must hold after the call. */
typedef struct {
    unsigned *words, *want;
    int step, len;
    MPI_Datatype type;
} Array;

/* Those of the case. */
static Array arrays[2];
static int array_count;

static Array array(int elements, int has_gaps) {
    Array made = {.step = has_gaps ? 2 : 1, .type = has_gaps ? spaced : MPI_UNSIGNED};
    made.len = elements * made.step + 2;
    made.words = memset(malloc(sizeof(unsigned) * made.len), UNTOUCHED, sizeof(unsigned) * made.len);
    made.want = memset(malloc(sizeof(unsigned) * made.len), UNTOUCHED, sizeof(unsigned) * made.len);
    return arrays[array_count++] = made;
}

/* The number of starts varies, and with it the part of shared memory that the next one uses. */
static void run_on_other_data(MPI_Request *request) {
    unsigned *saved[2];
    for (int i = 0; i < array_count; i++) {
        size_t bytes = sizeof(unsigned) * arrays[i].len;
        saved[i] = memcpy(malloc(bytes), arrays[i].words, bytes);
    }
    for (int start = 0; start < (turn % 10 == 4 ? 37 : 2 + turn % 4); start++) {
        for (int i = 0; i < array_count; i++) memset(arrays[i].words, start, sizeof(unsigned) * arrays[i].len);
        MPI_Start(request);
        MPI_Wait(request, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < array_count; i++) {
        memcpy(arrays[i].words, saved[i], sizeof(unsigned) * arrays[i].len);
        free(saved[i]);
    }
}

static unsigned value(int from, int to, int index) {
    return (from * 40503u + to * 977u + index * 31u + turn) * 2654435761u | 0x10000;
}

static void expect(Array *array, int start, int len, int from, int to) {
    for (int i = 0; i < len; i++) array->want[(start + i) * array->step] = value(from, to, i);
}

static void put(Array *array, int start, int len, int from, int to) {
    for (int i = 0; i < len; i++) array->words[(start + i) * array->step] = value(from, to, i);
    expect(array, start, len, from, to);
}

static void verify(Array array) {
    for (int i = 0; i < array.len; i++)
        if (array.words[i] != array.want[i])
            FAIL("%s, rank %d of %d, turn %d, count %d, root %d, in place %d: word %d is %x, not %x",
                 name, rank, size, turn, count, root, in_place, i, array.words[i], array.want[i]);
    free(array.words);
    free(array.want);
    array_count--;
}

/* Ranks differ in which of their sides has gaps. */
static int send_gaps(void) { return (rank + turn) % 3 == 0; }
static int receive_gaps(void) { return (rank + turn) % 4 == 0; }

/* The size of a block between two processes. Some varied blocks are empty. */
static int amount(int is_varied, int one, int other) {
    return is_varied ? count * ((one + other + turn + 1) % 3) : count;
}

/* Varied blocks lie in reverse order, with a word between them. Returns the elements in all. */
static int lay_out(int is_varied, int other, int *counts, int *starts) {
    int end = 0;
    for (int i = 0; i < peers; i++) {
        int peer = is_varied ? peers - 1 - i : i;
        counts[peer] = amount(is_varied, first_peer + peer, other);
        starts[peer] = end;
        end += counts[peer] + is_varied;
    }
    return end;
}

/* ---- moving data ---- */

static void bcast(void) {
    Array data = array(count, receive_gaps());
    if (is_root) put(&data, 0, count, root_id, EVERYONE);
    if (is_member) expect(&data, 0, count, root_id, EVERYONE);
    MPI_Datatype whole;
    MPI_Type_contiguous(count, data.type, &whole);
    MPI_Type_commit(&whole);
    CALL(Bcast, bcast, data.words, rank % 2 ? 1 : count, rank % 2 ? whole : data.type, root);
    MPI_Type_free(&whole);
    verify(data);
}

static void gather(int is_varied, int to_all) {
    int counts[RANKS], starts[RANKS], own = amount(is_varied, first + rank, 0);
    Array send = array(own, send_gaps());
    Array all = array(lay_out(is_varied, 0, counts, starts), receive_gaps());
    int receives = to_all || is_root;
    put(&send, 0, own, first + rank, EVERYONE);
    for (int peer = 0; peer < peers && receives; peer++)
        expect(&all, starts[peer], counts[peer], first_peer + peer, EVERYONE);
    if (in_place && receives) put(&all, starts[rank], own, rank, EVERYONE);
    void *from = in_place && receives ? MPI_IN_PLACE : send.words;
    if (to_all && is_varied)
        CALL(Allgatherv, allgatherv, from, own, send.type, all.words, counts, starts, all.type);
    else if (to_all)
        CALL(Allgather, allgather, from, own, send.type, all.words, count, all.type);
    else if (is_varied)
        CALL(Gatherv, gatherv, from, own, send.type, all.words, counts, starts, all.type, root);
    else
        CALL(Gather, gather, from, own, send.type, all.words, count, all.type, root);
    verify(send);
    verify(all);
}

static void scatter(int is_varied) {
    int counts[RANKS], starts[RANKS], own = amount(is_varied, first + rank, 0);
    Array all = array(lay_out(is_varied, 0, counts, starts), send_gaps());
    Array receive = array(own, receive_gaps());
    for (int peer = 0; peer < peers && is_root; peer++)
        put(&all, starts[peer], counts[peer], root_id, first_peer + peer);
    void *to = in_place && is_root ? MPI_IN_PLACE : receive.words;
    if (is_member && to != MPI_IN_PLACE) expect(&receive, 0, own, root_id, first + rank);
    if (is_varied)
        CALL(Scatterv, scatterv, all.words, counts, starts, all.type, to, own, receive.type, root);
    else
        CALL(Scatter, scatter, all.words, count, all.type, to, own, receive.type, root);
    verify(all);
    verify(receive);
}

static void alltoall(int is_varied, int has_types) {
    int counts[RANKS], starts[RANKS], send_bytes[RANKS], receive_bytes[RANKS];
    int elements = lay_out(is_varied, first + rank, counts, starts);
    Array send = array(elements, send_gaps()), receive = array(elements, receive_gaps());
    MPI_Datatype send_types[RANKS], receive_types[RANKS];
    for (int peer = 0; peer < peers; peer++) {
        put(in_place ? &receive : &send, starts[peer], counts[peer], first + rank, first_peer + peer);
        expect(&receive, starts[peer], counts[peer], first_peer + peer, first + rank);
        send_bytes[peer] = starts[peer] * send.step * sizeof(unsigned);
        receive_bytes[peer] = starts[peer] * receive.step * sizeof(unsigned);
        send_types[peer] = send.type;
        receive_types[peer] = receive.type;
    }
    void *from = in_place ? MPI_IN_PLACE : send.words, *to = receive.words;
    if (has_types)
        CALL(Alltoallw, alltoallw, from, counts, send_bytes, send_types, to, counts, receive_bytes, receive_types);
    else if (is_varied)
        CALL(Alltoallv, alltoallv, from, counts, starts, send.type, to, counts, starts, receive.type);
    else
        CALL(Alltoall, alltoall, from, count, send.type, to, count, receive.type);
    verify(send);
    verify(receive);
}

/* ---- reductions ---- */

/* Composes maps x -> ax + b of 16-bit numbers, which is associative but not commutative. */
static unsigned composed(unsigned left, unsigned right) {
    return (left >> 16) * (right >> 16) << 16 | (((left >> 16) * right + left) & 0xffff);
}

static void compose(void *left, void *right, int *len, MPI_Datatype *type) {
    int step = *type == spaced ? 2 : 1;
    for (int i = 0; i < *len * step; i += step)
        ((unsigned *)right)[i] = composed(((unsigned *)left)[i], ((unsigned *)right)[i]);
}

typedef enum { REDUCE, ALLREDUCE, SCAN, EXSCAN, SCATTER_BLOCK, SCATTER } Reduction;

static void reduce(Reduction kind, MPI_Op op) {
    int counts[RANKS], elements = count, start = 0, len = count, terms = peers;
    if (kind >= SCATTER_BLOCK) {
        /* Both groups of an intercommunicator must have the same total. */
        len = is_inter ? (count + RANKS - 1) / RANKS * peers : count;
        elements = len * size;
        for (int i = 0; i < size; i++) counts[i] = len;
        for (int i = 1; i < size && kind == SCATTER; i += 3) counts[i - 1] = 0, counts[i] = 2 * len;
        for (int i = 0; i < rank; i++) start += counts[i];
        len = counts[rank];
    }
    if (kind == SCAN || kind == EXSCAN) terms = rank + (kind == SCAN);
    if (kind == REDUCE && !is_root) terms = 0;
    int has_gaps = op == composition && turn % 4 < 2, here = in_place && (kind != REDUCE || is_root);
    Array send = array(elements, has_gaps), receive = array(here ? elements : len, has_gaps);
    put(here ? &receive : &send, 0, elements, first + rank, EVERYONE);
    for (int i = 0; i < len && terms > 0; i++) {
        unsigned result = value(first_peer, EVERYONE, start + i);
        for (int peer = 1; peer < terms; peer++) {
            unsigned term = value(first_peer + peer, EVERYONE, start + i);
            result = op == MPI_SUM ? result + term : composed(result, term);
        }
        receive.want[i * receive.step] = result;
    }
    void *from = here ? MPI_IN_PLACE : send.words, *to = receive.words;
    if (kind == REDUCE) CALL(Reduce, reduce, from, to, count, send.type, op, root);
    if (kind == ALLREDUCE) CALL(Allreduce, allreduce, from, to, count, send.type, op);
    if (kind == SCAN) CALL(Scan, scan, from, to, count, send.type, op);
    if (kind == EXSCAN) CALL(Exscan, exscan, from, to, count, send.type, op);
    if (kind == SCATTER_BLOCK) CALL(Reduce_scatter_block, reduce_scatter_block, from, to, len, send.type, op);
    if (kind == SCATTER) CALL(Reduce_scatter, reduce_scatter, from, to, counts, send.type, op);
    /* MPI does not say what is left of an input that was in place. */
    for (int i = len; i < elements && here; i++) receive.want[i * receive.step] = receive.words[i * receive.step];
    verify(send);
    verify(receive);
}

/* A sum that rounds must give the same bits on every rank, and each time. */
static void same_bits(void) {
    double *terms = malloc(3 * sizeof(double) * count + 1), *sums = terms + count, *again = sums + count;
    for (int i = 0; i < count; i++) terms[i] = 1.0 / value(rank, EVERYONE, i) - 1e-10;
    MPI_Allreduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, comm);
    MPI_Allreduce(terms, again, count, MPI_DOUBLE, MPI_SUM, comm);
    MPI_Bcast(again, count, MPI_DOUBLE, root, comm);
    CHECK(memcmp(sums, again, sizeof(double) * count) == 0);
    free(terms);
}

/* No rank may leave before the last has come, which first tells it so by a synchronous send. */
static void barrier(void) {
    int arrived = 1;
    MPI_Request told = MPI_REQUEST_NULL;
    MPI_Status status;
    if (is_member && !is_root) MPI_Irecv(NULL, 0, MPI_INT, root, turn, comm, &told);
    for (int peer = 0; peer < peers && is_root; peer++)
        if (is_inter || peer != rank) MPI_Ssend(NULL, 0, MPI_INT, peer, turn, comm);
    name = "Barrier";
    MPI_Request request = MPI_REQUEST_NULL;
    if (turn % 2) MPI_Ibarrier(comm, &request);
    else MPI_Barrier(comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    MPI_Test(&told, &arrived, &status);
    CHECK(arrived);
}

/* ---- the cases ---- */

static void choose_root(void) {
    int is_in_root_group = !is_inter || (first == 0) == (turn % 4 < 2);
    int root_rank = turn * 7 / 2 % (is_in_root_group ? size : peers);
    root_id = (is_in_root_group ? first : first_peer) + root_rank;
    is_root = is_in_root_group && rank == root_rank;
    is_member = !is_inter || !is_in_root_group;
    root = is_member ? root_rank : is_root ? MPI_ROOT : MPI_PROC_NULL;
}

static void run_cases(void) {
    static const int counts[] = {0, 1, 5, 333, 2501};
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    peers = size;
    if (is_inter) MPI_Comm_remote_size(comm, &peers);
    for (int i = 0; i < 10; i++, turn++) {
        count = counts[i / 2];
        in_place = i % 2 && !is_inter;
        choose_root();
        barrier();
        bcast();
        for (int is_varied = 0; is_varied < 2; is_varied++) {
            gather(is_varied, 0);
            gather(is_varied, 1);
            scatter(is_varied);
            alltoall(is_varied, is_varied && turn % 4 < 2);
        }
        for (Reduction kind = REDUCE; kind <= SCATTER; kind++) {
            if (is_inter && (kind == SCAN || kind == EXSCAN)) continue;
            reduce(kind, MPI_SUM);
            reduce(kind, composition);
        }
        if (in_place) same_bits();
    }
}

int main(int argc, char **argv) {
    /* Ways to divide the world. Neighbours in a list make an intercommunicator. */
    static const int divisions[][4] = {{16}, {9, 7}, {8, 2, 6}, {1, 5, 3, 4}};
    int world_rank, world_size;
    is_restarted = strcmp(argv[argc - 1], "restarted") == 0;
    if (is_restarted && atoi(getenv("OMPI_COMM_WORLD_RANK")) % 3 == 1) setenv("OMPI_MCA_mpi_plan_collectives", "0", 1);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    CHECK(argc == 2 && (world_size == RANKS || world_size == 2));
    is_inter = strcmp(argv[1], "inter") == 0;
    MPI_Type_create_resized(MPI_UNSIGNED, 0, 2 * sizeof(unsigned), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(compose, 0, &composition);
    for (int division = 0; division < 4; division++) {
        const int *sizes = world_size == 2 ? (const int[4]){2} : divisions[division];
        int part = 0, start = 0;
        while (part < 4 && world_rank >= start + sizes[part]) start += sizes[part++];
        int takes_part = part < 4 && (!is_inter || sizes[part ^ 1] > 0);
        MPI_Comm group;
        MPI_Comm_split(MPI_COMM_WORLD, takes_part ? part : MPI_UNDEFINED, world_rank, &group);
        if (!takes_part) continue;
        comm = group;
        turn = 10 * division;
        if (is_inter) {
            int leader = part % 2 ? start - sizes[part - 1] : start + sizes[part];
            MPI_Intercomm_create(group, 0, MPI_COMM_WORLD, leader, division, &comm);
            MPI_Comm_free(&group);
            first = part % 2 * RANKS;
            first_peer = RANKS - first;
        }
        run_cases();
        MPI_Comm_free(&comm);
    }
    return MPI_Finalize();
}
