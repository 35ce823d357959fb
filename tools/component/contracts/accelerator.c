/* The rules of an accelerator component. Its memory comes from MPI_Alloc_mem. */
#include "contract.h"

/* More than several pinned pieces. */
enum { LONG = 900000 };

static void copy(const int *from, int *to, int count) {
    int position = 0;
    MPI_Pack(from, count, MPI_INT, to, count * sizeof(int), &position, MPI_COMM_SELF);
}

/* A copy on the device, with the guard. */
static int *uploaded(const int *host, int count) {
    MPI_Info info;
    int *device;
    MPI_Info_create(&info);
    MPI_Info_set(info, "tessera_memory", "device");
    MPI_Alloc_mem((count + 1) * sizeof(int), info, &device);
    MPI_Info_free(&info);
    copy(host, device, count + 1);
    return device;
}

/* It frees the buffer on the device. */
static int *downloaded(int *device, int count) {
    int *host = blank(count);
    host[count] = 0;
    copy(device, host, count + 1);
    MPI_Free_mem(device);
    return host;
}

static void copying(void) {
    for (int count = 1; count <= LONG; count *= 30)
        expect_filled("a copy there and back", downloaded(uploaded(filled(1, count), count), count), 1, count);
}

static void interior(void) {
    enum { ALL = 1000, START = 333, PART = 77 };
    int *device = uploaded(blank(ALL), ALL), *part = blank(PART);
    copy(filled(1, PART), device + START, PART);
    copy(device + START, part, PART);
    expect_filled("a part", part, 1, PART);
    int *all = downloaded(device, ALL);
    EACH(i, ALL) expect_at("the whole", i, all[i], i >= START && i < START + PART ? value(1, i - START) : UNTOUCHED);
}

static void rows(void) {
    for (int count = 2; count < 50000; count *= 20) {
        int *device = uploaded(blank(2 * count), 2 * count), *packed = blank(count), bytes = count * sizeof(int);
        MPI_Unpack(filled(1, count), bytes, &(int){0}, device, 1, every_other(count), WORLD);
        MPI_Pack(device, 1, every_other(count), packed, bytes, &(int){0}, WORLD);
        expect_filled("packed rows", packed, 1, count);
        expect_every_other("unpacked rows", downloaded(device, 2 * count), 1, count);
    }
}

static void host_memory(void) {
    static int in_data[2];
    int on_stack[2] = {value(1, 0), value(1, 1)}, *on_heap = blank(2);
    MPI_Free_mem(uploaded(on_stack, 1));
    copy(on_stack, in_data, 2);
    copy(in_data, on_heap, 2);
    expect_filled("the host's memory", on_heap, 1, 2);
}

static void exchange(MPI_Comm communicator) {
    int peer = 1 - rank, *sent = uploaded(filled(rank, LONG), LONG), *received = uploaded(blank(LONG), LONG);
    MPI_Sendrecv(sent, LONG, MPI_INT, peer, 0, received, LONG, MPI_INT, peer, 0, communicator, MPI_STATUS_IGNORE);
    expect_filled("a message", downloaded(received, LONG), peer, LONG);
    MPI_Free_mem(sent);
}

static void overlap(void) { exchange(WORLD); }
static void threads(void) { in_threads(exchange); }

CONTRACT(
    RULE(copying, 1, "What is copied to the device comes back, and nothing after it is written."),
    RULE(interior, 1, "An address inside an allocation is the device's too."),
    RULE(rows, 1, "A copy touches its rows, and nothing between them."),
    RULE(host_memory, 1, "Any other address is the host's."),
    RULE(overlap, 2, "Several copies may be under way, and each has finished when its task has."),
    RULE(threads, 2, "Any thread may call it, and several at once."))
