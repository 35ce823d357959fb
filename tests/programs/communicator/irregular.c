/* Communicators whose members' keys and context ids follow no pattern. */
#include "check.h"

static int scramble(int rank) {
    return (rank * rank * 7919 + 13) % 1009;
}

/* The members are in the order of their keys, and messages reach them. */
static void check_order(MPI_Comm comm, int key) {
    int rank, size, before;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    MPI_Sendrecv(&key, 1, MPI_INT, (rank + 1) % size, 0, &before, 1, MPI_INT, (rank + size - 1) % size, 0, comm,
                 MPI_STATUS_IGNORE);
    CHECK(rank == 0 ? before >= key : before <= key);
}

int main(int argc, char **argv) {
    int rank, theirs;
    MPI_Comm half, made, across, copy, merged;
    MPI_Group self, group;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int key = scramble(rank);
    MPI_Comm_group(MPI_COMM_SELF, &self);
    for (int i = 0; i < key % 11; i++) MPI_Comm_create_group(MPI_COMM_SELF, self, 0, &made);

    MPI_Comm_split(MPI_COMM_WORLD, 0, key, &copy);
    check_order(copy, key);
    MPI_Comm_group(copy, &group);
    MPI_Comm_create_group(MPI_COMM_WORLD, group, 0, &made);
    check_order(made, key);
    MPI_Comm_create_from_group(group, "irregular", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &made);
    check_order(made, key);

    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, !(rank % 2), 0, &across);
    MPI_Comm_split(across, 0, scramble(rank / 2), &copy);
    MPI_Comm_rank(copy, &key);
    MPI_Sendrecv(&rank, 1, MPI_INT, key, 0, &theirs, 1, MPI_INT, key, 0, copy, MPI_STATUS_IGNORE);
    CHECK_EQUAL(theirs, rank ^ 1);
    MPI_Intercomm_merge(copy, rank % 2, &merged);
    check_order(merged, rank % 2);
    return MPI_Finalize();
}
