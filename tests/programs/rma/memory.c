/* Where a window's memory lies, and what the window says about itself. */
#include <stdint.h>

#include <sys/mman.h>
#include <unistd.h>

#include "window.h"

static MPI_Info hint(const char *key, const char *value) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, key, value);
    return info;
}

/* Rank r has r ints, so rank 0 has none. */
static void shared_parts_abut(void) {
    MPI_Win win;
    MPI_Aint bytes;
    int *own, *first, *part, unit;
    MPI_Win_allocate_shared(rank * sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    for (int i = 0; i < rank; i++) own[i] = rank;
    MPI_Win_fence(0, win);
    MPI_Win_shared_query(win, MPI_PROC_NULL, &bytes, &unit, &first);
    for (int other = 1; other < size; other++) {
        MPI_Win_shared_query(win, other, &bytes, &unit, &part);
        CHECK(part == first + other * (other - 1) / 2);
        CHECK(bytes == other * (MPI_Aint)sizeof(int) && unit == sizeof(int));
        CHECK_EQUAL(part[other - 1], other);
    }
    MPI_Win_free(&win);
}

static void units_are_the_targets(void) {
    MPI_Win win;
    char *own, mark = 'x';
    MPI_Win_allocate(3 * size + 3, rank + 1, MPI_INFO_NULL, MPI_COMM_WORLD, &own, &win);
    memset(own, 0, 3 * size + 3);
    MPI_Win_fence(0, win);
    MPI_Put(&mark, 1, MPI_CHAR, (rank + 1) % size, 3, 1, MPI_CHAR, win);
    MPI_Win_fence(0, win);
    CHECK_EQUAL(own[3 * (rank + 1)], 'x');
    MPI_Win_free(&win);
}

static void alignment_is_honoured(void) {
    MPI_Info info = hint("mpi_minimum_memory_alignment", "65536");
    MPI_Win win;
    void *base;
    MPI_Win_allocate(100, 1, info, MPI_COMM_WORLD, &base, &win);
    CHECK_EQUAL((uintptr_t)base % 65536, 0);
    MPI_Win_free(&win);
    MPI_Alloc_mem(100, info, &base);
    CHECK_EQUAL((uintptr_t)base % 65536, 0);
    MPI_Free_mem(base);
    MPI_Info_free(&info);
}

static void a_large_allocation_is_given_back(void) {
    void *large, *small;
    MPI_Alloc_mem(40 << 20, MPI_INFO_NULL, &large);
    MPI_Alloc_mem(8, MPI_INFO_NULL, &small);
    MPI_Free_mem(large);
    CHECK(msync((void *)((uintptr_t)large & -(uintptr_t)getpagesize()), 1, MS_ASYNC) != 0);
    MPI_Free_mem(small);
}

/* A freed window's memory serves later ones of any small size, but never two at once. */
static void small_windows_stay_apart(void) {
    MPI_Win wins[3];
    char *parts[3], byte;
    for (int turn = 0; turn < 40; turn++) {
        int count = 1 + turn % 3, bytes = 1 + turn * 7919 % 30000, next = (rank + 1) % size;
        for (int i = 0; i < count; i++) {
            MPI_Win_allocate(bytes, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &parts[i], &wins[i]);
            memset(parts[i], turn + 3 * rank + i, bytes);
        }
        for (int i = 0; i < count; i++) {
            MPI_Win_fence(0, wins[i]);
            MPI_Get(&byte, 1, MPI_CHAR, next, bytes - 1, 1, MPI_CHAR, wins[i]);
            MPI_Win_fence(0, wins[i]);
            CHECK(byte == (char)(turn + 3 * next + i) && parts[i][0] == (char)(turn + 3 * rank + i));
            MPI_Win_free(&wins[i]);
        }
    }
}

/* More than fit the shared segments, freed in another order than they were made. */
static void allocations_stay_apart(void) {
    enum { COUNT = 200 };
    char *blocks[COUNT];
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < COUNT; i++) {
            MPI_Aint bytes = i % 3 ? i + 1 : 700000;
            MPI_Alloc_mem(bytes, MPI_INFO_NULL, &blocks[i]);
            blocks[i][0] = blocks[i][bytes - 1] = i;
        }
        for (int step = 0; step < COUNT; step++) {
            int i = step * 7 % COUNT;
            CHECK(blocks[i][0] == (char)i && blocks[i][i % 3 ? i : 699999] == (char)i);
            MPI_Free_mem(blocks[i]);
        }
    }
}

