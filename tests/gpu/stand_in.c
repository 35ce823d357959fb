/* A libcuda.so.1 with two devices and no GPU. It is as strict as cuda.h allows: the processor faults on a
 * device's memory, a copy stays within its allocation, and a stream's copies happen only when it is waited for.
 *
 * With -DOLD it lacks what accelerator/cuda can do without. With -DPRELOADED it needs no cuInit, and says when
 * it is first used. */
#include <cuda.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { DEVICES = 2, MOST_BLOCKS = 4096, ALIGNMENT = 256, GRANULARITY = 1 << 16 };

/* The hook to_device adds this to an address of the host's. */
static const CUdeviceptr MOVED = 1ull << 52;

struct CUctx_st {
    int device;
};

struct block {
    CUdeviceptr start;
    size_t size;
    /* Where its bytes really are. */
    char *bytes;
    CUmemorytype type;
    int device, is_managed, is_mapping;
    CUcontext context;
};

struct copy {
    struct copy *next;
    char *to, *from;
    size_t size;
};

struct CUstream_st {
    CUcontext context;
    struct copy *first, **end;
    int was_queried;
};

static struct CUctx_st contexts[DEVICES] = {{0}, {1}};
static _Thread_local CUcontext current;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct block blocks[MOST_BLOCKS];
static int block_count;
static CUdeviceptr next_address;
static _Atomic int is_started;
static _Atomic size_t pinned_bytes;
static _Atomic CUresult copy_failure, stream_failure;

#define REQUIRE(condition, error) if (!(condition)) return CUDA_ERROR_##error
#define REQUIRE_START() REQUIRE(is_started, NOT_INITIALIZED)
#define REQUIRE_CONTEXT() REQUIRE_START(); REQUIRE(current, INVALID_CONTEXT)

/* From now on copies fail to start, or streams to finish, with these. */
void stand_in_fail(CUresult copies, CUresult streams) {
    copy_failure = copies;
    stream_failure = streams;
}

size_t stand_in_pinned_bytes(void) { return pinned_bytes; }
int stand_in_is_started(void) { return is_started; }

