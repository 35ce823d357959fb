/* A coll component in C: the root of a broadcast sends to every rank itself.
 *
 *   mpicc -shared -fPIC mca_coll_star.c -o mca_coll_star.so
 *   tessera_component check mca_coll_star.so
 *   mpirun -n 4 --mca mca_base_component_path "$PWD" PROGRAM
 */
#include <tessera/component.h>

static const tessera_host_handle *host;

static tessera_parameter_declaration limit = TESSERA_PARAMETER(
    "limit", SIZE, 16384, 4, "The largest broadcast that it performs. It passes the others down.");

static const tessera_parameter_declaration *parameter(size_t index) {
    return index == 0 ? &limit : NULL;
}

/* One broadcast that has begun: the root's sends, or another rank's one receive. */
struct broadcast {
    const tessera_communicator_handle *communicator;
    size_t count;
    tessera_pml_completion transfers[];
};

static tessera_pml_completer add_transfer(struct broadcast *broadcast) {
    tessera_pml_completion *transfer = &broadcast->transfers[broadcast->count++];
    transfer->is_pending = true;
    return transfer;
}

static struct broadcast *begin(const tessera_coll_call *call) {
    size_t rank = TESSERA_CALL(call->communicator, rank);
    size_t size = TESSERA_CALL(call->communicator, size);
    const tessera_pml_channel_handle *channel = TESSERA_CALL(call->communicator, channel);
    const tessera_buffer *buffer = &call->receive.whole;

    struct broadcast *broadcast = calloc(1, sizeof *broadcast + size * sizeof *broadcast->transfers);
    if (!broadcast) TESSERA_CALL(host, end_job, (tessera_slice_u8)TESSERA_TEXT("out of memory"));
    broadcast->communicator = call->communicator;
    if (rank != (size_t)call->root) {
        TESSERA_CALL(channel, receive, buffer, call->root, call->tag, add_transfer(broadcast));
        return broadcast;
    }
    for (size_t peer = 0; peer < size; peer++) {
        if (peer == rank) continue;
        TESSERA_CALL(channel, send, buffer, peer, call->tag, TESSERA_PML_SEND_MODE_STANDARD,
                     add_transfer(broadcast));
    }
    return broadcast;
}

static bool is_done(void *state) {
    const struct broadcast *broadcast = state;
    for (size_t i = 0; i < broadcast->count; i++)
        if (broadcast->transfers[i].is_pending) return false;
    return true;
}

/* Takes the first error, if there is one. */
static tessera_result_void outcome(struct broadcast *broadcast) {
    tessera_result_void result = {NULL};
    for (size_t i = 0; i < broadcast->count && !result.error; i++) {
        result.error = broadcast->transfers[i].error;
        broadcast->transfers[i].error = NULL;
    }
    return result;
}

static tessera_option_result_void poll(void *state) {
    if (!is_done(state)) return (tessera_option_result_void){.is_some = false};
    return (tessera_option_result_void){.is_some = true, .value = outcome(state)};
}

/* A task may be dropped before it has finished. */
static void drop(void *state) {
    struct broadcast *broadcast = state;
    for (size_t i = 0; i < broadcast->count; i++) {
        tessera_pml_completion *transfer = &broadcast->transfers[i];
        if (transfer->is_pending) TESSERA_CALL(broadcast->communicator, abandon, transfer);
        if (transfer->error) transfer->error->free(transfer->error);
    }
    free(broadcast);
}

/* The module that should have the call instead, if any. Sizes agree on all ranks, so this does. */
static const tessera_coll_module_handle *pass_down(tessera_coll_call *call) {
    return tessera_buffer_size(&call->receive.whole) > limit.bits ? tessera_coll_descend(call) : NULL;
}

static tessera_result_void run(const void *object, const tessera_coll_call *given) {
    tessera_coll_call call = *given;
    const tessera_coll_module_handle *below = pass_down(&call);
    if (below) return TESSERA_CALL(below, run, &call);

    struct broadcast *broadcast = begin(given);
    TESSERA_CALL(host, wait, (tessera_condition){broadcast, is_done});
    tessera_result_void result = outcome(broadcast);
    drop(broadcast);
    return result;
}

static tessera_task_void start(const void *object, const tessera_coll_call *given) {
    tessera_coll_call call = *given;
    const tessera_coll_module_handle *below = pass_down(&call);
    if (below) return TESSERA_CALL(below, start, &call);
    return (tessera_task_void){begin(given), poll, drop};
}

static bool supplies(const void *object, tessera_coll_kind kind) {
    return kind == TESSERA_COLL_KIND_BCAST;
}

static bool is_forced(const void *object, tessera_coll_kind kind) { return false; }

/* Neither the module nor the component has any state, so their objects are null. */
static const tessera_coll_module_vtable module = {
    .table_size = sizeof module, .retain = tessera_keep, .release = tessera_keep,
    .supplies = supplies, .is_forced = is_forced, .run = run, .start = start,
};

static tessera_result_coll_module_handle query(const void *object,
                                               const tessera_communicator_handle *communicator) {
    tessera_result_coll_module_handle result = {.value = {NULL, &module}};
    if (TESSERA_CALL(communicator, remote_size).is_some)
        result.error = tessera_error_new(TESSERA_ERROR_CLASS_UNSUPPORTED_OPERATION,
                                         "it is an intercommunicator");
    return result;
}

static const tessera_coll_component_vtable component = {
    .table_size = sizeof component, .retain = tessera_keep, .release = tessera_keep, .query = query,
};

static tessera_result_coll_component_handle open_star(const tessera_host_handle *library) {
    host = library;
    return (tessera_result_coll_component_handle){.value = {NULL, &component}};
}

TESSERA_COMPONENT(coll, star, 90, open_star, parameter, "Broadcasts from the root to every rank.");
