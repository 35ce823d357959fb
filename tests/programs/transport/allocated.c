/* Long messages in memory from MPI_Alloc_mem, which the other rank maps. The argument says whether it should. */
#define _GNU_SOURCE
#include <sys/mman.h>

#include "counter.h"
#include "message.h"

/* A segment of this size goes as soon as it is freed. */
enum { LARGE = 40 * MIB, LONG = MIB + 13, TRIPS = 4 };

static unsigned seed;

static unsigned char *allocate(size_t size) {
    unsigned char *bytes;
    MPI_Alloc_mem(size, MPI_INFO_NULL, &bytes);
    return bytes;
}

static void pass_back_and_forth(unsigned char *bytes, size_t size, int trips) {
    for (int turn = 0; turn < 2 * trips; turn++, seed++)
        if (rank == turn % 2) {
            for (size_t i = 0; i < size; i++) bytes[i] = byte_at(i, seed);
            MPI_Send(bytes, size, MPI_BYTE, 1 - rank, 0, WORLD);
        } else {
            MPI_Recv(bytes, size, MPI_BYTE, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
            for (size_t i = 0; i < size; i++) CHECK_EQUAL(bytes[i], byte_at(i, seed));
        }
}

static unsigned long long bytes_mapped_for(unsigned char *bytes, size_t size, int trips) {
    struct counter counter = start_counter("btl_sm_bytes_copied_by_mapping");
    pass_back_and_forth(bytes, size, trips);
    unsigned long long count = finish_counter(counter);
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_UNSIGNED_LONG_LONG, MPI_SUM, WORLD);
    return count;
}

static long shared_resident_kib(void) {
    char line[256];
    long kib = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status)) sscanf(line, "RssShmem: %ld", &kib);
    fclose(status);
    return kib;
}

int main(int argc, char **argv) {
    start();
    int maps = argc > 1 && !strcmp(argv[1], "true");

    /* Each has a segment of its own, often at the address of the last, and there are more than a list holds. */
    for (int round = 0; round < 40; round++) {
        unsigned char *bytes = allocate(LARGE), *last = bytes + LARGE - LONG / 4;
        pass_back_and_forth(last, LONG / 4, 1);
        CHECK_EQUAL(bytes_mapped_for(last, LONG / 4, 1), maps ? LONG / 4 * 2 : 0);
        MPI_Free_mem(bytes);
    }

    unsigned char *bytes = allocate(LARGE);
    pass_back_and_forth(bytes, LARGE, 1);
    MPI_Free_mem(bytes);
    MPI_Barrier(WORLD);
    CHECK(shared_resident_kib() < LARGE / 8 / KIB);

    /* Other memory at the same address is not mistaken for it. */
    CHECK(mmap(bytes, LONG, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == bytes);
    CHECK_EQUAL(bytes_mapped_for(bytes, LONG, TRIPS), 0);

    /* Only one side has such memory. */
    bytes = rank == 0 ? allocate(LONG) : untouched(LONG);
    pass_back_and_forth(bytes, LONG, TRIPS);
    return MPI_Finalize();
}
