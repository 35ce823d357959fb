/* Rank 0 talks to one rank for long enough to stop polling the rest, and must still hear them. */
#include "message.h"

enum { ROUNDS = 3, POLLS = 20000 };

int main(void) {
    start();
    for (int round = 0; round < ROUNDS; round++) {
        int value = rank + round, sum = 0, found;
        if (rank != 0) {
            MPI_Send(&value, 1, MPI_INT, 0, round, WORLD);
            MPI_Recv(NULL, 0, MPI_BYTE, 0, round, WORLD, MPI_STATUS_IGNORE);
            continue;
        }
        for (int peer = 1; peer < ranks; peer++, sum += value - round)
            MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, round, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(sum, ranks * (ranks - 1) / 2);
        for (int poll = 0; poll < POLLS; poll++) {
            MPI_Iprobe(MPI_ANY_SOURCE, round, WORLD, &found, MPI_STATUS_IGNORE);
            CHECK(!found);
        }
        for (int peer = 1; peer < ranks; peer++) MPI_Send(NULL, 0, MPI_BYTE, peer, round, WORLD);
    }
    return MPI_Finalize();
}
