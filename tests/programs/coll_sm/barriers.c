/* Nobody leaves a barrier before all have entered it, also between other collectives. Rank 0 prints the
 * most flags that a rank has watched in one, and the flags of all ranks together. */
#include <stdatomic.h>

#include "counter.h"

enum { BARRIERS = 6 };

int main(int argc, char **argv) {
    int rank, size, unit, flags, most, all;
    atomic_int *entered;
    MPI_Aint bytes;
    MPI_Win window;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Win_allocate_shared(rank == 0 ? sizeof *entered : 0, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &entered, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &entered);
    if (rank == 0) atomic_store(entered, 0);
    MPI_Barrier(MPI_COMM_WORLD);

    struct counter counter = start_counter("coll_sm_barrier_flags");
    for (int round = 1; round <= BARRIERS; round++) {
        int root = size - round, values[100] = {[99] = rank};
        atomic_fetch_add(entered, 1);
        MPI_Barrier(MPI_COMM_WORLD);
        CHECK(atomic_load(entered) >= round * size);
        if (round % 2) continue;
        MPI_Bcast(values, 100, MPI_INT, root, MPI_COMM_WORLD);
        CHECK_EQUAL(values[99], root);
    }
    flags = finish_counter(counter) / BARRIERS;
    MPI_Allreduce(&flags, &most, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(&flags, &all, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) printf("at most %d flags, and %d in all\n", most, all);
    MPI_Win_free(&window);
    return MPI_Finalize();
}
