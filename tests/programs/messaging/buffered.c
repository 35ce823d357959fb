/* Buffered sends use the nearest buffer, respect its size, and are delivered by the end. Two ranks. */
#include <string.h>

#include "check.h"

enum { SIZE = 4 << 20 };
static char message[SIZE], space[SIZE + MPI_BSEND_OVERHEAD];

static int send_filled(char fill, MPI_Comm comm) {
    memset(message, fill, SIZE);
    return MPI_Bsend(message, SIZE, MPI_CHAR, 1, 0, comm);
}

static void expect(char fill, MPI_Comm comm) {
    MPI_Recv(message, SIZE, MPI_CHAR, 0, 0, comm, MPI_STATUS_IGNORE);
    CHECK(message[0] == fill && message[SIZE - 1] == fill);
}

int main(int argc, char **argv) {
    int rank, size, flag;
    void *detached;
    MPI_Comm own;
    MPI_Request flush;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_dup(MPI_COMM_WORLD, &own);
    if (rank == 0) {
        CHECK_ERROR(send_filled('-', MPI_COMM_WORLD), MPI_ERR_BUFFER);
        MPI_Buffer_attach(space, sizeof space);
        MPI_Comm_attach_buffer(own, MPI_BUFFER_AUTOMATIC, 0);
        CHECK_ERROR(send_filled('a', MPI_COMM_WORLD), MPI_SUCCESS);
        CHECK_ERROR(send_filled('-', MPI_COMM_WORLD), MPI_ERR_BUFFER);
        CHECK_ERROR(send_filled('b', own), MPI_SUCCESS);
        CHECK_ERROR(send_filled('c', own), MPI_SUCCESS);
        MPI_Comm_iflush_buffer(own, &flush);
        MPI_Test(&flush, &flag, MPI_STATUS_IGNORE);
        CHECK(!flag);
        MPI_Barrier(own);
        MPI_Wait(&flush, MPI_STATUS_IGNORE);
        MPI_Comm_detach_buffer(own, &detached, &size);
        CHECK(detached == MPI_BUFFER_AUTOMATIC);
        MPI_Buffer_flush();
        CHECK_ERROR(send_filled('d', MPI_COMM_WORLD), MPI_SUCCESS);
    } else {
        MPI_Barrier(own);
        expect('b', own);
        expect('c', own);
        expect('a', MPI_COMM_WORLD);
        expect('d', MPI_COMM_WORLD);
    }
    MPI_Comm_free(&own);
    return MPI_Finalize();
}
