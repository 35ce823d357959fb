/* Transfers are right wherever a buffer lies in its page against the bytes of the file. */
#include <string.h>

#include "check.h"

enum { PAGE = 4096, SIZE = 300007, UNTOUCHED = 0xee };
static _Alignas(PAGE) unsigned char memory[SIZE + 2 * PAGE];

int main(void) {
    static const int skews[] = {0, 1, 16, 31, 2040, PAGE - 16};
    MPI_File file;
    MPI_Status status;
    MPI_Offset position;
    int count;
    MPI_Init(NULL, NULL);
    MPI_File_open(MPI_COMM_SELF, "skewed.data", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE, MPI_INFO_NULL, &file);
    MPI_File_set_errhandler(file, MPI_ERRORS_ARE_FATAL);
    for (int pair = 0; pair < 36; pair++) {
        int offset = skews[pair / 6];
        unsigned char *bytes = memory + skews[pair % 6];
        MPI_File_set_size(file, 0);
        for (int i = 0; i < SIZE; i++) bytes[i] = i % 251 + pair;
        MPI_File_seek(file, offset, MPI_SEEK_SET);
        MPI_File_write(file, bytes, SIZE, MPI_BYTE, &status);
        MPI_File_get_position(file, &position);
        CHECK_EQUAL(position, offset + SIZE);

        memset(memory, UNTOUCHED, sizeof memory);
        MPI_File_read_at(file, offset, bytes, SIZE + 100, MPI_BYTE, &status);
        MPI_Get_count(&status, MPI_BYTE, &count);
        CHECK_EQUAL(count, SIZE);
        for (int i = 0; i <= SIZE; i++) CHECK_EQUAL(bytes[i], i < SIZE ? (i % 251 + pair) % 256 : UNTOUCHED);
    }
    MPI_File_close(&file);
    return MPI_Finalize();
}
