/* Usage: one_side FIFO FIFO. With no helper thread, the rank that is inside MPI copies long messages. */
#include "pipes.h"

enum { SIZE = MIB + 5, ROOM = 2 * MIB, SENDS = 3 };

static void sender_is_away(void) {
    MPI_Request sends[SENDS];
    unsigned char *bytes[SENDS];
    for (int i = 0; i < SENDS; i++) {
        bytes[i] = rank == 0 ? message(SIZE, 1, i) : untouched(SIZE);
        if (rank == 0) MPI_Isend(bytes[i], SIZE, MPI_BYTE, 1, 0, WORLD, &sends[i]);
        if (rank == 1) MPI_Recv(bytes[i], SIZE, MPI_BYTE, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
    }
    if (rank == 0) stay_away(), MPI_Waitall(SENDS, sends, MPI_STATUSES_IGNORE);
    if (rank == 1) release_the_other();
    for (int i = 0; i < SENDS; i++) check_and_free(bytes[i], SIZE, SIZE, 1, i);
}

/* It is too late to cancel a receive that has been filled. */
static void receiver_is_away(void) {
    MPI_Request receive;
    MPI_Status status;
    int is_cancelled;
    unsigned char *bytes = rank == 0 ? message(SIZE, 1, 7) : untouched(ROOM);
    if (rank == 0) {
        stay_away(), MPI_Send(bytes, SIZE, MPI_BYTE, 1, 1, WORLD), release_the_other();
        return free(bytes);
    }
    MPI_Irecv(bytes, ROOM, MPI_BYTE, 0, 1, WORLD, &receive);
    release_the_other(), stay_away();
    MPI_Cancel(&receive), MPI_Wait(&receive, &status), MPI_Test_cancelled(&status, &is_cancelled);
    CHECK(!is_cancelled && bytes_in(&status) == SIZE);
    check_and_free(bytes, SIZE, ROOM, 1, 7);
}

/* Rank 1 posts two receives, and perhaps cancels the first, before rank 0 sends. */
static void matching_keeps_its_order(int first_source, int first_size, int cancels) {
    MPI_Request requests[2];
    int sizes[2] = {first_size, SIZE};
    unsigned char *bytes[2];
    for (int i = 0; i < 2; i++) bytes[i] = rank == 0 ? message(sizes[i], 1, i) : untouched(ROOM);
    if (rank == 0) {
        stay_away();
        requests[0] = MPI_REQUEST_NULL;
        for (int i = cancels; i < 2; i++) MPI_Isend(bytes[i], sizes[i], MPI_BYTE, 1, 2, WORLD, &requests[i]);
        release_the_other();
    } else {
        for (int i = 0; i < 2; i++) MPI_Irecv(bytes[i], ROOM, MPI_BYTE, i ? 0 : first_source, 2, WORLD, &requests[i]);
        if (cancels) MPI_Cancel(&requests[0]), sizes[0] = 0;
        release_the_other(), stay_away();
    }
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < 2; i++) rank == 0 ? free(bytes[i]) : check_and_free(bytes[i], sizes[i], ROOM, 1, i);
}

int main(int argc, char **argv) {
    start_with_pipes(argv);
    receiver_is_away();
    sender_is_away();
    for (int variant = 0; variant < 8; variant++)
        matching_keeps_its_order(variant & 1 ? MPI_ANY_SOURCE : 0, variant & 2 ? 8 : SIZE, variant >> 2);
    receiver_is_away();
    return MPI_Finalize();
}
