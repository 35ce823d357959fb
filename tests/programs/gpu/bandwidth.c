/* Prints the bandwidth between two ranks for buffers of the host, of a device, and of a device that the program
 * copies by hand. Its argument is the most bytes. */
#include "device.h"

static void pass(int *buffer, int *by_hand, int count, int sender) {
    int *message = by_hand ? by_hand : buffer;
    if (rank == sender) {
        if (by_hand) copy(by_hand, buffer, count);
        MPI_Send(message, count, MPI_INT, peer, 0, WORLD);
    } else {
        MPI_Recv(message, count, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
        if (by_hand) copy(buffer, by_hand, count);
    }
}

static double megabytes_per_second(int *buffer, int *by_hand, int count) {
    int rounds = count < 1 << 16 ? 200 : 10;
    EACH(sender, 2) pass(buffer, by_hand, count, sender);
    double start = MPI_Wtime();
    EACH(i, 2 * rounds) pass(buffer, by_hand, count, i % 2);
    return 2e-6 * rounds * count * sizeof(int) / (MPI_Wtime() - start);
}

int main(int argc, char **argv) {
    int most = atol(argv[1]) / sizeof(int);
    join(MPI_THREAD_SINGLE);
    use_device(rank);
    int *pinned = allocate(PINNED, most), *device = allocate(DEVICE, most);
    FILL(pinned, most, i);
    FILL(device, most, i);
    if (rank == 0) printf("%10s %12s %12s %12s\n", "bytes", "host MB/s", "device MB/s", "by hand MB/s");
    for (long count = 2; count <= most; count *= 8) {
        double host = megabytes_per_second(pinned, NULL, count), direct = megabytes_per_second(device, NULL, count);
        double by_hand = megabytes_per_second(device, pinned, count);
        if (rank == 0) printf("%10zu %12.1f %12.1f %12.1f\n", count * sizeof(int), host, direct, by_hand);
    }
    CHECK_ALL(device, most, i);
    return MPI_Finalize();
}
