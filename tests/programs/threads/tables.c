/* Threads make, ask about and free more objects than a table holds in itself, all at once. One rank. */
#include <pthread.h>
#include <stdint.h>

#include "check.h"

enum { THREADS = 3, HELD = 600, ROUNDS = 3 };

static void *work(void *parent) {
    MPI_Datatype types[HELD];
    MPI_Comm comms[HELD];
    MPI_Group groups[HELD];
    int keys[HELD], number, found;
    void *memory[HELD], *value;
    for (int round = 0; round < ROUNDS; round++) {
        for (intptr_t i = 0; i < HELD; i++) {
            MPI_Type_contiguous(i, MPI_CHAR, &types[i]);
            MPI_Comm_dup(*(MPI_Comm *)parent, &comms[i]);
            MPI_Comm_group(comms[i], &groups[i]);
            MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &keys[i], NULL);
            MPI_Comm_set_attr(comms[i], keys[i], NULL);
            MPI_Comm_set_attr(comms[i], keys[i], (void *)i);
            MPI_Alloc_mem(sizeof i, MPI_INFO_NULL, &memory[i]);
            *(intptr_t *)memory[i] = i;
        }
        for (intptr_t i = 0; i < HELD; i++) {
            int key = keys[i];
            MPI_Type_size(types[i], &number);
            CHECK_EQUAL(number, i);
            MPI_Group_size(groups[i], &number);
            CHECK_EQUAL(number, 1);
            MPI_Comm_compare(comms[i], comms[HELD - 1], &number);
            CHECK_EQUAL(number, i == HELD - 1 ? MPI_IDENT : MPI_CONGRUENT);
            CHECK_EQUAL(*(intptr_t *)memory[i], i);
            /* A freed key lasts as long as its attribute. */
            if (i % 2) MPI_Comm_free_keyval(&keys[i]);
            MPI_Comm_get_attr(comms[i], key, &value, &found);
            CHECK(found && value == (void *)i);
            MPI_Comm_free(&comms[i]);
            if (i % 2 == 0) MPI_Comm_free_keyval(&keys[i]);
            CHECK_ERROR(MPI_Comm_get_attr(MPI_COMM_SELF, key, &value, &found), MPI_ERR_KEYVAL);
            MPI_Type_free(&types[i]), MPI_Group_free(&groups[i]), MPI_Free_mem(memory[i]);
        }
    }
    return NULL;
}

int main(int argc, char **argv) {
    pthread_t threads[THREADS];
    MPI_Comm parents[THREADS];
    int provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
    for (int i = 0; i < THREADS; i++) MPI_Comm_dup(MPI_COMM_SELF, &parents[i]);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (int i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, &parents[i]);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL), MPI_Comm_free(&parents[i]);
    return MPI_Finalize();
}
