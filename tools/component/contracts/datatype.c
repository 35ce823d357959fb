/* The rules of a datatype component. Each shape comes with a list of where its ints lie. */
#include "contract.h"

enum { SHAPES = 9, MOST_INTS = 400 };

struct shape {
    MPI_Datatype type;
    const char *name;
    /* In ints, from the start of an element. */
    int places[MOST_INTS], ints, extent;
};

static void add_run(struct shape *shape, int start, int length) {
    EACH(i, length) shape->places[shape->ints++] = start + i;
}

static void make_vector(struct shape *shape, const char *name, int blocks, int length, int stride) {
    shape->name = name;
    MPI_Type_vector(blocks, length, stride, MPI_INT, &shape->type);
    EACH(block, blocks) add_run(shape, block * stride, length);
}

static struct shape make_shape(int number) {
    static const int lengths[] = {2, 1, 5, 3}, starts[] = {11, 0, 3, 20};
    struct shape shape = {.ints = 0};
    MPI_Aint lower, extent;
    switch (number) {
    case 0: make_vector(&shape, "a column", 100, 1, 3); break;
    case 1: make_vector(&shape, "a vector of pairs", 37, 2, 5); break;
    case 2: make_vector(&shape, "a vector of long blocks", 3, 101, 130); break;
    case 3: make_vector(&shape, "a vector that goes backwards", 9, 3, -4); break;
    case 4:
        shape.name = "indexed blocks out of order";
        MPI_Type_indexed(4, lengths, starts, MPI_INT, &shape.type);
        EACH(block, 4) add_run(&shape, starts[block], lengths[block]);
        break;
    case 5:
        shape.name = "equal blocks out of order";
        MPI_Type_create_indexed_block(4, 2, starts, MPI_INT, &shape.type);
        EACH(block, 4) add_run(&shape, starts[block], 2);
        break;
    case 6:
        shape.name = "a corner of a cube";
        MPI_Type_create_subarray(3, (int[]){6, 7, 8}, (int[]){3, 4, 5}, (int[]){1, 2, 3}, MPI_ORDER_C,
                                 MPI_INT, &shape.type);
        EACH(x, 3) EACH(y, 4) add_run(&shape, ((1 + x) * 7 + 2 + y) * 8 + 3, 5);
        break;
    case 7:
        shape.name = "a struct that holds a vector";
        MPI_Type_create_struct(2, (int[]){3, 1}, (MPI_Aint[]){sizeof(int), 6 * sizeof(int)},
                               (MPI_Datatype[]){MPI_INT, every_other(4)}, &shape.type);
        add_run(&shape, 1, 3);
        EACH(i, 4) add_run(&shape, 6 + 2 * i, 1);
        break;
    default:
        make_vector(&shape, "a resized vector", 4, 1, 2);
        MPI_Type_create_resized(shape.type, 0, 11 * sizeof(int), &shape.type);
    }
    MPI_Type_commit(&shape.type);
    MPI_Type_get_extent(shape.type, &lower, &extent);
    shape.extent = extent / sizeof(int);
    return shape;
}

/* Some elements of a shape, with room before them for those that go backwards. */
struct sample {
    struct shape shape;
    int count, ints, room;
    /* The ints in memory, and as they are packed. */
    int *spread, *packed;
};

static struct sample make_sample(int number, int least_ints) {
    struct sample sample = {make_shape(number)};
    const struct shape *shape = &sample.shape;
    sample.count = (least_ints + shape->ints - 1) / shape->ints;
    sample.ints = sample.count * shape->ints;
    sample.room = (sample.count + 2) * shape->extent;
    sample.spread = blank(sample.room);
    sample.packed = filled(number, sample.ints);
    EACH(i, sample.ints)
        sample.spread[(1 + i / shape->ints) * shape->extent + shape->places[i % shape->ints]] = sample.packed[i];
    return sample;
}

static void expect_same(const struct sample *sample, const int *actual, const int *expected, int ints) {
    EACH(i, ints + 1) expect_at(sample->shape.name, i, actual[i], expected[i]);
}

static void for_each_sample(int least_ints, void (*test)(const struct sample *)) {
    EACH(number, SHAPES) {
        struct sample sample = make_sample(number, least_ints);
        test(&sample);
    }
}

static void pack_sample(const struct sample *it) {
    int *packed = blank(it->ints), position = 0, bytes = it->ints * sizeof(int);
    MPI_Pack(it->spread + it->shape.extent, it->count, it->shape.type, packed, bytes, &position, WORLD);
    expect("the packed size", position, bytes);
    expect_same(it, packed, it->packed, it->ints);
}

static void unpack_sample(const struct sample *it) {
    int *spread = blank(it->room), position = 0, bytes = it->ints * sizeof(int);
    MPI_Unpack(it->packed, bytes, &position, spread + it->shape.extent, it->count, it->shape.type, WORLD);
    expect_same(it, spread, it->spread, it->room);
}

