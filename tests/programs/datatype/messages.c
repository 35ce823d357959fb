/* Messages whose two ends have different layouts, from a few bytes to several protocol pieces. */
#include <stddef.h>
#include <string.h>

#include "check.h"

static int rank;

static MPI_Datatype committed(MPI_Datatype type) {
    MPI_Type_commit(&type);
    return type;
}

/* Columns are sent, and arrive as rows in reverse order. */
static void transpose(int n) {
    double *matrix = malloc(sizeof(double) * n * n);
    MPI_Datatype inner, outer;
    for (int i = 0; i < n * n; i++) matrix[i] = rank == 0 ? i : -1;
    if (rank == 0) {
        MPI_Type_vector(n, 1, n, MPI_DOUBLE, &inner);
        MPI_Type_create_resized(inner, 0, sizeof(double), &outer);
        MPI_Send(matrix, n, committed(outer), 1, 0, MPI_COMM_WORLD);
    } else {
        MPI_Type_contiguous(n, MPI_DOUBLE, &inner);
        MPI_Type_vector(n, 1, -1, inner, &outer);
        MPI_Recv(matrix + (n - 1) * n, 1, committed(outer), 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        for (int i = 0; i < n * n; i++) CHECK_EQUAL(matrix[i], i % n * n + (n - 1 - i / n));
    }
    MPI_Type_free(&inner);
    MPI_Type_free(&outer);
    free(matrix);
}

struct particle {
    double position[3], unsent;
    int id;
    char kind;
};

/* The type is freed while the message is under way, and the last particle arrives in part. */
static void particles(int n) {
    int lengths[] = {3, 1, 1}, count;
    MPI_Aint places[] = {0, offsetof(struct particle, id), offsetof(struct particle, kind)}, lb, extent;
    MPI_Datatype fields[] = {MPI_DOUBLE, MPI_INT, MPI_CHAR}, particle, message;
    MPI_Type_create_struct(3, lengths, places, fields, &particle);
    MPI_Type_get_extent(particle, &lb, &extent);
    CHECK_EQUAL(extent, sizeof(struct particle));

    struct particle *all = calloc(n + 1, sizeof *all);
    MPI_Request request;
    MPI_Status status;
    if (rank == 0) {
        for (int i = 0; i <= n; i++) all[i] = (struct particle){{i, i + 1, i + 2}, 9, -i, i % 100};
        MPI_Type_create_struct(2, (int[]){n, 2}, (MPI_Aint[]){0, n * extent},
                               (MPI_Datatype[]){particle, MPI_DOUBLE}, &message);
        MPI_Isend(all, 1, committed(message), 1, 1, MPI_COMM_WORLD, &request);
    } else {
        MPI_Type_dup(committed(particle), &message);
        MPI_Irecv(all, n + 1, message, 0, 1, MPI_COMM_WORLD, &request);
    }
    MPI_Type_free(&message);
    MPI_Wait(&request, &status);
    if (rank == 1) {
        MPI_Get_count(&status, particle, &count);
        CHECK_EQUAL(count, MPI_UNDEFINED);
        MPI_Get_elements(&status, particle, &count);
        CHECK_EQUAL(count, 5 * n + 2);
        for (int i = 0; i < n; i++) {
            CHECK(all[i].position[0] == i && all[i].position[2] == i + 2 && all[i].unsent == 0);
            CHECK(all[i].id == -i && all[i].kind == i % 100);
        }
        CHECK(all[n].position[1] == n + 1 && all[n].position[2] == 0 && all[n].id == 0);
    }
    MPI_Type_free(&particle);
    free(all);
}

static void absolute_addresses(void) {
    static char text[6];
    long number = rank == 0 ? 42 : 0;
    MPI_Aint places[3] = {0};
    MPI_Datatype type;
    if (rank == 0) strcpy(text, "hello");
    MPI_Get_address(text, &places[0]);
    MPI_Get_address(&number, &places[2]);
    MPI_Type_create_struct(3, (int[]){6, 0, 1}, places, (MPI_Datatype[]){MPI_CHAR, MPI_INT, MPI_LONG}, &type);
    if (rank == 0) MPI_Send(MPI_BOTTOM, 1, committed(type), 1, 2, MPI_COMM_WORLD);
    else MPI_Recv(MPI_BOTTOM, 1, committed(type), 0, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    CHECK(number == 42 && strcmp(text, "hello") == 0);
    MPI_Type_free(&type);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int n = 1; n < 400; n = 3 * n + 1) {
        transpose(n);
        particles(n * n / 4);
    }
    absolute_addresses();
    return MPI_Finalize();
}
