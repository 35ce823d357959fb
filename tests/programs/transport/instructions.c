/* Sends of 8 bytes, each with a receive that finds it waiting, for callgrind to count. The ranks
 * take turns through a pipe, so that no call ever waits. */
#include <fcntl.h>
#include <unistd.h>

#include "message.h"

enum { BATCH = 100, BATCHES = 20 };

static double value;

__attribute__((noinline)) void counted_calls(void) {
    for (int i = 0; i < BATCH; i++) {
        if (rank == 0)
            MPI_Send(&value, 1, MPI_DOUBLE, 1, 0, WORLD);
        else
            MPI_Recv(&value, 1, MPI_DOUBLE, 0, 0, WORLD, MPI_STATUS_IGNORE);
    }
}

/* Usage: instructions FIFO FIFO */
int main(int argc, char **argv) {
    char turn = 0;
    start();
    int mine = open(argv[1 + rank], O_RDWR), theirs = open(argv[2 - rank], O_RDWR);
    CHECK(mine >= 0 && theirs >= 0);
    for (int i = 0; i < 2; i++)
        MPI_Sendrecv_replace(&value, 1, MPI_DOUBLE, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1) CHECK(write(theirs, &turn, 1) == 1);
    for (int batch = 0; batch < BATCHES; batch++) {
        CHECK(read(mine, &turn, 1) == 1);
        value = rank == 0 ? batch : -1;
        counted_calls();
        CHECK(value == batch);
        CHECK(write(theirs, &turn, 1) == 1);
    }
    if (rank == 0) printf("%d\n", BATCH * BATCHES);
    return MPI_Finalize();
}
