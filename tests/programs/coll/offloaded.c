/* Usage: offloaded COUNTER. Barriers, bcasts and allreduces of awkward sizes, on communicators of every
 * size and from every root. Rank 0 prints by how much MPI_T's counter has grown. */
#include <string.h>

#include "check.h"

enum { MOST = 3000, UNTOUCHED = -7 };

static const int counts[] = {1, 2, 7, 1000, MOST};

static void bcast(MPI_Comm comm, int rank, int root, int count) {
    int values[MOST + 1];
    for (int i = 0; i <= count; i++) values[i] = rank == root && i < count ? 31 * i + root : UNTOUCHED;
    MPI_Bcast(values, count, MPI_INT, root, comm);
    for (int i = 0; i <= count; i++) CHECK_EQUAL(values[i], i < count ? 31 * i + root : UNTOUCHED);
}

/* Three at once, of which libfabric has no form for the second. */
static void allreduces(MPI_Comm comm, int rank, int size, int count) {
    static double halves[MOST], sums[MOST];
    int pair[2] = {rank % 2, rank};
    short least = 5 - rank;
    MPI_Request requests[3];
    for (int i = 0; i < count; i++) halves[i] = 0.5 * rank + i;
    MPI_Iallreduce(halves, sums, count, MPI_DOUBLE, MPI_SUM, comm, &requests[0]);
    MPI_Iallreduce(MPI_IN_PLACE, pair, 1, MPI_2INT, MPI_MAXLOC, comm, &requests[1]);
    MPI_Iallreduce(MPI_IN_PLACE, &least, 1, MPI_SHORT, MPI_MIN, comm, &requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < count; i++) CHECK(sums[i] == 0.25 * size * (size - 1) + size * i);
    CHECK(pair[0] == 1 && pair[1] == 1);
    CHECK_EQUAL(least, 6 - size);
}

static void barrier_holds_back(MPI_Comm comm, int rank) {
    MPI_Request request;
    int is_done = 0;
    if (rank == 1) MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
    MPI_Ibarrier(comm, &request);
    for (int i = 0; rank == 0 && i < 20 && !is_done; i++) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
    CHECK(!is_done);
    if (rank == 0) MPI_Send(NULL, 0, MPI_INT, 1, 0, comm);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(int argc, char **argv) {
    int rank, ranks, level, index, length;
    unsigned long long calls;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_T_pvar_session_create(&session);
    CHECK_EQUAL(MPI_T_pvar_get_index(argv[1], MPI_T_PVAR_CLASS_COUNTER, &index), MPI_SUCCESS);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &length);
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    for (int size = 2; size <= ranks; size++) {
        MPI_Comm comm;
        MPI_Comm_split(MPI_COMM_WORLD, rank < size ? 0 : MPI_UNDEFINED, rank, &comm);
        if (comm == MPI_COMM_NULL) continue;
        for (size_t i = 0; i < sizeof counts / sizeof *counts; i++) {
            for (int root = 0; root < size; root++) bcast(comm, rank, root, counts[i]);
            allreduces(comm, rank, size, counts[i]);
        }
        barrier_holds_back(comm, rank);
        MPI_Comm_free(&comm);
    }
    MPI_T_pvar_read(session, handle, &calls);
    if (rank == 0) printf("%llu calls\n", calls);
    MPI_T_finalize();
    return MPI_Finalize();
}
