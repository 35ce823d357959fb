/* Usage: chaos KIND SEED FOLDER. One to three ranks are killed by timers while all repeat one kind of
 * operation. The others recover, check all data that came with MPI_SUCCESS, and compare what they
 * have agreed on. */
#include "faults.h"

#include <time.h>

enum { MOST_RANKS = 8, LONGEST = 1 << 16, STEPS = 24, LATEST_DEATH_US = 30000 };

static MPI_Comm team;
static int rank, size, members[MOST_RANKS], round_number, step, seed;
static int outgoing[MOST_RANKS * LONGEST], incoming[MOST_RANKS * LONGEST];
static unsigned history;
static const char *folder;

/* Leaves the operation if a call has failed in one of the ways that a death allows. */
#define TRY(call)                                   \
    do {                                            \
        if (!has_succeeded(call, #call)) return 0;  \
    } while (0)

static int has_succeeded(int code, const char *call) {
    int class = class_of(code), length;
    char text[MPI_MAX_ERROR_STRING];
    if (class == MPI_SUCCESS || class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_REVOKED) return !class;
    MPI_Error_string(code, text, &length);
    FAIL("%s: %s", call, text);
    return 0;
}

static unsigned mix(unsigned a, unsigned b) {
    a = (a ^ b) * 2654435761u + 12345;
    return a ^ a >> 15;
}

/* The same on all ranks. */
static int choice(int salt, int count) { return mix(mix(mix(seed, round_number), step), salt) % count; }

static int some_count(void) {
    static const int counts[] = {1, 1, 2, 2, 40, 40, 700, 700, 5000, LONGEST};
    return counts[choice(1, COUNT(counts))];
}

static int value(int sender, int index) { return members[sender] * 1009 + round_number * 31 + step * 7 + index; }

static void fill(int count) {
    for (int index = 0; index < count; index++) outgoing[index] = value(rank, index), incoming[index] = -1;
}

static void expect(const int *data, int sender, int first, int count) {
    for (int index = 0; index < count; index++) CHECK_EQUAL(data[index], value(sender, first + index));
}

static void expect_sum(int ranks, int first, int count) {
    for (int index = 0; index < count; index++) {
        int sum = 0;
        for (int sender = 0; sender < ranks; sender++) sum += value(sender, first + index);
        CHECK_EQUAL(incoming[index], sum);
    }
}

static int next(void) { return (rank + 1) % size; }
static int previous(void) { return (rank + size - 1) % size; }

/* Whether all have succeeded, and nobody has died. */
static int all_agree(int has_worked) {
    int flag = has_worked | ~(2 << members[rank] | 1), code = class_of(MPIX_Comm_agree(team, &flag));
    CHECK(code == MPI_SUCCESS || code == MPIX_ERR_PROC_FAILED);
    for (int other = 0; code == MPI_SUCCESS && other < size; other++) CHECK(!(flag & 2 << members[other]));
    history = mix(mix(history, flag), code);
    return code == MPI_SUCCESS && flag & 1;
}

/* A failure of one may leave the others pending, which a revocation then ends. */
static int wait_for_all(int count, MPI_Request requests[]) {
    MPI_Status statuses[2 * MOST_RANKS];
    if (MPI_Waitall(count, requests, statuses) == MPI_SUCCESS) return 1;
    MPIX_Comm_revoke(team);
    for (int index = 0; index < count; index++) has_succeeded(MPI_Wait(&requests[index], MPI_STATUS_IGNORE), "MPI_Wait");
    return 0;
}

static int ring(void) {
    int count = some_count();
    fill(count);
    if (choice(2, 2)) {
        TRY(MPI_Sendrecv(outgoing, count, MPI_INT, next(), 1, incoming, count, MPI_INT, previous(), 1, team, MPI_STATUS_IGNORE));
    } else {
        if (rank == 0) TRY(MPI_Ssend(outgoing, count, MPI_INT, next(), 1, team));
        TRY(MPI_Recv(incoming, count, MPI_INT, previous(), 1, team, MPI_STATUS_IGNORE));
        if (rank != 0) TRY(MPI_Send(outgoing, count, MPI_INT, next(), 1, team));
    }
    expect(incoming, previous(), 0, count);
    return 1;
}

static int nonblocking(void) {
    MPI_Request requests[2 * MOST_RANKS];
    int count = some_count(), started = 0, is_fine = 1;
    fill(count);
    for (int other = 0; other < size; other++) {
        is_fine &= !MPI_Irecv(incoming + other * count, count, MPI_INT, other, 1, team, &requests[started++]);
        is_fine &= !MPI_Isend(outgoing, count, MPI_INT, other, 1, team, &requests[started++]);
    }
    if (!wait_for_all(started, requests) || !is_fine) return 0;
    for (int other = 0; other < size; other++) expect(incoming + other * count, other, 0, count);
    return 1;
}

static int wildcards(void) {
    int count = some_count(), root = choice(2, size);
    MPI_Status status;
    MPI_Message message;
    MPI_Request request;
    fill(count);
    if (rank != root) return has_succeeded(MPI_Send(outgoing, count, MPI_INT, root, step, team), "MPI_Send");
    for (int heard = 1; heard < size; heard++) {
        if (heard % 3 == 0) {
            TRY(MPI_Recv(incoming, count, MPI_INT, MPI_ANY_SOURCE, step, team, &status));
        } else if (heard % 3 == 1) {
            TRY(MPI_Mprobe(MPI_ANY_SOURCE, step, team, &message, &status));
            TRY(MPI_Mrecv(incoming, count, MPI_INT, &message, &status));
        } else {
            TRY(MPI_Irecv(incoming, count, MPI_INT, MPI_ANY_SOURCE, step, team, &request));
            int code = MPI_Wait(&request, &status);
            if (class_of(code) == MPIX_ERR_PROC_FAILED_PENDING) {
                MPIX_Comm_revoke(team);
                code = MPI_Wait(&request, &status);
            }
            TRY(code);
        }
        expect(incoming, status.MPI_SOURCE, 0, count);
    }
    return 1;
}

static int persistent(void) {
    MPI_Request requests[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    int count = some_count(), is_partitioned = count % 2 == 0 && choice(2, 2), is_fine;
    fill(count);
    if (is_partitioned) {
        is_fine = !MPI_Psend_init(outgoing, 2, count / 2, MPI_INT, next(), 1, team, MPI_INFO_NULL, &requests[0])
            && !MPI_Precv_init(incoming, 2, count / 2, MPI_INT, previous(), 1, team, MPI_INFO_NULL, &requests[1]);
    } else {
        is_fine = !MPI_Send_init(outgoing, count, MPI_INT, next(), 1, team, &requests[0])
            && !MPI_Recv_init(incoming, count, MPI_INT, previous(), 1, team, &requests[1]);
    }
    if (is_fine) {
        CHECK(!MPI_Startall(2, requests) && (!is_partitioned || !MPI_Pready_range(0, 1, requests[0])));
        is_fine = wait_for_all(2, requests);
    }
    for (int index = 0; index < 2; index++) if (requests[index] != MPI_REQUEST_NULL) MPI_Request_free(&requests[index]);
    if (is_fine) expect(incoming, previous(), 0, count);
    return is_fine;
}

static int collectives(void) {
    int count = some_count(), root = choice(2, size);
    fill(count * size);
    switch (choice(3, 10)) {
    case 0: TRY(MPI_Barrier(team)); break;
    case 1:
        TRY(MPI_Bcast(rank == root ? outgoing : incoming, count, MPI_INT, root, team));
        if (rank != root) expect(incoming, root, 0, count);
        break;
    case 2:
        TRY(MPI_Allreduce(outgoing, incoming, count, MPI_INT, MPI_SUM, team));
        expect_sum(size, 0, count);
        break;
    case 3:
        TRY(MPI_Reduce(outgoing, incoming, count, MPI_INT, MPI_SUM, root, team));
        if (rank == root) expect_sum(size, 0, count);
        break;
    case 4:
        TRY(MPI_Allgather(outgoing, count, MPI_INT, incoming, count, MPI_INT, team));
        for (int other = 0; other < size; other++) expect(incoming + other * count, other, 0, count);
        break;
    case 5:
        TRY(MPI_Alltoall(outgoing, count, MPI_INT, incoming, count, MPI_INT, team));
        for (int other = 0; other < size; other++) expect(incoming + other * count, other, rank * count, count);
        break;
    case 6:
        TRY(MPI_Gather(outgoing, count, MPI_INT, incoming, count, MPI_INT, root, team));
        for (int other = 0; rank == root && other < size; other++) expect(incoming + other * count, other, 0, count);
        break;
    case 7:
        TRY(MPI_Scatter(outgoing, count, MPI_INT, incoming, count, MPI_INT, root, team));
        expect(incoming, root, rank * count, count);
        break;
    case 8:
        TRY(MPI_Scan(outgoing, incoming, count, MPI_INT, MPI_SUM, team));
        expect_sum(rank + 1, 0, count);
        break;
    default:
        TRY(MPI_Reduce_scatter_block(outgoing, incoming, count, MPI_INT, MPI_SUM, team));
        expect_sum(size, rank * count, count);
    }
    return 1;
}

static int started_collectives(void) {
    MPI_Request sum, barrier;
    int count = some_count(), is_persistent = choice(2, 4) == 0, is_fine = 1;
    if (is_persistent) TRY(MPI_Allreduce_init(outgoing, incoming, count, MPI_INT, MPI_SUM, team, MPI_INFO_NULL, &sum));
    for (int start = 0; is_fine && start < 2; start++) {
        fill(count);
        CHECK(!(is_persistent ? MPI_Start(&sum) : MPI_Iallreduce(outgoing, incoming, count, MPI_INT, MPI_SUM, team, &sum)));
        CHECK(!MPI_Ibarrier(team, &barrier));
        is_fine = has_succeeded(MPI_Wait(&sum, MPI_STATUS_IGNORE), "the sum");
        if (is_fine) expect_sum(size, 0, count);
        is_fine &= has_succeeded(MPI_Wait(&barrier, MPI_STATUS_IGNORE), "the barrier");
    }
    if (is_persistent) MPI_Request_free(&sum);
    return is_fine;
}

static int sum_of_ones(MPI_Comm comm) {
    int one = 1, sum;
    TRY(MPI_Allreduce(&one, &sum, 1, MPI_INT, MPI_SUM, comm));
    CHECK_EQUAL(sum, size_of(comm));
    return 1;
}

static int duplicate_later(MPI_Comm *made) {
    MPI_Request request;
    int code = MPI_Comm_idup(team, made, &request);
    if (!code && (code = MPI_Wait(&request, MPI_STATUS_IGNORE))) *made = MPI_COMM_NULL;
    return code;
}

/* Each communicator is used only once all know that all have it. */
static int creation(void) {
    MPI_Comm made = MPI_COMM_NULL, inter = MPI_COMM_NULL, merged = MPI_COMM_NULL;
    MPI_Group group;
    int way = choice(2, 6), is_periodic = 1, code;
    MPI_Comm_group(team, &group);
    switch (way) {
    case 0: code = MPI_Comm_dup(team, &made); break;
    case 1: code = duplicate_later(&made); break;
    case 2: code = MPI_Comm_create_group(team, group, 5, &made); break;
    case 3: code = MPI_Cart_create(team, 1, &size, &is_periodic, 0, &made); break;
    default: code = MPI_Comm_split(team, rank % 2, rank, &made);
    }
    MPI_Group_free(&group);
    int is_fine = all_agree(has_succeeded(code, "creation")) && all_agree(sum_of_ones(made));
    if (is_fine && way >= 4) {
        is_fine = all_agree(has_succeeded(MPI_Intercomm_create(made, 0, team, !(rank % 2), 7, &inter), "joining"))
            && all_agree(has_succeeded(MPI_Barrier(inter), "the barrier across"))
            && all_agree(has_succeeded(MPI_Intercomm_merge(inter, rank % 2, &merged), "merging"))
            && all_agree(sum_of_ones(merged));
    }
    MPI_Comm *all[] = {&made, &inter, &merged};
    for (int index = 0; index < COUNT(all); index++) if (*all[index] != MPI_COMM_NULL) MPI_Comm_free(all[index]);
    return is_fine;
}

static int fence(MPI_Win window, int *memory, int count) {
    TRY(MPI_Win_fence(0, window));
    TRY(MPI_Put(outgoing, count, MPI_INT, next(), 0, count, MPI_INT, window));
    TRY(MPI_Win_fence(MPI_MODE_NOSUCCEED, window));
    expect(memory, previous(), 0, count);
    return 1;
}

static int post_and_start(MPI_Win window, int *memory, int count) {
    MPI_Group all, origin, target;
    int ranks[] = {previous(), next()};
    MPI_Win_get_group(window, &all);
    MPI_Group_incl(all, 1, &ranks[0], &origin);
    MPI_Group_incl(all, 1, &ranks[1], &target);
    CHECK(!MPI_Win_post(origin, 0, window) && !MPI_Win_start(target, 0, window));
    MPI_Group_free(&all), MPI_Group_free(&origin), MPI_Group_free(&target);
    TRY(MPI_Put(outgoing, count, MPI_INT, next(), 0, count, MPI_INT, window));
    TRY(MPI_Win_complete(window));
    TRY(MPI_Win_wait(window));
    expect(memory, previous(), 0, count);
    return 1;
}

/* Two counters differ only while somebody holds the lock. */
static int lock(MPI_Win window, int *memory, int count) {
    static int counters[2];
    int target = choice(3, size);
    (void)memory, (void)count;
    TRY(MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window));
    TRY(MPI_Get(counters, 2, MPI_INT, target, LONGEST, 2, MPI_INT, window));
    TRY(MPI_Win_flush(target, window));
    CHECK_EQUAL(counters[0]++, counters[1]++);
    for (int index = 0; index < 2; index++) {
        TRY(MPI_Put(&counters[index], 1, MPI_INT, target, LONGEST + index, 1, MPI_INT, window));
        TRY(MPI_Win_flush(target, window));
    }
    TRY(MPI_Win_unlock(target, window));
    return 1;
}

static int accumulate(MPI_Win window, int *memory, int count) {
    static int before;
    (void)memory;
    TRY(MPI_Win_lock_all(0, window));
    TRY(MPI_Fetch_and_op(outgoing, &before, MPI_INT, choice(3, size), 0, MPI_BXOR, window));
    TRY(MPI_Accumulate(outgoing, count, MPI_INT, choice(4, size), 0, count, MPI_INT, MPI_BXOR, window));
    TRY(MPI_Win_unlock_all(window));
    return 1;
}

static int with_window(int (*epoch)(MPI_Win, int *, int)) {
    static int own[LONGEST + 2];
    int *memory = own, is_fine;
    MPI_Win window;
    TRY(choice(2, 2) ? MPI_Win_allocate(sizeof own, sizeof(int), MPI_INFO_NULL, team, &memory, &window)
                     : MPI_Win_create(own, sizeof own, sizeof(int), MPI_INFO_NULL, team, &window));
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    memory[LONGEST] = memory[LONGEST + 1] = 0;
    is_fine = has_succeeded(MPI_Win_fence(MPI_MODE_NOSUCCEED, window), "MPI_Win_fence");
    for (int end = step + 8; is_fine && step < end; step++) {
        fill(some_count());
        is_fine = epoch(window, memory, some_count());
    }
    is_fine &= has_succeeded(MPI_Win_free(&window), "MPI_Win_free");
    CHECK(window == MPI_WIN_NULL);
    return is_fine;
}

static int fences(void) { return with_window(fence); }
static int exposures(void) { return with_window(post_and_start); }
static int locks(void) { return with_window(lock); }
static int accumulates(void) { return with_window(accumulate); }

static int use_file(MPI_File file, int count) {
    TRY(MPI_File_write_at_all(file, rank * count * sizeof(int), outgoing, count, MPI_INT, MPI_STATUS_IGNORE));
    TRY(MPI_File_sync(file));
    TRY(MPI_File_read_at_all(file, next() * count * sizeof(int), incoming, count, MPI_INT, MPI_STATUS_IGNORE));
    expect(incoming, next(), 0, count);
    TRY(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
    TRY(MPI_File_write_shared(file, outgoing, 1, MPI_INT, MPI_STATUS_IGNORE));
    TRY(MPI_File_write_ordered(file, outgoing, 1, MPI_INT, MPI_STATUS_IGNORE));
    return 1;
}

static int files(void) {
    char name[4096];
    MPI_File file;
    snprintf(name, sizeof name, "%s/chaos-%d", folder, size);
    fill(some_count());
    TRY(MPI_File_open(team, name, MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file));
    int is_fine = use_file(file, some_count());
    step += 7;
    return has_succeeded(MPI_File_close(&file), "MPI_File_close") && is_fine;
}

static int agreements(void) {
    MPI_Request requests[2];
    int flags[] = {~(1 << members[rank]), step}, is_fine = 1;
    for (int index = 0; index < 2; index++) CHECK(!MPIX_Comm_iagree(team, &flags[index], &requests[index]));
    for (int index = 0; index < 2; index++) {
        int class = class_of(MPI_Wait(&requests[1 - index], MPI_STATUS_IGNORE));
        history = mix(mix(history, flags[1 - index]), class);
        is_fine &= class == MPI_SUCCESS;
    }
    return is_fine && all_agree(1);
}

static const struct {
    const char *name;
    int (*operation)(void);
    /* If not, a rank that has failed must not leave another waiting. */
    int needs_revocation;
} KINDS[] = {
    {"ring", ring, 1},           {"nonblocking", nonblocking, 1}, {"wildcards", wildcards, 1},
    {"persistent", persistent, 1}, {"collectives", collectives, 0}, {"started_collectives", started_collectives, 0},
    {"creation", creation, 0},   {"fences", fences, 0},           {"exposures", exposures, 0},
    {"locks", locks, 0},         {"accumulates", accumulates, 0}, {"files", files, 0},
    {"agreements", agreements, 0}, {"start", collectives, 0},     {"end", collectives, 0},
};

/* Gives the number of victims. */
static int arm_timer_if_victim(int own, int latest_us) {
    int victims = 1 + mix(seed, 11) % 3, first = mix(seed, 12) % MOST_RANKS, stride = 1 + 2 * (mix(seed, 13) % 4);
    for (int victim = 0; victim < victims; victim++) {
        /* With every other seed they die at nearly the same time, and so during each other's recovery. */
        long us = 1 + (seed % 2 ? mix(seed, victim) % latest_us : mix(seed, 14) % latest_us + mix(seed, victim) % 2000);
        struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
        struct itimerspec delay = {.it_value.tv_nsec = us * 1000};
        timer_t timer;
        if (own == (first + victim * stride) % MOST_RANKS)
            CHECK(!timer_create(CLOCK_MONOTONIC, &event, &timer) && !timer_settime(timer, 0, &delay, NULL));
    }
    return victims;
}

static void shrink(void) {
    MPI_Comm old = team;
    MPI_Group group;
    CHECK(!MPIX_Comm_shrink(old, &team));
    if (old != MPI_COMM_WORLD) MPI_Comm_free(&old);
    MPI_Comm_group(team, &group);
    size = world_ranks(group, members), rank = rank_in(team);
    for (int other = 0; other < size; other++) history = mix(history, members[other]);

    /* Where threads are allowed, a duplicate may get another worker. */
    MPI_Comm copy = MPI_COMM_NULL;
    if (all_agree(has_succeeded(MPI_Comm_dup(team, &copy), "MPI_Comm_dup"))) old = team, team = copy, copy = old;
    if (copy != MPI_COMM_NULL) MPI_Comm_free(&copy);
}

int main(int argc, char **argv) {
    int kind = 0, victims = 0, level, own = atoi(getenv("OMPI_COMM_WORLD_RANK"));
    seed = atoi(argv[2]), folder = argv[3];
    while (strcmp(KINDS[kind].name, argv[1])) kind++;
    int dies_at_start = !strcmp(argv[1], "start"), dies_at_end = !strcmp(argv[1], "end");
    if (dies_at_start) victims = arm_timer_if_victim(own, LATEST_DEATH_US);
    MPI_Init_thread(&argc, &argv, mix(seed, 16) % 3 ? MPI_THREAD_SINGLE : MPI_THREAD_MULTIPLE, &level);
    MPI_Comm_set_errhandler(team = MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    shrink();
    if (!dies_at_start && !dies_at_end) victims = arm_timer_if_victim(own, LATEST_DEATH_US);

    for (int is_fine = 0; !is_fine || size > MOST_RANKS - victims; round_number++) {
        for (step = 0, is_fine = 1; is_fine && step < STEPS; step++) is_fine = KINDS[kind].operation();
        if (!is_fine && (KINDS[kind].needs_revocation || mix(seed, 15) % 2)) MPIX_Comm_revoke(team);
        if ((is_fine = all_agree(is_fine))) continue;
        int before = size;
        shrink();
        if (size == before) FAIL("round %d has failed, but none of the %d ranks has died", round_number, size);
    }
    unsigned extremes[] = {history, ~history};
    CHECK(!MPI_Allreduce(MPI_IN_PLACE, extremes, 2, MPI_UNSIGNED, MPI_MAX, team));
    CHECK_EQUAL(extremes[0], ~extremes[1]);
    CHECK_EQUAL(size, MOST_RANKS - victims);
    if (rank == 0) printf("the survivors agree\n"), fflush(stdout);
    if (dies_at_end && all_agree(1) >= 0) arm_timer_if_victim(own, 500);
    CHECK(!MPI_Finalize());
}
