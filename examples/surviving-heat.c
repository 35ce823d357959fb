/* The plate of heat.c, in a job that loses a rank and still gets the right answer.
 *
 * Each rank owns a strip of rows. Now and then it keeps a copy, and gives one to its neighbour. After
 * a death the survivors share out the rows anew, and go back to the last copies that all had made.
 *
 *     mpicc -O2 surviving-heat.c -o heat -lm && mpirun --with-ft ulfm -n 4 ./heat 2
 *
 * The argument names a rank that kills itself half way. Or kill one yourself.
 */
#include <math.h>
#include <mpi.h>
#include <mpi-ext.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum { POINTS = 240, STEPS = 2000, STEPS_PER_CHECKPOINT = 100 };
static const double DIFFUSION = 0.2, TOLERANCE = 1e-11;

/* Rows `first` to `end - 1` are a rank's own. It has room for the whole plate, to keep indices simple. */
typedef struct {
    int first, end;
    double at[POINTS + 2][POINTS + 2];
} Strip;

typedef struct {
    Strip own, neighbours;
} Checkpoint;

static MPI_Comm team;
static int rank, size;
static Strip now, next;
static Checkpoint kept, pending;

static double wave(int row, int column)
{
    return sin(M_PI * row / (POINTS + 1)) * sin(M_PI * column / (POINTS + 1));
}

/* Shares out the plate as it was at `step`. Like the next two, it says whether it has succeeded. */
static int restore(int step)
{
    const Strip *copies[] = {&kept.own, &kept.neighbours};
    now.first = 1 + POINTS * rank / size;
    now.end = 1 + POINTS * (rank + 1) / size;
    for (int i = 1; i <= POINTS; i++)
        for (int j = 1; j <= POINTS; j++) now.at[i][j] = step == 0 ? wave(i, j) : -1;
    for (int copy = 0; copy < 2; copy++)
        for (int i = copies[copy]->first; i < copies[copy]->end; i++)
            for (int j = 1; j <= POINTS; j++) now.at[i][j] = copies[copy]->at[i][j];
    if (MPI_Allreduce(MPI_IN_PLACE, now.at, sizeof now.at / sizeof(double), MPI_DOUBLE, MPI_MAX, team)) return 0;
    for (int i = now.first; i < now.end; i++)
        if (now.at[i][1] < 0) {
            fprintf(stderr, "heat: both copies of row %d are lost\n", i);
            MPI_Abort(team, EXIT_FAILURE);
        }
    return 1;
}

static int advance(void)
{
    int above = rank > 0 ? rank - 1 : MPI_PROC_NULL, below = rank < size - 1 ? rank + 1 : MPI_PROC_NULL;
    if (MPI_Sendrecv(now.at[now.first], POINTS + 2, MPI_DOUBLE, above, 0, now.at[now.end], POINTS + 2,
                     MPI_DOUBLE, below, 0, team, MPI_STATUS_IGNORE) ||
        MPI_Sendrecv(now.at[now.end - 1], POINTS + 2, MPI_DOUBLE, below, 0, now.at[now.first - 1],
                     POINTS + 2, MPI_DOUBLE, above, 0, team, MPI_STATUS_IGNORE))
        return 0;
    for (int i = now.first; i < now.end; i++)
        for (int j = 1; j <= POINTS; j++) {
            double around = now.at[i - 1][j] + now.at[i + 1][j] + now.at[i][j - 1] + now.at[i][j + 1];
            next.at[i][j] = now.at[i][j] + DIFFUSION * (around - 4 * now.at[i][j]);
        }
    for (int i = now.first; i < now.end; i++)
        for (int j = 1; j <= POINTS; j++) now.at[i][j] = next.at[i][j];
    return 1;
}

static int copy_to_neighbour(void)
{
    pending.own = now;
    return !MPI_Sendrecv(&now, sizeof now, MPI_BYTE, (rank + 1) % size, 1, &pending.neighbours, sizeof now,
                         MPI_BYTE, (rank + size - 1) % size, 1, team, MPI_STATUS_IGNORE);
}

static int measure(double *error)
{
    double decay = pow(1 - 8 * DIFFUSION * pow(sin(M_PI / (2 * (POINTS + 1))), 2), STEPS), sum = 0;
    for (int i = now.first; i < now.end; i++)
        for (int j = 1; j <= POINTS; j++) sum += pow(now.at[i][j] - decay * wave(i, j), 2);
    if (MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, team)) return 0;
    *error = sqrt(sum) / POINTS;
    return 1;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(team = MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_rank(team, &rank);
    MPI_Comm_size(team, &size);
    int is_victim = argc > 1 && atoi(argv[1]) == rank, is_restored = 0;
    double error = 0;

    for (int kept_step = 0; kept_step < STEPS;) {
        int has_worked = is_restored || restore(kept_step), end = kept_step + STEPS_PER_CHECKPOINT;
        for (int step = kept_step; has_worked && step < end; step++) {
            if (is_victim && step == STEPS / 2 + 17) raise(SIGKILL);
            has_worked = advance();
        }
        has_worked = has_worked && (end < STEPS ? copy_to_neighbour() : measure(&error));

        /* The others may be waiting for this rank, which is no longer coming. */
        if (!has_worked) MPIX_Comm_revoke(team);
        is_restored = MPIX_Comm_agree(team, &has_worked) == MPI_SUCCESS && has_worked;
        if (is_restored) {
            kept = pending;
            kept_step = end;
        } else {
            MPI_Comm old = team;
            MPIX_Comm_shrink(old, &team);
            if (old != MPI_COMM_WORLD) MPI_Comm_free(&old);
            MPI_Comm_rank(team, &rank);
            MPI_Comm_size(team, &size);
            if (rank == 0) printf("heat: %d ranks go back to step %d\n", size, kept_step);
        }
    }

    int correct = error < TOLERANCE;
    if (rank == 0)
        printf("heat: %d steps, ending on %d ranks; RMS error %.1e: %s\n", STEPS, size, error,
               correct ? "correct" : "WRONG");
    MPI_Finalize();
    return correct ? EXIT_SUCCESS : EXIT_FAILURE;
}
