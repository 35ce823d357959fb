/* Over btl/flip, which damages any frame that holds "FRAGILE". With the argument "unchecked" the
 * damage must arrive silently; otherwise it must be an error, and harm no other message. */
#include <string.h>

#include "check.h"

enum { LONGEST = 100000 };

static char out[2 * LONGEST], in[2 * LONGEST];
static int rank, unchecked;

/* Rank 2 sends `size` bytes, `stride` apart, to rank 1. The mark starts at byte `at`, if that is not negative. */
static void transfer(int size, int stride, int at, int is_unexpected) {
    MPI_Datatype type = MPI_CHAR;
    if (stride > 1) {
        MPI_Type_create_resized(MPI_CHAR, 0, stride, &type);
        MPI_Type_commit(&type);
    }
    memset(out, '.', sizeof out);
    memset(in, '.', sizeof in);
    for (int i = 0; at >= 0 && i < 7; i++) out[(at + i) * stride] = "FRAGILE"[i];

    MPI_Request request;
    if (rank == 1 && !is_unexpected) MPI_Irecv(in, size, type, 2, 77, MPI_COMM_WORLD, &request);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 2) CHECK_EQUAL(MPI_Send(out, size, type, 1, 77, MPI_COMM_WORLD), MPI_SUCCESS);
    if (rank == 1) {
        int code;
        if (is_unexpected) {
            MPI_Probe(2, 77, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
            code = MPI_Recv(in, size, type, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else {
            code = MPI_Wait(&request, MPI_STATUS_IGNORE);
        }
        if ((code != MPI_SUCCESS) != (at >= 0 && !unchecked))
            FAIL("%d bytes, %d apart, marked at %d, gave code %d", size, stride, at, code);
        if (code == MPI_SUCCESS) CHECK_EQUAL(memcmp(in, out, sizeof in) != 0, at >= 0);
    }
    if (stride > 1) MPI_Type_free(&type);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    unchecked = strcmp(argv[1], "unchecked") == 0;
    if (strcmp(argv[1], "fatal") != 0) MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int size = 10; size <= LONGEST; size *= 10)
        for (int variant = 0; variant < 4; variant++) {
            int places[] = {0, size - 7, -1};
            for (int i = 0; i < 3; i++) transfer(size, 1 + variant % 2, places[i], variant / 2);
        }
    return MPI_Finalize();
}
