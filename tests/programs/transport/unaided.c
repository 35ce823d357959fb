/* Small sends reach their receiver while the sender stays outside MPI: a burst of nonblocking ones,
 * which a transport may gather, and a synchronous one, whose data goes with its envelope. */
#include <signal.h>
#include <unistd.h>

#include "message.h"

enum { COUNT = 100 };

int main(void) {
    MPI_Request requests[COUNT];
    int values[COUNT], sender = getpid(), signal;
    sigset_t all_received;
    sigemptyset(&all_received);
    sigaddset(&all_received, SIGUSR1);
    sigprocmask(SIG_BLOCK, &all_received, NULL);
    start();
    MPI_Sendrecv_replace(&sender, 1, MPI_INT, 1 - rank, 0, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++) {
        values[i] = rank == 0 ? i : -1;
        if (rank == 0) (i == COUNT / 2 ? MPI_Issend : MPI_Isend)(&values[i], 1, MPI_INT, 1, 1, WORLD, &requests[i]);
        if (rank == 1) MPI_Recv(&values[i], 1, MPI_INT, 0, 1, WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(values[i], i);
    }
    if (rank == 1) CHECK(kill(sender, SIGUSR1) == 0);
    if (rank == 0) {
        sigwait(&all_received, &signal);
        MPI_Waitall(COUNT, requests, MPI_STATUSES_IGNORE);
    }
    return MPI_Finalize();
}
