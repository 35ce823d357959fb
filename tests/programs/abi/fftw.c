/* Transforms a plane wave with a library that was built for another MPI. */
#include "check.h"

#include <complex.h>
#include <fftw3-mpi.h>
#include <math.h>

enum { SIDE = 16, WAVE_X = 11, WAVE_Y = 3 };

int main(void)
{
    ptrdiff_t rows, first_row;
    MPI_Init(NULL, NULL);
    fftw_mpi_init();
    fftw_complex *data = fftw_alloc_complex(fftw_mpi_local_size_2d(SIDE, SIDE, MPI_COMM_WORLD, &rows, &first_row));
    fftw_plan plan = fftw_mpi_plan_dft_2d(SIDE, SIDE, data, data, MPI_COMM_WORLD, FFTW_FORWARD, FFTW_ESTIMATE);
    CHECK_EQUAL(rows, SIDE / 2);
    for (int i = 0; i < rows * SIDE; i++)
        data[i] = cexp(2 * M_PI * I * (WAVE_X * (first_row + i / SIDE) + WAVE_Y * (i % SIDE)) / SIDE);
    fftw_execute(plan);
    for (int i = 0; i < rows * SIDE; i++) {
        int is_wave = first_row + i / SIDE == WAVE_X && i % SIDE == WAVE_Y;
        CHECK(cabs(data[i] - is_wave * SIDE * SIDE) < 1e-9);
    }
    MPI_Finalize();
}
