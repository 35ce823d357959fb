/* Control variables, categories and performance variables, with the test component coll/loud. */
#include <string.h>

#include "check.h"

#define OK(call) CHECK_EQUAL(call, MPI_SUCCESS)

static MPI_T_cvar_handle control(const char *name, MPI_Datatype expected)
{
    int index, count;
    MPI_Datatype type;
    MPI_T_cvar_handle handle;
    OK(MPI_T_cvar_get_index(name, &index));
    OK(MPI_T_cvar_get_info(index, NULL, NULL, NULL, &type, NULL, NULL, NULL, NULL, NULL));
    CHECK(type == expected);
    OK(MPI_T_cvar_handle_alloc(index, NULL, &handle, &count));
    return handle;
}

static MPI_T_pvar_handle variable(MPI_T_pvar_session session, const char *name, int class)
{
    int index, count;
    MPI_T_pvar_handle handle;
    OK(MPI_T_pvar_get_index(name, class, &index));
    OK(MPI_T_pvar_handle_alloc(session, index, NULL, &handle, &count));
    return handle;
}

static unsigned long long value(MPI_T_pvar_session session, MPI_T_pvar_handle handle)
{
    unsigned long long result;
    OK(MPI_T_pvar_read(session, handle, &result));
    return result;
}

/* The component is excluded until the tool changes the list. */
static void configure(void)
{
    int index, before, after, priority = 99;
    CHECK_EQUAL(MPI_T_cvar_get_index("coll_loud_volume", &index), MPI_T_ERR_INVALID_NAME);
    OK(MPI_T_category_changed(&before));
    OK(MPI_T_cvar_write(control("coll", MPI_CHAR), "basic,loud"));
    OK(MPI_T_category_changed(&after));
    CHECK(after > before);

    OK(MPI_T_cvar_write(control("coll_loud_priority", MPI_INT), &priority));
    OK(MPI_T_cvar_write(control("coll_loud_greeting", MPI_CHAR), "from a tool"));
    MPI_T_cvar_handle volume = control("coll_loud_volume", MPI_UNSIGNED_LONG_LONG), stale = volume;
    unsigned long long size = 0;
    CHECK_EQUAL(MPI_T_cvar_write(volume, &size), MPI_T_ERR_INVALID);
    CHECK_EQUAL(MPI_T_cvar_read(volume, NULL), MPI_T_ERR_INVALID);
    OK(MPI_T_cvar_read(volume, &size));
    CHECK_EQUAL(size, 1024);
    size = 77;
    OK(MPI_T_cvar_write(volume, &size));
    OK(MPI_T_cvar_handle_free(&volume));
    CHECK(volume == MPI_T_CVAR_HANDLE_NULL);
    CHECK_EQUAL(MPI_T_cvar_read(stale, &size), MPI_T_ERR_INVALID_HANDLE);
    CHECK_EQUAL(MPI_T_cvar_write(control("mca_base_component_path", MPI_CHAR), ""),
                MPI_T_ERR_CVAR_SET_NEVER);
}

static void categories(void)
{
    int coll, loud, controls, variables, children, events, members[16], found = 0;
    char help[64];
    int length = sizeof help;
    OK(MPI_T_category_get_index("coll", &coll));
    OK(MPI_T_category_get_index("coll_loud", &loud));
    OK(MPI_T_category_get_info(loud, NULL, NULL, help, &length, &controls, &variables, &children));
    OK(MPI_T_category_get_num_events(loud, &events));
    CHECK(!strcmp(help, "Announces barriers."));
    CHECK(controls == 3 && variables == 2 && events == 1 && children == 0);
    length = -1; /* Without a buffer it is only an output. */
    OK(MPI_T_category_get_info(coll, NULL, &length, NULL, NULL, NULL, NULL, &children));
    CHECK_EQUAL(length, sizeof "coll");
    OK(MPI_T_category_get_categories(coll, 16, members));
    for (int i = 0; i < children && i < 16; i++) found += members[i] == loud;
    CHECK_EQUAL(found, 1);
    CHECK_EQUAL(MPI_T_category_get_num_events(-1, &events), MPI_T_ERR_INVALID_INDEX);
}

