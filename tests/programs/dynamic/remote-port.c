/* Rank 1 connects to rank 0 as if from another host: the port's local name is made unusable. */
#include <string.h>

#include "check.h"

int main(int argc, char **argv) {
    int rank, theirs = -1;
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm other;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name("service", MPI_INFO_NULL, port);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
        MPI_Unpublish_name("service", MPI_INFO_NULL, port);
    } else {
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Lookup_name("service", MPI_INFO_NULL, port);
        char *network_address = strchr(port, '/');
        CHECK(network_address != NULL);
        network_address[-1] = 'x';
        MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other);
    }
    MPI_Sendrecv(&rank, 1, MPI_INT, 0, 0, &theirs, 1, MPI_INT, 0, 0, other, MPI_STATUS_IGNORE);
    CHECK_EQUAL(theirs, 1 - rank);
    MPI_Comm_disconnect(&other);
    MPI_Finalize();
    return 0;
}
