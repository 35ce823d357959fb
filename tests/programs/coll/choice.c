/* Prints the number of the algorithm that coll/tuned ran for an allreduce of each count given. */
#include "check.h"

static int last_algorithm(void) {
    MPI_T_pvar_session session;
    MPI_T_pvar_handle handle;
    int index, count, number;
    CHECK_EQUAL(MPI_T_pvar_get_index("coll_tuned_last_allreduce", MPI_T_PVAR_CLASS_STATE, &index), MPI_SUCCESS);
    MPI_T_pvar_session_create(&session);
    MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count);
    CHECK_EQUAL(MPI_T_pvar_read(session, handle, &number), MPI_SUCCESS);
    MPI_T_pvar_session_free(&session);
    return number;
}

int main(int argc, char **argv) {
    int rank, provided;
    MPI_Init(&argc, &argv);
    MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int i = 1; i < argc; i++) {
        int count = atoi(argv[i]), *values = calloc(count, sizeof(int));
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        if (rank == 0) printf("%d: %d\n", count, last_algorithm());
        free(values);
    }
    MPI_T_finalize();
    return MPI_Finalize();
}
