/* A long receive gets a message of any size. The next long one comes early, and must not land in that buffer. */
#include <string.h>

#include "../check.h"

enum { LONG = 512 << 10, TAG = 5 };
static char first[LONG], second[LONG], message[LONG];

static void check_all(const char *bytes, int len, char value) {
    for (int i = 0; i < len; i++) CHECK_EQUAL(bytes[i], value);
}

int main(void) {
    int rank, size, is_done;
    MPI_Request request;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int next = (rank + 1) % size, previous = (rank + size - 1) % size;
    for (int len = 8; len <= LONG; len *= 4) {
        memset(message, 1, LONG);
        MPI_Irecv(first, LONG, MPI_CHAR, previous, TAG, MPI_COMM_WORLD, &request);
        MPI_Send(message, len, MPI_CHAR, next, TAG, MPI_COMM_WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_all(first, len, 1);

        memset(first, 0, LONG), memset(second, 0, LONG), memset(message, 2, LONG);
        MPI_Isend(message, LONG, MPI_CHAR, next, TAG, MPI_COMM_WORLD, &request);
        for (int i = 0; i < 20; i++) MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
        MPI_Recv(second, LONG, MPI_CHAR, previous, TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        check_all(first, LONG, 0);
        check_all(second, LONG, 2);
    }
    return MPI_Finalize();
}
