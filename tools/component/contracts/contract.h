/* What the programs that test a framework's contract share. With no argument such a program lists
 * its rules, and with the name of one it tests that, as a rank of a job. */
#include <mpi.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define EACH(index, count) for (int index = 0; index < (count); index++)

enum { UNTOUCHED = -7, THREADS = 3, LONG_ENOUGH_TO_SLEEP_US = 200000 };

struct rule {
    const char *name;
    void (*test)(void);
    int ranks;
    const char *text;
};
#define RULE(test, ranks, text) {#test, test, ranks, text}

static int rank, size;
/* What goes before the name of a file. */
static const char *file_prefix;

static void require(int holds, const char *format, ...) {
    if (holds) return;
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fprintf(stderr, "rank %d: %s\n", rank, message);
    _exit(1);
}

static void expect(const char *what, long long actual, long long expected) {
    require(actual == expected, "%s is %lld, not %lld", what, actual, expected);
}

static void expect_at(const char *what, int index, long long actual, long long expected) {
    require(actual == expected, "%s: element %d is %lld, not %lld", what, index, actual, expected);
}

static void expect_class(const char *what, int code, int expected) {
    int class;
    MPI_Error_class(code, &class);
    require(class == expected, "%s gave error class %d, not %d", what, class, expected);
}

/* Data that tells apart its origin and each of its elements. Sums of it do not overflow. */
static int value(int origin, int index) { return (origin * 7919 + index * 31) % 1000003 + 1; }

/* These buffers last until the job ends. Each has a guard after its last element. */
static int *blank(int count) {
    int *buffer = malloc((count + 1) * sizeof *buffer);
    require(buffer != NULL, "there is no memory for the test");
    EACH(i, count + 1) buffer[i] = UNTOUCHED;
    return buffer;
}

static int *filled(int origin, int count) {
    int *buffer = blank(count);
    EACH(i, count) buffer[i] = value(origin, i);
    return buffer;
}

static void expect_values(const char *what, const int *buffer, int origin, int count) {
    EACH(i, count) expect_at(what, i, buffer[i], value(origin, i));
}

static void expect_filled(const char *what, const int *buffer, int origin, int count) {
    expect_values(what, buffer, origin, count);
    require(buffer[count] == UNTOUCHED, "%s: memory after the buffer was written", what);
}

/* One element of it is `count` ints, with a gap of one after each. */
static MPI_Datatype every_other(int count) {
    MPI_Datatype type;
    MPI_Type_vector(count, 1, 2, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static int *filled_every_other(int origin, int count) {
    int *buffer = blank(2 * count);
    EACH(i, count) buffer[2 * i] = value(origin, i);
    return buffer;
}

static void expect_every_other(const char *what, const int *buffer, int origin, int count) {
    EACH(i, 2 * count) expect_at(what, i, buffer[i], i % 2 ? UNTOUCHED : value(origin, i / 2));
}

struct errand {
    void (*work)(MPI_Comm);
    MPI_Comm communicator;
};

static void *run_errand(void *errand) {
    ((struct errand *)errand)->work(((struct errand *)errand)->communicator);
    return NULL;
}

/* Gives each of several threads a communicator. A component that promises less gets one thread. */
static void in_threads(void (*work)(MPI_Comm)) {
    struct errand errands[THREADS];
    pthread_t threads[THREADS];
    int level;
    EACH(i, THREADS) {
        errands[i].work = work;
        MPI_Comm_dup(WORLD, &errands[i].communicator);
    }
    MPI_Query_thread(&level);
    if (level < MPI_THREAD_MULTIPLE) {
        work(WORLD);
    } else {
        EACH(i, THREADS) pthread_create(&threads[i], NULL, run_errand, &errands[i]);
        EACH(i, THREADS) pthread_join(threads[i], NULL);
    }
    EACH(i, THREADS) MPI_Comm_free(&errands[i].communicator);
}

static int run_contract(int argc, char **argv, const struct rule *rules, int count) {
    EACH(i, count) {
        if (argc < 3) {
            printf("%s %d %s\n", rules[i].name, rules[i].ranks, rules[i].text);
        } else if (strcmp(argv[1], rules[i].name) == 0) {
            int level = strcmp(argv[1], "threads") == 0 ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE;
            file_prefix = argv[2];
            MPI_Init_thread(&argc, &argv, level, &level);
            MPI_Comm_rank(WORLD, &rank);
            MPI_Comm_size(WORLD, &size);
            rules[i].test();
            return MPI_Finalize();
        }
    }
    return 0;
}

#define CONTRACT(...)                                          \
    int main(int argc, char **argv) {                          \
        static const struct rule rules[] = {__VA_ARGS__};      \
        return run_contract(argc, argv, rules, COUNT(rules));  \
    }
