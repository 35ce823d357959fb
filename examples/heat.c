/* Heat spreads through a square plate whose edges are held at zero.
 *
 * Each rank owns a strip of columns. Rows are contiguous in memory, so an edge column is a vector
 * type. The plate starts as one sine wave, which the scheme shrinks by a known factor at each
 * step; that gives the exact answer to check against.
 *
 *     mpicc -O2 heat.c -o heat -lm && mpirun -n 4 ./heat
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { STEPS = 2000 };
static int points = 240;               /* Inner points along each side: one a rank at least. */
static const double DIFFUSION = 0.2;   /* Per step and cell; the scheme is stable up to 0.25. */
static const double TOLERANCE = 1e-11;

static double wave(int row, int column)
{
    return sin(M_PI * row / (points + 1)) * sin(M_PI * column / (points + 1));
}

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size > points) points = size;

    /* Columns 1 to `width` are this rank's; 0 and `width + 1` mirror the neighbours' edges. */
    int offset = points * rank / size;
    int width = points * (rank + 1) / size - offset;
    int left = rank > 0 ? rank - 1 : MPI_PROC_NULL;
    int right = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    double (*now)[width + 2] = calloc(points + 2, sizeof *now);
    double (*next)[width + 2] = calloc(points + 2, sizeof *next);
    if (!now || !next) MPI_Abort(MPI_COMM_WORLD, EXIT_FAILURE);
    for (int i = 1; i <= points; i++)
        for (int j = 1; j <= width; j++) now[i][j] = wave(i, offset + j);

    MPI_Datatype column;
    MPI_Type_vector(points, 1, width + 2, MPI_DOUBLE, &column);
    MPI_Type_commit(&column);

    double start = MPI_Wtime();
    for (int step = 0; step < STEPS; step++) {
        MPI_Request edges[4];
        MPI_Irecv(&now[1][0], 1, column, left, 0, MPI_COMM_WORLD, &edges[0]);
        MPI_Irecv(&now[1][width + 1], 1, column, right, 0, MPI_COMM_WORLD, &edges[1]);
        MPI_Isend(&now[1][1], 1, column, left, 0, MPI_COMM_WORLD, &edges[2]);
        MPI_Isend(&now[1][width], 1, column, right, 0, MPI_COMM_WORLD, &edges[3]);
        MPI_Waitall(4, edges, MPI_STATUSES_IGNORE);

        for (int i = 1; i <= points; i++)
            for (int j = 1; j <= width; j++) {
                double around = now[i - 1][j] + now[i + 1][j] + now[i][j - 1] + now[i][j + 1];
                next[i][j] = now[i][j] + DIFFUSION * (around - 4 * now[i][j]);
            }
        double (*previous)[width + 2] = now;
        now = next;
        next = previous;
    }
    double seconds = MPI_Wtime() - start;

    double decay = pow(1 - 8 * DIFFUSION * pow(sin(M_PI / (2 * (points + 1))), 2), STEPS);
    double error = 0;
    for (int i = 1; i <= points; i++)
        for (int j = 1; j <= width; j++) error += pow(now[i][j] - decay * wave(i, offset + j), 2);
    MPI_Allreduce(MPI_IN_PLACE, &error, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    error = sqrt(error) / points;

    int correct = error < TOLERANCE;
    if (rank == 0)
        printf("heat: %d x %d points, %d steps on %d ranks in %.3f s; RMS error %.1e: %s\n", points,
               points, STEPS, size, seconds, error, correct ? "correct" : "WRONG");

    MPI_Type_free(&column);
    free(now);
    free(next);
    MPI_Finalize();
    return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
