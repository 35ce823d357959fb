/* usage: memory PEERS
 *
 * Each rank sends to the next PEERS ranks and receives from as many. Rank 1 then prints the KiB of
 * private and shared memory that it has touched. */
#include "check.h"

enum { BLOCK = 1024 };

static long touched_kib(void) {
    char line[256];
    long total = 0, kib;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    CHECK(file);
    while (fgets(line, sizeof line, file))
        if (sscanf(line, "Anonymous: %ld", &kib) == 1 || sscanf(line, "Pss_Shmem: %ld", &kib) == 1) total += kib;
    fclose(file);
    return total;
}

int main(int argc, char **argv) {
    static int out[BLOCK / sizeof(int)], in[BLOCK / sizeof(int)];
    int rank, ranks;
    CHECK(argc == 2);
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    out[0] = rank;
    for (int distance = 1; distance <= atoi(argv[1]); distance++) {
        int to = (rank + distance) % ranks, from = (rank + ranks - distance) % ranks;
        MPI_Sendrecv(out, BLOCK, MPI_BYTE, to, 0, in, BLOCK, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        CHECK_EQUAL(in[0], from);
    }
    if (rank == 1) printf("%ld\n", touched_kib());
    /* A page counts for more once a rank that shares it has exited. */
    MPI_Bcast(out, 1, MPI_INT, 1, MPI_COMM_WORLD);
    return MPI_Finalize();
}
