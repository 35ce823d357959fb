/* Updates of one location from all ranks lose nothing, whichever calls they mix. */
#include <stddef.h>

#include "window.h"

enum { MOST_ROUNDS = 300, WIDTH = 40, PAIRS = 43 };

static int rounds = MOST_ROUNDS;

struct pair {
    double value;
    int index;
};

struct padded {
    short value;
    int index;
};

struct cells {
    long counters[WIDTH], ticket, guard, guarded, last[64];
    double real;
    struct pair best[3];
    struct padded pairs[8][PAIRS];
    char odd[1 + sizeof(long)];
};

#define AT(field) (window->starts[0] + offsetof(struct cells, field))

/* Single elements first, so that the first wide update meets processor atomics in flight. */
static void mix_widths(struct window *window) {
    MPI_Win win = window->handle;
    long one = 1, ones[WIDTH], old, sum_of_tickets = 0;
    double half = 0.5;
    for (int i = 0; i < WIDTH; i++) ones[i] = 1;
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < 10; i++) MPI_Accumulate(&one, 1, MPI_LONG, 0, AT(counters), 1, MPI_LONG, MPI_SUM, win);
        MPI_Accumulate(&half, 1, MPI_DOUBLE, 0, AT(real), 1, MPI_DOUBLE, MPI_SUM, win);
        if (round >= rounds / 2) {
            MPI_Accumulate(ones, WIDTH, MPI_LONG, 0, AT(counters), WIDTH, MPI_LONG, MPI_SUM, win);
            MPI_Accumulate(&one, 1, MPI_LONG, 0, AT(odd) + 1, 1, MPI_LONG, MPI_SUM, win);
        }
        MPI_Fetch_and_op(&one, &old, MPI_LONG, 0, AT(ticket), MPI_SUM, win);
        MPI_Win_flush(0, win);
        sum_of_tickets += old;
    }
    MPI_Allreduce(MPI_IN_PLACE, &sum_of_tickets, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(sum_of_tickets, (long)size * rounds * (size * rounds - 1) / 2);
}

static void guard_by_swapping(struct window *window) {
    MPI_Win win = window->handle;
    long vacant = 0, own = rank + 1, holder, value;
    for (int round = 0; round < rounds / 10; round++) {
        do {
            MPI_Compare_and_swap(&own, &vacant, &holder, MPI_LONG, 0, AT(guard), win);
            MPI_Win_flush(0, win);
        } while (holder != vacant);
        MPI_Get(&value, 1, MPI_LONG, 0, AT(guarded), 1, MPI_LONG, win);
        MPI_Win_flush_local(0, win);
        value++;
        MPI_Put(&value, 1, MPI_LONG, 0, AT(guarded), 1, MPI_LONG, win);
        MPI_Win_flush(0, win);
        MPI_Fetch_and_op(&vacant, &holder, MPI_LONG, 0, AT(guard), MPI_REPLACE, win);
        MPI_Win_flush(0, win);
        CHECK_EQUAL(holder, own);
    }
}

static void keep_order(struct window *window) {
    static long values[MOST_ROUNDS], seen[MOST_ROUNDS];
    MPI_Aint at = AT(last) + rank * sizeof(long);
    for (int i = 0; i < rounds; i++) {
        values[i] = i;
        MPI_Accumulate(&values[i], 1, MPI_LONG, 0, at, 1, MPI_LONG, MPI_REPLACE, window->handle);
        MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, &seen[i], 1, MPI_LONG, 0, at, 1, MPI_LONG, MPI_NO_OP, window->handle);
    }
    MPI_Win_flush(0, window->handle);
    for (int i = 0; i < rounds; i++) CHECK_EQUAL(seen[i], i);
}

static void find_maxima(struct window *window) {
    struct pair offers[3] = {{rank + 1, rank}, {size - rank, rank}, {7, rank}}, old;
    MPI_Accumulate(offers, 2, MPI_DOUBLE_INT, 0, AT(best), 2, MPI_DOUBLE_INT, MPI_MAXLOC, window->handle);
    MPI_Fetch_and_op(&offers[2], &old, MPI_DOUBLE_INT, 0, AT(best[2]), MPI_MAXLOC, window->handle);
    MPI_Win_flush(0, window->handle);
}

/* Many updates with no flush between, of pairs that overlap, abut and lie apart. */
static void overlap_pairs(struct window *window) {
    enum { UPDATES = 3000 };
    static struct padded offers[UPDATES][3];
    struct padded seen[PAIRS], wanted[PAIRS] = {0};
    MPI_Aint at = AT(pairs) + rank * sizeof seen;
    for (int i = 0; i < UPDATES; i++) {
        int first = i * i % (PAIRS - 2), count = 1 + i % 3, is_replaced = i < 1500 || i % 5 == 0;
        for (int k = 0; k < count; k++) {
            struct padded *old = &wanted[first + k];
            offers[i][k] = (struct padded){(i * 7 + k) % 1009, i};
            if (is_replaced || offers[i][k].value > old->value) *old = offers[i][k];
        }
        MPI_Accumulate(offers[i], count, MPI_SHORT_INT, 0, at + first * sizeof *seen, count, MPI_SHORT_INT,
                       is_replaced ? MPI_REPLACE : MPI_MAXLOC, window->handle);
    }
    MPI_Get_accumulate(NULL, 0, MPI_DATATYPE_NULL, seen, PAIRS, MPI_SHORT_INT, 0, at, PAIRS, MPI_SHORT_INT, MPI_NO_OP, window->handle);
    MPI_Win_flush(0, window->handle);
    for (int i = 0; i < PAIRS; i++) CHECK(seen[i].value == wanted[i].value && seen[i].index == wanted[i].index);
}

static void check_totals(const struct cells *cells) {
    long odd;
    memcpy(&odd, cells->odd + 1, sizeof odd);
    CHECK_EQUAL(odd, size * rounds / 2);
    for (int i = 0; i < WIDTH; i++) CHECK_EQUAL(cells->counters[i], size * (rounds / 2 + (i ? 0 : 10 * rounds)));
    CHECK(cells->real == 0.5 * size * rounds);
    CHECK_EQUAL(cells->guarded, 2 * size * (rounds / 10));
    CHECK(cells->best[0].value == size && cells->best[0].index == size - 1);
    CHECK(cells->best[1].value == size && cells->best[1].index == 0);
    CHECK(cells->best[2].value == 7 && cells->best[2].index == 0);
}

int main(int argc, char **argv) {
    if (argc > 1) rounds = atoi(argv[1]);
    join(MPI_THREAD_SINGLE);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct window window = open_window(kind, (sizeof(struct cells) + 63) / 64 * 64);
        MPI_Win_lock_all(0, window.handle);
        guard_by_swapping(&window);
        keep_order(&window);
        mix_widths(&window);
        guard_by_swapping(&window);
        find_maxima(&window);
        overlap_pairs(&window);
        MPI_Barrier(MPI_COMM_WORLD);
        MPI_Win_sync(window.handle);
        if (rank == 0) check_totals(window.memory);
        MPI_Win_unlock_all(window.handle);
        close_window(&window);
    }
    MPI_Finalize();
}