static void counters_and_states(void)
{
    MPI_T_pvar_session first, second;
    OK(MPI_T_pvar_session_create(&first));
    OK(MPI_T_pvar_session_create(&second));
    MPI_T_pvar_handle a = variable(first, "coll_loud_barriers", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle b = variable(second, "coll_loud_barriers", MPI_T_PVAR_CLASS_COUNTER);
    MPI_T_pvar_handle mood = variable(first, "coll_loud_mood", MPI_T_PVAR_CLASS_STATE);

    MPI_Barrier(MPI_COMM_WORLD);
    OK(MPI_T_pvar_start(first, MPI_T_PVAR_ALL_HANDLES));
    MPI_Barrier(MPI_COMM_WORLD);
    OK(MPI_T_pvar_start(second, b));
    MPI_Barrier(MPI_COMM_WORLD);
    OK(MPI_T_pvar_stop(first, a));
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQUAL(value(first, a), 2);
    unsigned long long count = 0;
    OK(MPI_T_pvar_readreset(second, b, &count));
    CHECK_EQUAL(count, 3);
    CHECK_EQUAL(value(second, b), 0);
    OK(MPI_T_pvar_write(second, b, &count));
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQUAL(value(second, b), 4);

    int state, index, item;
    char name[16];
    int length = sizeof name;
    MPI_T_enum names;
    OK(MPI_T_pvar_read(first, mood, &state));
    OK(MPI_T_pvar_get_index("coll_loud_mood", MPI_T_PVAR_CLASS_STATE, &index));
    OK(MPI_T_pvar_get_info(index, NULL, NULL, NULL, NULL, NULL, &names, NULL, NULL, NULL, NULL, NULL, NULL));
    OK(MPI_T_enum_get_item(names, 1, &item, name, &length));
    CHECK(state == 7 && item == 7 && !strcmp(name, "pleased"));

    CHECK_EQUAL(MPI_T_pvar_start(first, mood), MPI_T_ERR_PVAR_NO_STARTSTOP);
    CHECK_EQUAL(MPI_T_pvar_reset(first, mood), MPI_T_ERR_PVAR_NO_WRITE);
    CHECK_EQUAL(MPI_T_pvar_read(first, b, &count), MPI_T_ERR_INVALID_HANDLE);
    MPI_T_pvar_session stale = first;
    OK(MPI_T_pvar_session_free(&first));
    CHECK_EQUAL(MPI_T_pvar_read(stale, a, &count), MPI_T_ERR_INVALID_SESSION);
}

static void queues_and_transports(int rank)
{
    MPI_T_pvar_session session;
    OK(MPI_T_pvar_session_create(&session));
    MPI_T_pvar_handle posted = variable(session, "pml_ob1_posted_receives", MPI_T_PVAR_CLASS_LEVEL);
    MPI_T_pvar_handle bytes = variable(session, "btl_sm_bytes_sent", MPI_T_PVAR_CLASS_COUNTER);
    static char in[3][1000], out[1000];
    MPI_Request requests[3];
    for (int i = 0; i < 3; i++) MPI_Irecv(in[i], 1000, MPI_CHAR, 1 - rank, i, MPI_COMM_WORLD, &requests[i]);
    CHECK_EQUAL(value(session, posted), 3);
    MPI_Barrier(MPI_COMM_WORLD);
    OK(MPI_T_pvar_start(session, bytes));
    for (int i = 0; i < 3; i++) MPI_Send(out, 1000, MPI_CHAR, 1 - rank, i, MPI_COMM_WORLD);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    CHECK_EQUAL(value(session, posted), 0);
    CHECK(value(session, bytes) >= 3000 && value(session, bytes) < 3500);
}

int main(int argc, char **argv)
{
    int provided, number, rank;
    CHECK_EQUAL(MPI_T_cvar_get_num(&number), MPI_T_ERR_NOT_INITIALIZED);
    OK(MPI_T_init_thread(MPI_THREAD_MULTIPLE, &provided));
    CHECK_EQUAL(provided, MPI_THREAD_MULTIPLE);
    configure();
    categories();

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    number = 1;
    CHECK_EQUAL(MPI_T_cvar_write(control("coll_loud_priority", MPI_INT), &number),
                MPI_T_ERR_CVAR_SET_NOT_NOW);
    OK(MPI_T_cvar_write(control("io_base_verbose", MPI_INT), &number));
    counters_and_states();
    queues_and_transports(rank);
    MPI_Finalize();

    OK(MPI_T_cvar_get_num(&number));
    OK(MPI_T_finalize());
    CHECK_EQUAL(MPI_T_finalize(), MPI_T_ERR_NOT_INITIALIZED);
    return 0;
}
