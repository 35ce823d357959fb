/* Every way to make a communicator gives the right members in the right order. Any number of ranks. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
static int rank, size;

/* Checks that peer `i` of `comm` is world rank `first + i * step`, by its group and by a message. Frees it. */
static void expect(MPI_Comm *comm, int first, int step, int count) {
    int is_inter, peers;
    MPI_Group world, group;
    MPI_Comm_test_inter(*comm, &is_inter);
    (is_inter ? MPI_Comm_remote_group : MPI_Comm_group)(*comm, &group);
    MPI_Comm_group(WORLD, &world);
    MPI_Group_size(group, &peers);
    CHECK_EQUAL(peers, count);
    MPI_Request sends[count];
    for (int i = 0; i < count; i++) MPI_Isend(&rank, 1, MPI_INT, i, 0, *comm, &sends[i]);
    for (int i = 0; i < count; i++) {
        int translated, sent;
        MPI_Group_translate_ranks(group, 1, &i, world, &translated);
        MPI_Recv(&sent, 1, MPI_INT, i, MPI_ANY_TAG, *comm, MPI_STATUS_IGNORE);
        CHECK_EQUAL(translated, first + i * step);
        CHECK_EQUAL(sent, translated);
    }
    MPI_Waitall(count, sends, MPI_STATUSES_IGNORE);
    MPI_Group_free(&group);
    MPI_Group_free(&world);
    MPI_Comm_free(comm);
}

static MPI_Group every_other(int first) {
    MPI_Group world, group;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_range_incl(world, 1, (int[][3]){{first, size - 1, 2}}, &group);
    MPI_Group_free(&world);
    return group;
}

static int half(int parity) { return (size + 1 - parity) / 2; }

static void intra(void) {
    MPI_Comm comm, other;
    MPI_Request requests[2];
    MPI_Group group = every_other(rank % 2);
    /* After this the ranks choose different context ids. */
    for (int i = 0; i < rank; i++) MPI_Comm_dup(MPI_COMM_SELF, &other);

    MPI_Comm_idup(WORLD, &comm, &requests[0]);
    MPI_Comm_idup(WORLD, &other, &requests[1]);
    MPI_Comm_set_errhandler(other, MPI_ERRORS_ARE_FATAL); /* Early, as mpi4py does it. */
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    expect(&other, 0, 1, size);
    expect(&comm, 0, 1, size);
    MPI_Comm_split(WORLD, rank == 0 ? MPI_UNDEFINED : 3, -rank, &comm);
    if (rank == 0) CHECK(comm == MPI_COMM_NULL);
    else expect(&comm, size - 1, -1, size - 1);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &comm);
    expect(&comm, 0, 1, size);
    MPI_Comm_create(WORLD, group, &comm);
    expect(&comm, rank % 2, 2, half(rank % 2));
    MPI_Comm_create_group(WORLD, group, 9, &comm);
    expect(&comm, rank % 2, 2, half(rank % 2));
    MPI_Comm_create_from_group(group, "halves", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    expect(&comm, rank % 2, 2, half(rank % 2));
    MPI_Group_free(&group);
}

static void inter(void) {
    int other = 1 - rank % 2, merged_rank, result;
    MPI_Comm local, across, comm;
    MPI_Group ours = every_other(rank % 2), theirs = every_other(other);
    MPI_Comm_split(WORLD, rank % 2, 0, &local);
    MPI_Intercomm_create(local, 0, WORLD, other, 7, &across);

    MPI_Comm_dup(across, &comm);
    MPI_Comm_compare(across, comm, &result);
    CHECK_EQUAL(result, MPI_CONGRUENT);
    expect(&comm, other, 2, half(other));
    MPI_Comm_split(across, rank / 2, 0, &comm);
    if ((rank ^ 1) < size) expect(&comm, rank ^ 1, 1, 1);
    else CHECK(comm == MPI_COMM_NULL);
    MPI_Intercomm_merge(across, rank % 2 == 0, &comm);
    MPI_Comm_rank(comm, &merged_rank);
    CHECK_EQUAL(merged_rank, rank / 2 + (rank % 2 ? 0 : half(1)));
    MPI_Barrier(comm);
    MPI_Comm_free(&comm);
    MPI_Intercomm_create_from_groups(ours, 0, theirs, 0, "sides", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    expect(&comm, other, 2, half(other));
    expect(&across, other, 2, half(other));
    MPI_Comm_free(&local);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    intra();
    if (size > 1) inter();
    return MPI_Finalize();
}
