/* Ends in the way that the argument names. The lines that its stack must show are marked with that name. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "check.h"

#define ENDING(name) if (!strcmp(ending, name))

static const char *ending;
static int *volatile nowhere;

static void leave_quietly(int signal) {
    _exit(77);
}

__attribute__((noinline)) static int descend(volatile int *above) {
    volatile int own = *above;
    return nowhere ? 0 : descend(&own) + own; /* overflow */
}

__attribute__((noinline)) static void go_wrong(void) {
    if (strstr(ending, "handled")) *nowhere = 1;
    ENDING("store") *nowhere = 2; /* store */
    ENDING("overflow") descend(&(int){0});
    ENDING("assertion") abort(); /* assertion */
    ENDING("rank") MPI_Send(ending, 1, MPI_CHAR, 99, 0, MPI_COMM_WORLD); /* rank */
    ENDING("abort") MPI_Abort(MPI_COMM_WORLD, 9); /* abort */
}

int main(int argc, char **argv) {
    ending = argv[1];
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_STACK, &(struct rlimit){1 << 20, 1 << 20});
    ENDING("handled-before") signal(SIGSEGV, leave_quietly);
    MPI_Init(&argc, &argv);
    ENDING("handled-after") signal(SIGSEGV, leave_quietly);
    go_wrong(); /* store */ /* assertion */ /* rank */ /* abort */
    return MPI_Finalize();
}
