/* Usage: absent FIFO FIFO FILE [refused]. Each kind of operation finishes while one rank is outside MPI. */
#include "pipes.h"
#include "refuse.h"

static MPI_Datatype by_stride[3];

static void transfer(int absent, int size, int stride, int source) {
    unsigned char *bytes = rank == 0 ? message(size, stride, size) : untouched(size * stride);
    MPI_Request request;
    if (rank != absent) stay_away();
    if (rank == 0) MPI_Issend(bytes, size, by_stride[stride], 1, 0, WORLD, &request);
    if (rank == 1) MPI_Irecv(bytes, size, by_stride[stride], source, 0, WORLD, &request);
    if (rank == absent) release_the_other();
    finish_without(absent, &request);
    check_and_free(bytes, size, size, stride, size);
}

/* More than the transport holds, while the receiver is away. Then the sender is. */
static void queued_sends(int is_buffered) {
    enum { SENDS = 3000, SIZE = 4000 };
    static MPI_Request requests[SENDS];
    unsigned char *bytes = rank == 0 ? message(SIZE, 1, 5) : untouched(SIZE);
    void *attached;
    int attached_size;
    MPI_Buffer_attach(MPI_BUFFER_AUTOMATIC, 0);
    if (rank == 0) {
        for (int i = 0; i < SENDS; i++)
            (is_buffered ? MPI_Ibsend : MPI_Isend)(bytes, SIZE, MPI_BYTE, 1, i, WORLD, &requests[i]);
        release_the_other();
        stay_away();
        MPI_Waitall(SENDS, requests, MPI_STATUSES_IGNORE);
    } else {
        stay_away();
        for (int i = 0; i < SENDS; i++) MPI_Recv(bytes, SIZE, MPI_BYTE, 0, i, WORLD, MPI_STATUS_IGNORE);
        release_the_other();
    }
    MPI_Buffer_detach(&attached, &attached_size);
    check_and_free(bytes, SIZE, SIZE, 1, 5);
}

static void collectives(int absent) {
    enum { COUNT = 300000 };
    static int values[COUNT];
    MPI_Request request, persistent;
    MPI_Comm duplicate;
    for (int i = 0; i < COUNT; i++) values[i] = rank == absent ? i : 0;
    MPI_Ibcast(values, COUNT, MPI_INT, absent, WORLD, &request), finish_without(absent, &request);
    MPI_Iallreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, WORLD, &request), finish_without(absent, &request);
    MPI_Allreduce_init(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &persistent);
    for (int i = 0; i < 2; i++) MPI_Start(&persistent), finish_without(absent, &persistent);
    for (int i = 0; i < COUNT; i++) CHECK_EQUAL(values[i], 8 * i);
    MPI_Comm_idup(WORLD, &duplicate, &request), finish_without(absent, &request);
    MPI_Ibarrier(duplicate, &request), finish_without(absent, &request);
    MPI_Request_free(&persistent), MPI_Comm_free(&duplicate);
}

static void passive_target(void) {
    enum { COUNT = 100000 };
    static int exposed[COUNT], ones[COUNT], found[COUNT];
    MPI_Win window;
    MPI_Win_create(exposed, sizeof exposed, sizeof(int), MPI_INFO_NULL, WORLD, &window);
    if (rank == 1) {
        for (int i = 0; i < COUNT; i++) ones[i] = 1;
        stay_away();
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Put(ones, COUNT, MPI_INT, 0, 0, COUNT, MPI_INT, window);
        MPI_Win_flush(0, window);
        MPI_Accumulate(ones, COUNT, MPI_INT, 0, 0, COUNT, MPI_INT, MPI_SUM, window);
        MPI_Win_flush(0, window);
        MPI_Get(found, COUNT, MPI_INT, 0, 0, COUNT, MPI_INT, window);
        MPI_Win_unlock(0, window);
        for (int i = 0; i < COUNT; i++) CHECK_EQUAL(found[i], 2);
    }
    release_the_other();
    if (rank == 0) stay_away();
    MPI_Win_free(&window);
}

/* Stays outside MPI until the byte at `offset` is the last of a message. */
static void await_in_file(const char *name, int offset, int size, unsigned seed) {
    unsigned char last = ~byte_at(size - 1, seed);
    for (; last != byte_at(size - 1, seed); nap(1)) {
        int descriptor = open(name, O_RDONLY);
        CHECK(pread(descriptor, &last, 1, offset) >= 0 && close(descriptor) == 0);
    }
}

static void files(const char *name) {
    enum { SIZE = MIB };
    MPI_File file;
    MPI_Request request;
    MPI_Status status;
    unsigned char *bytes = message(SIZE, 1, 3);
    MPI_File_open(WORLD, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    if (rank == 0) release_the_other(), stay_away();
    if (rank == 1) stay_away(), MPI_File_write_shared(file, bytes, 8, MPI_BYTE, &status), release_the_other();

    MPI_File_iwrite_at(file, rank * SIZE, bytes, SIZE, MPI_BYTE, &request);
    await_in_file(name, (1 + rank) * SIZE - 1, SIZE, 3);
    MPI_Wait(&request, &status);
    CHECK_EQUAL(bytes_in(&status), SIZE);

    MPI_File_write_at_all_begin(file, (2 + rank) * SIZE, bytes, SIZE, MPI_BYTE);
    await_in_file(name, (3 + rank) * SIZE - 1, SIZE, 3);
    MPI_File_write_at_all_end(file, bytes, &status);
    CHECK_EQUAL(bytes_in(&status), SIZE);

    /* The first half of a split collective waits for nobody. */
    if (rank == 1) stay_away();
    MPI_File_read_at_all_begin(file, 2 * SIZE, memset(bytes, 0, SIZE), SIZE, MPI_BYTE);
    if (rank == 0) release_the_other();
    MPI_File_read_at_all_end(file, bytes, &status);

    /* Closing waits for a write whose request is gone. */
    MPI_File_iwrite_at(file, (4 + rank) * SIZE, bytes, SIZE, MPI_BYTE, &request);
    MPI_Request_free(&request);
    MPI_File_close(&file);
    int descriptor = open(name, O_RDONLY);
    CHECK_EQUAL(pread(descriptor, memset(bytes, 0, SIZE), SIZE, (4 + rank) * SIZE), SIZE);
    check_and_free(bytes, SIZE, SIZE, 1, 3);
}

int main(int argc, char **argv) {
    if (argc > 4) give_up(SYS_process_vm_readv), give_up(SYS_process_vm_writev);
    start_with_pipes(argv);
    by_stride[1] = MPI_BYTE, by_stride[2] = gapped_byte();
    /* The first of these sets the connection up. */
    for (int size = 4; size <= 16 * MIB; size *= 40)
        for (int absent = 0; absent < 2; absent++) {
            transfer(absent, size, 1, 0);
            transfer(absent, size, 1, MPI_ANY_SOURCE);
            transfer(absent, size, 2, 0);
        }
    for (int either = 0; either < 2; either++) queued_sends(either), collectives(either);
    passive_target();
    files(argv[3]);
    MPI_Type_free(&by_stride[2]);
    return MPI_Finalize();
}
