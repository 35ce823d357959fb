/* One thread's copy holds up no other thread. */
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "threads.h"

static MPI_Comm comms[2];
static sem_t is_copying, has_echoed;
static char *page;

/* Keeps its thread in the middle of the copy until the other has had its turn. */
static void on_fault(int number) {
    sem_post(&is_copying);
    await(&has_echoed);
    mprotect(page, getpagesize(), PROT_READ);
}

static void *echo_during_the_copy(void *unused) {
    await(&is_copying);
    echo(comms[1], 2);
    sem_post(&has_echoed);
    return unused;
}

static void on_different_communicators(void) {
    char got[256];
    page = mmap(NULL, getpagesize(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, on_fault);
    pthread_t other = fork_thread(echo_during_the_copy, NULL);
    MPI_Sendrecv(page, sizeof got, MPI_CHAR, rank, 1, got, sizeof got, MPI_CHAR, rank, 1, comms[0], MPI_STATUS_IGNORE);
    pthread_join(other, NULL);
    signal(SIGSEGV, SIG_DFL);
}

enum { LONG = 64 * MIB };
static atomic_char *landing;
static atomic_int has_overlapped;

/* A copy may start at either end. */
static int round_at_the_ends(void) { return landing[0] | landing[LONG - 1]; }

static void *echo_within_a_long_message(void *unused) {
    while (!has_overlapped) {
        int has_begun = round_at_the_ends();
        echo(WORLD, 4);
        has_overlapped = has_begun && !landing[LONG / 2] && round_at_the_ends() == has_begun;
    }
    return unused;
}

static void on_one_communicator(void) {
    char *from = malloc(LONG);
    landing = calloc(LONG, 1);
    memset(from, 1, LONG);
    pthread_t other = fork_thread(echo_within_a_long_message, NULL);
    for (char round = 1; !has_overlapped; round = round % 100 + 1) {
        landing[0] = 0;
        landing[LONG - 1] = 0;
        landing[LONG / 2] = 0;
        from[0] = from[LONG - 1] = round;
        MPI_Sendrecv(from, LONG, MPI_CHAR, rank, 3, landing, LONG, MPI_CHAR, rank, 3, WORLD, MPI_STATUS_IGNORE);
    }
    pthread_join(other, NULL);
}

int main(void) {
    start_threaded();
    sem_init(&is_copying, 0, 0), sem_init(&has_echoed, 0, 0);
    for (int i = 0; i < 2; i++) MPI_Comm_dup(WORLD, &comms[i]);
    on_different_communicators();
    on_one_communicator();
    return MPI_Finalize();
}
