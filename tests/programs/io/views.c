/* Writes and reads through random views, in every form of call, and holds the file against a model. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

enum { ROUNDS = 120, LONGEST_TILE = 300, MOST_INTS = 8 * LONGEST_TILE + 8, HOLE = -1, UNTOUCHED = -7 };
enum Form { AT, AT_ALL, OWN, OWN_ALL, IAT, IAT_ALL, IOWN, IOWN_ALL, SPLIT_AT, SPLIT_OWN, FORMS };

static int rank, size;

/* Every rank draws the same numbers. */
static int draw(int bound) {
    static unsigned long long state = 1;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (int)(state >> 33) % bound;
}

#define TRANSFER(verb)                                                                            \
    static int verb##_by(enum Form form, MPI_File file, int at, int *data, int count, MPI_Datatype type) { \
        MPI_Request request = MPI_REQUEST_NULL;                                                   \
        MPI_Status status;                                                                        \
        MPI_File_seek(file, at, MPI_SEEK_SET);                                                    \
        switch (form) {                                                                           \
        case AT: MPI_File_##verb##_at(file, at, data, count, type, &status); break;               \
        case AT_ALL: MPI_File_##verb##_at_all(file, at, data, count, type, &status); break;       \
        case OWN: MPI_File_##verb(file, data, count, type, &status); break;                       \
        case OWN_ALL: MPI_File_##verb##_all_c(file, data, count, type, &status); break;           \
        case IAT: MPI_File_i##verb##_at(file, at, data, count, type, &request); break;            \
        case IAT_ALL: MPI_File_i##verb##_at_all(file, at, data, count, type, &request); break;    \
        case IOWN: MPI_File_i##verb(file, data, count, type, &request); break;                    \
        case IOWN_ALL: MPI_File_i##verb##_all(file, data, count, type, &request); break;          \
        case SPLIT_AT:                                                                            \
            MPI_File_##verb##_at_all_begin(file, at, data, count, type);                          \
            MPI_File_##verb##_at_all_end(file, data, &status);                                    \
            break;                                                                                \
        default:                                                                                  \
            MPI_File_##verb##_all_begin(file, data, count, type);                                 \
            MPI_File_##verb##_all_end(file, data, &status);                                       \
        }                                                                                         \
        if (request != MPI_REQUEST_NULL) MPI_Wait(&request, &status);                             \
        MPI_Get_count(&status, type, &count);                                                     \
        return count;                                                                             \
    }
TRANSFER(write)
TRANSFER(read)

static void set_number(MPI_Info info, const char *key, int number) {
    char value[16];
    snprintf(value, sizeof value, "%d", number);
    MPI_Info_set(info, key, value);
}

static MPI_Info random_hints(void) {
    const char *policies[] = {"enable", "enable", "automatic", "disable"};
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "romio_cb_write", policies[draw(4)]);
    MPI_Info_set(info, "romio_cb_read", policies[draw(4)]);
    set_number(info, "cb_nodes", 1 + draw(size));
    set_number(info, "cb_buffer_size", 61 + draw(3000));
    return info;
}

/* The ints of a tile that `owners` gives to this rank. */
static MPI_Datatype filetype_of(const int *owners, int tile) {
    int places[LONGEST_TILE], count = 0;
    MPI_Datatype ints, filetype;
    for (int i = 0; i < tile; i++)
        if (owners[i] == rank) places[count++] = i;
    MPI_Type_create_indexed_block(count, 1, places, MPI_INT, &ints);
    MPI_Type_create_resized(ints, 0, tile * sizeof(int), &filetype);
    MPI_Type_commit(&filetype);
    MPI_Type_free(&ints);
    return filetype;
}

static void one_round(MPI_File file, int descriptor) {
    static int model[MOST_INTS], found[MOST_INTS], data[2 * MOST_INTS], places[MOST_INTS];
    int tile = 1 + draw(LONGEST_TILE), header = draw(8), end = header + tile * (1 + draw(8));
    int owners[LONGEST_TILE], block = 1 + draw(20), is_regular = draw(2), holes = draw(2);
    for (int i = 0; i < tile; i++) {
        owners[i] = i % block ? owners[i - 1] : is_regular ? i / block % (size + holes) : draw(size + holes);
        if (owners[i] == size) owners[i] = HOLE;
    }

    /* Each rank leaves out the ints of its view that come before `first`. */
    int first = draw(end), skipped = 0, count = 0, spacing = 1 + (draw(2) + rank) % 2, stamp = draw(1000);
    for (int i = 0; i < end; i++) {
        int owner = i < header ? HOLE : owners[(i - header) % tile];
        found[i] = UNTOUCHED;
        model[i] = owner == HOLE || i < first ? UNTOUCHED : stamp + i;
        if (owner == rank && i < first) skipped++;
        if (owner == rank && i >= first) data[count * spacing] = model[i], places[count++] = i;
    }
    MPI_File_set_size(file, 0);
    if (rank == 0) CHECK_EQUAL(pwrite(descriptor, found, end * sizeof(int), 0), end * sizeof(int));

    MPI_Datatype filetype = filetype_of(owners, tile), spaced;
    MPI_Info hints = random_hints();
    MPI_File_set_view(file, header * sizeof(int), MPI_INT, filetype, "native", hints);
    MPI_Type_free(&filetype);
    MPI_Info_free(&hints);
    MPI_Type_create_resized(MPI_INT, 0, spacing * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);

    CHECK_EQUAL(write_by(draw(FORMS), file, skipped, data, count, spaced), count);
    MPI_Barrier(MPI_COMM_WORLD);
    CHECK_EQUAL(pread(descriptor, found, sizeof found, 0), end * sizeof(int));
    for (int i = 0; i < end; i++) CHECK_EQUAL(found[i], model[i]);

    /* A read stops at the end of the file, which may come before the end of the data. */
    int cut = draw(2) ? end : first + draw(end - first), expected = 0;
    while (expected < count && places[expected] < cut) expected++;
    MPI_File_set_size(file, cut * sizeof(int));
    for (int i = 0; i < 2 * MOST_INTS; i++) data[i] = UNTOUCHED;
    CHECK_EQUAL(read_by(draw(FORMS), file, skipped, data, count, spaced), expected);
    for (int i = 0; i < 2 * MOST_INTS; i++)
        CHECK_EQUAL(data[i], i % spacing == 0 && i / spacing < expected ? model[places[i / spacing]] : UNTOUCHED);

    MPI_Offset offset;
    MPI_File_seek(file, 0, MPI_SEEK_END);
    MPI_File_get_position(file, &offset);
    CHECK_EQUAL(offset, skipped + expected);
    if (count > 0) {
        MPI_File_get_byte_offset(file, skipped + count - 1, &offset);
        CHECK_EQUAL(offset, places[count - 1] * sizeof(int));
    }
    MPI_Type_free(&spaced);
}

int main(int argc, char **argv) {
    MPI_File file;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    int mode = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE;
    MPI_File_open(MPI_COMM_WORLD, "data", mode, MPI_INFO_NULL, &file);
    int descriptor = open("data", O_RDWR);
    for (int round = 0; round < ROUNDS; round++) one_round(file, descriptor);
    MPI_File_close(&file);
    MPI_Finalize();
    return 0;
}
