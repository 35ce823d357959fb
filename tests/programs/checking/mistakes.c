/* Makes the mistake that the argument names. The lines that a finding must show are marked with that name. */
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE
#define MISTAKE(name) if (!strcmp(mistake, name))

static const char *mistake;
static int rank, other, data[8], more[8];
static MPI_Request request, second;

static void messages(void) {
    MISTAKE("types") for (int round = 0; round < 3; round++) {
        if (rank == 0) MPI_Send(data, 2, MPI_INT, 1, 0, WORLD); /* types */
        else MPI_Recv(data, 2, MPI_FLOAT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE); /* types */
    }
    MISTAKE("fields") {
        MPI_Datatype type, fields[2] = {MPI_INT, rank ? MPI_FLOAT : MPI_UNSIGNED};
        MPI_Message message;
        MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){0, 12}, fields, &type);
        MPI_Type_commit(&type);
        if (rank == 0) MPI_Ssend(data, 2, type, 1, 0, WORLD); /* fields */
        if (rank == 1) MPI_Mprobe(0, 0, WORLD, &message, IGNORE);
        if (rank == 1) MPI_Mrecv(data, 2, type, &message, IGNORE); /* fields */
        MPI_Type_free(&type);
    }
    MISTAKE("truncated") {
        if (rank == 0) MPI_Send(data, 4, MPI_INT, 1, 0, WORLD); /* truncated */
        else MPI_Recv(data, 2, MPI_INT, 0, 0, WORLD, IGNORE); /* truncated */
    }
    MISTAKE("returned") {
        MPI_Message message;
        MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
        if (rank == 0) MPI_Send(data, 4, MPI_INT, 1, 0, WORLD); /* returned */
        if (rank == 1) MPI_Mprobe(0, 0, WORLD, &message, IGNORE);
        if (rank == 1) MPI_Mrecv(data, 2, MPI_INT, &message, IGNORE); /* returned */
    }
    MISTAKE("bytes") MPI_Bcast(data, rank ? 4 : 1, rank ? MPI_BYTE : MPI_INT, 0, WORLD); /* bytes */
    MISTAKE("unreceived") if (rank == 0) MPI_Send(data, 1, MPI_INT, 1, 7, WORLD); /* unreceived */
    MISTAKE("ready") {
        if (rank == 0) MPI_Rsend(data, 1, MPI_INT, 1, 0, WORLD); /* ready */
        else MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* ready */
    }
    MISTAKE("exchange") {
        MPI_Send(data, 1, MPI_INT, other, 0, WORLD); /* exchange */
        MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE);
    }
    MISTAKE("crossing") {
        if (rank == 1) MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* crossing */
        MPI_Bcast(data, 1, MPI_INT, 0, WORLD); /* crossing */
        if (rank == 0) MPI_Send(data, 1, MPI_INT, 1, 0, WORLD);
    }
    /* A file, of which MPI knows nothing, makes the race go well. */
    MISTAKE("wildcard") {
        if (rank == 2) while (!fopen("taken", "r")) continue;
        if (rank > 0) MPI_Send(data, 1, MPI_INT, 0, 0, WORLD); /* wildcard */
        if (rank > 0) return;
        MPI_Recv(data, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, IGNORE); /* wildcard */
        CHECK(fopen("taken", "w"));
        MPI_Recv(data, 1, MPI_INT, 2, 0, WORLD, IGNORE); /* wildcard */
    }
}

static void collectives(void) {
    MISTAKE("operations") MPI_Allreduce(data, more, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, WORLD); /* operations */
    MISTAKE("roots") MPI_Bcast(data, 1, MPI_INT, rank, WORLD); /* roots */
    MISTAKE("order") {
        if (rank == 0) MPI_Bcast(data, 1, MPI_INT, 0, WORLD); /* order */
        else MPI_Reduce(data, more, 1, MPI_INT, MPI_SUM, 0, WORLD); /* order */
    }
    MISTAKE("skipped") if (rank == 0) MPI_Bcast(data, 1, MPI_INT, 0, WORLD); /* skipped */
    MISTAKE("blocks") MPI_Gatherv(data, 1, MPI_INT, more, (int[]){1, 2}, (int[]){0, 1}, MPI_INT, 0, WORLD); /* blocks */
    MISTAKE("across") {
        MPI_Comm inter;
        MPI_Intercomm_create(MPI_COMM_SELF, 0, WORLD, other, 0, &inter);
        MPI_Allgather(data, 1, rank ? MPI_INT : MPI_FLOAT, more, 1, MPI_INT, inter); /* across */
        MPI_Comm_free(&inter);
    }
}

static void buffers(void) {
    MISTAKE("sent") {
        MPI_Isend(data, 8, MPI_INT, other, 0, WORLD, &request); /* sent */
        data[7] = 9;
        MPI_Recv(more, 8, MPI_INT, other, 0, WORLD, IGNORE);
        MPI_Wait(&request, IGNORE); /* sent */
    }
    MISTAKE("received") {
        MPI_Recv_init(data, 8, MPI_INT, other, 0, WORLD, &request); /* received */
        MPI_Start(&request);
        data[0] = 9;
        MPI_Send(&rank, 1, MPI_INT, other, 0, WORLD);
        MPI_Wait(&request, IGNORE); /* received */
        CHECK_EQUAL(data[0], other);
        MPI_Request_free(&request);
    }
    MISTAKE("reduced") {
        MPI_Iallreduce(data, more, 8, MPI_INT, MPI_SUM, WORLD, &request); /* reduced */
        more[3] = 0;
        MPI_Wait(&request, IGNORE); /* reduced */
    }
    MISTAKE("overlap") {
        MPI_Irecv(data, 4, MPI_INT, other, 0, WORLD, &request); /* overlap */
        MPI_Irecv(data + 3, 4, MPI_INT, other, 0, WORLD, &second); /* overlap */
        for (int round = 0; round < 2; round++) MPI_Send(more, 4, MPI_INT, other, 0, WORLD);
        MPI_Waitall(2, (MPI_Request[]){request, second}, MPI_STATUSES_IGNORE);
    }
    MISTAKE("unmapped") {
        int *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        MPI_Isend(page, 1, MPI_INT, rank, 0, WORLD, &request); /* unmapped */
        MPI_Recv(data, 1, MPI_INT, rank, 0, WORLD, IGNORE);
        munmap(page, 4096);
        MPI_Wait(&request, IGNORE); /* unmapped */
    }
}

