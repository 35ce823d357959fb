/* What each call of the extension promises. Run it on 4 ranks, with the name of a scenario. */
#include "faults.h"

#include <unistd.h>

static MPI_Comm comm;
static int rank, word;
static char *program;

static int failed_ranks(MPI_Comm of, int ranks[]) {
    MPI_Group failed;
    CHECK(!MPIX_Comm_get_failed(of, &failed));
    return world_ranks(failed, ranks);
}

/* Returns once this rank knows that the victim is dead. */
static void lose(int victim) {
    if (rank == victim) raise(SIGKILL);
    CHECK_ERROR(MPI_Recv(&word, 1, MPI_INT, victim, 99, comm, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
}

static void messages(void) {
    static int large[1 << 18];
    MPI_Request request;
    if (rank == 3) MPI_Send(&rank, 1, MPI_INT, 0, 1, comm);
    lose(3);
    if (rank == 0) CHECK(!MPI_Recv(&word, 1, MPI_INT, 3, 1, comm, MPI_STATUS_IGNORE) && word == 3);
    CHECK_ERROR(MPI_Send(&word, 1, MPI_INT, 3, 0, comm), MPIX_ERR_PROC_FAILED);
    CHECK_ERROR(MPI_Probe(3, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK(!MPI_Isend(large, COUNT(large), MPI_INT, 3, 0, comm, &request));
    CHECK_ERROR(MPI_Wait(&request, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK(!MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % 3, 0, &word, 1, MPI_INT, (rank + 2) % 3, 0, comm, MPI_STATUS_IGNORE));
    CHECK_EQUAL(word, (rank + 2) % 3);
    CHECK_ERROR(MPI_Bcast(&word, 1, MPI_INT, 0, comm), MPIX_ERR_PROC_FAILED);
}

static void wildcards(void) {
    MPI_Request requests[2];
    MPI_Status statuses[2];
    int acknowledged, flag, got[2];
    MPI_Irecv(&got[0], 1, MPI_INT, MPI_ANY_SOURCE, 1, comm, &requests[0]);
    MPI_Irecv(&got[1], 1, MPI_INT, rank, 2, comm, &requests[1]);
    if (rank == 3) raise(SIGKILL);
    CHECK_ERROR(MPI_Wait(&requests[0], MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_ERROR(MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK_ERROR(MPI_Waitany(2, requests, &word, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED_PENDING);
    CHECK(!flag && word == 0);
    CHECK_ERROR(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    CHECK(statuses[0].MPI_ERROR == MPIX_ERR_PROC_FAILED_PENDING && statuses[1].MPI_ERROR == MPI_ERR_PENDING);
    CHECK_ERROR(MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, 3, comm, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);
    CHECK_ERROR(MPI_Iprobe(MPI_ANY_SOURCE, 3, comm, &flag, MPI_STATUS_IGNORE), MPIX_ERR_PROC_FAILED);

    CHECK(!MPIX_Comm_ack_failed(comm, 0, &acknowledged) && acknowledged == 0);
    CHECK(!MPIX_Comm_ack_failed(comm, 4, &acknowledged) && acknowledged == 1);
    CHECK(!MPI_Test(&requests[0], &flag, MPI_STATUS_IGNORE) && !flag);
    for (int tag = 1; tag <= 2; tag++) MPI_Send(&tag, 1, MPI_INT, rank, tag, comm);
    CHECK(!MPI_Waitall(2, requests, statuses) && got[0] == 1 && got[1] == 2);
}

static void agreement(void) {
    int flag = ~(1 << rank), ranks[4];
    MPI_Group group;
    MPI_Comm shrunk;
    MPI_Request request;
    if (rank == 2) raise(SIGKILL);
    CHECK_ERROR(MPIX_Comm_agree(comm, &flag), MPIX_ERR_PROC_FAILED);
    CHECK(flag == ~0xb && failed_ranks(comm, ranks) == 1 && ranks[0] == 2);
    if (rank != 1) MPIX_Comm_failure_ack(comm);
    CHECK_ERROR(MPIX_Comm_agree(comm, &flag), MPIX_ERR_PROC_FAILED);
    MPIX_Comm_failure_ack(comm);
    CHECK(!MPIX_Comm_agree(comm, &flag));
    lose(0);
    CHECK(failed_ranks(comm, ranks) == 2 && ranks[0] == 2 && ranks[1] == 0);
    CHECK(!MPIX_Comm_failure_get_acked(comm, &group) && world_ranks(group, ranks) == 1);
    CHECK(!MPIX_Comm_ishrink(comm, &shrunk, &request) && !MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Comm_group(shrunk, &group);
    CHECK(world_ranks(group, ranks) == 2 && ranks[0] == 1 && ranks[1] == 3);
    CHECK(!MPI_Allreduce(&rank, &word, 1, MPI_INT, MPI_SUM, shrunk) && word == 4);
}

/* Nobody dies, so it needs no tolerance. */
static void revocation(void) {
    static int large[1 << 18];
    MPI_Comm shrunk;
    int flag = 1;
    CHECK(!MPIX_Comm_is_revoked(comm, &flag) && !flag);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) CHECK(!MPIX_Comm_revoke(comm));
    if (rank == 1) CHECK_ERROR(MPI_Recv(&word, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
    if (rank == 2) CHECK_ERROR(MPI_Send(large, COUNT(large), MPI_INT, 0, 0, comm), MPIX_ERR_REVOKED);
    CHECK_ERROR(MPI_Barrier(comm), MPIX_ERR_REVOKED);
    CHECK(!MPIX_Comm_is_revoked(comm, &flag) && flag);
    CHECK_ERROR(MPI_Send(&word, 1, MPI_INT, MPI_PROC_NULL, 0, comm), MPIX_ERR_REVOKED);
    CHECK_ERROR(MPI_Comm_dup(comm, &shrunk), MPIX_ERR_REVOKED);
    CHECK(!MPIX_Comm_agree(comm, &flag) && flag == 1);
    CHECK(!MPIX_Comm_shrink(comm, &shrunk) && size_of(shrunk) == 4 && !MPI_Barrier(shrunk));
    MPIX_Comm_revoke(MPI_COMM_WORLD);
}

/* The ranks that would pass the revocation on have freed the communicator. */
static void absentees(void) {
    if (rank == 1 || rank == 2) MPI_Comm_free(&comm);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0) MPIX_Comm_revoke(comm);
    if (rank == 3) CHECK_ERROR(MPI_Recv(&word, 1, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
}

static void two_groups(void) {
    MPI_Comm half, inter, shrunk;
    int flag = ~(1 << rank), remote_size;
    MPI_Comm_split(comm, rank / 2, 0, &half);
    MPI_Intercomm_create(half, 0, comm, rank < 2 ? 2 : 0, 0, &inter);
    CHECK(!MPIX_Comm_agree(inter, &flag) && flag == (rank < 2 ? ~0xc : ~0x3));
    if (rank == 2) raise(SIGKILL);
    CHECK_ERROR(MPI_Barrier(inter), MPIX_ERR_PROC_FAILED);
    CHECK(!MPIX_Comm_shrink(inter, &shrunk) && !MPI_Comm_remote_size(shrunk, &remote_size));
    CHECK_EQUAL(remote_size, rank < 2 ? 1 : 2);
    CHECK(!MPI_Allreduce(&rank, &word, 1, MPI_INT, MPI_SUM, shrunk) && word == (rank < 2 ? 3 : 1));
}

static void error_range(void) {
    MPI_Info hints;
    MPI_Info_create(&hints);
    MPI_Info_set(hints, "mpi_error_range", "group");
    MPI_Comm_set_info(comm, hints);
    if (rank == 3) MPI_Abort(MPI_COMM_SELF, 7);
    CHECK_ERROR(MPI_Recv(&word, 1, MPI_INT, (rank + 1) % 3, 0, comm, MPI_STATUS_IGNORE), MPIX_ERR_REVOKED);
}

/* Twice a rank dies, the second time the one that was spawned, and a new one takes its slot. */
static void replace(MPI_Comm team, int generation) {
    for (; generation < 2; generation++) {
        MPI_Comm shrunk, inter;
        char *arguments[] = {generation ? "second" : "first", NULL};
        if (rank_in(team) == 3) raise(SIGKILL);
        CHECK_ERROR(MPI_Barrier(team), MPIX_ERR_PROC_FAILED);
        CHECK(!MPIX_Comm_shrink(team, &shrunk));
        CHECK(!MPI_Comm_spawn(program, arguments, 1, MPI_INFO_NULL, 0, shrunk, &inter, MPI_ERRCODES_IGNORE));
        CHECK(!MPI_Intercomm_merge(inter, 0, &team));
    }
    word = rank_in(team);
    CHECK(!MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, team) && word == 6);
}

static void respawn(void) { replace(comm, 0); }

static void deadlock(void) {
    lose(3);
    MPI_Recv(&word, 1, MPI_INT, (rank + 1) % 3, 0, comm, MPI_STATUS_IGNORE);
}

/* The parent of a rank on another host is that host's agent. */
static void lost_host(void) {
    int ranks[4];
    MPI_Barrier(comm);
    if (rank == 3) kill(getppid(), SIGKILL);
    while (rank >= 2) pause();
    lose(2), lose(3);
    CHECK_EQUAL(failed_ranks(comm, ranks), 2);
}

static void extinction(void) { raise(SIGKILL); }

static void attribute(void) {
    int *value, flag;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &value, &flag);
    if (rank == 0 && flag) printf("tolerance is %d\n", *value);
}

int main(int argc, char **argv) {
#define SCENARIO(name) {#name, name}
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {
        SCENARIO(messages),   SCENARIO(wildcards),   SCENARIO(agreement), SCENARIO(revocation), SCENARIO(absentees),
        SCENARIO(two_groups), SCENARIO(error_range), SCENARIO(respawn),   SCENARIO(deadlock),   SCENARIO(lost_host),
        SCENARIO(extinction), SCENARIO(attribute),
    };
    MPI_Comm parent;
    MPI_Init(&argc, &argv);
    program = argv[0], rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) {
        MPI_Comm_set_errhandler(parent, MPI_ERRORS_RETURN);
        CHECK(!MPI_Intercomm_merge(parent, 1, &comm));
        replace(comm, strcmp(argv[1], "first") ? 2 : 1);
    } else {
        int index = 0;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
        while (strcmp(scenarios[index].name, argv[1])) index++;
        scenarios[index].run();
    }
    CHECK(!MPI_Finalize());
    printf("finished\n");
}
