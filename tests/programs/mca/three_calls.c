/* One broadcast of 12 bytes, one sum, and one message of 20 bytes round a ring. */
#include "check.h"

int main(int argc, char **argv)
{
    int rank, size, numbers[3] = {0}, total;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (rank == size - 1) numbers[2] = 7;
    MPI_Bcast(numbers, 3, MPI_INT, size - 1, MPI_COMM_WORLD);
    CHECK_EQUAL(numbers[2], 7);
    MPI_Allreduce(&numbers[2], &total, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(total, 7 * size);
    int left = (rank + size - 1) % size, out[5] = {[4] = rank}, in[5];
    MPI_Sendrecv(out, 5, MPI_INT, (rank + 1) % size, 0, in, 5, MPI_INT, left, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    CHECK_EQUAL(in[4], left);
    if (rank == 0) printf("%d ranks agree\n", size);
    MPI_Finalize();
    return 0;
}
