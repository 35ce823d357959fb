/* Usage: pretended SIZE RANK FILE. One rank of a job of any size, each on a host of its own. A thread plays
 * the launcher, and btl/mirror the other ranks. It duplicates the world 100 times, and talks to 26
 * neighbours on each duplicate and in two kinds of window. Then it uses FILE, which must exist. It prints
 * the frames and bytes of a duplication, and its peak memory. */
#include <pthread.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "counter.h"

enum { DUPLICATES = 100, NEIGHBOURS = 26, SIDE = 100, PIECES = 8 };

static int size, rank;

/* Speaks PMI-1. Every rank has this one's card, whose pieces have keys that end in their numbers. */
static void *launch(void *connection) {
    static char line[2048], key[64], value[1024], pieces[PIECES][1024];
    int socket = *(int *)connection;
    FILE *requests = fdopen(socket, "r");
    while (fgets(line, sizeof line, requests)) {
        if (sscanf(line, "cmd=put %*s key=%63s value=%1023s", key, value) == 2) {
            strcpy(pieces[atoi(strrchr(key, '-') + 1) % PIECES], value);
            dprintf(socket, "cmd=put_result rc=0\n");
        } else if (strstr(line, "key=PMI_process_mapping")) {
            dprintf(socket, "cmd=get_result rc=0 value=(vector,(0,%d,1))\n", size);
        } else if (sscanf(line, "cmd=get %*s key=%63s", key) == 1 && strstr(line, "cmd=get ")) {
            dprintf(socket, "cmd=get_result rc=0 value=%s\n", pieces[atoi(strrchr(key, '-') + 1) % PIECES]);
        } else {
            static const char *replies[][2] = {
                {"cmd=init", "response_to_init pmi_version=1"}, {"cmd=get_maxes", "maxes vallen_max=1024"},
                {"cmd=get_my_kvsname", "my_kvsname kvsname=job"}, {"cmd=get_appnum", "appnum appnum=0"},
                {"cmd=get_universe_size", "universe_size size=-1"}, {"cmd=barrier_in", "barrier_out"},
            };
            for (size_t i = 0; i < sizeof replies / sizeof *replies; i++)
                if (strstr(line, replies[i][0]) == line) dprintf(socket, "cmd=%s rc=0\n", replies[i][1]);
        }
    }
    return NULL;
}

static void start_launcher(const char *size_text, const char *rank_text) {
    static int sockets[2];
    char descriptor[16];
    pthread_t thread;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    snprintf(descriptor, sizeof descriptor, "%d", sockets[0]);
    setenv("PMI_FD", descriptor, 1);
    setenv("PMI_SIZE", size_text, 1);
    setenv("PMI_RANK", rank_text, 1);
    CHECK(pthread_create(&thread, NULL, launch, &sockets[1]) == 0);
}

static int at_distance(int distance) {
    return ((rank + distance) % size + size) % size;
}

/* As in a cube of ranks. */
static int distance_of(int corner) {
    return corner % 3 - 1 + (corner / 3 % 3 - 1) * SIDE + (corner / 9 - 1) * SIDE * SIDE;
}

static void talk_to_neighbours(MPI_Comm comm) {
    for (int corner = 0; corner <= NEIGHBOURS; corner++) {
        int distance = distance_of(corner), sent = 1000 + corner, got = 0;
        if (distance == 0) continue;
        MPI_Sendrecv(&sent, 1, MPI_INT, at_distance(distance), 0, &got, 1, MPI_INT, at_distance(-distance), 0, comm,
                     MPI_STATUS_IGNORE);
        CHECK_EQUAL(got, sent);
    }
}

/* What a rank puts to the neighbour on one side, it gets from the neighbour on the other. */
static void put_to_neighbours(MPI_Win win, const int *memory) {
    int sent[NEIGHBOURS + 1];
    MPI_Win_lock_all(0, win);
    for (int corner = 0; corner <= NEIGHBOURS; corner++) {
        sent[corner] = 1000 + corner;
        MPI_Put(&sent[corner], 1, MPI_INT, at_distance(distance_of(corner)), corner, 1, MPI_INT, win);
    }
    MPI_Win_unlock_all(win);
    MPI_Win_fence(0, win);
    for (int corner = 0; corner <= NEIGHBOURS; corner++) CHECK_EQUAL(memory[corner], sent[corner]);
}

static void use_windows(void) {
    static int own[NEIGHBOURS + 1];
    int *allocated;
    MPI_Win windows[2];
    MPI_Win_create(own, sizeof own, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &windows[0]);
    MPI_Win_allocate(sizeof own, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &allocated, &windows[1]);
    put_to_neighbours(windows[0], own);
    put_to_neighbours(windows[1], allocated);
    MPI_Win_free(&windows[0]);
}

static void use_file(const char *name) {
    MPI_File file;
    int got = -1;
    CHECK_EQUAL(MPI_File_open(MPI_COMM_WORLD, name, MPI_MODE_RDWR, MPI_INFO_NULL, &file), MPI_SUCCESS);
    CHECK_EQUAL(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL), MPI_SUCCESS);
    MPI_File_write_at(file, rank, &rank, 1, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_read_at(file, rank, &got, 1, MPI_INT, MPI_STATUS_IGNORE);
    CHECK_EQUAL(got, rank);
}

static long peak_kib(void) {
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "VmHWM: %ld", &kib);
    return kib;
}

int main(int argc, char **argv) {
    MPI_Comm duplicates[DUPLICATES];
    MPI_Request request;
    size = atoi(argv[1]), rank = atoi(argv[2]);
    start_launcher(argv[1], argv[2]);
    MPI_Init(&argc, &argv);
    struct counter frames = start_counter("btl_mirror_frames"), bytes = start_counter("btl_mirror_bytes");
    MPI_Comm_dup(MPI_COMM_WORLD, &duplicates[0]);
    printf("%llu frames\n", finish_counter(frames));
    printf("%llu bytes\n", finish_counter(bytes));
    for (int i = 1; i < DUPLICATES; i++) {
        if (i % 2) MPI_Comm_dup(duplicates[i - 1], &duplicates[i]);
        else MPI_Comm_idup(MPI_COMM_WORLD, &duplicates[i], &request), MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    for (int i = 0; i < DUPLICATES; i++) {
        int members;
        MPI_Comm_size(duplicates[i], &members);
        CHECK_EQUAL(members, size);
        talk_to_neighbours(duplicates[i]);
        MPI_Barrier(duplicates[i]);
    }
    use_windows();
    use_file(argv[3]);
    printf("%ld KiB\n", peak_kib());
    /* The ranks of MPI_Finalize do not all do the same, so the mirror cannot play them. */
    fflush(stdout);
    _exit(0);
}
