/* The rules of an io component. */
#include "contract.h"

enum { INTS = 30000, NEW = MPI_MODE_CREATE | MPI_MODE_EXCL | MPI_MODE_RDWR };

static MPI_File file;

/* A name that no other job has. */
static const char *name(void) {
    static char text[4096];
    int process = getpid();
    if (*text) return text;
    MPI_Bcast(&process, 1, MPI_INT, 0, WORLD);
    snprintf(text, sizeof text, "%stessera-check-%d", file_prefix, process);
    return text;
}

static void open_file(int mode) {
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, name(), mode, MPI_INFO_NULL, &file);
}

static void open_scratch(void) { open_file(NEW | MPI_MODE_DELETE_ON_CLOSE); }

/* Lets every rank read what the others have written. */
static void settle(void) {
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_sync(file);
}

static void view_ints(MPI_Offset first, MPI_Datatype type) {
    MPI_File_set_view(file, first * sizeof(int), MPI_INT, type, "native", MPI_INFO_NULL);
}

static void expect_moved(const MPI_Status *status, int expected) {
    int count;
    MPI_Get_count(status, MPI_INT, &count);
    expect("the number of ints moved", count, expected);
}

static void expect_size(MPI_Offset expected) {
    MPI_Offset bytes;
    MPI_File_get_size(file, &bytes);
    expect("the size of the file", bytes, expected);
    MPI_Barrier(WORLD);
}

static void transfers(void) {
    int next = (rank + 1) % size, *in = blank(2 * INTS);
    MPI_Status status;
    MPI_Request request;
    open_file(NEW);
    view_ints(0, MPI_INT);
    MPI_File_write_at(file, rank * INTS, filled(rank, INTS), INTS, MPI_INT, &status);
    expect_moved(&status, INTS);
    MPI_File_close(&file);
    open_file(MPI_MODE_RDONLY | MPI_MODE_DELETE_ON_CLOSE);
    view_ints(0, MPI_INT);
    MPI_File_iread_at(file, next * INTS, in, 1, every_other(INTS), &request);
    MPI_Wait(&request, &status);
    expect_moved(&status, INTS);
    expect_every_other("what another rank wrote", in, next, INTS);
    MPI_File_close(&file);
}

