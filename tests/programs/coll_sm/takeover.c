/* What is particular to coll/sm: when it maps memory, and that programs cannot tell. */
#include <dirent.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

enum { MANY_CALLS = 100, COUNT = 50000 };

static int rank, size;

static int descriptors(void) {
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

static int segments(void) {
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) count += strstr(line, "memfd:") != NULL;
    fclose(maps);
    return count;
}

/* The calls overlap, so that the mapping comes while earlier and later ones are unfinished. */
static void use(MPI_Comm comm, int calls) {
    static int values[MANY_CALLS];
    MPI_Request requests[MANY_CALLS];
    for (int i = 0; i < calls; i++) {
        values[i] = i + rank;
        if (i % 3) MPI_Iallreduce(MPI_IN_PLACE, &values[i], 1, MPI_INT, MPI_MAX, comm, &requests[i]);
        else MPI_Ibcast(&values[i], 1, MPI_INT, i % size, comm, &requests[i]);
    }
    for (int i = calls - 1; i >= 0; i--) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        CHECK_EQUAL(values[i], i % 3 ? i + size - 1 : i + i % size);
    }
}

/* The job allows three mappings. Rank 1 spends its last on a communicator without rank 0. */
static void memory_is_mapped_late_and_by_all_or_none(void) {
    MPI_Comm first, others, refused;
    MPI_Comm_dup(MPI_COMM_WORLD, &first);
    MPI_Comm_dup(MPI_COMM_WORLD, &refused);
    MPI_Comm_split(MPI_COMM_WORLD, rank > 0, 0, &others);
    int open = descriptors(), mapped = segments();
    use(first, 3);
    CHECK_EQUAL(segments(), mapped);
    use(first, MANY_CALLS);
    CHECK_EQUAL(segments(), mapped + 1);
    for (int i = 0; i < MANY_CALLS; i++) MPI_Barrier(others);
    use(refused, MANY_CALLS);
    CHECK_EQUAL(segments(), mapped + 1 + (rank > 0));
    CHECK_EQUAL(descriptors(), open);
    MPI_Comm_free(&first);
    MPI_Comm_free(&others);
    MPI_Comm_free(&refused);
    CHECK_EQUAL(segments(), mapped);
}

static void sums_have_the_same_bits_in_every_call(void) {
    static double terms[COUNT], sums[COUNT];
    double first;
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < COUNT; i++) terms[i] = rank == 0 ? 1e16 : rank + 0.7;
    MPI_Allreduce(terms, &first, 1, MPI_DOUBLE, MPI_SUM, comm);
    for (int count = 1; count <= COUNT; count += count / 4 + 1) {
        MPI_Allreduce(terms, sums, count, MPI_DOUBLE, MPI_SUM, comm);
        for (int i = 0; i < count; i++) CHECK(sums[i] == first);
    }
    MPI_Comm_free(&comm);
}

static void short_sums_map_nothing_and_keep_their_bits(void) {
    enum { FEW = 100 };
    double terms[FEW], first[FEW], sums[FEW];
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    for (int i = 0; i < FEW; i++) terms[i] = (i % size == rank ? 1e15 : 1.0) / (rank + i + 3) * (rank % 2 ? -1 : 1);
    int mapped = segments();
    MPI_Allreduce(terms, first, FEW, MPI_DOUBLE, MPI_SUM, comm);
    CHECK_EQUAL(segments(), mapped);
    for (int call = 0; call < MANY_CALLS; call++) {
        int root = call % (size + 1);
        if (root == size) MPI_Allreduce(terms, sums, FEW, MPI_DOUBLE, MPI_SUM, comm);
        else MPI_Reduce(terms, sums, FEW, MPI_DOUBLE, MPI_SUM, root, comm);
        if (root == size || root == rank) CHECK(memcmp(sums, first, sizeof sums) == 0);
    }
    CHECK_EQUAL(segments(), mapped + 1);
    MPI_Comm_free(&comm);
}

static void mismatches_are_errors(void) {
    static int values[COUNT];
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(rank == 0 ? MPI_Barrier(MPI_COMM_WORLD) : MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD),
                MPI_ERR_NOT_SAME);
    values[9] = values[10] = rank;
    CHECK_ERROR(MPI_Bcast(values, rank == 0 ? COUNT : 10, MPI_INT, 0, MPI_COMM_WORLD), rank == 0 ? MPI_SUCCESS : MPI_ERR_TRUNCATE);
    CHECK(values[9] == 0 && values[10] == rank);
    use(MPI_COMM_WORLD, MANY_CALLS);
}

/* One rank is late enough for the others to sleep: for its notice, or for room to run further ahead. */
static void sleepers_are_woken(void) {
    for (int late = 0; late < size; late++) {
        if (rank == late) usleep(30000);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == late) usleep(30000);
        for (int i = 0; i < MANY_CALLS; i++) {
            int value = rank == 0 ? i : -1;
            MPI_Bcast(&value, 1, MPI_INT, 0, MPI_COMM_WORLD);
            CHECK_EQUAL(value, i);
        }
    }
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    /* Every pair of ranks connects now, and so maps and opens nothing later. */
    for (int i = 0; i < size * MANY_CALLS; i++)
        MPI_Sendrecv(NULL, 0, MPI_INT, (rank + i) % size, 0, NULL, 0, MPI_INT, (rank + size - i % size) % size, 0,
                     MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    use(MPI_COMM_WORLD, MANY_CALLS);
    memory_is_mapped_late_and_by_all_or_none();
    sums_have_the_same_bits_in_every_call();
    short_sums_map_nothing_and_keep_their_bits();
    sleepers_are_woken();
    mismatches_are_errors();
    MPI_Finalize();
    return 0;
}
