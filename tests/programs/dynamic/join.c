/* Two jobs of one join over a socket, which then still carries the program's own bytes. */
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

int main(int argc, char **argv) {
    int ends[2], theirs, status;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    int side = fork() == 0;

    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_join(ends[side], &other);
    CHECK(write(ends[side], &side, sizeof side) == sizeof side);
    CHECK(read(ends[side], &theirs, sizeof theirs) == sizeof theirs);
    CHECK_EQUAL(theirs, !side);
    theirs = -1;
    MPI_Sendrecv(&side, 1, MPI_INT, 0, 0, &theirs, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    CHECK_EQUAL(theirs, !side);
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
    if (!side) CHECK(wait(&status) > 0 && status == 0);
    return 0;
}
