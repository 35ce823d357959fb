/* A tool that wraps a PMPI_ name, since Open MPI's Fortran calls those. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>

int PMPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses)
{
    int (*real)(int, MPI_Request *, MPI_Status *) = dlsym(RTLD_NEXT, "PMPI_Waitall");
    printf("MPI_Waitall of %d\n", count);
    return real(count, requests, statuses);
}
