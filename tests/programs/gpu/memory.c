/* Every way to get a GPU's memory, from any thread, and what a transfer may touch and hold. */
#include <pthread.h>
#include <sys/resource.h>

#include "device.h"

enum { COUNT = 1000 };

static void exchange(int *sent, int *received, int count, MPI_Datatype type) {
    MPI_Sendrecv(sent, count, type, peer, 0, received, count, type, peer, 0, WORLD, MPI_STATUS_IGNORE);
}

static void *exchange_with_no_context(void *buffers) {
    CUcontext context;
    exchange(((int **)buffers)[0], ((int **)buffers)[1], COUNT, MPI_INT);
    CU(cuCtxGetCurrent, &context);
    CHECK(context == NULL);
    return NULL;
}

/* The one comes from a pool, and the other lies on the next device. */
static void any_thread_reaches_any_device(void) {
    CUcontext before, after;
    pthread_t thread;
    int *buffers[2];
    CU(cuMemAllocAsync, (CUdeviceptr *)&buffers[0], COUNT * sizeof(int), NULL);
    FILL(buffers[0], COUNT, value(rank, i));
    use_device(rank + 1);
    buffers[1] = allocate(DEVICE, COUNT);
    pthread_create(&thread, NULL, exchange_with_no_context, buffers);
    pthread_join(thread, NULL);
    CHECK_ALL(buffers[1], COUNT, value(peer, i));

    use_device(rank);
    CU(cuCtxGetCurrent, &before);
    exchange(buffers[1] + 1, buffers[0], COUNT - 1, MPI_INT);
    CU(cuCtxGetCurrent, &after);
    CHECK(after == before);
    CHECK_ALL(buffers[0], COUNT - 1, value(rank, i + 1));
}

