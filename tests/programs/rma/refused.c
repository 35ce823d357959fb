/* The last rank gives up one system call, as a container's filter would have it. */
#include "refuse.h"
#include "window.h"

/* Arguments: the call to give up, and the kind of window. */
int main(int argc, char **argv) {
    join(MPI_THREAD_SINGLE);
    if (rank == size - 1) give_up(strcmp(argv[1], "membarrier") ? SYS_process_vm_writev : SYS_membarrier);
    struct window window = open_window(strcmp(argv[2], "user") ? ALLOCATED : USER, 2 * sizeof(int));
    int ones[2] = {1, 1}, *memory = window.memory;
    MPI_Win_fence(0, window.handle);
    for (int target = 0; target < size; target++)
        for (int n = 1; n <= 2; n++) MPI_Accumulate(ones, n, MPI_INT, target, 0, n, MPI_INT, MPI_SUM, window.handle);
    MPI_Win_fence(0, window.handle);
    CHECK(memory[0] == 2 * size && memory[1] == size);
    close_window(&window);
    MPI_Finalize();
}
