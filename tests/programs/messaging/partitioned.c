/* Partitions arrive early, across different cuts, and pairs match in the order of their making. Two ranks. */
#include "check.h"

enum { TOTAL = 24 };
static int rank;

/* The receiver's elements are `width` ints each. */
static MPI_Request make(int *data, int send_parts, int receive_parts, int width) {
    MPI_Request request;
    MPI_Datatype element;
    MPI_Type_contiguous(width, MPI_INT, &element);
    MPI_Type_commit(&element);
    if (rank == 0)
        MPI_Psend_init(data, send_parts, TOTAL / send_parts, MPI_INT, 1, 5, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(data, receive_parts, TOTAL / receive_parts / width, element, 0, 5, MPI_COMM_WORLD,
                       MPI_INFO_NULL, &request);
    MPI_Type_free(&element);
    return request;
}

static void fill(int *data, int base) {
    for (int i = 0; i < TOTAL; i++) data[i] = rank == 0 ? base + i : -1;
}

int main(int argc, char **argv) {
    int first[TOTAL], second[TOTAL], arrived;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Request requests[2] = {make(first, 4, 2, 1), make(second, 8, 3, 4)};
    for (int round = 0; round < 3; round++) {
        fill(first, 100 * round);
        fill(second, 1000 + round);
        /* The two sides start them in opposite orders. */
        MPI_Start(&requests[rank]);
        MPI_Start(&requests[1 - rank]);
        if (rank == 0) {
            MPI_Pready_range(0, 7, requests[1]);
            MPI_Pready_list(2, (int[]){3, 2}, requests[0]);
            MPI_Barrier(MPI_COMM_WORLD);
            MPI_Pready(0, requests[0]);
            MPI_Pready(1, requests[0]);
        } else {
            do MPI_Parrived(requests[0], 1, &arrived);
            while (!arrived);
            CHECK_EQUAL(first[TOTAL / 2], 100 * round + TOTAL / 2);
            MPI_Parrived(requests[0], 0, &arrived);
            CHECK(!arrived);
            MPI_Barrier(MPI_COMM_WORLD);
        }
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < TOTAL; i++) CHECK(first[i] == 100 * round + i && second[i] == 1000 + round + i);
    }
    MPI_Request_free(&requests[0]);
    MPI_Request_free(&requests[1]);
    return MPI_Finalize();
}