static void others_see_only_shared_memory(enum kind kind, int is_visible) {
    struct window window = open_window(kind, 64);
    MPI_Aint bytes;
    int unit, *part, next = (rank + 1) % size;
    *(int *)window.memory = rank + 1;
    MPI_Win_fence(0, window.handle);
    MPI_Win_shared_query(window.handle, next, &bytes, &unit, &part);
    CHECK_EQUAL(bytes, is_visible ? 64 : 0);
    if (is_visible) CHECK_EQUAL(*part, next + 1);
    close_window(&window);
}

/* One datatype may reach several attached regions. */
static void regions_are_joined(void) {
    static int first, second;
    int *third = calloc(1, sizeof(int)), values[3] = {1, 2, 3}, next = (rank + 1) % size;
    int *regions[3] = {&first, third, &second};
    MPI_Aint own[3], theirs[3];
    MPI_Datatype all;
    MPI_Win win;
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    for (int i = 0; i < 3; i++) {
        MPI_Win_attach(win, regions[i], sizeof(int));
        MPI_Get_address(regions[i], &own[i]);
    }
    MPI_Sendrecv(own, 3, MPI_AINT, (rank + size - 1) % size, 0, theirs, 3, MPI_AINT, next, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Type_create_hindexed_block(3, 1, theirs, MPI_INT, &all);
    MPI_Type_commit(&all);
    MPI_Win_fence(0, win);
    MPI_Put(values, 3, MPI_INT, next, 0, 1, all, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < 3; i++) CHECK_EQUAL(*regions[i], i + 1);
    MPI_Win_free(&win);
    MPI_Type_free(&all);
    free(third);
}

static int count_deletion(MPI_Win win, int key, void *value, void *state) {
    ++*(int *)value;
    return MPI_SUCCESS;
}

static void properties_are_kept(void) {
    MPI_Info info = hint("accumulate_ordering", "raw,waw"), reported;
    MPI_Win win;
    MPI_Aint *bytes;
    char text[MPI_MAX_OBJECT_NAME];
    int memory[4], *number, found, len = sizeof text, key, deletions = 0;
    MPI_Info_set(info, "no_locks", "perhaps");
    MPI_Win_create(memory, sizeof memory, 4, info, MPI_COMM_WORLD, &win);
    MPI_Win_get_attr(win, MPI_WIN_BASE, &number, &found);
    CHECK(found && number == memory);
    MPI_Win_get_attr(win, MPI_WIN_SIZE, &bytes, &found);
    CHECK_EQUAL(*bytes, sizeof memory);
    MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &number, &found);
    CHECK_EQUAL(*number, MPI_WIN_FLAVOR_CREATE);

    MPI_Win_get_info(win, &reported);
    MPI_Info_get_string(reported, "accumulate_ordering", &len, text, &found);
    CHECK(!strcmp(text, "raw,waw"));
    MPI_Info_get_string(reported, "no_locks", &len, text, &found);
    CHECK(!strcmp(text, "false"));
    MPI_Win_set_name(win, "halo");
    MPI_Win_get_name(win, text, &len);
    CHECK(!strcmp(text, "halo"));

    MPI_Win_create_keyval(MPI_WIN_NULL_COPY_FN, count_deletion, &key, NULL);
    MPI_Win_set_attr(win, key, &deletions);
    MPI_Win_free(&win);
    CHECK_EQUAL(deletions, 1);
    MPI_Win_get_name(win, text, &len);
    CHECK(!strcmp(text, "MPI_WIN_NULL"));
    MPI_Win_free_keyval(&key);
    MPI_Info_free(&info);
    MPI_Info_free(&reported);
}

int main(void) {
    join(MPI_THREAD_SINGLE);
    if (is_on_one_host) shared_parts_abut();
    units_are_the_targets();
    a_large_allocation_is_given_back();
    alignment_is_honoured();
    allocations_stay_apart();
    small_windows_stay_apart();
    others_see_only_shared_memory(USER, 0);
    others_see_only_shared_memory(ALLOC_MEM, is_on_one_host);
    others_see_only_shared_memory(ALLOCATED, is_on_one_host);
    regions_are_joined();
    properties_are_kept();
    MPI_Finalize();
}
