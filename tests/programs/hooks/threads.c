/* Each of three threads plays ping-pong with its like in the other rank. */
#include <mpi.h>
#include <pthread.h>

static void *play(void *argument) {
    int rank, tag = (long)argument, ball = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int stroke = 0; stroke < 200; stroke++) {
        if (stroke % 2 == rank) MPI_Ssend(&ball, 1, MPI_INT, !rank, tag, MPI_COMM_WORLD);
        else MPI_Recv(&ball, 1, MPI_INT, !rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    return NULL;
}

int main(int argc, char **argv) {
    int level;
    pthread_t threads[3];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &level);
    for (long n = 0; n < 3; n++) pthread_create(&threads[n], NULL, play, (void *)n);
    for (int n = 0; n < 3; n++) pthread_join(threads[n], NULL);
    return MPI_Finalize();
}
