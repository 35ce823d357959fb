/* The library follows the program in loading the driver, and never leads. It needs the stand-in. */
#include "device.h"

static int is_loaded(const char *name) {
    char line[4096];
    int found = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps)) found |= strstr(line, name) != NULL;
    fclose(maps);
    return found;
}

static void exchange(int *sent, int *received) {
    MPI_Request request;
    MPI_Irecv(received, 1, MPI_INT, peer, 0, WORLD, &request);
    MPI_Send(sent, 1, MPI_INT, peer, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

int main(void) {
    int received;
    join(MPI_THREAD_SINGLE);
    EACH(i, 5) {
        void *other = dlopen("libresolv.so.2", RTLD_NOW);
        exchange(&rank, &received);
        CHECK(is_loaded("libresolv"));
        dlclose(other);
        CHECK(!is_loaded("libresolv"));
        if (i % 2) exchange(&rank, &received);
    }
    CHECK(!is_loaded("libcuda") && !is_loaded("mca_accelerator"));

    CHECK(!DRIVER(stand_in_is_started)());
    exchange(&rank, &received);
    CHECK(is_loaded("mca_accelerator_cuda") && !DRIVER(stand_in_is_started)());

    use_device(0);
    int *pair = allocate(DEVICE, 2);
    FILL(pair, 2, rank);
    exchange(pair, pair + 1);
    CHECK_ALL(pair, 2, i ? peer : rank);
    return MPI_Finalize();
}
