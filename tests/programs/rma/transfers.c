/* Every transfer, with every pairing of layouts, at sizes on both sides of each protocol switch. */
#include "window.h"

enum layout { DENSE, SHIFTED, STRIDED, BACKWARDS, SCATTERED, LAYOUTS };
enum { MOST = 70001, ROOM = 3 * MOST + 3 };

/* Where value `i` of `n` lies, in ints. */
static int position(enum layout layout, int i, int n) {
    switch (layout) {
    case DENSE: return i;
    case SHIFTED: return i + 2;
    case STRIDED: return 2 * i;
    case BACKWARDS: return n - 1 - i;
    default: return 3 * i + ((long)i * i / 7) % 3;
    }
}

static MPI_Datatype make_type(enum layout layout, int n, int *count) {
    static int positions[MOST];
    MPI_Datatype type;
    *count = layout == DENSE || layout == STRIDED ? n : 1;
    for (int i = 0; i < n; i++) positions[i] = position(layout, i, n);
    if (layout == DENSE) return MPI_INT;
    if (layout == STRIDED) MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    else MPI_Type_create_indexed_block(n, 1, positions, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

/* Values are `base + scale * i`, and the gaps between them -1. */
static void lay_out(int *memory, enum layout layout, int n, int base, int scale) {
    memset(memory, 0xff, (3 * n + 3) * sizeof(int));
    for (int i = 0; i < n; i++) memory[position(layout, i, n)] = base + scale * i;
}

static void expect(const int *memory, enum layout layout, int n, int base, int scale) {
    static int wanted[ROOM];
    lay_out(wanted, layout, n, base, scale);
    for (int i = 0; i < 3 * n + 3; i++) CHECK_EQUAL(memory[i], wanted[i]);
}

static void run(struct window *window, enum layout ours, enum layout theirs, int n) {
    static int out[ROOM], in[ROOM];
    int next = (rank + 1) % size, previous = (rank + size - 1) % size, count, their_count;
    MPI_Datatype type = make_type(ours, n, &count), their_type = make_type(theirs, n, &their_count);
    MPI_Win win = window->handle;
    MPI_Aint start = window->starts[next];

    lay_out(window->memory, theirs, n, 0, 0);
    lay_out(out, ours, n, rank, 1);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(out, count, type, next, start, their_count, their_type, win);
    MPI_Win_fence(0, win);
    expect(window->memory, theirs, n, previous, 1);

    lay_out(in, ours, n, 0, 0);
    MPI_Get(in, count, type, next, start, their_count, their_type, win);
    MPI_Win_fence(0, win);
    expect(in, ours, n, rank, 1);

    MPI_Accumulate(out, count, type, next, start, their_count, their_type, MPI_SUM, win);
    MPI_Get_accumulate(out, count, type, in, count, type, next, start, their_count, their_type, MPI_SUM, win);
    /* Unfinished operations outlive their datatypes. */
    if (ours != DENSE) MPI_Type_free(&type);
    if (theirs != DENSE) MPI_Type_free(&their_type);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    expect(in, ours, n, 2 * rank, 2);
    expect(window->memory, theirs, n, 3 * previous, 3);
}

/* Many small operations on changing targets, which components gather. */
static void scatter(struct window *window) {
    enum { EACH = 3000 };
    static int values[EACH];
    MPI_Win_lock_all(0, window->handle);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < EACH; i++) {
            int target = i / 1100 % size, slot = (i * 7 % EACH) * size + rank;
            MPI_Aint at = window->starts[target] + slot * sizeof(int);
            values[i] = pass ? -1 : i + rank;
            if (pass) MPI_Get(&values[i], 1, MPI_INT, target, at, 1, MPI_INT, window->handle);
            else MPI_Put(&values[i], 1, MPI_INT, target, at, 1, MPI_INT, window->handle);
        }
        MPI_Win_flush_all(window->handle);
    }
    MPI_Win_unlock_all(window->handle);
    for (int i = 0; i < EACH; i++) CHECK_EQUAL(values[i], i + rank);
    MPI_Barrier(MPI_COMM_WORLD);
}

/* The side that receives may be longer than the data. */
static void uneven(struct window *window) {
    int *memory = window->memory, out[2] = {10, 20}, in[4] = {0, 0, 0, 0};
    MPI_Aint start = window->starts[rank];
    MPI_Win win = window->handle;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, rank, 0, win);
    memcpy(memory, (int[]){1, 2, 3, 4}, 4 * sizeof(int));
    MPI_Put(out, 1, MPI_INT, rank, start, 4, MPI_INT, win);
    MPI_Win_flush(rank, win);
    MPI_Get_accumulate(out, 2, MPI_INT, in, 4, MPI_INT, rank, start, 3, MPI_INT, MPI_SUM, win);
    MPI_Win_unlock(rank, win);
    CHECK(!memcmp(in, (int[]){10, 2, 3, 0}, sizeof in));
    CHECK(!memcmp(memory, (int[]){20, 22, 3, 4}, sizeof in));
}

int main(int argc, char **argv) {
    /* For a component that makes an operation on the network for each run. */
    int has_few_runs = argc > 1 && !strcmp(argv[1], "few-runs");
    join(MPI_THREAD_SINGLE);
    for (enum kind kind = 0; kind < KINDS; kind++) {
        struct window window = open_window(kind, ROOM * sizeof(int));
        for (int pair = 0; pair < LAYOUTS * LAYOUTS; pair++) {
            int sizes[] = {3, 67, 1, 257, 1500};
            int count = !has_few_runs ? 5 : kind == USER ? 2 : kind == DYNAMIC;
            for (int i = 0; i < count; i++) run(&window, pair / LAYOUTS, pair % LAYOUTS, sizes[i]);
        }
        if (!has_few_runs) {
            run(&window, DENSE, DENSE, MOST);
            run(&window, STRIDED, SCATTERED, MOST);
        } else if (kind == USER) {
            run(&window, STRIDED, SHIFTED, MOST / 4);
        }
        MPI_Barrier(MPI_COMM_WORLD);
        if (!has_few_runs || kind == USER) scatter(&window);
        uneven(&window);
        close_window(&window);
    }
    MPI_Finalize();
}
