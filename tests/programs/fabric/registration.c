/* Usage: registration [counted]. What a cache of registered memory could get wrong, on two ranks.
 * With "counted" it must be linked with -rdynamic, and checks how often verbs registers a buffer. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "check.h"

enum { COUNT = 3 << 16, BYTES = COUNT * sizeof(int), AT_ONCE = 3 };

static int rank, registrations;
static const char *watched;

void *ibv_reg_mr_iova2(void *domain, char *address, size_t length, uint64_t iova, unsigned access) {
    void *(*real)(void *, char *, size_t, uint64_t, unsigned) =
        dlsym(dlopen("libibverbs.so.1", RTLD_LAZY | RTLD_NOLOAD), "ibv_reg_mr_iova2");
    registrations += watched && address < watched + BYTES && address + length > watched;
    return real(domain, address, length, iova, access);
}

void *ibv_reg_mr(void *domain, char *address, size_t length, int access) {
    return ibv_reg_mr_iova2(domain, address, length, (uintptr_t)address, access);
}

static void fill(int *values, int seed) {
    for (int i = 0; i < COUNT; i++) values[i] = seed + i;
}

static void check(const int *values, int seed) {
    for (int i = 0; i < COUNT; i++) CHECK_EQUAL(values[i], seed + i);
}

/* Rank 0 has several sends of the buffer under way at once. */
static void pass(int *values, int seed) {
    MPI_Request requests[AT_ONCE];
    fill(values, rank == 0 ? seed : -1);
    for (int i = 0; i < AT_ONCE; i++) {
        if (rank == 0) MPI_Isend(values, COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD, &requests[i]);
        if (rank == 1) MPI_Recv(values, COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0) MPI_Waitall(AT_ONCE, requests, MPI_STATUSES_IGNORE);
    check(values, seed);
}

static void a_buffer_is_registered_once(int is_counted) {
    int *values = malloc(BYTES);
    watched = (char *)values;
    for (int round = 0; round < 3; round++) pass(values, round);
    if (is_counted) CHECK_EQUAL(registrations, 1);
    watched = NULL;
    free(values);
}

/* Each kind of memory comes back at the same address with other pages. */
static void no_registration_outlives_its_memory(void) {
    for (int round = 0; round < 2; round++) {
        int *values = mmap(NULL, BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        pass(values, 10 + round);
        munmap(values, BYTES);
    }
    for (int round = 0; round < 2; round++) {
        int *values;
        MPI_Alloc_mem(40 << 20, MPI_INFO_NULL, &values);
        pass(values, 20 + round);
        MPI_Free_mem(values);
    }
}

/* Two windows lie in a buffer that has been sent, and is sent again while they exist. */
static void windows_share_memory_with_messages(void) {
    enum { HALF = COUNT / 2 };
    int *values = malloc(BYTES), *got = malloc(BYTES), pairs[2][2] = {{1 << 30, 4}, {1 << 30, 5}}, five = 5;
    MPI_Win windows[2];
    MPI_Datatype apart;
    MPI_Type_vector(2, 1, 3, MPI_INT, &apart);
    MPI_Type_commit(&apart);
    pass(values, 0);
    for (int i = 0; i < 2; i++)
        MPI_Win_create(values + i * HALF, BYTES / 2, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &windows[i]);
    pass(values, 30);
    for (int i = 0; i < 2; i++) {
        const int *own = values + i * HALF, first = 30 + i * HALF;
        MPI_Win_fence(0, windows[i]);
        MPI_Get(got, HALF, MPI_INT, !rank, 0, HALF, MPI_INT, windows[i]);
        MPI_Win_fence(0, windows[i]);
        CHECK(memcmp(got, own, BYTES / 2) == 0);
        MPI_Win_fence(0, windows[i]);
        MPI_Accumulate(&five, 1, MPI_INT, !rank, 0, 1, MPI_INT, MPI_SUM, windows[i]);
        MPI_Accumulate(pairs[0], 2, MPI_INT, !rank, 1, 1, apart, MPI_REPLACE, windows[i]);
        MPI_Accumulate(pairs, 2, MPI_2INT, !rank, 8, 2, MPI_2INT, MPI_MAXLOC, windows[i]);
        MPI_Win_fence(0, windows[i]);
        CHECK(own[0] == first + 5 && own[1] == 1 << 30 && own[2] == first + 2 && own[4] == 4);
        CHECK(memcmp(own + 8, pairs, sizeof pairs) == 0);
    }
    for (int i = 0; i < 2; i++) MPI_Win_free(&windows[i]);
    MPI_Type_free(&apart);
    free(values);
    free(got);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    a_buffer_is_registered_once(argc > 1);
    no_registration_outlives_its_memory();
    windows_share_memory_with_messages();
    return MPI_Finalize();
}
