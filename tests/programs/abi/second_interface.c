/* Loads the library that its argument names, beside the one that it is linked with. */
#include "check.h"
#include <dlfcn.h>

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    CHECK(dlopen(argv[1], RTLD_NOW));
    MPI_Finalize();
}
