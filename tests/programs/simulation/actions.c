/* Makes every call that a time-independent trace can hold. It builds with SimGrid's smpicc too. */
#include <mpi.h>
#include <unistd.h>

enum { RANKS = 4, BLOCK = 20000 };

int main(int argc, char **argv)
{
    static double out[RANKS * BLOCK], in[RANKS * BLOCK];
    int rank, counts[RANKS], same[RANKS], starts[RANKS];
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Request requests[2];
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(world, &rank);
    int next = (rank + 1) % RANKS, previous = (rank + RANKS - 1) % RANKS;
    for (int i = 0; i < RANKS; i++)
        counts[i] = 1000 * (i + 1), same[i] = 1000 * (rank + 1), starts[i] = i * BLOCK;

    usleep(1000 * rank);
    if (rank == 0) MPI_Send(out, BLOCK, MPI_DOUBLE, 3, 7, world);
    if (rank == 3) MPI_Recv(in, BLOCK, MPI_DOUBLE, MPI_ANY_SOURCE, MPI_ANY_TAG, world, MPI_STATUS_IGNORE);
    MPI_Irecv(in, BLOCK, MPI_INT, previous, 1, world, &requests[0]);
    MPI_Isend(out, BLOCK, MPI_INT, next, 1, world, &requests[1]);
    MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Sendrecv(out, 100, MPI_INT, next, 2, in, 100, MPI_INT, previous, 2, world, MPI_STATUS_IGNORE);

    MPI_Barrier(world);
    MPI_Bcast(in, BLOCK, MPI_FLOAT, 1, world);
    MPI_Reduce(out, in, BLOCK, MPI_DOUBLE, MPI_SUM, 2, world);
    MPI_Allreduce(out, in, BLOCK, MPI_DOUBLE, MPI_SUM, world);
    MPI_Scan(out, in, BLOCK, MPI_DOUBLE, MPI_SUM, world);
    MPI_Exscan(out, in, BLOCK, MPI_DOUBLE, MPI_SUM, world);
    MPI_Reduce_scatter(out, in, counts, MPI_DOUBLE, MPI_SUM, world);
    MPI_Gather(out, BLOCK, MPI_INT, in, rank == 3 ? BLOCK : 0, MPI_INT, 3, world);
    MPI_Scatter(out, BLOCK, MPI_INT, in, BLOCK, MPI_INT, 0, world);
    MPI_Allgather(out, BLOCK, MPI_SHORT, in, BLOCK, MPI_SHORT, world);
    MPI_Alltoall(out, BLOCK, MPI_CHAR, in, BLOCK, MPI_CHAR, world);
    MPI_Gatherv(out, counts[rank], MPI_INT, in, counts, starts, MPI_INT, 1, world);
    MPI_Scatterv(out, counts, starts, MPI_INT, in, counts[rank], MPI_INT, 2, world);
    MPI_Allgatherv(out, counts[rank], MPI_INT, in, counts, starts, MPI_INT, world);
    MPI_Alltoallv(out, counts, starts, MPI_INT, in, same, starts, MPI_INT, world);
    return MPI_Finalize();
}
