/* Starts more persistent allreduces than coll/ofi has endpoints, and then one that is not persistent. Rank 0
 * prints how many of each kind libfabric has performed. */
#include "counter.h"

enum { REQUESTS = 10 };

int main(int argc, char **argv) {
    int rank, size, one = 1, sums[REQUESTS + 1];
    MPI_Request requests[REQUESTS];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    struct counter calls = start_counter("coll_ofi_calls");
    for (int i = 0; i < REQUESTS; i++) {
        MPI_Allreduce_init(&one, &sums[i], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, MPI_INFO_NULL, &requests[i]);
        MPI_Start(&requests[i]);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    }
    unsigned long long persistent = finish_counter(calls);
    calls = start_counter("coll_ofi_calls");
    MPI_Allreduce(&one, &sums[REQUESTS], 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    unsigned long long others = finish_counter(calls);
    for (int i = 0; i <= REQUESTS; i++) CHECK_EQUAL(sums[i], size);
    for (int i = 0; i < REQUESTS; i++) MPI_Request_free(&requests[i]);
    if (rank == 0) printf("%llu persistent, %llu other\n", persistent, others);
    return MPI_Finalize();
}