static void send_sample(const struct sample *it) {
    int *spread = blank(it->room), *packed = blank(it->ints), peer = 1 - rank;
    MPI_Sendrecv(it->spread + it->shape.extent, it->count, it->shape.type, peer, 0, packed, it->ints,
                 MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
    expect_same(it, packed, it->packed, it->ints);
    MPI_Sendrecv(it->packed, it->ints, MPI_INT, peer, 0, spread + it->shape.extent, it->count,
                 it->shape.type, peer, 0, WORLD, MPI_STATUS_IGNORE);
    expect_same(it, spread, it->spread, it->room);
}

static void send_part_of_sample(const struct sample *it) {
    int *spread = blank(it->room), written = 0, part = it->ints - 1;
    MPI_Sendrecv(it->packed, part, MPI_INT, 0, 0, spread + it->shape.extent, it->count, it->shape.type,
                 0, 0, WORLD, MPI_STATUS_IGNORE);
    EACH(i, it->room) {
        if (spread[i] == UNTOUCHED) continue;
        expect_at(it->shape.name, i, spread[i], it->spread[i]);
        written++;
    }
    expect("the number of ints that were written", written, part);
}

static MPI_File scratch_file(void) {
    MPI_File file;
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, "scratch", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                  MPI_INFO_NULL, &file);
    return file;
}

/* Collectives, windows and files each move a buffer in pieces, and seek to the start of each. */
static void seek_in_sample(const struct sample *it) {
    const struct shape *shape = &it->shape;
    int *spread = rank == 0 ? it->spread : blank(it->room), *exposed = blank(it->room);
    MPI_Bcast(spread + shape->extent, it->count, shape->type, 0, WORLD);
    expect_same(it, spread, it->spread, it->room);

    MPI_Win window;
    MPI_Win_create(exposed, it->room * sizeof(int), sizeof(int), MPI_INFO_NULL, WORLD, &window);
    MPI_Win_fence(0, window);
    MPI_Put(spread + shape->extent, it->count, shape->type, 1 - rank, shape->extent, it->count,
            shape->type, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    expect_same(it, exposed, it->spread, it->room);

    int *in_file = blank(it->ints);
    MPI_File file = scratch_file();
    MPI_File_set_view(file, rank * sizeof(int), MPI_INT, every_other(it->ints), "native", MPI_INFO_NULL);
    MPI_File_write_at_all(file, 0, spread + shape->extent, it->count, shape->type, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(file, 0, in_file, it->ints, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    expect_same(it, in_file, it->packed, it->ints);
}

/* The host finds the pieces of a file's view as spans. */
static void view_sample(const struct sample *it) {
    const struct shape *shape = &it->shape;
    EACH(i, shape->ints - 1) if (shape->places[i + 1] < shape->places[i]) return;
    MPI_File file = scratch_file();
    int *in_file = blank(it->room);
    MPI_File_write_at(file, 0, in_file, it->room, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, shape->extent * sizeof(int), MPI_INT, shape->type, "native", MPI_INFO_NULL);
    MPI_File_write_at(file, 3, it->packed + 3, it->ints - 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_write_at(file, 0, it->packed, 3, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_read_at(file, 0, in_file, it->room, MPI_INT, MPI_STATUS_IGNORE);
    MPI_File_close(&file);
    expect_same(it, in_file, it->spread, it->room);
}

static void convert_sample(const struct sample *it) {
    int *spread = blank(it->room), *packed = blank(it->ints), bytes = it->ints * sizeof(int);
    MPI_Aint position = 0;
    MPI_Pack_external("external32", it->spread + it->shape.extent, it->count, it->shape.type, packed,
                      bytes, &position);
    EACH(i, it->ints) {
        const unsigned char *big = (unsigned char *)&packed[i];
        expect_at(it->shape.name, i, (uint32_t)big[0] << 24 | big[1] << 16 | big[2] << 8 | big[3], it->packed[i]);
    }
    position = 0;
    MPI_Unpack_external("external32", packed, bytes, &position, spread + it->shape.extent, it->count,
                        it->shape.type);
    expect_same(it, spread, it->spread, it->room);
}

static void packing(void) { for (int ints = 1; ints < 50000; ints *= 30) for_each_sample(ints, pack_sample); }
static void unpacking(void) { for (int ints = 1; ints < 50000; ints *= 30) for_each_sample(ints, unpack_sample); }
static void resuming(void) { for_each_sample(100000, send_sample); }
static void stopping(void) { for_each_sample(500, send_part_of_sample); }
static void seeking(void) { for_each_sample(100000, seek_in_sample); }
static void spans(void) { for_each_sample(1000, view_sample); }
static void external32(void) { for_each_sample(500, convert_sample); }

CONTRACT(
    RULE(packing, 1, "Packing gives the data in the order of the type map, and no more."),
    RULE(unpacking, 1, "Unpacking puts it back, and leaves the gaps untouched."),
    RULE(resuming, 2, "Each call goes on where the last one stopped."),
    RULE(stopping, 1, "The packed bytes may end in the middle of an element."),
    RULE(seeking, 2, "A convertor can move to any position."),
    RULE(spans, 1, "Spans list where the data lies."),
    RULE(external32, 1, "In external32, values are big-endian."))
