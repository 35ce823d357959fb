/* Two ranks send to each other for ever, so that both always have data on its way. */
#include "message.h"

int main(void) {
    start();
    MPI_Barrier(WORLD);
    if (rank == 0) puts("under way"), fflush(stdout);
    for (;; nap(20)) {
        MPI_Message found;
        int is_found = 1;
        MPI_Send(NULL, 0, MPI_BYTE, 1 - rank, 0, WORLD);
        while (is_found) {
            MPI_Improbe(1 - rank, 0, WORLD, &is_found, &found, MPI_STATUS_IGNORE);
            if (is_found) MPI_Mrecv(NULL, 0, MPI_BYTE, &found, MPI_STATUS_IGNORE);
        }
    }
}
