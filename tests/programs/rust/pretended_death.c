/* A stand-in for MPI's fault tolerance extension, to preload. It says that the last rank has died,
 * though that rank goes on. */
#include <mpi.h>

enum { PROC_FAILED = 75, PROC_FAILED_PENDING, REVOKED };

static int is_revoked, has_waited;

static int last_rank(MPI_Comm comm) {
    int size;
    PMPI_Comm_size(comm, &size);
    return size - 1;
}

int MPI_Error_class(int code, int *class) {
    *class = code;
    return MPI_SUCCESS;
}

int MPI_Error_string(int code, char *text, int *length) {
    return PMPI_Error_string(code < PROC_FAILED ? code : MPI_ERR_OTHER, text, length);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status) {
    return has_waited++ ? PMPI_Wait(request, status) : PROC_FAILED_PENDING;
}

int MPI_Allreduce_c(const void *in, void *out, MPI_Count count, MPI_Datatype type, MPI_Op op, MPI_Comm comm) {
    return is_revoked ? REVOKED : PROC_FAILED;
}

int MPIX_Comm_revoke(MPI_Comm comm) {
    is_revoked = 1;
    return MPI_SUCCESS;
}

int MPIX_Comm_agree(MPI_Comm comm, int *flag) {
    return PMPI_Allreduce(MPI_IN_PLACE, flag, 1, MPI_INT, MPI_BAND, comm);
}

int MPIX_Comm_shrink(MPI_Comm comm, MPI_Comm *survivors) {
    int rank;
    PMPI_Comm_rank(comm, &rank);
    return PMPI_Comm_split(comm, rank == last_rank(comm), rank, survivors);
}

int MPIX_Comm_get_failed(MPI_Comm comm, MPI_Group *failed) {
    MPI_Group all;
    int last = last_rank(comm);
    PMPI_Comm_group(comm, &all);
    PMPI_Group_incl(all, 1, &last, failed);
    return PMPI_Group_free(&all);
}

int MPIX_Comm_ack_failed(MPI_Comm comm, int wanted, int *acknowledged) {
    *acknowledged = wanted;
    return wanted == 1 ? MPI_SUCCESS : MPI_ERR_ARG;
}
