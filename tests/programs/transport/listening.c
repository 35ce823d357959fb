/* Usage: listening FILE. Opens every kind of port, and first uses them once FILE exists. */
#include <unistd.h>

#include "message.h"

int main(int argc, char **argv) {
    char port[MPI_MAX_PORT_NAME];
    int theirs = -1;
    MPI_Comm other;
    start();
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        puts("under way"), fflush(stdout);
    }
    while (access(argv[1], F_OK) != 0) nap(20);
    MPI_Bcast(port, sizeof port, MPI_CHAR, 0, WORLD);
    (rank == 0 ? MPI_Comm_accept : MPI_Comm_connect)(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &theirs, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    CHECK_EQUAL(theirs, 1 - rank);
    MPI_Comm_disconnect(&other);
    return MPI_Finalize();
}
