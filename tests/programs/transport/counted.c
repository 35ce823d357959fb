/* Usage: counted COUNTER... Long and short messages in turn, many at once, which must match in order.
 * Then it prints the counters of MPI_T that have seen at least a twentieth of the bytes. */
#include "message.h"

enum { ROUNDS = 6, COUNT = 8, LONG = 3 * MIB + 5 };

static int size_of(int number) { return number % 2 ? 8 : LONG + number; }

static void exchange(int round) {
    MPI_Request requests[COUNT];
    MPI_Status statuses[COUNT];
    unsigned char *buffers[COUNT];
    for (int i = 0; i < COUNT; i++) {
        buffers[i] = rank == 0 ? message(size_of(i), 1, round + i) : untouched(size_of(i));
        if (rank == 0) MPI_Isend(buffers[i], size_of(i), MPI_BYTE, 1, i, WORLD, &requests[i]);
        if (rank == 1) MPI_Irecv(buffers[i], size_of(i), MPI_BYTE, 0, MPI_ANY_TAG, WORLD, &requests[i]);
    }
    MPI_Waitall(COUNT, requests, statuses);
    for (int i = 0; i < COUNT; i++) {
        if (rank == 1) CHECK_EQUAL(statuses[i].MPI_TAG, i);
        check_and_free(buffers[i], size_of(i), size_of(i), 1, round + i);
    }
}

int main(int argc, char **argv) {
    int level, index, count;
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handles[argc];
    start();
    MPI_T_init_thread(MPI_THREAD_SINGLE, &level);
    MPI_T_pvar_session_create(&session);
    for (int i = 1; i < argc; i++) {
        CHECK_EQUAL(MPI_T_pvar_get_index(argv[i], MPI_T_PVAR_CLASS_COUNTER, &index), MPI_SUCCESS);
        CHECK_EQUAL(MPI_T_pvar_handle_alloc(session, index, NULL, &handles[i], &count), MPI_SUCCESS);
    }
    MPI_T_pvar_start(session, MPI_T_PVAR_ALL_HANDLES);
    for (int round = 0; round < ROUNDS; round++) exchange(round);
    for (int i = 1; i < argc; i++) {
        unsigned long long bytes;
        CHECK_EQUAL(MPI_T_pvar_read(session, handles[i], &bytes), MPI_SUCCESS);
        if (bytes >= ROUNDS * COUNT / 2 * LONG / 20) printf("%s has its share\n", argv[i]);
    }
    MPI_T_finalize();
    return MPI_Finalize();
}
