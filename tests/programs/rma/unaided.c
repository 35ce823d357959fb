/* Operations complete while their target makes no MPI call. */
#include <sched.h>

#include "window.h"

enum { RUNS = 64 };

int main(void) {
    int ones[RUNS];
    MPI_Datatype strided;
    join(MPI_THREAD_SINGLE);
    for (int i = 0; i < RUNS; i++) ones[i] = 1;
    MPI_Type_vector(RUNS, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct window window = open_window(kind, 2 * RUNS * sizeof(int));
        if (rank == 0) {
            int *last = (int *)window.memory + 2 * (RUNS - 1);
            while (__atomic_load_n(last, __ATOMIC_ACQUIRE) != size - 1) sched_yield();
        } else {
            MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window.handle);
            MPI_Accumulate(ones, RUNS, MPI_INT, 0, window.starts[0], 1, strided, MPI_SUM, window.handle);
            MPI_Win_unlock(0, window.handle);
        }
        close_window(&window);
    }
    MPI_Type_free(&strided);
    MPI_Finalize();
}