static void life_cycles(void) {
    MISTAKE("overwritten") {
        MPI_Isend(data, 1, MPI_INT, other, 0, WORLD, &request); /* overwritten */
        MPI_Irecv(more, 1, MPI_INT, other, 0, WORLD, &request);
        MPI_Wait(&request, IGNORE);
    }
    MISTAKE("freed-receive") {
        MPI_Irecv(data, 1, MPI_INT, other, 0, WORLD, &request); /* freed-receive */
        MPI_Request_free(&request); /* freed-receive */
        MPI_Ssend(&(int){42}, 1, MPI_INT, other, 0, WORLD);
        MPI_Barrier(WORLD);
        CHECK_EQUAL(data[0], 42);
    }
    MISTAKE("freed-send") {
        if (rank == 1) return (void)MPI_Recv(data, 1, MPI_INT, 0, 0, WORLD, IGNORE);
        MPI_Isend(data, 1, MPI_INT, 1, 0, WORLD, &request); /* freed-send */
        MPI_Request_free(&request); /* freed-send */
    }
    MISTAKE("leak") for (int round = 0; round < 3; round++) MPI_Comm_dup(WORLD, &(MPI_Comm){0}); /* leak */
    MISTAKE("sessions") {
        MPI_Session session;
        MPI_Group own, world;
        MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_RETURN, &session); /* sessions */
        MPI_Group_from_session_pset(session, "mpi://WORLD", &own);
        MPI_Comm_group(WORLD, &world);
        MPI_Group_compare(own, world, data); /* sessions */
        MPI_Group_free(&own), MPI_Group_free(&world), MPI_Session_finalize(&session);
    }
}

static void one_sided(MPI_Win win, int *memory) {
    MISTAKE("puts") {
        MPI_Win_fence(0, win);
        MPI_Put(data, 2, MPI_INT, 0, rank, 2, MPI_INT, win); /* puts */
        MPI_Win_fence(0, win);
    }
    MISTAKE("unflushed") {
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, other, 0, win);
        MPI_Put(data, 1, MPI_INT, other, 0, 1, MPI_INT, win); /* unflushed */
        MPI_Win_flush_local(other, win);
        MPI_Get(more, 1, MPI_INT, other, 0, 1, MPI_INT, win); /* unflushed */
        MPI_Win_unlock(other, win);
    }
    MISTAKE("shared-locks") {
        MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
        if (rank == 0) MPI_Get(data, 1, MPI_INT, 0, 0, 1, MPI_INT, win); /* shared-locks */
        else MPI_Accumulate(data, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win); /* shared-locks */
        MPI_Win_unlock(0, win);
    }
    MISTAKE("own-window") {
        MPI_Win_fence(0, win);
        if (rank == 0) MPI_Put(data, 1, MPI_INT, 1, 0, 1, MPI_INT, win); /* own-window */
        else MPI_Get(memory, 1, MPI_INT, 0, 4, 1, MPI_INT, win); /* own-window */
        MPI_Win_fence(0, win);
    }
    MISTAKE("put-types") {
        MPI_Win_fence(0, win);
        MPI_Put(data, 1, MPI_INT, other, 0, 1, MPI_FLOAT, win); /* put-types */
        MPI_Win_fence(0, win);
    }
    MISTAKE("origin") {
        MPI_Win_lock_all(0, win);
        MPI_Put(data, 1, MPI_INT, other, 0, 1, MPI_INT, win); /* origin */
        data[0]++;
        MPI_Win_unlock_all(win); /* origin */
    }
    MISTAKE("nested") {
        MPI_Win_fence(0, win); /* nested */
        MPI_Win_lock(MPI_LOCK_SHARED, other, 0, win);
        MPI_Get(data, 1, MPI_INT, other, 0, 1, MPI_INT, win); /* nested */
        MPI_Win_unlock(other, win);
        MPI_Win_fence(0, win); /* nested */
    }
}

static void *ask_rank(void *unused) {
    MPI_Comm_rank(WORLD, data); /* thread */
    return unused;
}

int main(int argc, char **argv) {
    int *memory, level;
    MPI_Win win;
    pthread_t thread;
    mistake = argv[1];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level); /* thread */
    MPI_Comm_rank(WORLD, &rank);
    other = !rank;
    MPI_Win_allocate(sizeof data, sizeof(int), MPI_INFO_NULL, WORLD, &memory, &win);
    one_sided(win, memory);
    MPI_Win_free(&win);
    messages();
    collectives();
    buffers();
    life_cycles();
    MISTAKE("thread") pthread_create(&thread, NULL, ask_rank, NULL), pthread_join(thread, NULL);
    return MPI_Finalize();
}
