/* Other threads use info objects and error codes while the main thread of a funneled job does too. */
#include <pthread.h>
#include <string.h>

#include "check.h"

enum { HELPERS = 2, ROUNDS = 20000 };

static void use_info(void) {
    MPI_Info info;
    char value[8];
    int length = sizeof value, found;
    MPI_Info_create(&info);
    MPI_Info_set(info, "colour", "green");
    MPI_Info_get_string(info, "colour", &length, value, &found);
    CHECK(found && !strcmp(value, "green"));
    MPI_Info_free(&info);
}

static void use_error_code(void) {
    int code, class;
    MPI_Add_error_code(MPI_ERR_IO, &code);
    MPI_Error_class(code, &class);
    CHECK_EQUAL(class, MPI_ERR_IO);
    MPI_Remove_error_code(code);
}

static void *help(void *unused) {
    for (int round = 0; round < ROUNDS; round++) {
        use_info();
        use_error_code();
    }
    return unused;
}

int main(int argc, char **argv) {
    int level;
    pthread_t helpers[HELPERS];
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    for (int i = 0; i < HELPERS; i++) CHECK(!pthread_create(&helpers[i], NULL, help, NULL));
    for (int round = 0; round < ROUNDS; round++) {
        MPI_Info hints;
        MPI_Comm_get_info(MPI_COMM_WORLD, &hints);
        MPI_Info_free(&hints);
        use_error_code();
        if (round % 100 == 0) MPI_Barrier(MPI_COMM_WORLD);
    }
    for (int i = 0; i < HELPERS; i++) pthread_join(helpers[i], NULL);
    return MPI_Finalize();
}