static CUdeviceptr reserve(size_t size) {
    return (uintptr_t)mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

/* One with no start gets the next addresses, right after those of the one before. */
static CUresult add(struct block block, CUdeviceptr *start) {
    pthread_mutex_lock(&lock);
    if (!block.start) {
        if (!next_address) next_address = reserve(1ull << 36);
        block.start = next_address;
        next_address += (block.size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    }
    int has_room = block_count < MOST_BLOCKS && block.bytes;
    if (has_room) blocks[block_count++] = block;
    pthread_mutex_unlock(&lock);
    if (start) *start = block.start;
    return has_room ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* Its type is 0 if the driver does not know the address. */
static struct block find(CUdeviceptr address) {
    if (address / MOVED == 1) return (struct block){MOVED, MOVED, NULL, CU_MEMORYTYPE_DEVICE, .device = 1};
    struct block found = {0};
    pthread_mutex_lock(&lock);
    for (int i = 0; i < block_count; i++)
        if (address - blocks[i].start < blocks[i].size) found = blocks[i];
    pthread_mutex_unlock(&lock);
    return found;
}

static char *bytes_at(CUdeviceptr address, size_t size) {
    struct block block = find(address);
    if (!block.type) return (char *)address;
    size_t offset = address - block.start;
    return size <= block.size - offset ? (char *)((uintptr_t)block.bytes + offset) : NULL;
}

CUresult cuInit(unsigned flags) {
    REQUIRE(flags == 0, INVALID_VALUE);
    REQUIRE(!getenv("STAND_IN_HAS_NO_DEVICE"), NO_DEVICE);
    is_started = 1;
    return CUDA_SUCCESS;
}

#ifdef PRELOADED
__attribute__((constructor)) static void start(void) { cuInit(0); }
#endif

CUresult cuDeviceGetCount(int *count) {
    REQUIRE_START();
    *count = DEVICES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    REQUIRE_START();
    REQUIRE(ordinal >= 0 && ordinal < DEVICES, INVALID_DEVICE);
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    REQUIRE_START();
    *context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    REQUIRE_START();
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    REQUIRE_START();
    current = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize(void) {
    REQUIRE_CONTEXT();
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values, CUdeviceptr address) {
    REQUIRE_START();
    struct block block = find(address);
    for (unsigned i = 0; i < count; i++) {
        switch (attributes[i]) {
        case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)values[i] = block.context; break;
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *(unsigned *)values[i] = block.type; break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: *(unsigned *)values[i] = block.is_managed; break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL: *(int *)values[i] = block.type ? block.device : CU_DEVICE_INVALID; break;
        default: return CUDA_ERROR_INVALID_VALUE;
        }
    }
    return CUDA_SUCCESS;
}

static struct block on_device(size_t size, CUcontext owner) {
    return (struct block){0, size, malloc(size), CU_MEMORYTYPE_DEVICE, current->device, .context = owner};
}

CUresult cuMemAlloc(CUdeviceptr *start, size_t size) {
    REQUIRE_CONTEXT();
    REQUIRE(size > 0, INVALID_VALUE);
    return add(on_device(size, current), start);
}

/* A pool's memory belongs to no context. */
CUresult cuMemAllocAsync(CUdeviceptr *start, size_t size, CUstream stream) {
    REQUIRE_CONTEXT();
    return add(on_device(size, NULL), start);
}

CUresult cuMemAllocManaged(CUdeviceptr *start, size_t size, unsigned flags) {
    REQUIRE_CONTEXT();
    REQUIRE(size > 0 && flags == CU_MEM_ATTACH_GLOBAL, INVALID_VALUE);
    struct block block = on_device(size, current);
    block.start = (uintptr_t)block.bytes, block.is_managed = 1;
    return add(block, start);
}

CUresult cuMemAllocHost(void **start, size_t size) {
    REQUIRE_CONTEXT();
    *start = malloc(size);
    return add((struct block){(uintptr_t)*start, size, *start, CU_MEMORYTYPE_HOST, .context = current}, NULL);
}

CUresult cuMemFree(CUdeviceptr start) {
    REQUIRE_CONTEXT();
    CUresult result = CUDA_ERROR_INVALID_VALUE;
    pthread_mutex_lock(&lock);
    for (int i = 0; i < block_count; i++) {
        if (blocks[i].start != start) continue;
        free(blocks[i].bytes);
        blocks[i] = blocks[--block_count];
        result = CUDA_SUCCESS;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult cuMemFreeHost(void *start) { return cuMemFree((uintptr_t)start); }

CUresult cuMemGetAllocationGranularity(size_t *granularity, const CUmemAllocationProp *properties,
                                       CUmemAllocationGranularity_flags option) {
    *granularity = GRANULARITY;
    return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *start, size_t size, size_t alignment, CUdeviceptr wish, unsigned long long flags) {
    *start = reserve(size);
    return CUDA_SUCCESS;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                     unsigned long long flags) {
    *handle = properties->location.id;
    return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr start, size_t size, size_t offset, CUmemGenericAllocationHandle handle, unsigned long long flags) {
    return add((struct block){start, size, malloc(size), CU_MEMORYTYPE_DEVICE, handle, .is_mapping = 1}, NULL);
}

CUresult cuMemSetAccess(CUdeviceptr start, size_t size, const CUmemAccessDesc *access, size_t count) {
    return find(start).is_mapping ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    REQUIRE_CONTEXT();
#ifdef PRELOADED
    static _Atomic int streams;
    if (streams++ == 0) puts("the device is in use");
#endif
    *stream = calloc(1, sizeof **stream);
    (*stream)->context = current, (*stream)->end = &(*stream)->first;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    REQUIRE_CONTEXT();
    REQUIRE(stream->context == current, INVALID_HANDLE);
    CUresult result = stream_failure;
    for (struct copy *copy; (copy = stream->first); free(copy)) {
        if (result == CUDA_SUCCESS) memcpy(copy->to, copy->from, copy->size);
        stream->first = copy->next;
    }
    stream->end = &stream->first, stream->was_queried = 0;
    return result;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t size) {
    REQUIRE_CONTEXT();
    REQUIRE(bytes_at(to, size) && bytes_at(from, size), INVALID_VALUE);
    memcpy(bytes_at(to, size), bytes_at(from, size), size);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    REQUIRE_CONTEXT();
    REQUIRE(stream->context == current, INVALID_HANDLE);
    if (copy_failure) return copy_failure;
    struct copy copy = {NULL, bytes_at(to, size), bytes_at(from, size), size};
    REQUIRE(copy.to && copy.from, INVALID_VALUE);
    *stream->end = memcpy(malloc(sizeof copy), &copy, sizeof copy);
    stream->end = &(*stream->end)->next;
    return CUDA_SUCCESS;
}

#ifndef OLD
CUresult cuGetErrorName(CUresult error, const char **name) {
#define NAME(known) error == known ? #known:
    *name = NAME(CUDA_ERROR_INVALID_VALUE) NAME(CUDA_ERROR_OUT_OF_MEMORY) NAME(CUDA_ERROR_NO_DEVICE)
        NAME(CUDA_ERROR_INVALID_CONTEXT) NAME(CUDA_ERROR_ILLEGAL_ADDRESS) NAME(CUDA_ERROR_ECC_UNCORRECTABLE) NULL;
    return *name ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    *id = 100 + context->device;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
    REQUIRE_CONTEXT();
    REQUIRE(stream->was_queried++, NOT_READY);
    return cuStreamSynchronize(stream);
}

CUresult cuStreamDestroy(CUstream stream) {
    cuStreamSynchronize(stream);
    free(stream);
    return CUDA_SUCCESS;
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *it, CUstream stream) {
    REQUIRE(it->srcPitch >= it->WidthInBytes && it->dstPitch >= it->WidthInBytes, INVALID_VALUE);
    CUdeviceptr from = it->srcMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)it->srcHost : it->srcDevice;
    CUdeviceptr to = it->dstMemoryType == CU_MEMORYTYPE_HOST ? (uintptr_t)it->dstHost : it->dstDevice;
    from += it->srcY * it->srcPitch + it->srcXInBytes, to += it->dstY * it->dstPitch + it->dstXInBytes;
    REQUIRE(bytes_at(from, (it->Height - 1) * it->srcPitch + it->WidthInBytes), INVALID_VALUE);
    REQUIRE(bytes_at(to, (it->Height - 1) * it->dstPitch + it->WidthInBytes), INVALID_VALUE);
    CUresult result = CUDA_SUCCESS;
    for (size_t row = 0; row < it->Height && result == CUDA_SUCCESS; row++)
        result = cuMemcpyAsync(to + row * it->dstPitch, from + row * it->srcPitch, it->WidthInBytes, stream);
    return result;
}

CUresult cuMemGetAddressRange(CUdeviceptr *start, size_t *size, CUdeviceptr address) {
    REQUIRE_CONTEXT();
    struct block block = find(address);
    REQUIRE(block.type, NOT_FOUND);
    *start = block.start, *size = block.size;
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *start, size_t size, unsigned flags) {
    REQUIRE_CONTEXT();
    REQUIRE(!find((uintptr_t)start).type, HOST_MEMORY_ALREADY_REGISTERED);
    pinned_bytes += size;
    return add((struct block){(uintptr_t)start, size, start, CU_MEMORYTYPE_HOST, .context = current}, NULL);
}
#endif
