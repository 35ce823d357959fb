/* Each of two ranks holds the lock that the other wants. */
#include "window.h"

int main(void) {
    join(MPI_THREAD_SINGLE);
    struct window window = open_window(ALLOCATED, 64);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, window.handle);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 1 - rank, 0, window.handle);
    MPI_Finalize();
}
