/* usage: service server|client|errors NAME. A server and a client meet through the name service. */
#include <string.h>

#include "check.h"

enum { NUMBERS = 100000 };

static int rank, numbers[NUMBERS];
static char port[MPI_MAX_PORT_NAME];

static void serve(const char *name) {
    MPI_Comm clients;
    if (rank == 0) {
        MPI_Open_port(MPI_INFO_NULL, port);
        MPI_Publish_name(name, MPI_INFO_NULL, port);
        printf("listening\n");
        fflush(stdout);
    }
    MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &clients);
    MPI_Recv(numbers, NUMBERS, MPI_INT, rank, 0, clients, MPI_STATUS_IGNORE);
    for (int i = 0; i < NUMBERS; i++) CHECK_EQUAL(numbers[i], i + rank);
    MPI_Comm_disconnect(&clients);
    if (rank == 0) MPI_Close_port(port);
}

static void call(const char *name) {
    MPI_Comm servers;
    MPI_Request request;
    MPI_Lookup_name(name, MPI_INFO_NULL, port);
    MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &servers);
    for (int i = 0; i < NUMBERS; i++) numbers[i] = i + rank;
    /* Disconnecting waits for a send that nobody else waits for. */
    MPI_Isend(numbers, NUMBERS, MPI_INT, rank, 0, servers, &request);
    MPI_Request_free(&request);
    MPI_Comm_disconnect(&servers);
    CHECK(servers == MPI_COMM_NULL);
    memset(numbers, 0, sizeof numbers);
}

static void make_mistakes(const char *name) {
    MPI_Comm other, world = MPI_COMM_WORLD;
    MPI_Info brief;
    char found[MPI_MAX_PORT_NAME];
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN);
    MPI_Info_create(&brief);
    MPI_Info_set(brief, "timeout", "0.1");
    CHECK_ERROR(MPI_Lookup_name(name, MPI_INFO_NULL, found), MPI_ERR_NAME);
    CHECK_ERROR(MPI_Comm_connect("host:27", MPI_INFO_NULL, 0, world, &other), MPI_ERR_PORT);
    CHECK_ERROR(MPI_Comm_join(-1, &other), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Comm_disconnect(&world), MPI_ERR_COMM);

    MPI_Open_port(MPI_INFO_NULL, port);
    CHECK_ERROR(MPI_Comm_connect(port, brief, 0, world, &other), MPI_ERR_PORT);
    if (rank == 0) {
        CHECK_ERROR(MPI_Publish_name(name, MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_ERROR(MPI_Publish_name(name, MPI_INFO_NULL, port), MPI_ERR_SERVICE);
        CHECK_ERROR(MPI_Unpublish_name(name, MPI_INFO_NULL, "another"), MPI_ERR_SERVICE);
        CHECK_ERROR(MPI_Unpublish_name(name, MPI_INFO_NULL, port), MPI_SUCCESS);
        CHECK_ERROR(MPI_Lookup_name(name, MPI_INFO_NULL, found), MPI_ERR_NAME);
    }

    /* The client that gave up is still in the port's queue, and must be passed over. */
    MPI_Bcast(strcpy(found, port), sizeof found, MPI_CHAR, 0, world);
    if (rank == 0) CHECK_ERROR(MPI_Comm_accept(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other), MPI_SUCCESS);
    else CHECK_ERROR(MPI_Comm_connect(found, MPI_INFO_NULL, 0, MPI_COMM_SELF, &other), MPI_SUCCESS);
    MPI_Comm_disconnect(&other);

    MPI_Close_port(port);
    CHECK_ERROR(MPI_Close_port(port), MPI_ERR_PORT);
    CHECK_ERROR(MPI_Comm_accept(port, MPI_INFO_NULL, 0, world, &other), MPI_ERR_PORT);
    CHECK_ERROR(MPI_Comm_connect(port, MPI_INFO_NULL, 0, world, &other), MPI_ERR_PORT);
    MPI_Info_free(&brief);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (!strcmp(argv[1], "server")) serve(argv[2]);
    else if (!strcmp(argv[1], "client")) call(argv[2]);
    else make_mistakes(argv[2]);
    MPI_Finalize();
    return 0;
}
