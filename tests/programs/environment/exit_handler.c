/* Makes a mistake and finalises in an exit handler that runs after the library's own. */
#include <string.h>

#include "check.h"

static void make_mistake(void) {
    char text[MPI_MAX_ERROR_STRING];
    int length;
    MPI_Error_string(MPI_Send(NULL, 0, MPI_INT, 0, -7, MPI_COMM_WORLD), text, &length);
    CHECK(strstr(text, "MPI_ERR_TAG"));
}

static void finish(void) {
    make_mistake();
    MPI_Finalize();
    printf("finalised\n");
}

int main(int argc, char **argv) {
    atexit(finish);
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    make_mistake();
    return 0;
}
