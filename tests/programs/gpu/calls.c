/* A call of each family, with each of its buffers in each kind of memory, with and without gaps. */
#include "device.h"

/* The one buffer is read, and the other written. Each has room for twice `count` elements and a guard. */
static int *in, *out, count, step, room;
static MPI_Datatype type;

/* What a buffer holds whose first `elements` are an expression of `e`. */
#define SPREAD(elements, expression) \
    (i % step || i / step >= (elements) ? UNTOUCHED : ({ int e = i / step; (void)e; expression; }))
#define CHECK_OUT(elements, expression)                       \
    do {                                                      \
        CHECK_ALL(out, room, SPREAD(elements, expression));   \
        FILL(out, room, UNTOUCHED);                           \
    } while (0)
#define FILL_OUT(elements, expression) FILL(out, room, SPREAD(elements, expression))

static void messages(void) {
    MPI_Request requests[2];
    MPI_Message message;
    EACH(turn, 2) {
        if (turn == rank) MPI_Send(in, count, type, peer, 0, WORLD);
        else MPI_Recv(out, 2 * count, type, peer, 0, WORLD, MPI_STATUS_IGNORE);
    }
    CHECK_OUT(count, value(peer, e));

    MPI_Irecv(out, count, type, rank, 0, WORLD, &requests[0]);
    MPI_Issend(in, count, type, rank, 0, WORLD, &requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_OUT(count, value(rank, e));

    MPI_Isend(in, count, type, peer, 0, WORLD, &requests[0]);
    MPI_Mprobe(peer, 0, WORLD, &message, MPI_STATUS_IGNORE);
    MPI_Mrecv(out, count, type, &message, MPI_STATUS_IGNORE);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Sendrecv_replace(out, count, type, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE);
    CHECK_OUT(count, value(rank, e));

    MPI_Recv_init(out, count, type, peer, 0, WORLD, &requests[0]);
    MPI_Send_init(in, count, type, peer, 0, WORLD, &requests[1]);
    EACH(round, 2) {
        MPI_Startall(2, requests);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        CHECK_OUT(count, value(peer, e));
    }
    EACH(i, 2) MPI_Request_free(&requests[i]);

    MPI_Precv_init(out, 2, count, type, peer, 0, WORLD, MPI_INFO_NULL, &requests[0]);
    MPI_Psend_init(in, 2, count, type, peer, 0, WORLD, MPI_INFO_NULL, &requests[1]);
    MPI_Startall(2, requests);
    EACH(i, 2) MPI_Pready(1 - i, requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_OUT(2 * count, value(peer, e));
    EACH(i, 2) MPI_Request_free(&requests[i]);
}

/* It runs on the processor. */
static void add(void *from, void *to, int *length, MPI_Datatype *unused) {
    EACH(i, *length) ((int *)to)[i * step] += ((int *)from)[i * step];
}

static void collectives(void) {
    MPI_Request request;
    MPI_Op sum = MPI_SUM;
    if (step > 1) MPI_Op_create(add, 1, &sum);
    EACH(root, 2) MPI_Bcast(rank == root ? in : out, count, type, root, WORLD);
    CHECK_OUT(count, value(peer, e));
    MPI_Alltoall(in, count, type, out, count, type, WORLD);
    CHECK_OUT(2 * count, value(e / count, rank * count + e % count));
    MPI_Iallgather(in, count, type, out, count, type, WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_OUT(2 * count, value(e / count, e % count));
    MPI_Allreduce(in, out, count, type, sum, WORLD);
    CHECK_OUT(count, value(0, e) + value(1, e));

    MPI_Allreduce_init(MPI_IN_PLACE, out, count, type, sum, WORLD, MPI_INFO_NULL, &request);
    EACH(round, 2) {
        FILL_OUT(count, value(rank, e) + round);
        MPI_Start(&request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        CHECK_OUT(count, value(0, e) + value(1, e) + 2 * round);
    }
    MPI_Request_free(&request);

    FILL_OUT(count, e);
    MPI_Reduce_local(in, out, count, type, sum);
    CHECK_OUT(count, value(rank, e) + e);
    if (step > 1) MPI_Op_free(&sum);
}

static void packing(enum place place) {
    int *packed = allocate(place, count), bytes = count * sizeof(int);
    MPI_Pack(in, count, type, packed, bytes, &(int){0}, WORLD);
    MPI_Unpack(packed, bytes, &(int){0}, out, count, type, WORLD);
    CHECK_OUT(count, value(rank, e));
    MPI_Pack_external("external32", in, count, type, packed, bytes, &(MPI_Aint){0});
    CHECK_ALL(packed, count, (int)__builtin_bswap32(value(rank, i)));
    MPI_Unpack_external("external32", packed, bytes, &(MPI_Aint){0}, out, count, type);
    CHECK_OUT(count, value(rank, e));
    release(place, packed);
}

static void windows(enum place place) {
    MPI_Win window;
    int *exposed = allocate(place, room);
    FILL(exposed, room, UNTOUCHED);
    MPI_Win_create(exposed, room * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(in, count, type, peer, 0, count, type, window);
    MPI_Win_fence(0, window);
    MPI_Get_accumulate(in, count, type, out, count, type, peer, 0, count, type, MPI_SUM, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
    CHECK_OUT(count, value(rank, e));
    CHECK_ALL(exposed, room, SPREAD(count, 2 * value(peer, e)));
    MPI_Barrier(WORLD);

    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, peer, 0, window);
    MPI_Get(out, count, type, peer, 0, count, type, window);
    MPI_Win_flush(peer, window);
    CHECK_OUT(count, 2 * value(rank, e));
    MPI_Fetch_and_op(in, out, MPI_INT, peer, 0, MPI_REPLACE, window);
    MPI_Win_flush(peer, window);
    CHECK_OUT(1, 2 * value(rank, 0));
    MPI_Compare_and_swap(in + step, in, out, MPI_INT, peer, 0, window);
    MPI_Win_unlock(peer, window);
    CHECK_OUT(1, value(rank, 0));
    MPI_Win_free(&window);
    CHECK_ALL(exposed, 1, value(peer, 1));
    release(place, exposed);
}

static void files(void) {
    MPI_File file;
    MPI_Request request;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, "data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, rank * count, in, count, type, MPI_STATUS_IGNORE);
    MPI_File_sync(file), MPI_Barrier(WORLD), MPI_File_sync(file);
    MPI_File_iread_at(file, peer * count, out, count, type, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_OUT(count, value(peer, e));
    /* The file ends half way. */
    MPI_File_read_at_all_begin(file, count, out, 2 * count, type);
    MPI_File_read_at_all_end(file, out, MPI_STATUS_IGNORE);
    CHECK_OUT(count, value(1, e));
    MPI_File_close(&file);
}

static void with(enum place read, enum place written, enum place third) {
    room = 2 * count * step + 1;
    in = allocate(read, room), out = allocate(written, room);
    FILL(in, room, SPREAD(2 * count, value(rank, e)));
    FILL(out, room, UNTOUCHED);
    messages(), collectives(), packing(third), windows(third), files();
    CHECK_ALL(in, room, SPREAD(2 * count, value(rank, e)));
    release(read, in), release(written, out);
}

/* Its argument is the largest count. */
int main(int argc, char **argv) {
    static const enum place trios[][3] = {{DEVICE, DEVICE, DEVICE}, {HOST, DEVICE, HOST},      {DEVICE, HOST, HOST},
                                          {HOST, HOST, DEVICE},     {MANAGED, PINNED, MANAGED}, {PINNED, MANAGED, PINNED}};
    join(MPI_THREAD_SINGLE);
    use_device(rank);
    for (step = 1; step <= 3; step += 2) {
        type = MPI_INT;
        if (step > 1) MPI_Type_create_resized(MPI_INT, 0, step * sizeof(int), &type), MPI_Type_commit(&type);
        const int counts[] = {1, 300, atoi(argv[1]) / step};
        EACH(size, 3) {
            count = counts[size];
            EACH(i, 6) with(trios[i][0], trios[i][1], trios[i][2]);
            /* Only one rank uses its device. */
            with(rank ? DEVICE : HOST, rank ? DEVICE : HOST, rank ? DEVICE : HOST);
        }
        if (step > 1) MPI_Type_free(&type);
    }
    return MPI_Finalize();
}
