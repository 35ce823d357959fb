/* The cost of passing a cache line between the two ranks of a communicator.
 *
 * A virtual machine's two cores move between physical cores whenever they idle, which changes that
 * cost tenfold. With BENCH_HOP_NS set, the benchmarks keep only the batches that ran at about that
 * cost. */
#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* One-way nanoseconds of a bare cache-line ping-pong: the floor for any message. */
static double hop_ns(MPI_Comm pair) {
    enum { TRIPS = 500 };
    static atomic_long *lines;
    static long turn;
    int rank;
    MPI_Comm_rank(pair, &rank);
    if (!lines) {
        int fd = open("hop.dat", O_RDWR | O_CREAT, 0600);
        if (fd < 0 || ftruncate(fd, 4096) != 0) {
            perror("hop.dat");
            MPI_Abort(pair, 3);
        }
        lines = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        MPI_Barrier(pair);
        if (rank == 0) unlink("hop.dat");
    }
    atomic_long *mine = lines + 64 * rank, *theirs = lines + 64 * (1 - rank);
    double start = 0;
    for (int i = 0; i <= TRIPS; i++) {
        if (i == 1) start = MPI_Wtime();
        turn++;
        if (rank == 0) atomic_store_explicit(mine, turn, memory_order_release);
        for (int spins = 1; atomic_load_explicit(theirs, memory_order_acquire) < turn; spins++)
            if (spins % 100000 == 0) sched_yield();
        if (rank == 1) atomic_store_explicit(mine, turn, memory_order_release);
    }
    double ns = 1e9 * (MPI_Wtime() - start) / TRIPS / 2;
    MPI_Bcast(&ns, 1, MPI_DOUBLE, 0, pair);
    return ns;
}

/* Always true unless there are two ranks. */
static inline int at_wanted_hop(MPI_Comm ranks) {
    const char *wanted = getenv("BENCH_HOP_NS");
    int size;
    MPI_Comm_size(ranks, &size);
    if (!wanted || size != 2) return 1;
    double ratio = hop_ns(ranks) / atof(wanted);
    return ratio > 1 / 1.5 && ratio < 1.5;
}
