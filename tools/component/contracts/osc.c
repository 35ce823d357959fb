/* The rules of an osc component, on each flavor of window. pt2pt takes those that it declines. */
#include "contract.h"

enum { INTS = 40000, ROUNDS = 50 };

static const int lengths[] = {1, 2, 100, INTS / 2};

static MPI_Win window;
static const char *flavor;
static int *memory, next, previous;
/* Where each rank's memory starts, which is 0 unless the window is dynamic. */
static MPI_Aint starts[8];

static MPI_Aint at(int peer, int index) { return starts[peer] + index * sizeof(int); }

/* Lets every rank load what the others have put, and the others get what it has stored. */
static void settle(void) {
    MPI_Barrier(WORLD);
    MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, window);
    MPI_Win_sync(window);
    MPI_Win_unlock(rank, window);
    MPI_Barrier(WORLD);
}

static void set_all(int number) {
    settle();
    EACH(i, INTS + 1) memory[i] = number;
    settle();
}

static void open_window(int number) {
    static const char *names[] = {"an allocated window", "a created window", "a dynamic window"};
    MPI_Aint bytes = (INTS + 1) * sizeof(int), start = 0;
    flavor = names[number];
    memory = blank(INTS);
    if (number == 0) MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, WORLD, &memory, &window);
    if (number == 1) MPI_Win_create(memory, bytes, 1, MPI_INFO_NULL, WORLD, &window);
    if (number == 2) {
        MPI_Win_create_dynamic(MPI_INFO_NULL, WORLD, &window);
        MPI_Win_attach(window, memory, bytes);
        MPI_Get_address(memory, &start);
    }
    MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, WORLD);
    next = (rank + 1) % size, previous = (rank + size - 1) % size;
    set_all(UNTOUCHED);
}

static void on_every_flavor(void (*test)(void)) {
    EACH(number, 3) {
        open_window(number);
        test();
        MPI_Win_free(&window);
    }
}

static void transfers_case(void) {
    EACH(i, COUNT(lengths)) {
        int count = lengths[i], *in = blank(count);
        MPI_Win_fence(0, window);
        MPI_Put(filled(rank, count), count, MPI_INT, next, at(next, 3), count, MPI_INT, window);
        MPI_Win_fence(0, window);
        expect_at(flavor, 2, memory[2], UNTOUCHED);
        expect_filled(flavor, memory + 3, previous, count);
        MPI_Get(in, count, MPI_INT, next, at(next, 3), count, MPI_INT, window);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        expect_filled(flavor, in, rank, count);
    }
}

static void datatypes_case(void) {
    EACH(i, COUNT(lengths)) {
        int count = lengths[i], *in = blank(2 * count);
        MPI_Datatype type = every_other(count), same = every_other(count);
        MPI_Win_fence(0, window);
        MPI_Put(filled(rank, count), count, MPI_INT, next, at(next, 0), 1, type, window);
        MPI_Type_free(&type);
        MPI_Win_fence(0, window);
        expect_every_other(flavor, memory, previous, count);
        MPI_Get(in, 1, same, next, at(next, 0), 1, same, window);
        MPI_Type_free(&same);
        MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
        expect_every_other(flavor, in, rank, count);
    }
}

static void accumulates_case(void) {
    enum { COUNT = 300 };
    int *own = filled(rank, COUNT), *old = blank(COUNT);
    MPI_Datatype type = every_other(COUNT);
    set_all(0);
    MPI_Win_lock_all(0, window);
    EACH(round, ROUNDS) MPI_Accumulate(own, COUNT, MPI_INT, 0, at(0, 0), 1, type, MPI_SUM, window);
    MPI_Win_flush(0, window);
    MPI_Barrier(WORLD);
    MPI_Get_accumulate(NULL, 0, MPI_INT, old, COUNT, MPI_INT, 0, at(0, 0), 1, type, MPI_NO_OP, window);
    MPI_Win_unlock_all(window);
    EACH(i, COUNT) {
        int total = 0;
        EACH(peer, size) total += ROUNDS * value(peer, i);
        expect_at(flavor, i, old[i], total);
    }
}

static void order_case(void) {
    int *numbers = filled(rank, ROUNDS), *old = blank(ROUNDS);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
    EACH(i, ROUNDS) {
        if (i % 2) MPI_Fetch_and_op(&numbers[i], &old[i], MPI_INT, next, at(next, 0), MPI_REPLACE, window);
        else MPI_Accumulate(&numbers[i], 1, MPI_INT, next, at(next, 0), 1, MPI_INT, MPI_REPLACE, window);
    }
    MPI_Win_unlock(next, window);
    EACH(i, ROUNDS) if (i % 2) expect_at(flavor, i, old[i], numbers[i - 1]);
}