static void gaps_may_have_no_memory(void) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE, properties.location.id = use_device(rank);
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr start;
    MPI_Datatype type;
    size_t page;
    CU(cuMemGetAllocationGranularity, &page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    CU(cuMemAddressReserve, &start, 5 * page, 0, 0, 0);
    int *pages[3], count = page / sizeof(int);
    EACH(part, 3) {
        pages[part] = (int *)(start + 2 * part * page);
        CU(cuMemCreate, &handle, page, &properties, 0);
        CU(cuMemMap, (uintptr_t)pages[part], page, 0, handle, 0);
        CU(cuMemSetAccess, (uintptr_t)pages[part], page, &access, 1);
        FILL(pages[part], count, value(rank, i) + part);
    }
    MPI_Type_vector(3, count, 2 * count, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv_replace(pages[0], 1, type, peer, 0, peer, 0, WORLD, MPI_STATUS_IGNORE);
    EACH(part, 3) CHECK_ALL(pages[part], count, value(peer, i) + part);
    MPI_Bcast(pages[0], 1, type, 0, WORLD);
    EACH(part, 3) CHECK_ALL(pages[part], count, value(1, i) + part);
}

/* Three operations that are under way together each write one column. */
static void gaps_may_be_written_meanwhile(void) {
    int *sent = allocate(DEVICE, 3 * COUNT), *received = allocate(DEVICE, 3 * COUNT);
    MPI_Request requests[3];
    MPI_Datatype column;
    MPI_Type_vector(COUNT, 1, 3, MPI_INT, &column);
    MPI_Type_commit(&column);
    FILL(sent, 3 * COUNT, value(rank, i));
    FILL(received, 3 * COUNT, i % 3 == 1 && rank == 0 ? value(1, i) : UNTOUCHED);
    MPI_Irecv(received, 1, column, peer, 0, WORLD, &requests[0]);
    MPI_Ibcast(received + 1, 1, column, 0, WORLD, &requests[1]);
    MPI_Irecv(received + 2, 1, column, peer, 2, WORLD, &requests[2]);
    EACH(i, 2) MPI_Send(sent + 2 * i, 1, column, peer, 2 * i, WORLD);
    EACH(i, 3) MPI_Wait(&requests[(i + 2) % 3], MPI_STATUS_IGNORE);
    CHECK_ALL(received, 3 * COUNT, value(i % 3 == 1 ? 1 : peer, i));
}

/* The two allocations are likely to lie side by side. */
static void one_datatype_joins_any_variables(void) {
    enum { PARTS = 4, EACH_PART = 128 };
    static const enum place places[PARTS] = {HOST, DEVICE, DEVICE, MANAGED};
    int *parts[PARTS], *packed = allocate(HOST, PARTS * EACH_PART);
    MPI_Aint addresses[PARTS];
    MPI_Datatype type;
    EACH(part, PARTS) {
        MPI_Get_address(parts[part] = allocate(places[part], EACH_PART), &addresses[part]);
        FILL(parts[part], EACH_PART, value(rank, part * EACH_PART + i));
    }
    MPI_Type_create_hindexed_block(PARTS, EACH_PART, addresses, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(MPI_BOTTOM, 1, type, peer, 0, packed, PARTS * EACH_PART, MPI_INT, peer, 0, WORLD,
                 MPI_STATUS_IGNORE);
    CHECK_ALL(packed, PARTS * EACH_PART, value(peer, i));
    MPI_Unpack(packed, PARTS * EACH_PART * sizeof(int), &(int){0}, MPI_BOTTOM, 1, type, WORLD);
    EACH(part, PARTS) CHECK_ALL(parts[part], EACH_PART, value(peer, part * EACH_PART + i));
}

static void mpi_allocates_on_the_device(void) {
    MPI_Info info;
    int *buffers[2];
    MPI_Info_create(&info);
    EACH(i, 2) {
        unsigned type = 0, is_managed = 0;
        MPI_Info_set(info, "tessera_memory", i ? "managed" : "device");
        MPI_Alloc_mem(COUNT * sizeof(int), info, &buffers[i]);
        CUpointer_attribute attributes[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED};
        CU(cuPointerGetAttributes, 2, attributes, (void *[]){&type, &is_managed}, (uintptr_t)buffers[i]);
        CHECK(type == CU_MEMORYTYPE_DEVICE && is_managed == i);
        MPI_Free_mem(buffers[i]);
    }
    MPI_Info_set(info, "tessera_memory", "gpu");
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    CHECK_ERROR(MPI_Alloc_mem(1, info, &buffers[0]), MPI_ERR_INFO_VALUE);
}

static long most_resident_bytes(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss * 1024;
}

static void long_transfers_take_little_memory(void) {
    enum { PART = 1 << 18, PARTS = 64, LONG = PART * PARTS };
    int *buffer = allocate(DEVICE, LONG);
    MPI_File file;
    MPI_Win window;
    EACH(part, PARTS) FILL(buffer + part * PART, PART, value(rank, i) + part);
    MPI_Win_create(buffer, LONG * sizeof(int), 1, MPI_INFO_NULL, WORLD, &window);
    MPI_File_open(MPI_COMM_SELF, "/dev/null", MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    long before = most_resident_bytes();
    if (rank == 0) MPI_Send(buffer, LONG, MPI_INT, 1, 0, WORLD);
    else MPI_Recv(buffer, LONG, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Bcast(buffer, LONG, MPI_INT, 1, WORLD);
    MPI_Win_fence(0, window);
    if (rank == 0) MPI_Put(buffer, LONG, MPI_INT, 1, 0, LONG, MPI_INT, window);
    MPI_Win_fence(0, window);
    CHECK_EQUAL(MPI_File_write(file, buffer, LONG, MPI_INT, MPI_STATUS_IGNORE), MPI_SUCCESS);
    MPI_Allreduce(MPI_IN_PLACE, buffer, LONG, MPI_INT, MPI_SUM, WORLD);
    CHECK(most_resident_bytes() - before < LONG * sizeof(int) / 2);
    MPI_File_close(&file);
    MPI_Win_free(&window);
    EACH(part, PARTS) CHECK_ALL(buffer + part * PART, PART, 2 * (value(0, i) + part));
    release(DEVICE, buffer);
    if (DRIVER(stand_in_pinned_bytes)) {
        size_t pinned = DRIVER(stand_in_pinned_bytes)();
        CHECK(pinned >= 2 << 20 && pinned <= 16 << 20);
    }
}

/* Only rank 0 has a device, and the ranks must still cut the reduction alike. */
static void very_long_reductions_mix_the_host_and_a_device(void) {
    enum { LONG = (8 << 20) + 1001 };
    enum place place = rank == 0 ? DEVICE : HOST;
    int *sent = allocate(place, LONG), *received = allocate(place, LONG);
    FILL(sent, LONG, value(rank, i));
    MPI_Reduce(sent, rank == 1 ? received : NULL, LONG, MPI_INT, MPI_SUM, 1, WORLD);
    if (rank == 1) CHECK_ALL(received, LONG, value(0, i) + value(1, i));
    MPI_Exscan(sent, rank == 1 ? received : NULL, LONG, MPI_INT, MPI_SUM, WORLD);
    if (rank == 1) CHECK_ALL(received, LONG, value(0, i));
    MPI_Scan(MPI_IN_PLACE, sent, LONG, MPI_INT, MPI_SUM, WORLD);
    CHECK_ALL(sent, LONG, value(0, i) + rank * value(1, i));
    release(place, sent), release(place, received);
}

int main(void) {
    join(MPI_THREAD_SERIALIZED);
    use_device(rank);
    any_thread_reaches_any_device();
    gaps_may_have_no_memory();
    gaps_may_be_written_meanwhile();
    one_datatype_joins_any_variables();
    mpi_allocates_on_the_device();
    long_transfers_take_little_memory();
    very_long_reductions_mix_the_host_and_a_device();
    return MPI_Finalize();
}
