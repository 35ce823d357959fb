/* Spawns copies of itself in the way that the argument names. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static char *self;

/* Both sides merge, and check that everybody is there. */
static void count_heads(MPI_Comm across, int is_child) {
    MPI_Comm all;
    int local, remote, one = 1, heads;
    MPI_Comm_size(across, &local);
    MPI_Comm_remote_size(across, &remote);
    MPI_Intercomm_merge(across, is_child, &all);
    MPI_Allreduce(&one, &heads, 1, MPI_INT, MPI_SUM, all);
    CHECK_EQUAL(heads, local + remote);
    MPI_Comm_free(&all);
}

static void child(MPI_Comm parent, char **argv) {
    int found, *appnum;
    char folder[4096];
    const char *colour = getenv("COLOUR");
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &appnum, &found);
    int *universe, size;
    MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_UNIVERSE_SIZE, &universe, &found);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK(*universe > size);
    if (!strcmp(argv[1], "crash")) raise(SIGSEGV);
    if (strcmp(argv[1], "quiet"))
        printf("child of program %d got <%s> in %s, %s\n", *appnum, argv[1],
               getcwd(folder, sizeof folder), colour ? colour : "plain");
    count_heads(parent, 1);
    MPI_Comm_disconnect(&parent);
    MPI_Comm_get_parent(&parent);
    CHECK(parent == MPI_COMM_NULL);
}

static void spawn_and_count(char *argument, int ranks) {
    MPI_Comm children;
    int size, codes[] = {-1, -1, -1};
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm_spawn(self, (char *[]){argument, NULL}, ranks, MPI_INFO_NULL, size - 1, MPI_COMM_WORLD,
                   &children, codes);
    for (int i = 0; i < 3; i++) CHECK_EQUAL(codes[i], i < ranks ? MPI_SUCCESS : -1);
    count_heads(children, 0);
    MPI_Comm_disconnect(&children);
}

static void spawn_two_programs(void) {
    MPI_Comm children;
    MPI_Info hints[2] = {MPI_INFO_NULL};
    MPI_Info_create(&hints[1]);
    MPI_Info_set(hints[1], "wdir", "/");
    MPI_Info_set(hints[1], "env", "COLOUR=red");
    char **arguments[] = {(char *[]){"a : 'b' $c", NULL}, (char *[]){"second", NULL}};
    MPI_Comm_spawn_multiple(2, (char *[]){self, self}, arguments, (int[]){1, 2}, hints, 0,
                            MPI_COMM_WORLD, &children, MPI_ERRCODES_IGNORE);
    MPI_Info_free(&hints[1]);
    count_heads(children, 0);
    MPI_Comm_disconnect(&children);
}

static void fail_to_spawn(void) {
    MPI_Comm children;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
#define SPAWN(command, ranks, root)                                                       \
    MPI_Comm_spawn(command, MPI_ARGV_NULL, ranks, MPI_INFO_NULL, root, MPI_COMM_WORLD, \
                   &children, MPI_ERRCODES_IGNORE)
    CHECK_ERROR(SPAWN("./absent", 2, 0), MPI_ERR_SPAWN);
    CHECK_ERROR(SPAWN("true", 2, 0), MPI_ERR_SPAWN);
    CHECK_ERROR(SPAWN(self, -1, 0), MPI_ERR_ARG);
    CHECK_ERROR(SPAWN(self, 1, 99), MPI_ERR_ROOT);
    spawn_and_count("quiet", 1);
}

int main(int argc, char **argv) {
    MPI_Comm parent;
    self = argv[0];
    MPI_Init(&argc, &argv);
    MPI_Comm_get_parent(&parent);
    if (parent != MPI_COMM_NULL) child(parent, argv);
    else if (!strcmp(argv[1], "multiple")) spawn_two_programs();
    else if (!strcmp(argv[1], "failures")) fail_to_spawn();
    else if (!strcmp(argv[1], "often")) for (int i = 0; i < 100; i++) spawn_and_count("quiet", 3);
    else spawn_and_count(argv[1], 3);
    MPI_Finalize();
    return 0;
}
