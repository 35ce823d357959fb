// A C++ program that uses only the C API.
#include <mpi.h>

#include <iostream>
#include <string>

// Its symbol has the names of the types behind the handles, so it links only with a like header.
int total(MPI_Comm comm, MPI_Datatype, MPI_Op op, MPI_Status *, MPI_File, MPI_Aint)
#ifdef LIBRARY
{
    int one = 1, sum = 0;
    MPI_Allreduce(&one, &sum, 1, MPI_INT, op, comm);
    return sum;
}
#else
    ;

int main(int argc, char **argv)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Init(&argc, &argv);
    MPI_Get_library_version(version, &length);
    int ranks = total(MPI_COMM_WORLD, MPI_INT, MPI_SUM, MPI_STATUS_IGNORE, MPI_FILE_NULL, 0);
    std::cout << std::to_string(ranks) + " ranks ran on " + std::string(version, 7) + "\n";
    MPI_Finalize();
}
#endif