/* The ranks write their ints in turn, and nobody writes the one after each round. */
static void interleave(int is_together) {
    enum { COUNT = 2000 };
    int period = size + 1, *all = blank(COUNT * period), *in = blank(COUNT);
    MPI_Datatype column;
    MPI_Type_vector(COUNT, 1, period, MPI_INT, &column);
    MPI_Type_commit(&column);
    open_scratch();
    if (rank == 0) MPI_File_write_at(file, 0, all, COUNT * period, MPI_INT, MPI_STATUS_IGNORE);
    settle();
    view_ints(rank, column);
    (is_together ? MPI_File_write_all : MPI_File_write)(file, filled(rank, COUNT), COUNT, MPI_INT, MPI_STATUS_IGNORE);
    settle();
    (is_together ? MPI_File_read_at_all : MPI_File_read_at)(file, 0, in, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    expect_filled("what this rank wrote", in, rank, COUNT);
    view_ints(0, MPI_INT);
    MPI_File_read_at(file, 0, all, COUNT * period, MPI_INT, MPI_STATUS_IGNORE);
    EACH(i, COUNT * period)
        expect_at("the file", i, all[i], i % period == size ? UNTOUCHED : value(i % period, i / period));
    MPI_File_close(&file);
}

static void stripes(void) { interleave(0); }

static void together(void) { interleave(1); }

static void end_of_file(void) {
    MPI_Status status;
    open_scratch();
    view_ints(0, MPI_INT);
    MPI_File_write_at_all(file, 0, filled(0, 10), rank == 0 ? 10 : 0, MPI_INT, &status);
    settle();
    EACH(is_together, 2) {
        int *in = blank(20);
        (is_together ? MPI_File_read_at_all : MPI_File_read_at)(file, rank ? 50 : 0, in, 20, MPI_INT, &status);
        expect_moved(&status, rank ? 0 : 10);
        expect_values("a read that meets the end", in, 0, rank ? 0 : 10);
    }
    MPI_File_close(&file);
}

static void sizes(void) {
    open_scratch();
    expect_size(0);
    MPI_File_set_size(file, 5000);
    expect_size(5000);
    MPI_File_preallocate(file, 100);
    expect_size(5000);
    MPI_File_set_size(file, 10);
    MPI_File_preallocate(file, 300);
    expect_size(300);
    MPI_File_close(&file);
}

static void pointer(void) {
    enum { RECORDS = 100 };
    int *all = blank(RECORDS * size), *due = calloc(size, sizeof *due);
    MPI_Status status;
    open_scratch();
    EACH(i, RECORDS) MPI_File_write_shared(file, &(int){i * size + rank}, 1, MPI_INT, &status);
    settle();
    MPI_File_read_at(file, 0, all, RECORDS * size, MPI_INT, &status);
    expect_moved(&status, RECORDS * size);
    EACH(i, RECORDS * size) expect_at("the records", i, all[i] / size, due[abs(all[i] % size)]++);
    MPI_File_close(&file);
}

static void atomicity(void) {
    enum { COUNT = 300 };
    int *buffer = blank(COUNT);
    open_scratch();
    view_ints(0, every_other(COUNT));
    MPI_File_set_atomicity(file, 1);
    EACH(round, 20) {
        EACH(i, COUNT) buffer[i] = value(rank, round);
        MPI_File_write_at(file, 0, buffer, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        MPI_File_read_at(file, 0, buffer, COUNT, MPI_INT, MPI_STATUS_IGNORE);
        EACH(i, COUNT) require(buffer[i] == buffer[0], "a read saw parts of two writes");
    }
    MPI_File_close(&file);
}

static void errors(void) {
    MPI_File other;
    int code = MPI_File_open(WORLD, name(), MPI_MODE_RDONLY, MPI_INFO_NULL, &other);
    expect_class("opening a file that does not exist", code, MPI_ERR_NO_SUCH_FILE);
    open_scratch();
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_RETURN);
    code = MPI_File_open(WORLD, name(), NEW, MPI_INFO_NULL, &other);
    expect_class("creating a file that exists", code, MPI_ERR_FILE_EXISTS);
    MPI_File_close(&file);
    MPI_Barrier(WORLD);
    code = MPI_File_delete(name(), MPI_INFO_NULL);
    expect_class("deleting a file that went when it was closed", code, MPI_ERR_NO_SUCH_FILE);
}

static void hints(void) {
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "no_such_hint", "1");
    MPI_Info_set(info, "cb_nodes", "many");
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File_open(WORLD, name(), NEW | MPI_MODE_DELETE_ON_CLOSE, info, &file);
    MPI_File_set_info(file, info);
    MPI_File_get_info(file, &info);
    int is_there, room = 0;
    MPI_Info_get_string(info, "no_such_hint", &room, NULL, &is_there);
    require(!is_there, "a hint that nobody knows is said to be in effect");
    MPI_File_close(&file);
}

CONTRACT(
    RULE(transfers, 3, "What was written can be read, by any rank, after the file is opened again."),
    RULE(stripes, 3, "A transfer touches its stripes, and no other byte of the file."),
    RULE(together, 3, "So does a collective transfer."),
    RULE(end_of_file, 2, "A read that meets the end of the file says how much it got."),
    RULE(sizes, 2, "Resizing sets the size, and preallocating never cuts the file."),
    RULE(pointer, 3, "The shared pointer moves in atomic steps."),
    RULE(atomicity, 3, "In atomic mode, a transfer appears to happen in one step."),
    RULE(errors, 3, "Every rank gets an error, with the class that the standard gives its cause."),
    RULE(hints, 2, "A hint that it does not know, or cannot use, is ignored."))
