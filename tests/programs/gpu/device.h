/* A GPU's memory, from the real driver or the stand-in. As the CUDA runtime does, a program loads the driver
 * only when it first needs it, which is after MPI_Init. */
#ifndef DEVICE_H
#define DEVICE_H

#include <cuda.h>
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

#include "check.h"

#define WORLD MPI_COMM_WORLD
#define EACH(index, count) for (int index = 0; index < (count); index++)
#define TEXT(name) #name
/* It expands the name first, so the symbol gets its version. */
#define DRIVER(name) ((__typeof__(name) *)in_driver(TEXT(name)))
#define CU(name, ...) CHECK_EQUAL(DRIVER(name)(__VA_ARGS__), CUDA_SUCCESS)

enum place { HOST, DEVICE, MANAGED, PINNED, PLACES };
enum { UNTOUCHED = -7 };

static int rank, peer;

/* The stand-in alone has these. */
void stand_in_fail(CUresult copies, CUresult streams);
size_t stand_in_pinned_bytes(void);
int stand_in_is_started(void);

static inline void *in_driver(const char *symbol) {
    static void *driver;
    if (!driver && !(driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL))) FAIL("%s", dlerror());
    return dlsym(driver, symbol);
}

/* There are two ranks, and the calls on the host's memory have taken their quick paths by the end. */
static inline void join(int level) {
    MPI_Init_thread(NULL, NULL, level, &level);
    MPI_Comm_rank(WORLD, &rank);
    peer = 1 - rank;
    EACH(i, 100) {
        MPI_Sendrecv(&rank, 1, MPI_INT, peer, 0, &level, 1, MPI_INT, peer, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(&rank, &level, 1, MPI_INT, MPI_SUM, WORLD);
    }
}

/* Devices are counted round. */
static inline CUdevice use_device(int number) {
    CUdevice device;
    CUcontext context;
    int count;
    CU(cuInit, 0);
    CU(cuDeviceGetCount, &count);
    CU(cuDeviceGet, &device, number % count);
    CU(cuDevicePrimaryCtxRetain, &context, device);
    CU(cuCtxSetCurrent, context);
    return device;
}

static inline int value(int origin, int index) { return (origin * 7919 + index % 100000 * 31) % 1000003 + 1; }

static inline void copy(int *to, const int *from, size_t count) {
    CU(cuMemcpy, (uintptr_t)to, (uintptr_t)from, count * sizeof(int));
    CU(cuCtxSynchronize);
}

static inline int *allocate(enum place place, size_t count) {
    CUdeviceptr start = 0;
    size_t bytes = count * sizeof(int);
    if (place == HOST) start = (uintptr_t)malloc(bytes);
    if (place == DEVICE) CU(cuMemAlloc, &start, bytes);
    if (place == MANAGED) CU(cuMemAllocManaged, &start, bytes, CU_MEM_ATTACH_GLOBAL);
    if (place == PINNED) CU(cuMemAllocHost, (void **)&start, bytes);
    return (int *)start;
}

static inline void release(enum place place, int *buffer) {
    if (place == HOST) free(buffer);
    else if (place == PINNED) CU(cuMemFreeHost, buffer);
    else CU(cuMemFree, (uintptr_t)buffer);
}

/* These evaluate an expression of `i` for each element of a buffer, wherever that lies. */
#define FILL(buffer, count, expression)                    \
    do {                                                   \
        int *host_ = allocate(HOST, (count) + 1);          \
        EACH(i, count) host_[i] = (expression);            \
        if ((count) > 0) copy(buffer, host_, count);       \
        free(host_);                                       \
    } while (0)

#define CHECK_ALL(buffer, count, expression)                                                    \
    do {                                                                                        \
        int *host_ = allocate(HOST, (count) + 1);                                               \
        if ((count) > 0) copy(host_, buffer, count);                                            \
        EACH(i, count) if (host_[i] != (expression))                                            \
            FAIL("%s[%d] of %d is %d, not %d", #buffer, i, count, host_[i], (expression));      \
        free(host_);                                                                            \
    } while (0)

#endif
