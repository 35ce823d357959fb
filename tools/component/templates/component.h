// The interface between Tessera MPI and its components, for C11 and C++20. It is generated from
// tessera-sdk, whose documentation has each framework's contract.
//
// - A handle is an object and a vtable. Fill in every function of a vtable, and set its table_size.
// - Whoever is given a handle, an error, a task or a vector by value owns it, and must release,
//   free or drop it. Whatever comes through a pointer or a slice is only lent.
// - A result has a value only if its error is null, and an option only if is_some.
// - Text is UTF-8 with no terminator. The start of a slice is never null, even if it is empty.
// - Spare words are zero, as an initialiser leaves them. Copy them with their struct.
#ifndef TESSERA_COMPONENT_H
#define TESSERA_COMPONENT_H

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef __cplusplus
#define TESSERA_EXPORT extern "C" __attribute__((visibility("default")))
extern "C" {
#else
#define TESSERA_EXPORT __attribute__((visibility("default")))
#endif

#define TESSERA_HAS_SIZE(type, size) static_assert(sizeof(type) == size, #type " has another size")

@DEFINITIONS@

// Initialises a tessera_slice_u8 from a string literal.
#define TESSERA_TEXT(literal) {(uint8_t *)(literal), sizeof(literal) - 1}

// Initialises a tessera_label.
#define TESSERA_LABEL(name, help) {TESSERA_TEXT(name), TESSERA_TEXT(help), TESSERA_TEXT("")}

// Calls a method of the handle that `handle` points to.
#define TESSERA_CALL(handle, method, ...) (handle)->vtable->method((handle)->object, ##__VA_ARGS__)

// Whether a handle's object has a method, which it may lack if that came after version 1.0.
#define TESSERA_HAS(handle, method) \
    (offsetof(__typeof__(*(handle)->vtable), method) < (handle)->vtable->table_size)

// Initialises a tessera_parameter_declaration of type INTEGER, SIZE or FLAG, at a level from 1 to 9.
// The host stores the user's value in its `bits` before it opens the component.
#define TESSERA_PARAMETER(name, type, value, level, help)                                      \
    {TESSERA_LABEL(name, help), TESSERA_PARAMETER_TYPE_##type, level, false, {0, 0},           \
     {(tessera_parameter_name *)sizeof(void *), 0}, value, TESSERA_TEXT(""), value, NULL, {0}}

// Exports a component. `open` is a tessera_<framework>_open. `parameter` is null, or gives the
// declaration for each index from 0 and then null.
#define TESSERA_COMPONENT(framework, name, priority, open, parameter, help)                    \
    TESSERA_EXPORT const tessera_descriptor mca_##framework##_##name##_component = {           \
        {'T', 'e', 's', 's', 'e', 'r', 'a', '1'}, TESSERA_TEXT(#framework),                    \
        TESSERA_VERSION_##framework, TESSERA_LABEL(#name, help), priority,                     \
        TESSERA_THREAD_LEVEL_MULTIPLE, 0, TESSERA_LAYOUT, parameter, NULL, NULL,               \
        (const void *)(1 ? (open) : (tessera_##framework##_open)0), TESSERA_OPENS_PER_WORKER, \
        TESSERA_TOLERATES_FAILURES, {0}}

// Define it as true, before this header, if `open` may be called once for each worker.
#ifndef TESSERA_OPENS_PER_WORKER
#define TESSERA_OPENS_PER_WORKER false
#endif
// Likewise, if it neither waits for ever nor ends the job when another process dies.
#ifndef TESSERA_TOLERATES_FAILURES
#define TESSERA_TOLERATES_FAILURES false
#endif

// The descriptor's `layout`. The header itself fixes the layout, so a component needs none.
#ifndef TESSERA_LAYOUT
#define TESSERA_LAYOUT NULL
#endif

// Serves as `retain` and `release` for an object that lives for ever.
static inline void tessera_keep(const void *object) { (void)object; }

static inline void tessera_error_free(tessera_error_record *record) { free(record); }

// Makes an error, with a copy of its cause.
static inline tessera_error tessera_error_new(tessera_error_class error_class, const char *cause) {
    size_t len = strlen(cause);
    tessera_error error = (tessera_error)malloc(sizeof *error + len);
    if (!error) abort();
    error->class_ = error_class;
    error->cause = (uint8_t *)memcpy(error + 1, cause, len);
    error->cause_len = len;
    error->free = tessera_error_free;
    return error;
}

// The size of a buffer's packed form.
static inline size_t tessera_buffer_size(const tessera_buffer *buffer) {
    return buffer->count * (buffer->datatype ? buffer->datatype->layout.size : 1);
}

// Takes the next module that supplies the call's kind off its stack, or gives null if none does.
// Give that module the call to pass it down.
static inline const tessera_coll_module_handle *tessera_coll_descend(tessera_coll_call *call) {
    while (call->below.len > 0) {
        const tessera_coll_layer *layer = call->below.start++;
        call->below.len--;
        if (layer->kinds >> call->kind & 1) return &layer->module;
    }
    return NULL;
}

#ifdef __cplusplus
}
#endif

#endif
