/* Partitions of any size arrive intact: in any order, with gaps on either side, and over several starts. Two ranks. */
#include "check.h"

enum { PARTS = 300, MOST = PARTS * 200, STEP = 7 /* It has no factor in common with PARTS. */ };
static int rank, data[2 * MOST];

static void transfer(int each, int send_spacing, int receive_spacing) {
    int spacing = rank == 0 ? send_spacing : receive_spacing, arrived;
    MPI_Request request;
    MPI_Datatype element;
    MPI_Type_create_resized(MPI_INT, 0, spacing * sizeof(int), &element);
    MPI_Type_commit(&element);
    if (rank == 0)
        MPI_Psend_init(data, PARTS, each, element, 1, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    else
        MPI_Precv_init(data, PARTS, each, element, 0, 0, MPI_COMM_WORLD, MPI_INFO_NULL, &request);
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < PARTS * each * spacing; i++) data[i] = rank == 0 ? round + i / spacing : -1;
        MPI_Start(&request);
        /* In the first round one partition must arrive alone. In the others the sender may run ahead. */
        if (rank == 0) MPI_Pready(0, request);
        if (round == 0 && each > 0) {
            for (arrived = rank == 0; !arrived;) MPI_Parrived(request, 0, &arrived);
            CHECK_EQUAL(data[(each - 1) * spacing], each - 1);
            MPI_Barrier(MPI_COMM_WORLD);
        }
        for (int i = 1; rank == 0 && i < PARTS; i++) MPI_Pready(i * STEP % PARTS, request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        for (int i = 0; rank == 1 && i < PARTS * each * spacing; i++)
            CHECK_EQUAL(data[i], i % spacing ? -1 : round + i / spacing);
    }
    MPI_Request_free(&request);
    MPI_Type_free(&element);
}

int main(int argc, char **argv) {
    /* Up to 128 ints, partitions share a message. */
    const int sizes[] = {0, 1, 9, 128, 129, 200};
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
        for (int gaps = 0; gaps < 4; gaps++) transfer(sizes[i], 1 + gaps % 2, 1 + gaps / 2);
    return MPI_Finalize();
}
