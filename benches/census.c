/* A row for every procedure that a program may call in a loop. Like calls share a row. */
#define _GNU_SOURCE
#include "harness.h"

#define IGNORE MPI_STATUS_IGNORE
#define IGNORE_ALL MPI_STATUSES_IGNORE
#define DOUBLES(buffer, n) buffer, n, MPI_DOUBLE

enum { SHORT = 4, LONG = 32 * KIB, BURST = 16, MOST_RANKS = 1024 };

static MPI_Request requests[2 * BURST];
static MPI_Status status;
static int flag, number;

static void add(void *from, void *to, int *count, MPI_Datatype *type) {
    (void)type;
    for (int i = 0; i < *count; i++) ((double *)to)[i] += ((double *)from)[i];
}

/* Every second double of 2 n. */
static MPI_Datatype strided(int n) {
    MPI_Datatype type;
    MPI_Type_vector(n, 1, 2, MPI_DOUBLE, &type);
    MPI_Type_commit(&type);
    return type;
}

static MPI_Comm ring(void) {
    MPI_Comm comm;
    MPI_Cart_create(WORLD, 1, &size, (int[]){1}, 0, &comm);
    return comm;
}

/* ---- calls that only answer ---- */

static void inquiries(void) {
    MPI_Datatype type = strided(SHORT);
    MPI_Comm grid = ring();
    MPI_Group group;
    MPI_Info info;
    MPI_Aint bound, extent;
    char text[MPI_MAX_PROCESSOR_NAME + MPI_MAX_OBJECT_NAME];
    void *value;
    int key, other;
    MPI_Comm_group(WORLD, &group);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(grid, key, out);
    MPI_Info_create(&info);
    MPI_Sendrecv(DOUBLES(out, SHORT), peer, 0, DOUBLES(in, SHORT), peer, 0, WORLD, &status);

    ROW("rank_and_size", 2) MPI_Comm_rank(WORLD, &number), MPI_Comm_size(grid, &number);
    ROW("wtime", 1) MPI_Wtime();
    ROW("initialized", 2) MPI_Initialized(&flag), MPI_Finalized(&flag);
    ROW("query_thread", 2) MPI_Query_thread(&number), MPI_Is_thread_main(&flag);
    ROW("type_size", 2) MPI_Type_size(MPI_DOUBLE, &number), MPI_Type_size(type, &number);
    ROW("type_extent", 2) MPI_Type_get_extent(MPI_INT, &bound, &extent), MPI_Type_get_true_extent(type, &bound, &extent);
    ROW("type_envelope", 1) MPI_Type_get_envelope(type, &number, &number, &number, &other);
    ROW("get_count", 1) MPI_Get_count(&status, MPI_DOUBLE, &number);
    ROW("get_elements", 1) MPI_Get_elements(&status, type, &number);
    ROW("test_cancelled", 1) MPI_Test_cancelled(&status, &flag);
    ROW("get_address", 1) MPI_Get_address(out, &bound);
    ROW("pack_size", 1) MPI_Pack_size(SHORT, MPI_DOUBLE, WORLD, &number);
    ROW("get_attr", 2) MPI_Comm_get_attr(grid, key, &value, &flag), MPI_Comm_get_attr(WORLD, MPI_TAG_UB, &value, &flag);
    ROW("set_attr", 1) MPI_Comm_set_attr(grid, key, in);
    ROW("comm_compare", 1) MPI_Comm_compare(WORLD, grid, &number);
    ROW("test_inter", 2) MPI_Comm_test_inter(WORLD, &flag), MPI_Topo_test(grid, &number);
    ROW("cart_shift", 1) MPI_Cart_shift(grid, 0, 1, &number, &other);
    ROW("cart_coords", 2) MPI_Cart_coords(grid, peer, 1, &other), MPI_Cart_rank(grid, &other, &number);
    ROW("group_rank", 2) MPI_Group_rank(group, &number), MPI_Group_size(group, &number);
    ROW("translate_ranks", 1) MPI_Group_translate_ranks(group, 1, &peer, group, &number);
    ROW("names", 2) MPI_Comm_get_name(WORLD, text, &number), MPI_Get_processor_name(text, &number);
    ROW("info_set_get", 2) MPI_Info_set(info, "key", "value"), MPI_Info_get_string(info, "key", &(int){9}, text, &flag);
    ROW("error_class", 1) MPI_Error_class(MPI_ERR_TAG, &number);
    ROW("reduce_local_32B", 1) MPI_Reduce_local(out, in, SHORT, MPI_DOUBLE, MPI_MAX);
    ROW("reduce_local_256KiB", 1) MPI_Reduce_local(out, in, LONG, MPI_DOUBLE, MPI_MAX);
    ROW("pack_strided_32B", 2) {
        MPI_Pack(out, 1, type, in, MIB, &(int){0}, WORLD);
        MPI_Unpack(in, MIB, &(int){0}, out, 1, type, WORLD);
    }
    ROW("pack_external_8KiB", 1) MPI_Pack_external("external32", DOUBLES(out, KIB), in, MIB, &(MPI_Aint){0});
    MPI_Info_free(&info), MPI_Group_free(&group), MPI_Comm_free(&grid), MPI_Type_free(&type);
}

