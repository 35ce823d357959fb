/* Usage: manners FIFO FIFO. When the helper thread starts, and what it leaves alone. */
#include <dirent.h>
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "pipes.h"

enum { COUNT = 100000 };
static int values[COUNT];
static pthread_t main_thread;

/* A number in the helper's status, or -1 if there is no helper. */
static long long of_helper(const char *format) {
    long long value = -1;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; (task = readdir(tasks));) {
        char line[300];
        snprintf(line, sizeof line, "/proc/self/task/%s/status", task->d_name);
        FILE *status = fopen(line, "r");
        if (!status) continue;
        if (fgets(line, sizeof line, status) && strstr(line, "tessera-helper"))
            while (fgets(line, sizeof line, status)) sscanf(line, format, &value);
        fclose(status);
    }
    closedir(tasks);
    return value;
}

static long long wake_ups(void) { return of_helper("voluntary_ctxt_switches: %lld"); }

static void add(void *in, void *inout, int *count, MPI_Datatype *type) {
    CHECK(pthread_equal(pthread_self(), main_thread));
    for (int i = 0; i < *count; i++) ((int *)inout)[i] += ((int *)in)[i];
}

static void blocking_calls_need_none(void) {
    MPI_Win window;
    MPI_Sendrecv_replace(values, COUNT, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < 40; i++) MPI_Allreduce(MPI_IN_PLACE, values, COUNT, MPI_INT, MPI_MAX, WORLD);
    MPI_Win_create(values, sizeof values, 1, MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window), MPI_Win_free(&window);
    nap(50);
    CHECK_EQUAL(wake_ups(), -1);
}

/* The helper delivers the message behind the reduction's own, and so has had the chance to reduce. */
static void users_code_stays_on_its_thread(void) {
    MPI_Op op;
    MPI_Request requests[2];
    int value = 1 + rank, child_status;
    MPI_Op_create(add, 1, &op);
    if (rank == 0) {
        MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, WORLD, &requests[0]);
        MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &requests[1]);
        pid_t child = fork();
        if (child == 0) exit(0);
        CHECK(waitpid(child, &child_status, 0) == child && child_status == 0);
        release_the_other(), stay_away();
        CHECK(of_helper("SigBlk: %llx") >> (SIGUSR2 - 1) & 1);
    } else {
        stay_away();
        MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, WORLD, &requests[0]);
        MPI_Issend(NULL, 0, MPI_INT, 0, 0, WORLD, &requests[1]);
        MPI_Wait(&requests[1], MPI_STATUS_IGNORE);
        release_the_other();
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(value, 3);
    MPI_Op_free(&op);
}

static void nothing_unfinished_means_no_wake_up(void) {
    if (rank == 1) {
        stay_away();
        for (int i = 0; i < 20; i++) MPI_Send(values, 1, MPI_INT, 0, 0, WORLD), nap(40);
        return release_the_other();
    }
    long long before;
    do before = wake_ups(), nap(700);
    while (wake_ups() != before);
    release_the_other(), stay_away();
    CHECK_EQUAL(wake_ups(), before);
    for (int i = 0; i < 20; i++) MPI_Recv(values, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    main_thread = pthread_self();
    start_with_pipes(argv);
    blocking_calls_need_none();
    users_code_stays_on_its_thread();
    nothing_unfinished_means_no_wake_up();
    return MPI_Finalize();
}
