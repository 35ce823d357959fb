/* Sends each kind of value that differs between binary interfaces through the library and back.
 * It is built against each interface's own header, and prints which library it ran on. */
#include "check.h"
#include <string.h>

#define WORLD MPI_COMM_WORLD

static int rank, peer;

static void statuses_and_wildcards(void)
{
    struct { MPI_Status status[2]; int guard; } s = {.guard = 77};
    MPI_Request requests[2];
    int mine[3] = {1, 2, 3}, theirs[3], count, flag, index;
    s.status[0].MPI_ERROR = 1234;
    MPI_Sendrecv(mine, 3, MPI_INT, peer, 5, theirs, 3, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, s.status);
    CHECK(s.status[0].MPI_SOURCE == peer && s.status[0].MPI_TAG == 5 && s.status[0].MPI_ERROR == 1234);

    MPI_Irecv(theirs, 3, MPI_INT, MPI_PROC_NULL, 0, WORLD, &requests[0]);
    MPI_Irecv(theirs, 3, MPI_INT, peer, 6, WORLD, &requests[1]);
    MPI_Send(mine, 2, MPI_INT, peer, 6, WORLD);
    MPI_Waitall(2, requests, s.status);
    CHECK(s.status[0].MPI_SOURCE == MPI_PROC_NULL && s.status[0].MPI_TAG == MPI_ANY_TAG);
    MPI_Get_count(&s.status[1], MPI_INT, &count);
    CHECK(count == 2 && s.guard == 77 && requests[1] == MPI_REQUEST_NULL);
    MPI_Waitany(2, requests, &index, MPI_STATUS_IGNORE);
    CHECK_EQUAL(index, MPI_UNDEFINED);

    MPI_Count large;
    MPI_Status_set_elements_x(s.status, MPI_BYTE, 5LL << 32 | 3);
    MPI_Status_set_cancelled(s.status, 1);
    MPI_Get_elements_x(s.status, MPI_BYTE, &large);
    MPI_Test_cancelled(s.status, &flag);
    MPI_Get_count(s.status, MPI_BYTE, &count);
    CHECK(large == (5LL << 32 | 3) && flag && count == MPI_UNDEFINED);
}

static void subtract(void *in, void *inout, int *len, MPI_Datatype *datatype)
{
    CHECK(*datatype == MPI_INT && *len == 1);
    *(int *)inout = *(int *)in - *(int *)inout;
}

static void reductions(void)
{
    int value = 10 + 3 * rank;
    MPI_Op op;
    MPI_Op_create(subtract, 0, &op);
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, op, WORLD);
    CHECK_EQUAL(value, -3);
    MPI_Op_free(&op);
    CHECK(op == MPI_OP_NULL);
}

static int handled;

static void handler(MPI_Comm *comm, int *code, ...)
{
    CHECK(*comm == WORLD);
    MPI_Error_class(*code, &handled);
}

static void errors(void)
{
    MPI_Errhandler errhandler;
    int added, found, *last;
    MPI_Comm_create_errhandler(handler, &errhandler);
    MPI_Comm_set_errhandler(WORLD, errhandler);
    MPI_Errhandler_free(&errhandler);
    MPI_Bcast(&added, 1, MPI_INT, 9, WORLD);
    CHECK_EQUAL(handled, MPI_ERR_ROOT);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Bcast(&added, 1, MPI_INT, 9, WORLD), MPI_ERR_ROOT);
    for (int wrong = -5; wrong < 0; wrong++)
        if (wrong != MPI_PROC_NULL) CHECK_ERROR(MPI_Send(NULL, 0, MPI_INT, wrong, 0, WORLD), MPI_ERR_RANK);
    MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_ARE_FATAL);

    MPI_Add_error_class(&added);
    MPI_Comm_get_attr(WORLD, MPI_LASTUSEDCODE, &last, &found);
    CHECK(added > MPI_ERR_LASTCODE && found && *last >= added);
}

static void attributes(void)
{
    int kept, dropped, found, *value;
    MPI_Comm copy;
    MPI_Comm_get_attr(WORLD, MPI_IO, &value, &found);
    CHECK(found && (*value == MPI_ANY_SOURCE || *value == rank));
    MPI_Comm_create_keyval(MPI_COMM_DUP_FN, MPI_COMM_NULL_DELETE_FN, &kept, NULL);
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &dropped, NULL);
    MPI_Comm_set_attr(WORLD, kept, &peer);
    MPI_Comm_set_attr(WORLD, dropped, &peer);
    MPI_Comm_dup(WORLD, &copy);
    MPI_Comm_get_attr(copy, kept, &value, &found);
    CHECK(found && value == &peer);
    MPI_Comm_get_attr(copy, dropped, &value, &found);
    CHECK(!found);
    MPI_Comm_compare(WORLD, copy, &found);
    CHECK_EQUAL(found, MPI_CONGRUENT);
    MPI_Comm_free(&copy);
    MPI_Comm_free_keyval(&kept);
    CHECK_EQUAL(kept, MPI_KEYVAL_INVALID);
}

