/* Messages whose every byte can be checked, for the transport tests. */
#ifndef MESSAGE_H
#define MESSAGE_H

#include <string.h>
#include <time.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD

enum { KIB = 1024, MIB = KIB * KIB, UNTOUCHED = 0xee };

static int rank, ranks;

static inline void start(void) {
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    MPI_Comm_size(WORLD, &ranks);
}

/* Has no period that a piece's size could hide behind. */
static inline unsigned char byte_at(size_t index, unsigned seed) {
    return ((unsigned)index + seed * 40503u) * 2654435761u >> 24;
}

static inline unsigned char *untouched(size_t size) {
    unsigned char *bytes = malloc(size + 1);
    CHECK(bytes != NULL);
    return memset(bytes, UNTOUCHED, size + 1);
}

/* `size` bytes, each `stride` from the last. */
static inline unsigned char *message(size_t size, size_t stride, unsigned seed) {
    unsigned char *bytes = untouched(size * stride);
    for (size_t i = 0; i < size; i++) bytes[i * stride] = byte_at(i, seed);
    return bytes;
}

/* Checks a buffer that `untouched(room * stride)` gave, gaps and end included, and frees it. */
static inline void check_and_free(unsigned char *bytes, size_t size, size_t room, size_t stride, unsigned seed) {
    for (size_t i = 0, at = 0; at <= room * stride; i++)
        for (size_t gap = 0; gap < stride && at <= room * stride; gap++, at++) {
            int expected = gap == 0 && i < size ? byte_at(i, seed) : UNTOUCHED;
            if (bytes[at] != expected)
                FAIL("byte %zu of %zu (stride %zu) is %d, not %d", at, size, stride, bytes[at], expected);
        }
    free(bytes);
}

/* One byte with a gap after it. */
static inline MPI_Datatype gapped_byte(void) {
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_BYTE, 0, 2, &type);
    MPI_Type_commit(&type);
    return type;
}

static inline int bytes_in(const MPI_Status *status) {
    int count;
    MPI_Get_count(status, MPI_BYTE, &count);
    return count;
}

static inline void nap(long milliseconds) {
    nanosleep(&(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

#endif
