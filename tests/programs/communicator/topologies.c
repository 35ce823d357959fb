/* Grids and graphs give each rank the right neighbours. Seven ranks. */
#include "check.h"

#define WORLD MPI_COMM_WORLD
static int rank, size;

static void grid(void) {
    int dims[2] = {0, 0}, coords[2], source, dest, row_rank, row_size, kind;
    MPI_Comm grid, copy, row;
    MPI_Dims_create(6, 2, dims);
    CHECK(dims[0] == 3 && dims[1] == 2);
    MPI_Cart_create(WORLD, 2, dims, (int[]){1, 0}, 1, &grid);
    CHECK_EQUAL(grid == MPI_COMM_NULL, rank == 6);
    if (rank == 6) return;
    MPI_Comm_dup(grid, &copy);
    MPI_Topo_test(copy, &kind);
    CHECK_EQUAL(kind, MPI_CART);
    MPI_Cart_coords(copy, rank, 2, coords);
    CHECK(coords[0] == rank / 2 && coords[1] == rank % 2);
    MPI_Cart_shift(copy, 0, 4, &source, &dest);
    CHECK(source == (rank + 4) % 6 && dest == (rank + 2) % 6);
    MPI_Cart_shift(copy, 1, 1, &source, &dest);
    CHECK(rank % 2 ? source == rank - 1 && dest == MPI_PROC_NULL : source == MPI_PROC_NULL && dest == rank + 1);
    MPI_Cart_sub(copy, (int[]){1, 0}, &row);
    MPI_Comm_rank(row, &row_rank);
    MPI_Comm_size(row, &row_size);
    CHECK(row_rank == rank / 2 && row_size == 3);
    MPI_Comm_set_errhandler(copy, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Cart_rank(copy, (int[]){0, 2}, &dest), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Graphdims_get(copy, &source, &dest), MPI_ERR_TOPOLOGY);
}

static void star(void) {
    int neighbours[2], count;
    MPI_Comm star;
    MPI_Graph_create(WORLD, 3, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, 0, &star);
    CHECK_EQUAL(star == MPI_COMM_NULL, rank > 2);
    if (rank > 2) return;
    MPI_Graph_neighbors_count(star, rank, &count);
    MPI_Graph_neighbors(star, rank, 2, neighbours);
    CHECK(rank == 0 ? count == 2 && neighbours[1] == 2 : count == 1 && neighbours[0] == 0);
}

/* Each rank declares an edge of the ring that it is not on. */
static void ring(void) {
    int from = (rank + 3) % size, to = (from + 1) % size, in, out, weighted, in_weight, out_weight;
    MPI_Comm ring;
    MPI_Dist_graph_create(WORLD, 1, &from, (int[]){1}, &to, (int[]){100 + from}, MPI_INFO_NULL, 0, &ring);
    MPI_Dist_graph_neighbors_count(ring, &in, &out, &weighted);
    CHECK(in == 1 && out == 1 && weighted);
    MPI_Dist_graph_neighbors(ring, 1, &from, &in_weight, 1, &to, &out_weight);
    CHECK(from == (rank + size - 1) % size && to == (rank + 1) % size);
    CHECK(in_weight == 100 + from && out_weight == 100 + rank);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &size);
    grid();
    star();
    ring();
    return MPI_Finalize();
}