static void datatypes(void)
{
    /* 19 is MPI_DISTRIBUTE_DFLT_DARG in the standard ABI, and a block size in the others. */
    int block = MPI_DISTRIBUTE_DFLT_DARG == 19 ? 18 : 19;
    int sizes[] = {40, 4}, grid[] = {2, 1}, arguments[] = {block, MPI_DISTRIBUTE_DFLT_DARG};
    int distributions[] = {MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK}, integers[12], size, unused, combiner;
    MPI_Datatype array, element;
    MPI_Type_create_darray(2, 1, 2, sizes, distributions, arguments, grid, MPI_ORDER_C, MPI_DOUBLE, &array);
    MPI_Type_size(array, &size);
    CHECK_EQUAL(size, block * 4 * sizeof(double));
    MPI_Type_get_envelope(array, &size, &unused, &unused, &combiner);
    CHECK(size == 12 && combiner == MPI_COMBINER_DARRAY);
    MPI_Type_get_contents(array, 12, 0, 1, integers, NULL, &element);
    CHECK(!memcmp(integers + 5, distributions, sizeof distributions) && !memcmp(integers + 7, arguments, sizeof arguments));
    CHECK(integers[11] == MPI_ORDER_C && element == MPI_DOUBLE);
    MPI_Type_free(&array);
}

static void graphs(void)
{
    int in, out, weighted, topology;
    MPI_Comm graph;
    int *volatile unweighted = MPI_UNWEIGHTED;
    MPI_Dist_graph_create_adjacent(WORLD, 1, &peer, unweighted, 1, &peer, unweighted, MPI_INFO_NULL, 0, &graph);
    MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
    MPI_Topo_test(graph, &topology);
    CHECK(!weighted && topology == MPI_DIST_GRAPH);
    MPI_Comm_free(&graph);
}

static void windows(void)
{
    int *base, *flavor, found;
    MPI_Win window;
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &base, &window);
    MPI_Win_get_attr(window, MPI_WIN_CREATE_FLAVOR, &flavor, &found);
    CHECK(found && *flavor == MPI_WIN_FLAVOR_ALLOCATE);
    MPI_Win_fence(MPI_MODE_NOPRECEDE, window);
    MPI_Put(&rank, 1, MPI_INT, peer, 0, 1, MPI_INT, window);
    MPI_Win_fence(MPI_MODE_NOSUCCEED | MPI_MODE_NOSTORE, window);
    CHECK_EQUAL(*base, peer);
    MPI_Win_lock(MPI_LOCK_SHARED, peer, 0, window);
    MPI_Win_unlock(peer, window);
    MPI_Win_free(&window);
}

static void files(void)
{
    int mode = MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, got;
    MPI_Offset position;
    MPI_File file;
    CHECK_ERROR(MPI_File_open(WORLD, "absent", MPI_MODE_RDONLY, MPI_INFO_NULL, &file), MPI_ERR_NO_SUCH_FILE);
    MPI_File_open(WORLD, "scratch", mode, MPI_INFO_NULL, &file);
    MPI_File_get_amode(file, &got);
    MPI_File_seek(file, 8, MPI_SEEK_SET);
    MPI_File_seek(file, 4, MPI_SEEK_CUR);
    MPI_File_get_position(file, &position);
    CHECK(got == mode && position == 12);
    MPI_File_close(&file);
    CHECK(file == MPI_FILE_NULL);
}

#if defined(OPEN_MPI)
#include <mpi-ext.h>
#endif

/* An extension, which the standard ABI's header lacks. */
static void half_precision(void) {
#ifdef MPIX_C_FLOAT16
    unsigned short half = 0x3800, sum; /* 0.5 */
    int size;
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&half, &sum, 1, MPIX_C_FLOAT16, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL((1024 + sum % 1024) << (sum / 1024 - 14), 1024 * size);
#endif
}

static void every_hint_can_be_read(void) {
    char key[MPI_MAX_INFO_KEY + 1];
    int keys, length, is_found;
    MPI_Info hints;
    MPI_Comm_get_info(WORLD, &hints);
    MPI_Info_get_nkeys(hints, &keys);
    for (int i = 0; i < keys; i++) {
        MPI_Info_get_nthkey(hints, i, key);
        MPI_Info_get_valuelen(hints, key, &length, &is_found);
        CHECK(is_found);
    }
    MPI_Info_free(&hints);
}

int main(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int provided, len;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    CHECK(provided >= MPI_THREAD_FUNNELED && provided <= MPI_THREAD_MULTIPLE);
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;
    statuses_and_wildcards();
    reductions();
    errors();
    attributes();
    datatypes();
    graphs();
    every_hint_can_be_read();
    windows();
    files();
    int major, minor;
    MPI_Get_version(&major, &minor);
#ifdef OPEN_MPI
    CHECK(major == 4 && minor == 0);
#else
    CHECK(major == 5 && minor == 0);
#endif
    half_precision();
#if MPI_VERSION >= 5
    /* mpi4py tells the interfaces apart by this. */
    MPI_Abi_get_version(&major, &minor);
    CHECK_EQUAL(major, sizeof(MPI_Comm) == sizeof(int) ? -1 : 1);
    MPI_Info types;
    MPI_Abi_get_fortran_info(&types);
    CHECK_EQUAL(types == MPI_INFO_NULL, major == -1);
#endif
    MPI_Get_library_version(version, &len);
    if (rank == 0) printf("ran on %.7s\n", version);
    MPI_Finalize();
}