/* ---- send modes, probes and completions ---- */

/* A ping-pong of n doubles. */
#define TRIP(n, send, receive)                        \
    for (int sender = 0; sender < 2; sender++)        \
        if (rank == sender) {                         \
            produce(out, n, stamp);                   \
            send;                                     \
        } else {                                      \
            receive;                                  \
            consume(in, n, stamp, "a ping-pong");     \
        }
#define SEND(call, n) call(DOUBLES(out, n), peer, 0, WORLD)
#define START_SEND(call, n) call(DOUBLES(out, n), peer, 0, WORLD, requests), MPI_Wait(requests, IGNORE)
#define RECEIVE(n) MPI_Recv(DOUBLES(in, n), peer, 0, WORLD, IGNORE)
#define UNTIL_FLAG(call) for (flag = 0; !flag;) call

static void start_burst(void) {
    for (int i = 0; i < BURST; i++) MPI_Irecv(DOUBLES(in + i, 1), peer, i, WORLD, &requests[i]);
    for (int i = 0; i < BURST; i++) MPI_Isend(DOUBLES(out + i, 1), peer, i, WORLD, &requests[BURST + i]);
}

static void modes(void) {
    static char attached[4 * MIB];
    MPI_Message message;
    void *detached;
    int indices[2 * BURST];
    MPI_Buffer_attach(attached, sizeof attached);
    ROW("bsend_32B", 2) TRIP(SHORT, SEND(MPI_Bsend, SHORT), RECEIVE(SHORT));
    ROW("bsend_256KiB", 2) TRIP(LONG, SEND(MPI_Bsend, LONG), RECEIVE(LONG));
    ROW("ibsend_32B", 2) TRIP(SHORT, START_SEND(MPI_Ibsend, SHORT), RECEIVE(SHORT));
    MPI_Buffer_detach(&detached, &number);
    ROW("ssend_32KiB", 2) TRIP(4 * KIB, SEND(MPI_Ssend, 4 * KIB), RECEIVE(4 * KIB));
    ROW("issend_32B", 2) TRIP(SHORT, START_SEND(MPI_Issend, SHORT), RECEIVE(SHORT));
    ROW("isend_256KiB", 2) TRIP(LONG, START_SEND(MPI_Isend, LONG), RECEIVE(LONG));
    ROW("rsend_32B", 1) {
        MPI_Irecv(DOUBLES(in, SHORT), peer, 0, WORLD, requests);
        MPI_Barrier(WORLD), SEND(MPI_Rsend, SHORT), MPI_Wait(requests, IGNORE);
    }
    ROW("any_source_32B", 2)
    TRIP(SHORT, SEND(MPI_Send, SHORT), MPI_Recv(DOUBLES(in, SHORT), MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status));
    ROW("probe_32B", 2) TRIP(SHORT, SEND(MPI_Send, SHORT), MPI_Probe(peer, 0, WORLD, &status); RECEIVE(SHORT));
    ROW("probe_32KiB", 2) TRIP(4 * KIB, SEND(MPI_Send, 4 * KIB), MPI_Probe(peer, 0, WORLD, &status); RECEIVE(4 * KIB));
    ROW("mprobe_32B", 2)
    TRIP(SHORT, SEND(MPI_Send, SHORT), MPI_Mprobe(peer, 0, WORLD, &message, &status);
         MPI_Mrecv(DOUBLES(in, SHORT), &message, IGNORE));
    ROW("improbe_32B", 2)
    TRIP(SHORT, SEND(MPI_Send, SHORT), UNTIL_FLAG(MPI_Improbe(peer, 0, WORLD, &flag, &message, &status));
         MPI_Imrecv(DOUBLES(in, SHORT), &message, requests); MPI_Wait(requests, IGNORE));
    ROW("test_32B", 2)
    TRIP(SHORT, SEND(MPI_Send, SHORT), MPI_Irecv(DOUBLES(in, SHORT), peer, 0, WORLD, requests);
         UNTIL_FLAG(MPI_Test(requests, &flag, IGNORE)));
    ROW("iprobe_in_vain", 1) MPI_Iprobe(MPI_ANY_SOURCE, 1, WORLD, &flag, IGNORE);
    MPI_Irecv(DOUBLES(in, SHORT), peer, 1, WORLD, requests);
    ROW("test_in_vain", 2) MPI_Test(requests, &flag, IGNORE), MPI_Request_get_status(requests[0], &flag, IGNORE);
    MPI_Cancel(requests), MPI_Wait(requests, IGNORE);
    ROW("cancel", 1) MPI_Irecv(DOUBLES(in, SHORT), peer, 1, WORLD, requests), MPI_Cancel(requests), MPI_Wait(requests, IGNORE);
    ROW("request_free", 1) MPI_Isend(DOUBLES(out, 1), peer, 0, WORLD, requests), MPI_Request_free(requests), RECEIVE(1);
    ROW("proc_null", 1) MPI_Sendrecv(DOUBLES(out, 1), MPI_PROC_NULL, 0, DOUBLES(in, 1), MPI_PROC_NULL, 0, WORLD, IGNORE);
    ROW("sendrecv_32B", 1) MPI_Sendrecv(DOUBLES(out, SHORT), peer, 0, DOUBLES(in, SHORT), peer, 0, WORLD, IGNORE);
    ROW("sendrecv_self_32B", 1) MPI_Sendrecv(DOUBLES(out, SHORT), rank, 0, DOUBLES(in, SHORT), rank, 0, WORLD, IGNORE);
    ROW("sendrecv_self_32KiB", 1) MPI_Sendrecv(DOUBLES(out, 4 * KIB), rank, 0, DOUBLES(in, 4 * KIB), rank, 0, WORLD, IGNORE);
    ROW("sendrecv_self_256KiB", 1) MPI_Sendrecv(DOUBLES(out, LONG), rank, 0, DOUBLES(in, LONG), rank, 0, WORLD, IGNORE);
    ROW("replace_32B", 1) MPI_Sendrecv_replace(DOUBLES(in, SHORT), peer, 0, peer, 0, WORLD, IGNORE);
    ROW("replace_256KiB", 1) MPI_Sendrecv_replace(DOUBLES(in, LONG), peer, 0, peer, 0, WORLD, IGNORE);
    ROW("testall_16", BURST) { start_burst(); UNTIL_FLAG(MPI_Testall(2 * BURST, requests, &flag, IGNORE_ALL)); }
    ROW("testany_16", BURST) {
        start_burst();
        do MPI_Testany(2 * BURST, requests, &number, &flag, IGNORE);
        while (!flag || number != MPI_UNDEFINED);
    }
    ROW("testsome_16", BURST) {
        start_burst();
        do MPI_Testsome(2 * BURST, requests, &number, indices, IGNORE_ALL);
        while (number != MPI_UNDEFINED);
    }
    ROW("waitsome_16", BURST) {
        start_burst();
        do MPI_Waitsome(2 * BURST, requests, &number, indices, IGNORE_ALL);
        while (number != MPI_UNDEFINED);
    }
    MPI_Send_init(DOUBLES(out, SHORT), peer, 0, WORLD, &requests[0]);
    MPI_Recv_init(DOUBLES(in, SHORT), peer, 0, WORLD, &requests[1]);
    ROW("persistent_32B", 2)
    TRIP(SHORT, MPI_Start(requests); MPI_Wait(requests, IGNORE), MPI_Start(requests + 1); MPI_Wait(requests + 1, IGNORE));
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
    MPI_Psend_init(out, BURST, SHORT, MPI_DOUBLE, peer, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Precv_init(in, BURST, SHORT, MPI_DOUBLE, peer, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    ROW("partitioned_16x32B", 1) {
        MPI_Startall(2, requests);
        for (int i = 0; i < BURST; i++) MPI_Pready(i, requests[0]);
        MPI_Waitall(2, requests, IGNORE_ALL);
    }
    MPI_Request_free(&requests[0]), MPI_Request_free(&requests[1]);
}

/* ---- collectives, in their three forms ---- */

static int counts[MOST_RANKS], places[MOST_RANKS], byte_places[MOST_RANKS];
static MPI_Datatype types[MOST_RANKS];

static const char *named(const char *form, const char *name, int n) {
    static char text[64];
    snprintf(text, sizeof text, "%s%s_%s", form, name, n == SHORT ? "32B" : "256KiB");
    return text;
}

/* A barrier keeps a root from running ahead, which would time its queue and not the call. */
#define STEP(...) produce(out, n, stamp), __VA_ARGS__, MPI_Barrier(WORLD)
#define BLOCKING(name, ...) ROW(named("", #name, n), 1) STEP(MPI_##name(__VA_ARGS__))
#define ALL_FORMS(name, nonblocking, ...)                                                                    \
    BLOCKING(name, __VA_ARGS__);                                                                             \
    TWIN(named("I", #nonblocking, n), MPI_##name(__VA_ARGS__), MPI_I##nonblocking(__VA_ARGS__, requests));   \
    MPI_##name##_init(__VA_ARGS__, MPI_INFO_NULL, requests);                                                 \
    TWIN(named("persistent_", #name, n), MPI_##name(__VA_ARGS__), MPI_Start(requests));                      \
    MPI_Request_free(requests)

/* Another form has a row only if it gives the blocking call's result, and again with new data. */
#define TWIN(name, blocking, start)                                             \
    flag = 1;                                                                   \
    for (int trial = 1; trial <= 2; trial++) {                                  \
        refill(n, trial), blocking;                                             \
        double expected = digest(n);                                            \
        refill(n, trial), start, MPI_Wait(requests, IGNORE);                    \
        flag &= digest(n) == expected;                                          \
    }                                                                           \
    MPI_Allreduce(MPI_IN_PLACE, &flag, 1, MPI_INT, MPI_LAND, WORLD);            \
    if (flag) ROW(name, 1) STEP(start, MPI_Wait(requests, IGNORE));             \
    else if (rank == 0) printf("%s nan\n", name)

/* Whole numbers, so that any order of summing is exact. */
static void refill(int n, int trial) {
    for (int i = 0; i < size * n; i++) out[i] = 1 + (i + rank + trial) % 7 + 10 * trial, in[i] = 0;
}

static double digest(int n) {
    double sum = 0;
    for (int i = 0; i < size * n; i++) sum += (1 + i % 13) * (in[i] + 3 * out[i]);
    return sum;
}

static void collectives_of(int n) {
    MPI_Datatype type = strided(n);
    MPI_Comm grid = ring();
    MPI_Op op;
    MPI_Op_create(add, 1, &op);
    for (int r = 0; r < size || r < 2; r++)
        counts[r] = n, places[r] = r * n, byte_places[r] = r * n * sizeof *in, types[r] = MPI_DOUBLE;
    if (n == SHORT) { ALL_FORMS(Barrier, barrier, WORLD); }
    ALL_FORMS(Bcast, bcast, DOUBLES(out, n), 0, WORLD);
    ALL_FORMS(Reduce, reduce, out, DOUBLES(in, n), MPI_SUM, 0, WORLD);
    ALL_FORMS(Allreduce, allreduce, out, DOUBLES(in, n), MPI_SUM, WORLD);
    ALL_FORMS(Gather, gather, DOUBLES(out, n), DOUBLES(in, n), 0, WORLD);
    ALL_FORMS(Scatter, scatter, DOUBLES(out, n), DOUBLES(in, n), 0, WORLD);
    ALL_FORMS(Allgather, allgather, DOUBLES(out, n), DOUBLES(in, n), WORLD);
    ALL_FORMS(Alltoall, alltoall, DOUBLES(out, n), DOUBLES(in, n), WORLD);
    ALL_FORMS(Scan, scan, out, DOUBLES(in, n), MPI_SUM, WORLD);
    ALL_FORMS(Neighbor_alltoall, neighbor_alltoall, DOUBLES(out, n), DOUBLES(in, n), grid);
    BLOCKING(Gatherv, DOUBLES(out, n), in, counts, places, MPI_DOUBLE, 0, WORLD);
    BLOCKING(Scatterv, out, counts, places, MPI_DOUBLE, DOUBLES(in, n), 0, WORLD);
    BLOCKING(Allgatherv, DOUBLES(out, n), in, counts, places, MPI_DOUBLE, WORLD);
    BLOCKING(Alltoallw, out, counts, byte_places, types, in, counts, byte_places, types, WORLD);
    BLOCKING(Reduce_scatter, out, in, counts, MPI_DOUBLE, MPI_SUM, WORLD);
    BLOCKING(Exscan, out, DOUBLES(in, n), MPI_SUM, WORLD);
    BLOCKING(Neighbor_allgather, DOUBLES(out, n), DOUBLES(in, n), grid);
    BLOCKING(Neighbor_alltoallv, out, counts, places, MPI_DOUBLE, in, counts, places, MPI_DOUBLE, grid);
    ROW(named("users_", "Allreduce", n), 1) STEP(MPI_Allreduce(out, DOUBLES(in, n), op, WORLD));
    ROW(named("pairs_", "Allreduce", n), 1) STEP(MPI_Allreduce(out, in, n / 2, MPI_DOUBLE_INT, MPI_MINLOC, WORLD));
    ROW(named("in_place_", "Alltoall", n), 1) STEP(MPI_Alltoall(DOUBLES(MPI_IN_PLACE, n), DOUBLES(in, n), WORLD));
    ROW(named("strided_", "Bcast", n), 1) STEP(MPI_Bcast(out, 1, type, 0, WORLD));
    ROW(named("strided_", "Allgather", n), 1) STEP(MPI_Allgather(out, 1, type, DOUBLES(in, n), WORLD));
    ROW(named("alone_", "Allreduce", n), 1) MPI_Allreduce(out, DOUBLES(in, n), MPI_SUM, MPI_COMM_SELF);
    MPI_Op_free(&op), MPI_Comm_free(&grid), MPI_Type_free(&type);
}

static void short_collectives(void) { collectives_of(SHORT); }
static void long_collectives(void) { collectives_of(LONG); }

/* ---- one-sided calls and epochs ---- */

static void windows(void) {
    MPI_Datatype type = strided(KIB);
    MPI_Win window;
    long *base, one = 1, old;
#define TARGET(n) peer, 8, n, MPI_DOUBLE
#define FLUSHED(name, call) ROW(name, 1) call, MPI_Win_flush(peer, window)
#define AWAITED(name, call) ROW(name, 1) call, MPI_Wait(requests, IGNORE)
    MPI_Win_allocate(MIB, sizeof(double), MPI_INFO_NULL, WORLD, &base, &window);
    memset(base, 0, MIB);
    MPI_Barrier(WORLD);
    ROW("lock_exclusive", 1) MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, window), MPI_Win_unlock(peer, window);
    ROW("lock_all", 1) MPI_Win_lock_all(0, window), MPI_Win_unlock_all(window);
    ROW("fence", 1) MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    MPI_Win_lock_all(0, window);
    FLUSHED("put_256KiB", MPI_Put(DOUBLES(out, LONG), TARGET(LONG), window));
    FLUSHED("get_256KiB", MPI_Get(DOUBLES(in, LONG), TARGET(LONG), window));
    FLUSHED("put_strided_8KiB", MPI_Put(DOUBLES(out, KIB), peer, 8, 1, type, window));
    FLUSHED("accumulate_32B", MPI_Accumulate(DOUBLES(out, SHORT), TARGET(SHORT), MPI_SUM, window));
    FLUSHED("accumulate_256KiB", MPI_Accumulate(DOUBLES(out, LONG), TARGET(LONG), MPI_SUM, window));
    FLUSHED("get_accumulate_32B", MPI_Get_accumulate(DOUBLES(out, SHORT), DOUBLES(in, SHORT), TARGET(SHORT), MPI_SUM, window));
    FLUSHED("compare_and_swap", MPI_Compare_and_swap(&one, &one, &old, MPI_LONG, peer, 0, window));
    AWAITED("rput_32B", MPI_Rput(DOUBLES(out, SHORT), TARGET(SHORT), window, requests));
    AWAITED("rget_32B", MPI_Rget(DOUBLES(in, SHORT), TARGET(SHORT), window, requests));
    AWAITED("raccumulate_32B", MPI_Raccumulate(DOUBLES(out, SHORT), TARGET(SHORT), MPI_SUM, window, requests));
    ROW("flush_all", 2) MPI_Win_flush_all(window), MPI_Win_flush_local_all(window);
    ROW("sync", 1) MPI_Win_sync(window);
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);

    MPI_Win_create(in + MIB, MIB, sizeof(double), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_lock_all(0, window);
    FLUSHED("user_memory_put_32B", MPI_Put(DOUBLES(out, SHORT), TARGET(SHORT), window));
    FLUSHED("user_memory_accumulate_8KiB", MPI_Accumulate(DOUBLES(out, KIB), TARGET(KIB), MPI_SUM, window));
    FLUSHED("user_memory_fetch_add", MPI_Fetch_and_op(&one, &old, MPI_LONG, peer, 0, MPI_SUM, window));
    FLUSHED("user_memory_strided_get_8KiB", MPI_Get(DOUBLES(in, KIB), peer, 0, 1, type, window));
    ROW("user_memory_accumulate_burst", BURST) {
        for (int i = 0; i < BURST; i++) MPI_Accumulate(DOUBLES(out, 1), peer, 97 * i, 1, MPI_DOUBLE, MPI_SUM, window);
        MPI_Win_flush(peer, window);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);

    MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
    ROW("attach_detach", 1) MPI_Win_attach(window, in, KIB), MPI_Win_detach(window, in);
    MPI_Win_free(&window), MPI_Type_free(&type);
}

/* ---- file accesses ---- */

static void accesses(void) {
    MPI_File file;
    MPI_Offset own = rank * (MPI_Offset)MIB, offset;
    MPI_File_open(WORLD, "census.dat", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_write_at(file, own, DOUBLES(out, LONG), &status);
    for (int n = SHORT; n <= LONG; n *= LONG / SHORT) {
        ROW(named("", "write_at", n), 1) MPI_File_write_at(file, own, DOUBLES(out, n), &status);
        ROW(named("", "read_at", n), 1) MPI_File_read_at(file, own, DOUBLES(in, n), &status);
        ROW(named("", "seek_read", n), 1) MPI_File_seek(file, own, MPI_SEEK_SET), MPI_File_read(file, DOUBLES(in, n), &status);
        ROW(named("", "write_at_all", n), 1) MPI_File_write_at_all(file, own, DOUBLES(out, n), &status);
        ROW(named("", "read_at_all", n), 1) MPI_File_read_at_all(file, own, DOUBLES(in, n), &status);
        AWAITED(named("", "iwrite_at", n), MPI_File_iwrite_at(file, own, DOUBLES(out, n), requests));
        AWAITED(named("", "iread_at_all", n), MPI_File_iread_at_all(file, own, DOUBLES(in, n), requests));
        ROW(named("", "split_write", n), 1) {
            MPI_File_write_at_all_begin(file, own, DOUBLES(out, n));
            MPI_File_write_at_all_end(file, out, &status);
        }
        ROW(named("", "shared_and_ordered", n), 2) {
            MPI_File_seek_shared(file, 0, MPI_SEEK_SET);
            MPI_File_write_ordered(file, DOUBLES(out, n), &status);
            MPI_File_write_shared(file, DOUBLES(out, n), &status);
        }
    }
    /* Where a large malloc starts. */
    ROW("read_at_unaligned_256KiB", 1) MPI_File_read_at(file, own, DOUBLES(in + 2, LONG), &status);
    ROW("sync_32B", 1) MPI_File_write_at(file, own, DOUBLES(out, SHORT), &status), MPI_File_sync(file);
    ROW("get_size", 2) MPI_File_get_size(file, &offset), MPI_File_get_position(file, &offset);
    ROW("set_view", 1) MPI_File_set_view(file, own, MPI_DOUBLE, MPI_DOUBLE, "native", MPI_INFO_NULL);
    MPI_File_close(&file);
}

/* ---- making and freeing objects ---- */

static void lifetimes(void) {
    MPI_Comm comm;
    MPI_Group world, group;
    MPI_Datatype type;
    MPI_Op op;
    MPI_Info info;
    MPI_Win window;
    void *memory;
    int lengths[BURST], offsets[BURST];
    MPI_Aint fields[] = {0, 8};
    for (int i = 0; i < BURST; i++) lengths[i] = 1 + i % 2, offsets[i] = 3 * i;
    MPI_Comm_group(WORLD, &world);
#define COMM(name, ...) ROW(name, 1) __VA_ARGS__, MPI_Comm_free(&comm)
#define TYPE(name, call) ROW(name, 1) call, MPI_Type_commit(&type), MPI_Type_free(&type)
#define GROUP_ROW(name, call) ROW(name, 1) call, MPI_Group_free(&group)
    COMM("comm_dup", MPI_Comm_dup(WORLD, &comm));
    COMM("comm_idup", MPI_Comm_idup(WORLD, &comm, requests), MPI_Wait(requests, IGNORE));
    COMM("comm_create", MPI_Comm_create(WORLD, world, &comm));
    COMM("comm_create_group", MPI_Comm_create_group(WORLD, world, 0, &comm));
    COMM("comm_split_type", MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm));
    COMM("cart_create", comm = ring());
    COMM("dist_graph", MPI_Dist_graph_create_adjacent(WORLD, 1, &peer, lengths, 1, &peer, lengths, MPI_INFO_NULL, 0, &comm));
    GROUP_ROW("comm_group", MPI_Comm_group(WORLD, &group));
    GROUP_ROW("group_incl", MPI_Group_incl(world, 1, &peer, &group));
    GROUP_ROW("group_union", MPI_Group_union(world, world, &group));
    TYPE("type_contiguous", MPI_Type_contiguous(SHORT, MPI_DOUBLE, &type));
    TYPE("type_vector", MPI_Type_vector(KIB, 1, 2, MPI_DOUBLE, &type));
    TYPE("type_indexed", MPI_Type_indexed(BURST, lengths, offsets, MPI_DOUBLE, &type));
    TYPE("type_struct", MPI_Type_create_struct(2, lengths, fields, (MPI_Datatype[]){MPI_INT, MPI_DOUBLE}, &type));
    TYPE("type_resized", MPI_Type_create_resized(MPI_INT, 0, 8, &type));
    ROW("op", 1) MPI_Op_create(add, 1, &op), MPI_Op_free(&op);
    ROW("info", 1) MPI_Info_create(&info), MPI_Info_free(&info);
    ROW("keyval", 1) {
        MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &number, NULL);
        MPI_Comm_free_keyval(&number);
    }
    ROW("send_init", 1) MPI_Send_init(DOUBLES(out, 1), peer, 0, WORLD, requests), MPI_Request_free(requests);
    ROW("alloc_mem", 1) MPI_Alloc_mem(KIB, MPI_INFO_NULL, &memory), MPI_Free_mem(memory);
    ROW("win_allocate", 1) MPI_Win_allocate(KIB, 1, MPI_INFO_NULL, WORLD, &memory, &window), MPI_Win_free(&window);
    ROW("win_allocate_shared", 1) MPI_Win_allocate_shared(KIB, 1, MPI_INFO_NULL, WORLD, &memory, &window), MPI_Win_free(&window);
    MPI_Group_free(&world);
}

int main(int argc, char **argv) { return run(argc, argv, GROUP, MPI_THREAD_SINGLE, 1); }
