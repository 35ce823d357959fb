/* Eight threads block on different communicators while a ninth works; then all work at once. Two ranks. */
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "check.h"

enum { BLOCKED = 8 };
static MPI_Comm comms[BLOCKED];
static int rank, peer;

static void work(MPI_Comm comm, int rounds) {
    for (int round = 0; round < rounds; round++) {
        int in, out = round + rank, sum;
        MPI_Sendrecv(&out, 1, MPI_INT, peer, 1, &in, 1, MPI_INT, peer, 1, comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(in, round + peer);
        MPI_Allreduce(&out, &sum, 1, MPI_INT, MPI_SUM, comm);
        CHECK_EQUAL(sum, 2 * round + 1);
    }
}

static void *blocked(void *argument) {
    int index = (intptr_t)argument, value, is_main;
    MPI_Is_thread_main(&is_main);
    CHECK(!is_main);
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, comms[index], MPI_STATUS_IGNORE);
    CHECK_EQUAL(value, index);
    for (int round = 0; round < 10; round++) {
        MPI_Comm copy;
        MPI_Comm_dup(comms[index], &copy);
        work(copy, 10);
        MPI_Comm_free(&copy);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int provided;
    pthread_t threads[BLOCKED];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    peer = 1 - rank;
    for (int i = 0; i < BLOCKED; i++) MPI_Comm_dup(MPI_COMM_WORLD, &comms[i]);
    for (intptr_t i = 0; i < BLOCKED; i++) pthread_create(&threads[i], NULL, blocked, (void *)i);
    work(MPI_COMM_WORLD, 200);
    usleep(100000); /* By now the blocked threads sleep. */
    work(MPI_COMM_WORLD, 200);
    usleep(100000);
    /* Half are woken by this process, and half by the other. */
    for (int i = 0; i < BLOCKED; i++) MPI_Send(&i, 1, MPI_INT, i % 2 ? rank : peer, 0, comms[i]);
    for (int i = 0; i < BLOCKED; i++) pthread_join(threads[i], NULL);
    return MPI_Finalize();
}
