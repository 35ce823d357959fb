/* A message of more than 4 GiB. The buffers map a few megabytes again and again, so that the test
 * needs little memory; only the last stretch of each has pages of its own. */
#define _GNU_SOURCE
#include <sys/mman.h>
#include <unistd.h>

#include "message.h"

enum { STRETCH = 2 * MIB, STRETCHES = 2049 };

static unsigned char *repeating_buffer(void) {
    int file = memfd_create("stretch", 0), access = PROT_READ | PROT_WRITE;
    CHECK(file >= 0 && ftruncate(file, STRETCH) == 0);
    unsigned char *bytes =
        mmap(NULL, (size_t)STRETCH * STRETCHES, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    CHECK(bytes != MAP_FAILED);
    for (size_t i = 0; i < STRETCHES - 1; i++)
        CHECK(mmap(bytes + i * STRETCH, STRETCH, access, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file, 0) != MAP_FAILED);
    return bytes;
}

int main(void) {
    MPI_Count size = (MPI_Count)STRETCH * STRETCHES, received;
    MPI_Status status;
    unsigned char *bytes = repeating_buffer(), *last = bytes + size - STRETCH;
    unsigned char *body = message(STRETCH, 1, 1), *end = message(STRETCH, 1, 2);
    start();
    if (rank == 0) {
        memcpy(bytes, body, STRETCH);
        memcpy(last, end, STRETCH);
        MPI_Send_c(bytes, size, MPI_BYTE, 1, 0, WORLD);
    } else {
        MPI_Recv_c(bytes, size, MPI_BYTE, 0, 0, WORLD, &status);
        MPI_Get_count_c(&status, MPI_BYTE, &received);
        CHECK_EQUAL(received, size);
        CHECK(memcmp(bytes, body, STRETCH) == 0);
        CHECK(memcmp(last, end, STRETCH) == 0);
    }
    return MPI_Finalize();
}
