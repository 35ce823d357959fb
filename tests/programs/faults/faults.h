/* What the tests of fault tolerance share. */
#ifndef FAULTS_H
#define FAULTS_H

#include "../check.h"

#include <mpi-ext.h>
#include <signal.h>
#include <string.h>

/* A rank that only exited would count as one more death. */
#define _Exit(status) MPI_Abort(MPI_COMM_WORLD, status)

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static inline int class_of(int code) {
    MPI_Error_class(code, &code);
    return code;
}

static inline int rank_in(MPI_Comm comm) {
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm) {
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

/* Frees the group, and gives its size and its members' ranks in MPI_COMM_WORLD. */
static inline int world_ranks(MPI_Group group, int ranks[]) {
    MPI_Group world;
    int size;
    MPI_Comm_group(MPI_COMM_WORLD, &world);
    MPI_Group_size(group, &size);
    for (int rank = 0; rank < size; rank++) MPI_Group_translate_ranks(group, 1, &rank, world, &ranks[rank]);
    MPI_Group_free(&world);
    MPI_Group_free(&group);
    return size;
}

#endif
