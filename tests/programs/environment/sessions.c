/* Sessions start again after a finalise, ask for more threads later, and live beside the world model. */
#include <string.h>

#include "check.h"

static MPI_Session start(const char *level) {
    char granted[64];
    int length = sizeof granted, found;
    MPI_Info info;
    MPI_Session session;
    MPI_Info_create(&info);
    MPI_Info_set(info, "thread_level", level);
    MPI_Session_init(info, MPI_ERRORS_RETURN, &session);
    MPI_Info_free(&info);
    MPI_Session_get_info(session, &info);
    MPI_Info_get_string(info, "thread_level", &length, granted, &found);
    CHECK(found && strcmp(granted, level) == 0);
    MPI_Info_free(&info);
    return session;
}

static void use(MPI_Session session) {
    int size, one = 1, sum;
    MPI_Group group;
    MPI_Comm comm;
    CHECK_ERROR(MPI_Group_from_session_pset(session, "mpi://nowhere", &group), MPI_ERR_ARG);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_size(comm, &size);
    MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm);
    CHECK(size >= 3 && sum == size);
    MPI_Comm_free(&comm);
}

int main(void) {
    int initialized;
    MPI_Session session = start("MPI_THREAD_SINGLE");
    use(session);
    MPI_Session_finalize(&session);
    CHECK(session == MPI_SESSION_NULL);
    MPI_Initialized(&initialized);
    CHECK(!initialized);

    MPI_Init(NULL, NULL);
    session = start("MPI_THREAD_MULTIPLE");
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Finalize();
    use(session);
    MPI_Session_finalize(&session);

    session = start("MPI_THREAD_FUNNELED");
    use(session);
    return MPI_Session_finalize(&session);
}