static void atomics_case(void) {
    int one = 1, tickets = 0, total = size * ROUNDS;
    set_all(0);
    MPI_Win_lock_all(0, window);
    EACH(round, ROUNDS) {
        int ticket, seen = 0, expected, wanted;
        MPI_Fetch_and_op(&one, &ticket, MPI_INT, 0, at(0, 0), MPI_SUM, window);
        do {
            expected = seen, wanted = seen + 1;
            MPI_Compare_and_swap(&wanted, &expected, &seen, MPI_INT, 0, at(0, 1), window);
            MPI_Win_flush(0, window);
        } while (seen != expected);
        tickets += ticket;
    }
    MPI_Win_unlock_all(window);
    settle();
    MPI_Allreduce(MPI_IN_PLACE, &tickets, 1, MPI_INT, MPI_SUM, WORLD);
    expect("the sum of the fetched values", tickets, total * (total - 1) / 2);
    if (rank == 0) EACH(i, 2) expect_at(flavor, i, memory[i], total);
}

static void locks_case(void) {
    set_all(0);
    EACH(round, ROUNDS) {
        int number;
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Get(&number, 1, MPI_INT, 0, at(0, 0), 1, MPI_INT, window);
        MPI_Win_flush(0, window);
        /* Long enough for the others to come, and the first time to fall asleep. */
        usleep(round == 0 ? LONG_ENOUGH_TO_SLEEP_US / 10 : 50);
        number++;
        MPI_Put(&number, 1, MPI_INT, 0, at(0, 0), 1, MPI_INT, window);
        MPI_Win_unlock(0, window);
    }
    settle();
    if (rank == 0) expect("a count that was kept under an exclusive lock", memory[0], size * ROUNDS);
}

static void completion_case(void) {
    enum { COUNT = INTS / 2 };
    int *out = filled(rank, COUNT), *in = blank(COUNT);
    MPI_Request request;
    MPI_Win_lock_all(0, window);
    MPI_Put(out, COUNT, MPI_INT, next, at(next, 0), COUNT, MPI_INT, window);
    MPI_Win_flush_local(next, window);
    EACH(i, COUNT) out[i] = 0;
    MPI_Win_flush(next, window);
    MPI_Barrier(WORLD);
    MPI_Win_sync(window);
    expect_filled(flavor, memory, previous, COUNT);
    MPI_Rget(in, COUNT, MPI_INT, next, at(next, 0), COUNT, MPI_INT, window, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    expect_filled(flavor, in, rank, COUNT);
    MPI_Win_unlock_all(window);
}

static void transfers(void) { on_every_flavor(transfers_case); }
static void datatypes(void) { on_every_flavor(datatypes_case); }
static void accumulates(void) { on_every_flavor(accumulates_case); }
static void order(void) { on_every_flavor(order_case); }
static void atomics(void) { on_every_flavor(atomics_case); }
static void locks(void) { on_every_flavor(locks_case); }
static void completion(void) { on_every_flavor(completion_case); }

static void attachment(void) {
    int number = 1;
    open_window(2);
    MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
    expect_class("an attachment that overlaps", MPI_Win_attach(window, memory + 1, 8), MPI_ERR_RMA_ATTACH);
    expect_class("detaching what is not attached", MPI_Win_detach(window, &number), MPI_ERR_ARG);
    MPI_Win_lock(MPI_LOCK_SHARED, next, 0, window);
    int put = MPI_Put(&number, 1, MPI_INT, next, at(next, INTS + 1), 1, MPI_INT, window);
    int unlock = MPI_Win_unlock(next, window);
    expect_class("a put past the attached memory", put ? put : unlock, MPI_ERR_RMA_RANGE);
    MPI_Win_free(&window);
}

CONTRACT(
    RULE(transfers, 3, "A put or get moves exactly its bytes."),
    RULE(datatypes, 3, "Either side may have gaps, and a datatype is only borrowed for the call."),
    RULE(accumulates, 3, "Accumulates from several ranks are atomic, element by element."),
    RULE(order, 3, "The accumulates of one origin take effect in order."),
    RULE(atomics, 3, "A fetch-and-op or compare-and-swap is atomic, and gives the old value."),
    RULE(locks, 3, "An exclusive lock has one holder, and those that wait for it get it."),
    RULE(completion, 3, "A local flush frees the buffer, and a flush completes at the target."),
    RULE(attachment, 2, "A dynamic window refuses memory that is not attached."))
