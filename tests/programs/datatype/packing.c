/* MPI_Pack and its kin, in native and external32 form. */
#include <stddef.h>
#include <string.h>
#include <wchar.h>

#include "check.h"

static void native(void) {
    int values[] = {1, 2, 3, 4, 5}, packed[4], back[5] = {0}, position = 0, size;
    MPI_Datatype odd;
    MPI_Type_vector(3, 1, 2, MPI_INT, &odd);
    MPI_Type_commit(&odd);
    MPI_Pack_size(1, odd, MPI_COMM_SELF, &size);
    CHECK_EQUAL(size, 3 * sizeof(int));
    MPI_Pack(&values[1], 1, MPI_INT, packed, sizeof packed, &position, MPI_COMM_SELF);
    MPI_Pack(values, 1, odd, packed, sizeof packed, &position, MPI_COMM_SELF);
    CHECK(memcmp(packed, (int[]){2, 1, 3, 5}, sizeof packed) == 0);
    CHECK_ERROR(MPI_Pack(values, 1, MPI_INT, packed, sizeof packed, &position, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    CHECK_EQUAL(position, sizeof packed);

    position = 0;
    MPI_Unpack(packed, sizeof packed, &position, back, 1, odd, MPI_COMM_SELF);
    CHECK(memcmp(back, (int[]){2, 0, 1, 0, 3}, sizeof back) == 0);
    CHECK_ERROR(MPI_Unpack(packed, sizeof packed, &position, back, 1, odd, MPI_COMM_SELF), MPI_ERR_TRUNCATE);
    MPI_Type_free(&odd);
}

static void external(void) {
    struct record {
        long number;
        wchar_t letter;
        float real;
        long double wide;
    } record = {-2, 0x3b1, 1.5f, -2.5L}, back = {0};
    MPI_Aint places[] = {0, offsetof(struct record, letter), offsetof(struct record, real), offsetof(struct record, wide)};
    MPI_Datatype fields[] = {MPI_LONG, MPI_WCHAR, MPI_FLOAT, MPI_LONG_DOUBLE}, type;
    MPI_Type_create_struct(4, (int[]){1, 1, 1, 1}, places, fields, &type);
    MPI_Type_commit(&type);

    const unsigned char expected[26] = {0xff, 0xff, 0xff, 0xfe, 0x03, 0xb1, 0x3f, 0xc0, 0, 0, 0xc0, 0, 0x40};
    unsigned char packed[26];
    MPI_Aint size, position = 0;
    MPI_Pack_external_size("external32", 1, type, &size);
    CHECK_EQUAL(size, sizeof packed);
    MPI_Pack_external("external32", &record, 1, type, packed, size, &position);
    CHECK(position == size && memcmp(packed, expected, size) == 0);
    position = 0;
    MPI_Unpack_external("external32", packed, size, &position, &back, 1, type);
    CHECK(back.number == -2 && back.letter == 0x3b1 && back.real == 1.5f && back.wide == -2.5L);
    CHECK_ERROR(MPI_Pack_external_size("native", 1, type, &size), MPI_ERR_UNSUPPORTED_DATAREP);
    MPI_Type_free(&type);
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    native();
    external();
    return MPI_Finalize();
}
