/* Assertions for the test programs. A failure names its line and ends the rank, and so the job. */
#ifndef CHECK_H
#define CHECK_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define FAIL(...)                                            \
    do {                                                     \
        fprintf(stderr, "%s:%d: ", __FILE__, __LINE__);      \
        fprintf(stderr, __VA_ARGS__);                        \
        fputc('\n', stderr);                                 \
        fflush(NULL);                                        \
        _Exit(99);                                           \
    } while (0)

#define CHECK(condition)                                     \
    do {                                                     \
        if (!(condition)) FAIL("failed: %s", #condition);    \
    } while (0)

/* For integers. */
#define CHECK_EQUAL(actual, expected)                                              \
    do {                                                                           \
        long long actual_ = (actual), expected_ = (expected);                      \
        if (actual_ != expected_)                                                  \
            FAIL("%s is %lld, not %lld", #actual, actual_, expected_);             \
    } while (0)

/* For a call made under MPI_ERRORS_RETURN. */
#define CHECK_ERROR(call, expected)                                                \
    do {                                                                           \
        int class_ = MPI_SUCCESS;                                                  \
        MPI_Error_class((call), &class_);                                          \
        if (class_ != (expected))                                                  \
            FAIL("%s gave error class %d, not %s", #call, class_, #expected);      \
    } while (0)

#endif
