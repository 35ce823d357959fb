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
#define TESSERA_VERSION_pml {1, 1}
#define TESSERA_VERSION_btl {1, 1}
#define TESSERA_VERSION_coll {1, 1}
#define TESSERA_VERSION_datatype {1, 1}
#define TESSERA_VERSION_osc {1, 1}
#define TESSERA_VERSION_io {1, 1}
#define TESSERA_VERSION_hook {1, 1}
#define TESSERA_VERSION_accelerator {1, 1}
#define TESSERA_PML_ANY_SOURCE (-1)
#define TESSERA_PML_ANY_TAG (-2)
#define TESSERA_BTL_LEAST_PAYLOAD (64)
#define TESSERA_OSC_FIRST_HOST_TAG (1024)
typedef struct tessera_accelerator_handle tessera_accelerator_handle;
typedef struct tessera_accelerator_loader_handle tessera_accelerator_loader_handle;
typedef struct tessera_accelerator_loader_vtable tessera_accelerator_loader_vtable;
typedef struct tessera_accelerator_location tessera_accelerator_location;
typedef struct tessera_accelerator_rows tessera_accelerator_rows;
typedef struct tessera_accelerator_vtable tessera_accelerator_vtable;
typedef struct tessera_btl_arrival tessera_btl_arrival;
typedef struct tessera_btl_endpoint_handle tessera_btl_endpoint_handle;
typedef struct tessera_btl_endpoint_vtable tessera_btl_endpoint_vtable;
typedef struct tessera_btl_frame tessera_btl_frame;
typedef struct tessera_btl_handle tessera_btl_handle;
typedef struct tessera_btl_header tessera_btl_header;
typedef struct tessera_btl_key tessera_btl_key;
typedef struct tessera_btl_merit tessera_btl_merit;
typedef struct tessera_btl_neighbour_handle tessera_btl_neighbour_handle;
typedef struct tessera_btl_neighbour_vtable tessera_btl_neighbour_vtable;
typedef struct tessera_btl_place tessera_btl_place;
typedef struct tessera_btl_registration_handle tessera_btl_registration_handle;
typedef struct tessera_btl_registration_vtable tessera_btl_registration_vtable;
typedef struct tessera_btl_remote_handle tessera_btl_remote_handle;
typedef struct tessera_btl_remote_vtable tessera_btl_remote_vtable;
typedef struct tessera_btl_sizes tessera_btl_sizes;
typedef struct tessera_btl_vtable tessera_btl_vtable;
typedef struct tessera_buffer tessera_buffer;
typedef struct tessera_coll_blocks tessera_coll_blocks;
typedef struct tessera_coll_call tessera_coll_call;
typedef struct tessera_coll_component_handle tessera_coll_component_handle;
typedef struct tessera_coll_component_vtable tessera_coll_component_vtable;
typedef struct tessera_coll_layer tessera_coll_layer;
typedef struct tessera_coll_module_handle tessera_coll_module_handle;
typedef struct tessera_coll_module_vtable tessera_coll_module_vtable;
typedef struct tessera_coll_neighbour tessera_coll_neighbour;
typedef struct tessera_coll_neighbours tessera_coll_neighbours;
typedef struct tessera_communicator_handle tessera_communicator_handle;
typedef struct tessera_communicator_vtable tessera_communicator_vtable;
typedef struct tessera_condition tessera_condition;
typedef struct tessera_console tessera_console;
typedef struct tessera_datatype tessera_datatype;
typedef struct tessera_datatype_committed_handle tessera_datatype_committed_handle;
typedef struct tessera_datatype_committed_vtable tessera_datatype_committed_vtable;
typedef struct tessera_datatype_convertor_handle tessera_datatype_convertor_handle;
typedef struct tessera_datatype_convertor_vtable tessera_datatype_convertor_vtable;
typedef struct tessera_datatype_layout tessera_datatype_layout;
typedef struct tessera_datatype_packer_handle tessera_datatype_packer_handle;
typedef struct tessera_datatype_packer_vtable tessera_datatype_packer_vtable;
typedef struct tessera_datatype_prepared_handle tessera_datatype_prepared_handle;
typedef struct tessera_datatype_prepared_vtable tessera_datatype_prepared_vtable;
typedef struct tessera_descriptor tessera_descriptor;
typedef struct tessera_doorbell tessera_doorbell;
typedef struct tessera_error_record tessera_error_record;
typedef struct tessera_hook_activity tessera_hook_activity;
typedef struct tessera_hook_arguments_handle tessera_hook_arguments_handle;
typedef struct tessera_hook_arguments_vtable tessera_hook_arguments_vtable;
typedef struct tessera_hook_call tessera_hook_call;
typedef struct tessera_hook_handle tessera_hook_handle;
typedef struct tessera_hook_parameter tessera_hook_parameter;
typedef struct tessera_hook_peer tessera_hook_peer;
typedef struct tessera_hook_procedure tessera_hook_procedure;
typedef struct tessera_hook_status tessera_hook_status;
typedef struct tessera_hook_vtable tessera_hook_vtable;
typedef struct tessera_host_handle tessera_host_handle;
typedef struct tessera_host_pattern tessera_host_pattern;
typedef struct tessera_host_vtable tessera_host_vtable;
typedef struct tessera_io_component_handle tessera_io_component_handle;
typedef struct tessera_io_component_vtable tessera_io_component_vtable;
typedef struct tessera_io_file_handle tessera_io_file_handle;
typedef struct tessera_io_file_vtable tessera_io_file_vtable;
typedef struct tessera_io_hint tessera_io_hint;
typedef struct tessera_io_mode tessera_io_mode;
typedef struct tessera_io_stripe tessera_io_stripe;
typedef struct tessera_io_transfer tessera_io_transfer;
typedef struct tessera_label tessera_label;
typedef struct tessera_locality tessera_locality;
typedef struct tessera_metric_declaration tessera_metric_declaration;
typedef struct tessera_metric_listener tessera_metric_listener;
typedef struct tessera_metric_part_record tessera_metric_part_record;
typedef struct tessera_operation_handle tessera_operation_handle;
typedef struct tessera_operation_vtable tessera_operation_vtable;
typedef struct tessera_option_btl_endpoint_handle tessera_option_btl_endpoint_handle;
typedef struct tessera_option_btl_neighbour_handle tessera_option_btl_neighbour_handle;
typedef struct tessera_option_btl_reach tessera_option_btl_reach;
typedef struct tessera_option_btl_remote_handle tessera_option_btl_remote_handle;
typedef struct tessera_option_communicator_handle tessera_option_communicator_handle;
typedef struct tessera_option_datatype tessera_option_datatype;
typedef struct tessera_option_datatype_prepared_handle tessera_option_datatype_prepared_handle;
typedef struct tessera_option_error_class tessera_option_error_class;
typedef struct tessera_option_f64 tessera_option_f64;
typedef struct tessera_option_hook_peer tessera_option_hook_peer;
typedef struct tessera_option_hook_status tessera_option_hook_status;
typedef struct tessera_option_i32 tessera_option_i32;
typedef struct tessera_option_i64 tessera_option_i64;
typedef struct tessera_option_osc_window_handle tessera_option_osc_window_handle;
typedef struct tessera_option_pml_claimed tessera_option_pml_claimed;
typedef struct tessera_option_pml_envelope tessera_option_pml_envelope;
typedef struct tessera_option_pml_simulator_handle tessera_option_pml_simulator_handle;
typedef struct tessera_option_process_id tessera_option_process_id;
typedef struct tessera_option_result_communicator_handle tessera_option_result_communicator_handle;
typedef struct tessera_option_result_i64 tessera_option_result_i64;
typedef struct tessera_option_result_io_file_handle tessera_option_result_io_file_handle;
typedef struct tessera_option_result_usize tessera_option_result_usize;
typedef struct tessera_option_result_void tessera_option_result_void;
typedef struct tessera_option_segment_handle tessera_option_segment_handle;
typedef struct tessera_option_span tessera_option_span;
typedef struct tessera_option_task_void tessera_option_task_void;
typedef struct tessera_option_u32 tessera_option_u32;
typedef struct tessera_option_usize tessera_option_usize;
typedef struct tessera_option_vec_i64 tessera_option_vec_i64;
typedef struct tessera_option_vec_u8 tessera_option_vec_u8;
typedef struct tessera_option_waker tessera_option_waker;
typedef struct tessera_osc_accumulate tessera_osc_accumulate;
typedef struct tessera_osc_component_handle tessera_osc_component_handle;
typedef struct tessera_osc_component_vtable tessera_osc_component_vtable;
typedef struct tessera_osc_part tessera_osc_part;
typedef struct tessera_osc_target tessera_osc_target;
typedef struct tessera_osc_update tessera_osc_update;
typedef struct tessera_osc_window_handle tessera_osc_window_handle;
typedef struct tessera_osc_window_vtable tessera_osc_window_vtable;
typedef struct tessera_parameter_declaration tessera_parameter_declaration;
typedef struct tessera_parameter_name tessera_parameter_name;
typedef struct tessera_pml_channel_handle tessera_pml_channel_handle;
typedef struct tessera_pml_channel_vtable tessera_pml_channel_vtable;
typedef struct tessera_pml_claimed tessera_pml_claimed;
typedef struct tessera_pml_completion tessera_pml_completion;
typedef struct tessera_pml_envelope tessera_pml_envelope;
typedef struct tessera_pml_handle tessera_pml_handle;
typedef struct tessera_pml_limits tessera_pml_limits;
typedef struct tessera_pml_peers_handle tessera_pml_peers_handle;
typedef struct tessera_pml_peers_vtable tessera_pml_peers_vtable;
typedef struct tessera_pml_persistent_handle tessera_pml_persistent_handle;
typedef struct tessera_pml_persistent_vtable tessera_pml_persistent_vtable;
typedef struct tessera_pml_simulator_handle tessera_pml_simulator_handle;
typedef struct tessera_pml_simulator_vtable tessera_pml_simulator_vtable;
typedef struct tessera_pml_traffic tessera_pml_traffic;
typedef struct tessera_pml_unfinished tessera_pml_unfinished;
typedef struct tessera_pml_vtable tessera_pml_vtable;
typedef struct tessera_process_id tessera_process_id;
typedef struct tessera_progress_handle tessera_progress_handle;
typedef struct tessera_progress_vtable tessera_progress_vtable;
typedef struct tessera_result_accelerator_handle tessera_result_accelerator_handle;
typedef struct tessera_result_accelerator_location tessera_result_accelerator_location;
typedef struct tessera_result_bool tessera_result_bool;
typedef struct tessera_result_btl_handle tessera_result_btl_handle;
typedef struct tessera_result_btl_registration_handle tessera_result_btl_registration_handle;
typedef struct tessera_result_coll_component_handle tessera_result_coll_component_handle;
typedef struct tessera_result_coll_module_handle tessera_result_coll_module_handle;
typedef struct tessera_result_communicator_handle tessera_result_communicator_handle;
typedef struct tessera_result_datatype tessera_result_datatype;
typedef struct tessera_result_datatype_convertor_handle tessera_result_datatype_convertor_handle;
typedef struct tessera_result_datatype_packer_handle tessera_result_datatype_packer_handle;
typedef struct tessera_result_doorbell tessera_result_doorbell;
typedef struct tessera_result_hook_handle tessera_result_hook_handle;
typedef struct tessera_result_host_pattern tessera_result_host_pattern;
typedef struct tessera_result_i64 tessera_result_i64;
typedef struct tessera_result_io_component_handle tessera_result_io_component_handle;
typedef struct tessera_result_io_file_handle tessera_result_io_file_handle;
typedef struct tessera_result_locality tessera_result_locality;
typedef struct tessera_result_operation_handle tessera_result_operation_handle;
typedef struct tessera_result_option_btl_endpoint_handle tessera_result_option_btl_endpoint_handle;
typedef struct tessera_result_option_datatype tessera_result_option_datatype;
typedef struct tessera_result_option_datatype_prepared_handle tessera_result_option_datatype_prepared_handle;
typedef struct tessera_result_option_osc_window_handle tessera_result_option_osc_window_handle;
typedef struct tessera_result_option_task_void tessera_result_option_task_void;
typedef struct tessera_result_option_usize tessera_result_option_usize;
typedef struct tessera_result_option_vec_u8 tessera_result_option_vec_u8;
typedef struct tessera_result_osc_component_handle tessera_result_osc_component_handle;
typedef struct tessera_result_pml_channel_handle tessera_result_pml_channel_handle;
typedef struct tessera_result_pml_handle tessera_result_pml_handle;
typedef struct tessera_result_pointer_datatype tessera_result_pointer_datatype;
typedef struct tessera_result_segment_handle tessera_result_segment_handle;
typedef struct tessera_result_slice_coll_layer tessera_result_slice_coll_layer;
typedef struct tessera_result_task_void tessera_result_task_void;
typedef struct tessera_result_u64 tessera_result_u64;
typedef struct tessera_result_usize tessera_result_usize;
typedef struct tessera_result_vec_btl_handle tessera_result_vec_btl_handle;
typedef struct tessera_result_vec_u8 tessera_result_vec_u8;
typedef struct tessera_result_void tessera_result_void;
typedef struct tessera_segment_handle tessera_segment_handle;
typedef struct tessera_segment_vtable tessera_segment_vtable;
typedef struct tessera_slice_accelerator_rows tessera_slice_accelerator_rows;
typedef struct tessera_slice_buffer tessera_slice_buffer;
typedef struct tessera_slice_coll_layer tessera_slice_coll_layer;
typedef struct tessera_slice_coll_neighbour tessera_slice_coll_neighbour;
typedef struct tessera_slice_hook_parameter tessera_slice_hook_parameter;
typedef struct tessera_slice_i64 tessera_slice_i64;
typedef struct tessera_slice_io_hint tessera_slice_io_hint;
typedef struct tessera_slice_io_stripe tessera_slice_io_stripe;
typedef struct tessera_slice_metric_element tessera_slice_metric_element;
typedef struct tessera_slice_osc_part tessera_slice_osc_part;
typedef struct tessera_slice_parameter_name tessera_slice_parameter_name;
typedef struct tessera_slice_process_id tessera_slice_process_id;
typedef struct tessera_slice_span tessera_slice_span;
typedef struct tessera_slice_u8 tessera_slice_u8;
typedef struct tessera_slice_usize tessera_slice_usize;
typedef struct tessera_span tessera_span;
typedef struct tessera_task_communicator_handle tessera_task_communicator_handle;
typedef struct tessera_task_i64 tessera_task_i64;
typedef struct tessera_task_io_file_handle tessera_task_io_file_handle;
typedef struct tessera_task_usize tessera_task_usize;
typedef struct tessera_task_void tessera_task_void;
typedef struct tessera_vec_btl_endpoint_handle tessera_vec_btl_endpoint_handle;
typedef struct tessera_vec_btl_handle tessera_vec_btl_handle;
typedef struct tessera_vec_i64 tessera_vec_i64;
typedef struct tessera_vec_io_hint tessera_vec_io_hint;
typedef struct tessera_vec_pml_unfinished tessera_vec_pml_unfinished;
typedef struct tessera_vec_u8 tessera_vec_u8;
typedef struct tessera_version tessera_version;
typedef struct tessera_wakeable tessera_wakeable;
typedef int32_t tessera_accelerator_direction;
enum {
    TESSERA_ACCELERATOR_DIRECTION_TO_HOST = 0,
    TESSERA_ACCELERATOR_DIRECTION_TO_DEVICE = 1,
};
struct tessera_accelerator_handle {
    const void *object;
    const tessera_accelerator_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_accelerator_handle, 16);
struct tessera_accelerator_loader_handle {
    const void *object;
    const tessera_accelerator_loader_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_accelerator_loader_handle, 16);
struct tessera_accelerator_loader_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_result_vec_u8 (*driver)(const void *object, tessera_slice_u8 soname);
};
typedef int32_t tessera_accelerator_memory;
enum {
    TESSERA_ACCELERATOR_MEMORY_HOST = 0,
    TESSERA_ACCELERATOR_MEMORY_DEVICE = 1,
    TESSERA_ACCELERATOR_MEMORY_MANAGED = 2,
};
struct tessera_accelerator_location {
    tessera_accelerator_memory memory;
    int32_t device;
    size_t context;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_accelerator_location, 32);
typedef tessera_result_accelerator_handle (*tessera_accelerator_open)(const tessera_accelerator_loader_handle *host);
struct tessera_accelerator_rows {
    size_t address;
    size_t len;
    size_t stride;
    size_t count;
};
TESSERA_HAS_SIZE(tessera_accelerator_rows, 32);
struct tessera_accelerator_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_slice_u8 (*memory_kind)(const void *object);
    tessera_result_usize (*device_count)(const void *object);
    tessera_result_accelerator_location (*locate)(const void *object, size_t address);
    tessera_result_task_void (*copy)(const void *object, tessera_accelerator_direction direction, const tessera_accelerator_location *location, tessera_slice_accelerator_rows rows, uint8_t *packed);
    tessera_result_void (*pin)(const void *object, tessera_span pages, const tessera_accelerator_location *near);
    tessera_result_usize (*allocate)(const void *object, tessera_accelerator_memory memory, size_t len);
    tessera_result_void (*free)(const void *object, size_t address);
};
struct tessera_btl_header {
    uint64_t field_0;
    uint64_t field_1;
};
TESSERA_HAS_SIZE(tessera_btl_header, 16);
struct tessera_span {
    uint8_t *address;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_span, 16);
struct tessera_btl_frame {
    tessera_btl_header header;
    tessera_span payload;
};
TESSERA_HAS_SIZE(tessera_btl_frame, 32);
struct tessera_process_id {
    uint64_t job;
    uint32_t rank;
};
TESSERA_HAS_SIZE(tessera_process_id, 16);
struct tessera_btl_arrival {
    tessera_btl_frame frame;
    tessera_process_id sender;
};
TESSERA_HAS_SIZE(tessera_btl_arrival, 48);
struct tessera_btl_endpoint_handle {
    const void *object;
    const tessera_btl_endpoint_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_btl_endpoint_handle, 16);
struct tessera_btl_endpoint_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_btl_sizes (*sizes)(const void *object);
    bool (*send)(const void *object, tessera_btl_header header, tessera_span payload);
    tessera_option_span (*reserve)(const void *object, size_t len);
    void (*commit)(const void *object, tessera_btl_header header, size_t len);
    bool (*receive)(const void *object, tessera_btl_frame *frame);
    bool (*is_flushed)(const void *object);
    void (*flush)(const void *object);
    bool (*gathers)(const void *object);
    bool (*send_soon)(const void *object, tessera_btl_header header, tessera_span payload);
    tessera_option_usize (*max_direct)(const void *object);
    bool (*send_direct)(const void *object, tessera_btl_header header, tessera_span payload, uint32_t landing, size_t offset);
    tessera_vec_btl_endpoint_handle (*parallels)(const void *object);
    tessera_option_btl_neighbour_handle (*neighbour)(const void *object);
};
struct tessera_btl_handle {
    const void *object;
    const tessera_btl_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_btl_handle, 16);
struct tessera_btl_key {
    uint64_t field_0[4];
};
TESSERA_HAS_SIZE(tessera_btl_key, 32);
typedef int32_t tessera_btl_reach;
enum {
    TESSERA_BTL_REACH_PROCESS = 0,
    TESSERA_BTL_REACH_HOST = 1,
    TESSERA_BTL_REACH_NETWORK = 2,
};
struct tessera_btl_merit {
    tessera_btl_reach reach;
    uint32_t exclusivity;
    uint32_t latency;
    uint32_t bandwidth;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_btl_merit, 32);
struct tessera_btl_neighbour_handle {
    const void *object;
    const tessera_btl_neighbour_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_btl_neighbour_handle, 16);
struct tessera_btl_neighbour_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_span (*own_notes)(const void *object);
    tessera_option_span (*their_notes)(const void *object);
    bool (*read)(const void *object, tessera_span room, size_t address);
    bool (*write)(const void *object, tessera_span data, size_t address);
    bool (*note_use)(const void *object, tessera_span buffer);
};
typedef tessera_result_btl_handle (*tessera_btl_open)(const tessera_host_handle *host);
struct tessera_btl_place {
    tessera_process_id process;
    tessera_btl_key key;
    uint64_t offset;
};
TESSERA_HAS_SIZE(tessera_btl_place, 56);
struct tessera_btl_registration_handle {
    const void *object;
    const tessera_btl_registration_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_btl_registration_handle, 16);
struct tessera_btl_registration_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_btl_key (*key)(const void *object);
};
struct tessera_btl_remote_handle {
    const void *object;
    const tessera_btl_remote_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_btl_remote_handle, 16);
typedef tessera_pml_completion *tessera_pml_completer;
typedef int32_t tessera_operation_kind;
enum {
    TESSERA_OPERATION_KIND_USER = 0,
    TESSERA_OPERATION_KIND_SUM = 33,
    TESSERA_OPERATION_KIND_MIN = 34,
    TESSERA_OPERATION_KIND_MAX = 35,
    TESSERA_OPERATION_KIND_PROD = 36,
    TESSERA_OPERATION_KIND_BAND = 40,
    TESSERA_OPERATION_KIND_BOR = 41,
    TESSERA_OPERATION_KIND_BXOR = 42,
    TESSERA_OPERATION_KIND_LAND = 48,
    TESSERA_OPERATION_KIND_LOR = 49,
    TESSERA_OPERATION_KIND_LXOR = 50,
    TESSERA_OPERATION_KIND_MINLOC = 56,
    TESSERA_OPERATION_KIND_MAXLOC = 57,
    TESSERA_OPERATION_KIND_REPLACE = 60,
    TESSERA_OPERATION_KIND_NO_OP = 61,
};
typedef int32_t tessera_datatype_primitive;
enum {
    TESSERA_DATATYPE_PRIMITIVE_MIXED = 0,
    TESSERA_DATATYPE_PRIMITIVE_BYTE = 1,
    TESSERA_DATATYPE_PRIMITIVE_BOOL = 2,
    TESSERA_DATATYPE_PRIMITIVE_I8 = 3,
    TESSERA_DATATYPE_PRIMITIVE_I16 = 4,
    TESSERA_DATATYPE_PRIMITIVE_I32 = 5,
    TESSERA_DATATYPE_PRIMITIVE_I64 = 6,
    TESSERA_DATATYPE_PRIMITIVE_I128 = 7,
    TESSERA_DATATYPE_PRIMITIVE_U8 = 8,
    TESSERA_DATATYPE_PRIMITIVE_U16 = 9,
    TESSERA_DATATYPE_PRIMITIVE_U32 = 10,
    TESSERA_DATATYPE_PRIMITIVE_U64 = 11,
    TESSERA_DATATYPE_PRIMITIVE_F16 = 12,
    TESSERA_DATATYPE_PRIMITIVE_F32 = 13,
    TESSERA_DATATYPE_PRIMITIVE_F64 = 14,
    TESSERA_DATATYPE_PRIMITIVE_F128 = 15,
    TESSERA_DATATYPE_PRIMITIVE_LONG_DOUBLE = 16,
    TESSERA_DATATYPE_PRIMITIVE_COMPLEX_F16 = 17,
    TESSERA_DATATYPE_PRIMITIVE_COMPLEX_F32 = 18,
    TESSERA_DATATYPE_PRIMITIVE_COMPLEX_F64 = 19,
    TESSERA_DATATYPE_PRIMITIVE_COMPLEX_F128 = 20,
    TESSERA_DATATYPE_PRIMITIVE_COMPLEX_LONG_DOUBLE = 21,
    TESSERA_DATATYPE_PRIMITIVE_I16_I32 = 22,
    TESSERA_DATATYPE_PRIMITIVE_I32_I32 = 23,
    TESSERA_DATATYPE_PRIMITIVE_I64_I32 = 24,
    TESSERA_DATATYPE_PRIMITIVE_F32_I32 = 25,
    TESSERA_DATATYPE_PRIMITIVE_F64_I32 = 26,
    TESSERA_DATATYPE_PRIMITIVE_LONG_DOUBLE_I32 = 27,
    TESSERA_DATATYPE_PRIMITIVE_F32_F32 = 28,
    TESSERA_DATATYPE_PRIMITIVE_F64_F64 = 29,
    TESSERA_DATATYPE_PRIMITIVE_LONG = 30,
    TESSERA_DATATYPE_PRIMITIVE_UNSIGNED_LONG = 31,
    TESSERA_DATATYPE_PRIMITIVE_WIDE_CHAR = 32,
};
struct tessera_btl_remote_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_result_btl_registration_handle (*register_)(const void *object, tessera_span memory);
    size_t (*least_worthwhile)(const void *object);
    void (*put)(const void *object, tessera_span data, const tessera_btl_place *target, tessera_pml_completer completer);
    void (*get)(const void *object, tessera_span data, const tessera_btl_place *source, tessera_pml_completer completer);
    bool (*can_accumulate)(const void *object, tessera_operation_kind operation, tessera_datatype_primitive primitive);
    void (*accumulate)(const void *object, tessera_operation_kind operation, tessera_datatype_primitive primitive, tessera_span operand, tessera_span former, const tessera_btl_place *target, tessera_pml_completer completer);
    bool (*can_compare_and_swap)(const void *object, tessera_datatype_primitive primitive);
    void (*compare_and_swap)(const void *object, tessera_datatype_primitive primitive, tessera_span new_, tessera_span expected, tessera_span former, const tessera_btl_place *target, tessera_pml_completer completer);
    bool (*reaches)(const void *object, tessera_process_id process);
    tessera_result_btl_registration_handle (*register_for_gets)(const void *object, tessera_span memory);
};
struct tessera_btl_sizes {
    size_t eager_limit;
    size_t min_piece;
    size_t max_payload;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_btl_sizes, 40);
struct tessera_btl_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_slice_u8 (*name)(const void *object);
    tessera_btl_merit (*merit)(const void *object);
    tessera_result_option_btl_endpoint_handle (*connect)(const void *object, tessera_process_id process);
    bool (*receive)(const void *object, tessera_btl_arrival *arrival);
    bool (*is_quiet)(const void *object);
    tessera_option_btl_remote_handle (*remote)(const void *object);
    void (*open_landing)(const void *object, uint32_t landing, tessera_span room);
    void (*close_landing)(const void *object, uint32_t landing);
    void (*meet_job)(const void *object);
    void (*fail_process)(const void *object, tessera_process_id process);
};
struct tessera_buffer {
    uint8_t *address;
    size_t count;
    const tessera_datatype *datatype;
};
TESSERA_HAS_SIZE(tessera_buffer, 24);
struct tessera_slice_buffer {
    tessera_buffer *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_buffer, 16);
struct tessera_coll_blocks {
    tessera_buffer whole;
    size_t each;
    tessera_slice_buffer list;
};
TESSERA_HAS_SIZE(tessera_coll_blocks, 48);
struct tessera_slice_coll_layer {
    tessera_coll_layer *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_coll_layer, 16);
typedef int32_t tessera_coll_kind;
enum {
    TESSERA_COLL_KIND_BARRIER = 0,
    TESSERA_COLL_KIND_BCAST = 1,
    TESSERA_COLL_KIND_GATHER = 2,
    TESSERA_COLL_KIND_GATHERV = 3,
    TESSERA_COLL_KIND_SCATTER = 4,
    TESSERA_COLL_KIND_SCATTERV = 5,
    TESSERA_COLL_KIND_ALLGATHER = 6,
    TESSERA_COLL_KIND_ALLGATHERV = 7,
    TESSERA_COLL_KIND_ALLTOALL = 8,
    TESSERA_COLL_KIND_ALLTOALLV = 9,
    TESSERA_COLL_KIND_REDUCE = 10,
    TESSERA_COLL_KIND_ALLREDUCE = 11,
    TESSERA_COLL_KIND_REDUCE_SCATTER = 12,
    TESSERA_COLL_KIND_SCAN = 13,
    TESSERA_COLL_KIND_EXSCAN = 14,
    TESSERA_COLL_KIND_NEIGHBOR_ALLGATHER = 15,
    TESSERA_COLL_KIND_NEIGHBOR_ALLTOALL = 16,
};
typedef int32_t tessera_coll_root;
typedef int32_t tessera_coll_form;
enum {
    TESSERA_COLL_FORM_BLOCKING = 0,
    TESSERA_COLL_FORM_NONBLOCKING = 1,
};
struct tessera_coll_call {
    const tessera_communicator_handle *communicator;
    tessera_coll_blocks send;
    tessera_coll_blocks receive;
    const tessera_operation_handle *operation;
    const tessera_coll_neighbours *neighbours;
    tessera_slice_coll_layer below;
    tessera_coll_kind kind;
    tessera_coll_root root;
    int32_t tag;
    bool is_in_place;
    bool is_ordered;
    tessera_coll_form form;
    uint64_t spare[1];
};
TESSERA_HAS_SIZE(tessera_coll_call, 168);
struct tessera_coll_component_handle {
    const void *object;
    const tessera_coll_component_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_coll_component_handle, 16);
struct tessera_coll_component_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_result_coll_module_handle (*query)(const void *object, const tessera_communicator_handle *communicator);
    bool (*takes_device_buffers)(const void *object);
};
struct tessera_coll_module_handle {
    const void *object;
    const tessera_coll_module_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_coll_module_handle, 16);
struct tessera_coll_layer {
    tessera_coll_module_handle module;
    uint64_t kinds;
};
TESSERA_HAS_SIZE(tessera_coll_layer, 24);
struct tessera_coll_module_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    bool (*supplies)(const void *object, tessera_coll_kind kind);
    bool (*is_forced)(const void *object, tessera_coll_kind kind);
    tessera_result_void (*run)(const void *object, const tessera_coll_call *call);
    tessera_task_void (*start)(const void *object, const tessera_coll_call *call);
    tessera_option_task_void (*plan)(const void *object, const tessera_coll_call *call);
};
struct tessera_coll_neighbour {
    size_t rank;
    size_t block;
};
TESSERA_HAS_SIZE(tessera_coll_neighbour, 16);
struct tessera_slice_coll_neighbour {
    tessera_coll_neighbour *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_coll_neighbour, 16);
struct tessera_coll_neighbours {
    tessera_slice_coll_neighbour sources;
    tessera_slice_coll_neighbour destinations;
};
TESSERA_HAS_SIZE(tessera_coll_neighbours, 32);
typedef tessera_result_coll_component_handle (*tessera_coll_open)(const tessera_host_handle *host);
struct tessera_communicator_handle {
    const void *object;
    const tessera_communicator_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_communicator_handle, 16);
struct tessera_communicator_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    size_t (*rank)(const void *object);
    size_t (*size)(const void *object);
    tessera_option_usize (*remote_size)(const void *object);
    tessera_process_id (*process)(const void *object, size_t rank);
    tessera_result_u64 (*host_of)(const void *object, size_t rank);
    tessera_result_bool (*shares_memory)(const void *object);
    const tessera_pml_channel_handle *(*channel)(const void *object);
    tessera_option_communicator_handle (*local)(const void *object);
    int32_t (*next_tag)(const void *object);
    tessera_result_slice_coll_layer (*collectives)(const void *object);
    tessera_task_communicator_handle (*subset)(const void *object, tessera_slice_usize ranks, int32_t tag);
    void (*abandon)(const void *object, const tessera_pml_completion *completion);
    tessera_option_waker (*waker)(const void *object);
    tessera_result_host_pattern (*host_pattern)(const void *object);
    tessera_result_locality (*locality)(const void *object, size_t rank);
    bool (*is_private)(const void *object);
    bool (*is_impaired)(const void *object);
    tessera_result_void (*check_rank)(const void *object, size_t rank);
    tessera_result_void (*check_wait)(const void *object, double seconds);
};
struct tessera_condition {
    void *state;
    bool (*holds)(void *);
};
TESSERA_HAS_SIZE(tessera_condition, 16);
struct tessera_console {
    int32_t (*verbosity)(tessera_slice_u8 origin);
    void (*write)(tessera_slice_u8 origin, bool is_warning, tessera_slice_u8 message);
    void (*fail)(tessera_slice_u8 origin, tessera_slice_u8 message);
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_console, 40);
struct tessera_datatype_layout {
    size_t size;
    ptrdiff_t extent;
    ptrdiff_t true_lower_bound;
    size_t true_extent;
    tessera_datatype_primitive primitive;
    uint32_t handle;
    bool is_dense;
    size_t on_device;
    uint64_t spare[1];
};
TESSERA_HAS_SIZE(tessera_datatype_layout, 64);
struct tessera_datatype_committed_handle {
    const void *object;
    const tessera_datatype_committed_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_datatype_committed_handle, 16);
struct tessera_datatype {
    tessera_datatype_layout layout;
    tessera_datatype_committed_handle committed;
};
TESSERA_HAS_SIZE(tessera_datatype, 80);
struct tessera_datatype_committed_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_result_datatype_convertor_handle (*convertor)(const void *object, uint8_t *address, size_t count);
    tessera_vec_u8 (*describe)(const void *object);
    tessera_result_void (*pack)(const void *object, uint8_t *address, size_t count, tessera_slice_u8 packed);
    tessera_result_void (*unpack)(const void *object, uint8_t *address, size_t count, tessera_slice_u8 packed);
};
struct tessera_datatype_convertor_handle {
    const void *object;
    const tessera_datatype_convertor_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_datatype_convertor_handle, 16);
struct tessera_datatype_convertor_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    void (*seek)(const void *object, size_t position);
    size_t (*pack)(const void *object, tessera_slice_u8 packed);
    size_t (*unpack)(const void *object, tessera_slice_u8 packed);
    size_t (*spans)(const void *object, tessera_slice_span spans, size_t limit);
    tessera_option_u32 (*digest)(const void *object);
    tessera_result_void (*finish)(const void *object);
};
typedef tessera_result_datatype_packer_handle (*tessera_datatype_open)(const tessera_host_handle *host);
struct tessera_datatype_packer_handle {
    const void *object;
    const tessera_datatype_packer_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_datatype_packer_handle, 16);
typedef int32_t tessera_datatype_representation;
enum {
    TESSERA_DATATYPE_REPRESENTATION_NATIVE = 0,
    TESSERA_DATATYPE_REPRESENTATION_EXTERNAL32 = 1,
};
struct tessera_datatype_packer_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_result_option_datatype_prepared_handle (*prepare)(const void *object, tessera_slice_i64 program, tessera_datatype_representation representation);
    bool (*demands_every_byte)(const void *object);
};
struct tessera_datatype_prepared_handle {
    const void *object;
    const tessera_datatype_prepared_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_datatype_prepared_handle, 16);
struct tessera_datatype_prepared_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_datatype_convertor_handle (*convertor)(const void *object, uint8_t *address, size_t count);
    void (*pack)(const void *object, uint8_t *address, size_t count, tessera_slice_u8 packed);
    void (*unpack)(const void *object, uint8_t *address, size_t count, tessera_slice_u8 packed);
};
struct tessera_slice_u8 {
    uint8_t *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_u8, 16);
struct tessera_version {
    uint16_t major;
    uint16_t minor;
};
TESSERA_HAS_SIZE(tessera_version, 4);
struct tessera_label {
    tessera_slice_u8 name;
    tessera_slice_u8 help;
    tessera_slice_u8 module_path;
};
TESSERA_HAS_SIZE(tessera_label, 48);
typedef int32_t tessera_thread_level;
enum {
    TESSERA_THREAD_LEVEL_SINGLE = 0,
    TESSERA_THREAD_LEVEL_FUNNELED = 1024,
    TESSERA_THREAD_LEVEL_SERIALIZED = 2048,
    TESSERA_THREAD_LEVEL_MULTIPLE = 4096,
};
struct tessera_descriptor {
    uint8_t magic[8];
    tessera_slice_u8 framework;
    tessera_version version;
    tessera_label label;
    int32_t priority;
    tessera_thread_level max_thread_level;
    uint64_t fingerprint;
    tessera_slice_u8 (*layout)(void);
    const tessera_parameter_declaration *(*parameter)(size_t index);
    const tessera_metric_declaration *(*metric)(size_t index);
    void (*attach)(const tessera_console *console, tessera_slice_u8 origin);
    const void *open;
    bool opens_per_worker;
    bool tolerates_failures;
    uint64_t spare[7];
};
TESSERA_HAS_SIZE(tessera_descriptor, 200);
struct tessera_doorbell {
    const uint32_t *asleep;
    void (*wake)(const uint32_t *asleep);
};
TESSERA_HAS_SIZE(tessera_doorbell, 16);
typedef tessera_error_record *tessera_error;
typedef int32_t tessera_error_class;
enum {
    TESSERA_ERROR_CLASS_BUFFER = 1,
    TESSERA_ERROR_CLASS_COUNT = 2,
    TESSERA_ERROR_CLASS_TYPE = 3,
    TESSERA_ERROR_CLASS_TAG = 4,
    TESSERA_ERROR_CLASS_COMM = 5,
    TESSERA_ERROR_CLASS_RANK = 6,
    TESSERA_ERROR_CLASS_REQUEST = 7,
    TESSERA_ERROR_CLASS_ROOT = 8,
    TESSERA_ERROR_CLASS_GROUP = 9,
    TESSERA_ERROR_CLASS_OP = 10,
    TESSERA_ERROR_CLASS_TOPOLOGY = 11,
    TESSERA_ERROR_CLASS_DIMS = 12,
    TESSERA_ERROR_CLASS_ARG = 13,
    TESSERA_ERROR_CLASS_UNKNOWN = 14,
    TESSERA_ERROR_CLASS_TRUNCATE = 15,
    TESSERA_ERROR_CLASS_OTHER = 16,
    TESSERA_ERROR_CLASS_INTERN = 17,
    TESSERA_ERROR_CLASS_PENDING = 18,
    TESSERA_ERROR_CLASS_IN_STATUS = 19,
    TESSERA_ERROR_CLASS_ACCESS = 20,
    TESSERA_ERROR_CLASS_AMODE = 21,
    TESSERA_ERROR_CLASS_ASSERT = 22,
    TESSERA_ERROR_CLASS_BAD_FILE = 23,
    TESSERA_ERROR_CLASS_BASE = 24,
    TESSERA_ERROR_CLASS_CONVERSION = 25,
    TESSERA_ERROR_CLASS_DISP = 26,
    TESSERA_ERROR_CLASS_DUP_DATAREP = 27,
    TESSERA_ERROR_CLASS_FILE_EXISTS = 28,
    TESSERA_ERROR_CLASS_FILE_IN_USE = 29,
    TESSERA_ERROR_CLASS_FILE = 30,
    TESSERA_ERROR_CLASS_INFO_KEY = 31,
    TESSERA_ERROR_CLASS_INFO_NOKEY = 32,
    TESSERA_ERROR_CLASS_INFO_VALUE = 33,
    TESSERA_ERROR_CLASS_INFO = 34,
    TESSERA_ERROR_CLASS_IO = 35,
    TESSERA_ERROR_CLASS_KEYVAL = 36,
    TESSERA_ERROR_CLASS_LOCKTYPE = 37,
    TESSERA_ERROR_CLASS_NAME = 38,
    TESSERA_ERROR_CLASS_NO_MEM = 39,
    TESSERA_ERROR_CLASS_NOT_SAME = 40,
    TESSERA_ERROR_CLASS_NO_SPACE = 41,
    TESSERA_ERROR_CLASS_NO_SUCH_FILE = 42,
    TESSERA_ERROR_CLASS_PORT = 43,
    TESSERA_ERROR_CLASS_QUOTA = 44,
    TESSERA_ERROR_CLASS_READ_ONLY = 45,
    TESSERA_ERROR_CLASS_RMA_ATTACH = 46,
    TESSERA_ERROR_CLASS_RMA_CONFLICT = 47,
    TESSERA_ERROR_CLASS_RMA_RANGE = 48,
    TESSERA_ERROR_CLASS_RMA_SHARED = 49,
    TESSERA_ERROR_CLASS_RMA_SYNC = 50,
    TESSERA_ERROR_CLASS_SERVICE = 51,
    TESSERA_ERROR_CLASS_SIZE = 52,
    TESSERA_ERROR_CLASS_SPAWN = 53,
    TESSERA_ERROR_CLASS_UNSUPPORTED_DATAREP = 54,
    TESSERA_ERROR_CLASS_UNSUPPORTED_OPERATION = 55,
    TESSERA_ERROR_CLASS_WIN = 56,
    TESSERA_ERROR_CLASS_RMA_FLAVOR = 57,
    TESSERA_ERROR_CLASS_PROC_ABORTED = 58,
    TESSERA_ERROR_CLASS_VALUE_TOO_LARGE = 59,
    TESSERA_ERROR_CLASS_SESSION = 60,
    TESSERA_ERROR_CLASS_ERRHANDLER = 61,
    TESSERA_ERROR_CLASS_ABI = 62,
    TESSERA_ERROR_CLASS_T_CANNOT_INIT = 1001,
    TESSERA_ERROR_CLASS_T_NOT_ACCESSIBLE = 1002,
    TESSERA_ERROR_CLASS_T_NOT_INITIALIZED = 1003,
    TESSERA_ERROR_CLASS_T_NOT_SUPPORTED = 1004,
    TESSERA_ERROR_CLASS_T_MEMORY = 1005,
    TESSERA_ERROR_CLASS_T_INVALID = 1006,
    TESSERA_ERROR_CLASS_T_INVALID_INDEX = 1007,
    TESSERA_ERROR_CLASS_T_INVALID_ITEM = 1008,
    TESSERA_ERROR_CLASS_T_INVALID_SESSION = 1009,
    TESSERA_ERROR_CLASS_T_INVALID_HANDLE = 1010,
    TESSERA_ERROR_CLASS_T_INVALID_NAME = 1011,
    TESSERA_ERROR_CLASS_T_OUT_OF_HANDLES = 1012,
    TESSERA_ERROR_CLASS_T_OUT_OF_SESSIONS = 1013,
    TESSERA_ERROR_CLASS_T_CVAR_SET_NOT_NOW = 1014,
    TESSERA_ERROR_CLASS_T_CVAR_SET_NEVER = 1015,
    TESSERA_ERROR_CLASS_T_PVAR_NO_WRITE = 1016,
    TESSERA_ERROR_CLASS_T_PVAR_NO_STARTSTOP = 1017,
    TESSERA_ERROR_CLASS_T_PVAR_NO_ATOMIC = 1018,
    TESSERA_ERROR_CLASS_PROC_FAILED = 16380,
    TESSERA_ERROR_CLASS_PROC_FAILED_PENDING = 16381,
    TESSERA_ERROR_CLASS_REVOKED = 16382,
};
struct tessera_error_record {
    tessera_error_class class_;
    uint8_t *cause;
    size_t cause_len;
    void (*free)(tessera_error_record *);
};
TESSERA_HAS_SIZE(tessera_error_record, 32);
typedef int32_t tessera_hook_activity_kind;
enum {
    TESSERA_HOOK_ACTIVITY_KIND_COMPUTING = 0,
    TESSERA_HOOK_ACTIVITY_KIND_SLEEPING = 1,
    TESSERA_HOOK_ACTIVITY_KIND_IDLE = 2,
    TESSERA_HOOK_ACTIVITY_KIND_HELPED = 3,
};
struct tessera_hook_activity {
    tessera_hook_activity_kind kind;
    double start;
    double end;
    double flops;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_hook_activity, 48);
struct tessera_hook_arguments_handle {
    const void *object;
    const tessera_hook_arguments_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_hook_arguments_handle, 16);
struct tessera_hook_arguments_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_option_usize (*length)(const void *object, size_t parameter);
    tessera_option_i64 (*integer)(const void *object, size_t parameter, size_t element);
    tessera_option_vec_u8 (*name)(const void *object, size_t parameter, size_t element);
    tessera_option_vec_u8 (*text)(const void *object, size_t parameter);
    tessera_option_hook_status (*status)(const void *object, size_t parameter, size_t element);
    tessera_option_usize (*datatype_size)(const void *object, size_t parameter, size_t element);
    tessera_option_communicator_handle (*communicator)(const void *object, size_t parameter);
    tessera_option_u32 (*context)(const void *object, size_t parameter);
    tessera_option_hook_peer (*peer)(const void *object, size_t parameter, int64_t rank);
    tessera_option_usize (*caller)(const void *object);
    size_t (*callers)(const void *object, tessera_slice_usize room);
    tessera_option_vec_i64 (*datatype_program)(const void *object, size_t parameter, size_t element);
    tessera_option_process_id (*group_member)(const void *object, size_t parameter, size_t rank);
    tessera_option_usize (*window_base)(const void *object, size_t parameter);
    bool (*ignores_status)(const void *object);
    bool (*has_gaps)(const void *object, size_t parameter);
    bool (*redirect)(const void *object, size_t parameter, uint8_t *address);
    bool (*is_on_device)(const void *object, size_t address);
};
struct tessera_hook_call {
    const tessera_hook_procedure *procedure;
    const tessera_hook_arguments_handle *arguments;
    size_t thread;
    size_t depth;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_hook_call, 48);
typedef int32_t tessera_hook_direction;
enum {
    TESSERA_HOOK_DIRECTION_IN = 0,
    TESSERA_HOOK_DIRECTION_OUT = 1,
    TESSERA_HOOK_DIRECTION_IN_OUT = 2,
};
struct tessera_hook_handle {
    const void *object;
    const tessera_hook_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_hook_handle, 16);
typedef tessera_result_hook_handle (*tessera_hook_open)(const tessera_host_handle *host);
typedef int32_t tessera_hook_parameter_kind;
enum {
    TESSERA_HOOK_PARAMETER_KIND_OPAQUE = 0,
    TESSERA_HOOK_PARAMETER_KIND_INTEGER = 1,
    TESSERA_HOOK_PARAMETER_KIND_LOGICAL = 2,
    TESSERA_HOOK_PARAMETER_KIND_RANK = 3,
    TESSERA_HOOK_PARAMETER_KIND_TAG = 4,
    TESSERA_HOOK_PARAMETER_KIND_CONSTANT = 5,
    TESSERA_HOOK_PARAMETER_KIND_BUFFER = 6,
    TESSERA_HOOK_PARAMETER_KIND_TEXT = 7,
    TESSERA_HOOK_PARAMETER_KIND_STATUS = 8,
    TESSERA_HOOK_PARAMETER_KIND_COMMUNICATOR = 9,
    TESSERA_HOOK_PARAMETER_KIND_DATATYPE = 10,
    TESSERA_HOOK_PARAMETER_KIND_REQUEST = 11,
    TESSERA_HOOK_PARAMETER_KIND_WINDOW = 12,
    TESSERA_HOOK_PARAMETER_KIND_HANDLE = 13,
};
struct tessera_hook_parameter {
    tessera_slice_u8 name;
    tessera_hook_parameter_kind kind;
    tessera_hook_direction direction;
    bool is_array;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_hook_parameter, 48);
struct tessera_hook_peer {
    tessera_process_id process;
    uint32_t context;
};
TESSERA_HAS_SIZE(tessera_hook_peer, 24);
struct tessera_slice_hook_parameter {
    tessera_hook_parameter *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_hook_parameter, 16);
struct tessera_hook_procedure {
    size_t index;
    tessera_slice_u8 name;
    tessera_slice_hook_parameter parameters;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_hook_procedure, 56);
struct tessera_pml_envelope {
    int32_t source;
    int32_t tag;
    size_t size;
};
TESSERA_HAS_SIZE(tessera_pml_envelope, 16);
struct tessera_hook_status {
    tessera_pml_envelope envelope;
    bool was_cancelled;
};
TESSERA_HAS_SIZE(tessera_hook_status, 24);
struct tessera_hook_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    void (*enter)(const void *object, const tessera_hook_call *call);
    void (*exit)(const void *object, const tessera_hook_call *call, tessera_option_error_class error);
    tessera_result_void (*start)(const void *object, const tessera_communicator_handle *job);
    tessera_result_void (*finish)(const void *object, const tessera_communicator_handle *job);
    void (*set_category)(const void *object, tessera_slice_u8 name);
    void (*note_activity)(const void *object, const tessera_hook_activity *activity);
};
struct tessera_host_handle {
    const void *object;
    const tessera_host_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_host_handle, 16);
struct tessera_host_pattern {
    size_t ranks_in_a_row;
    size_t hosts;
};
TESSERA_HAS_SIZE(tessera_host_pattern, 16);
struct tessera_host_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_process_id (*process)(const void *object);
    size_t (*job_size)(const void *object);
    size_t (*local_size)(const void *object);
    bool (*was_spawned)(const void *object);
    bool (*is_crowded)(const void *object);
    bool (*may_spin)(const void *object);
    tessera_result_void (*publish)(const void *object, tessera_slice_u8 key, tessera_slice_u8 value);
    tessera_result_option_vec_u8 (*lookup)(const void *object, tessera_process_id process, tessera_slice_u8 key);
    tessera_result_vec_u8 (*host_name)(const void *object, tessera_process_id process);
    tessera_result_bool (*shares_memory_with)(const void *object, tessera_process_id process);
    tessera_result_segment_handle (*create_segment)(const void *object, size_t len);
    tessera_result_segment_handle (*open_segment)(const void *object, tessera_slice_u8 name);
    tessera_result_doorbell (*doorbell)(const void *object, tessera_process_id process);
    tessera_result_vec_btl_handle (*transports)(const void *object);
    tessera_result_pml_handle (*pml_below)(const void *object);
    void (*add_progress)(const void *object, tessera_progress_handle source);
    void (*remove_progress)(const void *object, const tessera_progress_handle *source);
    void (*spawn)(const void *object, tessera_task_void task);
    bool (*progress)(const void *object);
    void (*note_progress)(const void *object);
    void (*wait)(const void *object, tessera_condition condition);
    tessera_result_pointer_datatype (*primitive_type)(const void *object, tessera_datatype_primitive primitive);
    tessera_result_datatype (*datatype_from)(const void *object, tessera_slice_u8 description);
    bool (*demands_every_byte)(const void *object);
    tessera_result_operation_handle (*predefined_operation)(const void *object, tessera_operation_kind kind);
    void (*end_job)(const void *object, tessera_slice_u8 cause);
    tessera_option_btl_reach (*unreached)(const void *object);
    bool (*was_named)(const void *object);
    double (*now)(const void *object);
    bool (*has_virtual_time)(const void *object);
    void (*add_hook)(const void *object, tessera_hook_handle hook);
    void (*report_activity)(const void *object, const tessera_hook_activity *activity);
    tessera_result_segment_handle (*open_segment_part)(const void *object, tessera_slice_u8 name, size_t offset, size_t len);
    bool (*has_departed)(const void *object, tessera_process_id process);
    void (*wait_for)(const void *object, const tessera_pml_completion *completion);
    tessera_option_waker (*waker)(const void *object);
    void (*run_unlocked)(const void *object, tessera_condition work);
    size_t (*local_rank)(const void *object);
    void (*warn_once)(const void *object, tessera_slice_u8 topic, tessera_slice_u8 message);
    tessera_result_void (*keep_segment_near)(const void *object, tessera_slice_u8 name, size_t len);
    tessera_vec_u8 (*locate_code)(const void *object, tessera_slice_usize return_addresses);
    tessera_result_vec_u8 (*installation)(const void *object);
    tessera_result_void (*fail_at_exit)(const void *object);
    tessera_result_option_datatype (*device_datatype)(const void *object, const tessera_buffer *buffer);
    bool (*tolerates_failures)(const void *object);
    tessera_error (*report_failure)(const void *object, uint32_t context, int32_t tag, tessera_process_id process);
    tessera_option_segment_handle (*allocation_around)(const void *object, size_t address, size_t len);
};
struct tessera_io_component_handle {
    const void *object;
    const tessera_io_component_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_io_component_handle, 16);
struct tessera_io_component_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    bool (*accepts)(const void *object, tessera_slice_u8 name, tessera_slice_io_hint hints);
    tessera_task_io_file_handle (*open)(const void *object, const tessera_communicator_handle *communicator, tessera_slice_u8 name, tessera_io_mode mode, tessera_slice_io_hint hints);
    tessera_result_void (*delete_)(const void *object, tessera_slice_u8 name);
};
typedef int32_t tessera_io_direction;
enum {
    TESSERA_IO_DIRECTION_READ = 0,
    TESSERA_IO_DIRECTION_WRITE = 1,
};
struct tessera_io_file_handle {
    const void *object;
    const tessera_io_file_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_io_file_handle, 16);
struct tessera_io_file_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_task_usize (*transfer)(const void *object, tessera_io_transfer transfer);
    tessera_task_usize (*transfer_together)(const void *object, tessera_io_transfer transfer);
    tessera_task_i64 (*advance_shared_pointer)(const void *object, int64_t amount);
    tessera_result_u64 (*size)(const void *object);
    tessera_result_void (*resize)(const void *object, uint64_t size);
    tessera_result_void (*preallocate)(const void *object, uint64_t size);
    tessera_result_void (*sync)(const void *object);
    void (*set_atomic)(const void *object, bool is_atomic);
    void (*apply_hints)(const void *object, tessera_slice_io_hint hints);
    tessera_vec_io_hint (*hints)(const void *object);
    tessera_task_void (*close)(const void *object);
    bool (*takes_device_buffers)(const void *object);
    tessera_result_option_usize (*transfer_bytes)(const void *object, tessera_io_direction direction, uint64_t offset, tessera_span bytes);
    tessera_option_task_void (*sync_together)(const void *object);
};
struct tessera_vec_u8 {
    uint8_t *start;
    size_t len;
    size_t capacity;
    void (*free)(uint8_t *start, size_t capacity);
};
TESSERA_HAS_SIZE(tessera_vec_u8, 32);
typedef tessera_vec_u8 tessera_owned_text;
struct tessera_io_hint {
    tessera_owned_text key;
    tessera_owned_text value;
};
TESSERA_HAS_SIZE(tessera_io_hint, 64);
struct tessera_io_mode {
    bool reads;
    bool writes;
    bool creates;
    bool is_exclusive;
    bool deletes_on_close;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_io_mode, 24);
typedef tessera_result_io_component_handle (*tessera_io_open)(const tessera_host_handle *host);
struct tessera_io_stripe {
    uint64_t offset;
    uint64_t length;
    uint64_t stride;
    uint64_t count;
};
TESSERA_HAS_SIZE(tessera_io_stripe, 32);
struct tessera_slice_io_stripe {
    tessera_io_stripe *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_io_stripe, 16);
struct tessera_io_transfer {
    tessera_io_direction direction;
    tessera_buffer buffer;
    tessera_slice_io_stripe stripes;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_io_transfer, 64);
struct tessera_locality {
    uint64_t numa_node;
    uint64_t cache;
};
TESSERA_HAS_SIZE(tessera_locality, 16);
typedef int32_t tessera_metric_class;
enum {
    TESSERA_METRIC_CLASS_COUNTER = 0,
    TESSERA_METRIC_CLASS_LEVEL = 1,
    TESSERA_METRIC_CLASS_STATE = 2,
    TESSERA_METRIC_CLASS_EVENT = 3,
};
struct tessera_slice_parameter_name {
    tessera_parameter_name *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_parameter_name, 16);
typedef tessera_slice_u8 tessera_metric_element;
struct tessera_slice_metric_element {
    tessera_metric_element *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_metric_element, 16);
struct tessera_metric_declaration {
    tessera_label label;
    tessera_metric_class class_;
    tessera_slice_parameter_name names;
    tessera_slice_metric_element elements;
    uint64_t value;
    const tessera_metric_listener *listener;
    const tessera_metric_part_record *parts;
    uint64_t spare[1];
};
TESSERA_HAS_SIZE(tessera_metric_declaration, 120);
struct tessera_metric_listener {
    void (*notify)(size_t token, tessera_slice_i64 values);
    size_t token;
};
TESSERA_HAS_SIZE(tessera_metric_listener, 16);
struct tessera_metric_part_record {
    uint64_t before[7];
    uint64_t value;
    const tessera_metric_part_record *next;
    uint64_t after[6];
};
TESSERA_HAS_SIZE(tessera_metric_part_record, 120);
struct tessera_operation_handle {
    const void *object;
    const tessera_operation_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_operation_handle, 16);
struct tessera_operation_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_operation_kind (*kind)(const void *object);
    bool (*is_commutative)(const void *object);
    tessera_result_void (*reduce)(const void *object, const tessera_buffer *left, const tessera_buffer *right);
    tessera_result_void (*combine)(const void *object, const tessera_buffer *left, const tessera_buffer *right, const tessera_buffer *result);
};
struct tessera_option_btl_endpoint_handle {
    bool is_some;
    tessera_btl_endpoint_handle value;
};
TESSERA_HAS_SIZE(tessera_option_btl_endpoint_handle, 24);
struct tessera_option_btl_neighbour_handle {
    bool is_some;
    tessera_btl_neighbour_handle value;
};
TESSERA_HAS_SIZE(tessera_option_btl_neighbour_handle, 24);
struct tessera_option_btl_reach {
    bool is_some;
    tessera_btl_reach value;
};
TESSERA_HAS_SIZE(tessera_option_btl_reach, 8);
struct tessera_option_btl_remote_handle {
    bool is_some;
    tessera_btl_remote_handle value;
};
TESSERA_HAS_SIZE(tessera_option_btl_remote_handle, 24);
struct tessera_option_communicator_handle {
    bool is_some;
    tessera_communicator_handle value;
};
TESSERA_HAS_SIZE(tessera_option_communicator_handle, 24);
struct tessera_option_datatype {
    bool is_some;
    tessera_datatype value;
};
TESSERA_HAS_SIZE(tessera_option_datatype, 88);
struct tessera_option_datatype_prepared_handle {
    bool is_some;
    tessera_datatype_prepared_handle value;
};
TESSERA_HAS_SIZE(tessera_option_datatype_prepared_handle, 24);
struct tessera_option_error_class {
    bool is_some;
    tessera_error_class value;
};
TESSERA_HAS_SIZE(tessera_option_error_class, 8);
struct tessera_option_f64 {
    bool is_some;
    double value;
};
TESSERA_HAS_SIZE(tessera_option_f64, 16);
struct tessera_option_hook_peer {
    bool is_some;
    tessera_hook_peer value;
};
TESSERA_HAS_SIZE(tessera_option_hook_peer, 32);
struct tessera_option_hook_status {
    bool is_some;
    tessera_hook_status value;
};
TESSERA_HAS_SIZE(tessera_option_hook_status, 32);
struct tessera_option_i32 {
    bool is_some;
    int32_t value;
};
TESSERA_HAS_SIZE(tessera_option_i32, 8);
struct tessera_option_i64 {
    bool is_some;
    int64_t value;
};
TESSERA_HAS_SIZE(tessera_option_i64, 16);
struct tessera_osc_window_handle {
    const void *object;
    const tessera_osc_window_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_osc_window_handle, 16);
struct tessera_option_osc_window_handle {
    bool is_some;
    tessera_osc_window_handle value;
};
TESSERA_HAS_SIZE(tessera_option_osc_window_handle, 24);
struct tessera_pml_claimed {
    tessera_pml_envelope envelope;
    uint64_t token;
};
TESSERA_HAS_SIZE(tessera_pml_claimed, 24);
struct tessera_option_pml_claimed {
    bool is_some;
    tessera_pml_claimed value;
};
TESSERA_HAS_SIZE(tessera_option_pml_claimed, 32);
struct tessera_option_pml_envelope {
    bool is_some;
    tessera_pml_envelope value;
};
TESSERA_HAS_SIZE(tessera_option_pml_envelope, 24);
struct tessera_pml_simulator_handle {
    const void *object;
    const tessera_pml_simulator_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_pml_simulator_handle, 16);
struct tessera_option_pml_simulator_handle {
    bool is_some;
    tessera_pml_simulator_handle value;
};
TESSERA_HAS_SIZE(tessera_option_pml_simulator_handle, 24);
struct tessera_option_process_id {
    bool is_some;
    tessera_process_id value;
};
TESSERA_HAS_SIZE(tessera_option_process_id, 24);
struct tessera_result_communicator_handle {
    tessera_error error;
    tessera_communicator_handle value;
};
TESSERA_HAS_SIZE(tessera_result_communicator_handle, 24);
struct tessera_option_result_communicator_handle {
    bool is_some;
    tessera_result_communicator_handle value;
};
TESSERA_HAS_SIZE(tessera_option_result_communicator_handle, 32);
struct tessera_result_i64 {
    tessera_error error;
    int64_t value;
};
TESSERA_HAS_SIZE(tessera_result_i64, 16);
struct tessera_option_result_i64 {
    bool is_some;
    tessera_result_i64 value;
};
TESSERA_HAS_SIZE(tessera_option_result_i64, 24);
struct tessera_result_io_file_handle {
    tessera_error error;
    tessera_io_file_handle value;
};
TESSERA_HAS_SIZE(tessera_result_io_file_handle, 24);
struct tessera_option_result_io_file_handle {
    bool is_some;
    tessera_result_io_file_handle value;
};
TESSERA_HAS_SIZE(tessera_option_result_io_file_handle, 32);
struct tessera_result_usize {
    tessera_error error;
    size_t value;
};
TESSERA_HAS_SIZE(tessera_result_usize, 16);
struct tessera_option_result_usize {
    bool is_some;
    tessera_result_usize value;
};
TESSERA_HAS_SIZE(tessera_option_result_usize, 24);
struct tessera_result_void {
    tessera_error error;
};
TESSERA_HAS_SIZE(tessera_result_void, 8);
struct tessera_option_result_void {
    bool is_some;
    tessera_result_void value;
};
TESSERA_HAS_SIZE(tessera_option_result_void, 16);
struct tessera_segment_handle {
    const void *object;
    const tessera_segment_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_segment_handle, 16);
struct tessera_option_segment_handle {
    bool is_some;
    tessera_segment_handle value;
};
TESSERA_HAS_SIZE(tessera_option_segment_handle, 24);
struct tessera_option_span {
    bool is_some;
    tessera_span value;
};
TESSERA_HAS_SIZE(tessera_option_span, 24);
struct tessera_task_void {
    void *state;
    tessera_option_result_void (*poll)(void *);
    void (*drop)(void *);
};
TESSERA_HAS_SIZE(tessera_task_void, 24);
struct tessera_option_task_void {
    bool is_some;
    tessera_task_void value;
};
TESSERA_HAS_SIZE(tessera_option_task_void, 32);
struct tessera_option_u32 {
    bool is_some;
    uint32_t value;
};
TESSERA_HAS_SIZE(tessera_option_u32, 8);
struct tessera_option_usize {
    bool is_some;
    size_t value;
};
TESSERA_HAS_SIZE(tessera_option_usize, 16);
struct tessera_vec_i64 {
    int64_t *start;
    size_t len;
    size_t capacity;
    void (*free)(int64_t *start, size_t capacity);
};
TESSERA_HAS_SIZE(tessera_vec_i64, 32);
struct tessera_option_vec_i64 {
    bool is_some;
    tessera_vec_i64 value;
};
TESSERA_HAS_SIZE(tessera_option_vec_i64, 40);
struct tessera_option_vec_u8 {
    bool is_some;
    tessera_vec_u8 value;
};
TESSERA_HAS_SIZE(tessera_option_vec_u8, 40);
typedef const tessera_wakeable *tessera_waker;
struct tessera_option_waker {
    bool is_some;
    tessera_waker value;
};
TESSERA_HAS_SIZE(tessera_option_waker, 16);
struct tessera_osc_update {
    tessera_operation_kind operation;
    tessera_datatype_primitive primitive;
};
TESSERA_HAS_SIZE(tessera_osc_update, 8);
struct tessera_osc_target {
    size_t rank;
    size_t offset;
    size_t count;
    const tessera_datatype *datatype;
};
TESSERA_HAS_SIZE(tessera_osc_target, 32);
struct tessera_osc_accumulate {
    tessera_osc_update update;
    tessera_buffer operands;
    tessera_buffer results;
    tessera_osc_target target;
};
TESSERA_HAS_SIZE(tessera_osc_accumulate, 88);
struct tessera_osc_component_handle {
    const void *object;
    const tessera_osc_component_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_osc_component_handle, 16);
typedef int32_t tessera_osc_flavor;
enum {
    TESSERA_OSC_FLAVOR_CREATE = 311,
    TESSERA_OSC_FLAVOR_ALLOCATE = 312,
    TESSERA_OSC_FLAVOR_DYNAMIC = 313,
    TESSERA_OSC_FLAVOR_SHARED = 314,
};
struct tessera_osc_component_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_result_option_osc_window_handle (*open)(const void *object, const tessera_communicator_handle *communicator, tessera_osc_flavor flavor, tessera_slice_osc_part parts);
    tessera_result_option_osc_window_handle (*open_unlisted)(const void *object, const tessera_communicator_handle *communicator, tessera_osc_flavor flavor, const tessera_osc_part *own);
    bool (*takes_device_windows)(const void *object);
};
typedef int32_t tessera_osc_lock_kind;
enum {
    TESSERA_OSC_LOCK_KIND_EXCLUSIVE = 301,
    TESSERA_OSC_LOCK_KIND_SHARED = 302,
};
typedef tessera_result_osc_component_handle (*tessera_osc_open)(const tessera_host_handle *host);
struct tessera_osc_part {
    size_t address;
    size_t size;
    uint8_t *mapped;
    bool is_shared;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_osc_part, 48);
typedef int32_t tessera_osc_signal;
enum {
    TESSERA_OSC_SIGNAL_POSTED = 0,
    TESSERA_OSC_SIGNAL_COMPLETED = 1,
};
struct tessera_osc_window_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    bool (*is_direct)(const void *object, size_t rank);
    tessera_result_void (*put)(const void *object, const tessera_buffer *origin, const tessera_osc_target *target);
    tessera_result_void (*get)(const void *object, const tessera_buffer *origin, const tessera_osc_target *target);
    tessera_result_void (*put_bytes)(const void *object, tessera_span origin, size_t rank, size_t offset);
    tessera_result_void (*get_bytes)(const void *object, tessera_span origin, size_t rank, size_t offset);
    tessera_result_void (*accumulate)(const void *object, const tessera_osc_accumulate *accumulate);
    tessera_result_void (*fetch_and_op)(const void *object, size_t rank, size_t offset, tessera_osc_update update, tessera_span result, tessera_span operand);
    tessera_result_void (*compare_and_swap)(const void *object, size_t rank, size_t offset, tessera_span result, tessera_span expected, tessera_span new_);
    tessera_result_option_task_void (*completion)(const void *object, size_t rank);
    tessera_result_void (*flush)(const void *object, size_t rank);
    tessera_result_void (*flush_all)(const void *object);
    tessera_result_void (*flush_local)(const void *object, size_t rank);
    tessera_result_void (*flush_local_all)(const void *object);
    tessera_result_void (*lock)(const void *object, size_t rank, tessera_osc_lock_kind kind);
    tessera_result_void (*unlock)(const void *object, size_t rank, tessera_osc_lock_kind kind);
    tessera_result_void (*lock_all)(const void *object);
    tessera_result_void (*unlock_all)(const void *object);
    tessera_result_void (*attach)(const void *object, tessera_span memory);
    tessera_result_void (*detach)(const void *object, size_t address);
    tessera_result_void (*close)(const void *object);
    bool (*needs_progress)(const void *object);
    tessera_result_bool (*accumulate_bytes)(const void *object, size_t rank, size_t offset, tessera_osc_update update, tessera_span results, tessera_span operands);
    bool (*carries_signals)(const void *object);
    void (*signal)(const void *object, size_t rank, tessera_osc_signal signal);
    bool (*take_signal)(const void *object, size_t rank, tessera_osc_signal signal);
};
typedef int32_t tessera_parameter_type;
enum {
    TESSERA_PARAMETER_TYPE_INTEGER = 0,
    TESSERA_PARAMETER_TYPE_SIZE = 1,
    TESSERA_PARAMETER_TYPE_REAL = 2,
    TESSERA_PARAMETER_TYPE_FLAG = 3,
    TESSERA_PARAMETER_TYPE_TEXT = 4,
    TESSERA_PARAMETER_TYPE_CHOICE = 5,
};
struct tessera_parameter_declaration {
    tessera_label label;
    tessera_parameter_type value_type;
    uint8_t level;
    bool has_range;
    uint64_t range[2];
    tessera_slice_parameter_name names;
    uint64_t default_bits;
    tessera_slice_u8 default_text;
    uint64_t bits;
    const tessera_slice_u8 *text;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_parameter_declaration, 144);
struct tessera_parameter_name {
    int32_t number;
    tessera_slice_u8 text;
};
TESSERA_HAS_SIZE(tessera_parameter_name, 24);
struct tessera_pml_channel_handle {
    const void *object;
    const tessera_pml_channel_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_pml_channel_handle, 16);
typedef int32_t tessera_pml_send_mode;
enum {
    TESSERA_PML_SEND_MODE_STANDARD = 0,
    TESSERA_PML_SEND_MODE_BUFFERED = 1,
    TESSERA_PML_SEND_MODE_SYNCHRONOUS = 2,
    TESSERA_PML_SEND_MODE_READY = 3,
};
struct tessera_pml_channel_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    void (*send)(const void *object, const tessera_buffer *buffer, size_t destination, int32_t tag, tessera_pml_send_mode mode, tessera_pml_completer completer);
    void (*receive)(const void *object, const tessera_buffer *buffer, int32_t source, int32_t tag, tessera_pml_completer completer);
    tessera_result_void (*send_blocking)(const void *object, const tessera_buffer *buffer, size_t destination, int32_t tag, tessera_pml_send_mode mode);
    tessera_result_void (*receive_blocking)(const void *object, const tessera_buffer *buffer, int32_t source, int32_t tag, tessera_pml_envelope *envelope);
    tessera_pml_persistent_handle (*prepare_send)(const void *object, const tessera_buffer *buffer, size_t destination, int32_t tag, tessera_pml_send_mode mode);
    tessera_pml_persistent_handle (*prepare_receive)(const void *object, const tessera_buffer *buffer, int32_t source, int32_t tag);
    tessera_option_pml_envelope (*probe)(const void *object, int32_t source, int32_t tag);
    tessera_option_pml_claimed (*claim)(const void *object, int32_t source, int32_t tag);
    void (*receive_claimed)(const void *object, tessera_pml_claimed message, const tessera_buffer *buffer, tessera_pml_completer completer);
    void (*cancel)(const void *object, const tessera_pml_completion *completion);
    void (*fail_rank)(const void *object, size_t rank);
    tessera_result_void (*interrupt)(const void *object, int32_t first_tag, int32_t last_tag, tessera_error error);
    bool (*awaits_any_source)(const void *object, const tessera_pml_completion *completion);
    bool (*try_send)(const void *object, const tessera_buffer *buffer, size_t destination, int32_t tag);
};
struct tessera_pml_completion {
    tessera_pml_envelope envelope;
    tessera_error error;
    uint64_t token;
    bool is_pending;
    bool was_cancelled;
};
TESSERA_HAS_SIZE(tessera_pml_completion, 40);
struct tessera_pml_handle {
    const void *object;
    const tessera_pml_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_pml_handle, 16);
struct tessera_pml_limits {
    uint32_t max_context;
    int32_t max_tag;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_pml_limits, 24);
typedef tessera_result_pml_handle (*tessera_pml_open)(const tessera_host_handle *host);
struct tessera_pml_peers_handle {
    const void *object;
    const tessera_pml_peers_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_pml_peers_handle, 16);
struct tessera_pml_peers_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    size_t (*count)(const void *object);
    tessera_process_id (*process)(const void *object, size_t rank);
    uint32_t (*context)(const void *object, size_t rank);
};
struct tessera_pml_persistent_handle {
    const void *object;
    const tessera_pml_persistent_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_pml_persistent_handle, 16);
struct tessera_pml_persistent_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    void (*start)(const void *object, tessera_pml_completer completer);
};
struct tessera_pml_simulator_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    uint32_t (*host_of)(const void *object, uint32_t rank);
    tessera_vec_u8 (*host_name)(const void *object, uint32_t rank);
    bool (*wait)(const void *object);
    void (*poll)(const void *object);
};
struct tessera_pml_traffic {
    uint64_t sent;
    uint64_t received;
};
TESSERA_HAS_SIZE(tessera_pml_traffic, 16);
typedef int32_t tessera_pml_unfinished_kind;
enum {
    TESSERA_PML_UNFINISHED_KIND_SEND = 0,
    TESSERA_PML_UNFINISHED_KIND_RECEIVE = 1,
    TESSERA_PML_UNFINISHED_KIND_UNEXPECTED = 2,
};
struct tessera_pml_unfinished {
    tessera_pml_unfinished_kind kind;
    uint32_t context;
    int32_t peer;
    int32_t tag;
    size_t size;
    uint64_t spare[2];
};
TESSERA_HAS_SIZE(tessera_pml_unfinished, 40);
struct tessera_pml_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_pml_limits (*limits)(const void *object);
    tessera_result_void (*add_processes)(const void *object, uint64_t job, uint32_t first, uint32_t count);
    void (*remove_processes)(const void *object, tessera_slice_process_id processes);
    tessera_result_pml_channel_handle (*add_communicator)(const void *object, uint32_t context, size_t rank, tessera_pml_peers_handle peers);
    bool (*progress)(const void *object);
    bool (*is_quiet)(const void *object);
    tessera_vec_pml_unfinished (*unfinished)(const void *object, size_t limit);
    tessera_pml_traffic (*traffic)(const void *object);
    tessera_option_f64 (*clock)(const void *object);
    tessera_option_pml_simulator_handle (*simulator)(const void *object);
    bool (*is_idle)(const void *object);
    bool (*takes_device_buffers)(const void *object);
    void (*fail_process)(const void *object, tessera_process_id process);
};
struct tessera_progress_handle {
    const void *object;
    const tessera_progress_vtable *vtable;
};
TESSERA_HAS_SIZE(tessera_progress_handle, 16);
struct tessera_progress_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    bool (*poll)(const void *object);
    bool (*arm)(const void *object);
    tessera_option_i32 (*descriptor)(const void *object);
    bool (*has_work_under_way)(const void *object);
};
struct tessera_result_accelerator_handle {
    tessera_error error;
    tessera_accelerator_handle value;
};
TESSERA_HAS_SIZE(tessera_result_accelerator_handle, 24);
struct tessera_result_accelerator_location {
    tessera_error error;
    tessera_accelerator_location value;
};
TESSERA_HAS_SIZE(tessera_result_accelerator_location, 40);
struct tessera_result_bool {
    tessera_error error;
    bool value;
};
TESSERA_HAS_SIZE(tessera_result_bool, 16);
struct tessera_result_btl_handle {
    tessera_error error;
    tessera_btl_handle value;
};
TESSERA_HAS_SIZE(tessera_result_btl_handle, 24);
struct tessera_result_btl_registration_handle {
    tessera_error error;
    tessera_btl_registration_handle value;
};
TESSERA_HAS_SIZE(tessera_result_btl_registration_handle, 24);
struct tessera_result_coll_component_handle {
    tessera_error error;
    tessera_coll_component_handle value;
};
TESSERA_HAS_SIZE(tessera_result_coll_component_handle, 24);
struct tessera_result_coll_module_handle {
    tessera_error error;
    tessera_coll_module_handle value;
};
TESSERA_HAS_SIZE(tessera_result_coll_module_handle, 24);
struct tessera_result_datatype {
    tessera_error error;
    tessera_datatype value;
};
TESSERA_HAS_SIZE(tessera_result_datatype, 88);
struct tessera_result_datatype_convertor_handle {
    tessera_error error;
    tessera_datatype_convertor_handle value;
};
TESSERA_HAS_SIZE(tessera_result_datatype_convertor_handle, 24);
struct tessera_result_datatype_packer_handle {
    tessera_error error;
    tessera_datatype_packer_handle value;
};
TESSERA_HAS_SIZE(tessera_result_datatype_packer_handle, 24);
struct tessera_result_doorbell {
    tessera_error error;
    tessera_doorbell value;
};
TESSERA_HAS_SIZE(tessera_result_doorbell, 24);
struct tessera_result_hook_handle {
    tessera_error error;
    tessera_hook_handle value;
};
TESSERA_HAS_SIZE(tessera_result_hook_handle, 24);
struct tessera_result_host_pattern {
    tessera_error error;
    tessera_host_pattern value;
};
TESSERA_HAS_SIZE(tessera_result_host_pattern, 24);
struct tessera_result_io_component_handle {
    tessera_error error;
    tessera_io_component_handle value;
};
TESSERA_HAS_SIZE(tessera_result_io_component_handle, 24);
struct tessera_result_locality {
    tessera_error error;
    tessera_locality value;
};
TESSERA_HAS_SIZE(tessera_result_locality, 24);
struct tessera_result_operation_handle {
    tessera_error error;
    tessera_operation_handle value;
};
TESSERA_HAS_SIZE(tessera_result_operation_handle, 24);
struct tessera_result_option_btl_endpoint_handle {
    tessera_error error;
    tessera_option_btl_endpoint_handle value;
};
TESSERA_HAS_SIZE(tessera_result_option_btl_endpoint_handle, 32);
struct tessera_result_option_datatype {
    tessera_error error;
    tessera_option_datatype value;
};
TESSERA_HAS_SIZE(tessera_result_option_datatype, 96);
struct tessera_result_option_datatype_prepared_handle {
    tessera_error error;
    tessera_option_datatype_prepared_handle value;
};
TESSERA_HAS_SIZE(tessera_result_option_datatype_prepared_handle, 32);
struct tessera_result_option_osc_window_handle {
    tessera_error error;
    tessera_option_osc_window_handle value;
};
TESSERA_HAS_SIZE(tessera_result_option_osc_window_handle, 32);
struct tessera_result_option_task_void {
    tessera_error error;
    tessera_option_task_void value;
};
TESSERA_HAS_SIZE(tessera_result_option_task_void, 40);
struct tessera_result_option_usize {
    tessera_error error;
    tessera_option_usize value;
};
TESSERA_HAS_SIZE(tessera_result_option_usize, 24);
struct tessera_result_option_vec_u8 {
    tessera_error error;
    tessera_option_vec_u8 value;
};
TESSERA_HAS_SIZE(tessera_result_option_vec_u8, 48);
struct tessera_result_osc_component_handle {
    tessera_error error;
    tessera_osc_component_handle value;
};
TESSERA_HAS_SIZE(tessera_result_osc_component_handle, 24);
struct tessera_result_pml_channel_handle {
    tessera_error error;
    tessera_pml_channel_handle value;
};
TESSERA_HAS_SIZE(tessera_result_pml_channel_handle, 24);
struct tessera_result_pml_handle {
    tessera_error error;
    tessera_pml_handle value;
};
TESSERA_HAS_SIZE(tessera_result_pml_handle, 24);
struct tessera_result_pointer_datatype {
    tessera_error error;
    const tessera_datatype *value;
};
TESSERA_HAS_SIZE(tessera_result_pointer_datatype, 16);
struct tessera_result_segment_handle {
    tessera_error error;
    tessera_segment_handle value;
};
TESSERA_HAS_SIZE(tessera_result_segment_handle, 24);
struct tessera_result_slice_coll_layer {
    tessera_error error;
    tessera_slice_coll_layer value;
};
TESSERA_HAS_SIZE(tessera_result_slice_coll_layer, 24);
struct tessera_result_task_void {
    tessera_error error;
    tessera_task_void value;
};
TESSERA_HAS_SIZE(tessera_result_task_void, 32);
struct tessera_result_u64 {
    tessera_error error;
    uint64_t value;
};
TESSERA_HAS_SIZE(tessera_result_u64, 16);
struct tessera_vec_btl_handle {
    tessera_btl_handle *start;
    size_t len;
    size_t capacity;
    void (*free)(tessera_btl_handle *start, size_t capacity);
};
TESSERA_HAS_SIZE(tessera_vec_btl_handle, 32);
struct tessera_result_vec_btl_handle {
    tessera_error error;
    tessera_vec_btl_handle value;
};
TESSERA_HAS_SIZE(tessera_result_vec_btl_handle, 40);
struct tessera_result_vec_u8 {
    tessera_error error;
    tessera_vec_u8 value;
};
TESSERA_HAS_SIZE(tessera_result_vec_u8, 40);
struct tessera_segment_vtable {
    size_t table_size;
    void (*retain)(const void *);
    void (*release)(const void *);
    tessera_slice_u8 (*name)(const void *object);
    uint8_t *(*address)(const void *object);
    size_t (*size)(const void *object);
};
struct tessera_slice_accelerator_rows {
    tessera_accelerator_rows *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_accelerator_rows, 16);
struct tessera_slice_i64 {
    int64_t *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_i64, 16);
struct tessera_slice_io_hint {
    tessera_io_hint *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_io_hint, 16);
struct tessera_slice_osc_part {
    tessera_osc_part *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_osc_part, 16);
struct tessera_slice_process_id {
    tessera_process_id *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_process_id, 16);
struct tessera_slice_span {
    tessera_span *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_span, 16);
struct tessera_slice_usize {
    size_t *start;
    size_t len;
};
TESSERA_HAS_SIZE(tessera_slice_usize, 16);
struct tessera_task_communicator_handle {
    void *state;
    tessera_option_result_communicator_handle (*poll)(void *);
    void (*drop)(void *);
};
TESSERA_HAS_SIZE(tessera_task_communicator_handle, 24);
struct tessera_task_i64 {
    void *state;
    tessera_option_result_i64 (*poll)(void *);
    void (*drop)(void *);
};
TESSERA_HAS_SIZE(tessera_task_i64, 24);
struct tessera_task_io_file_handle {
    void *state;
    tessera_option_result_io_file_handle (*poll)(void *);
    void (*drop)(void *);
};
TESSERA_HAS_SIZE(tessera_task_io_file_handle, 24);
struct tessera_task_usize {
    void *state;
    tessera_option_result_usize (*poll)(void *);
    void (*drop)(void *);
};
TESSERA_HAS_SIZE(tessera_task_usize, 24);
struct tessera_vec_btl_endpoint_handle {
    tessera_btl_endpoint_handle *start;
    size_t len;
    size_t capacity;
    void (*free)(tessera_btl_endpoint_handle *start, size_t capacity);
};
TESSERA_HAS_SIZE(tessera_vec_btl_endpoint_handle, 32);
struct tessera_vec_io_hint {
    tessera_io_hint *start;
    size_t len;
    size_t capacity;
    void (*free)(tessera_io_hint *start, size_t capacity);
};
TESSERA_HAS_SIZE(tessera_vec_io_hint, 32);
struct tessera_vec_pml_unfinished {
    tessera_pml_unfinished *start;
    size_t len;
    size_t capacity;
    void (*free)(tessera_pml_unfinished *start, size_t capacity);
};
TESSERA_HAS_SIZE(tessera_vec_pml_unfinished, 32);
struct tessera_wakeable {
    void (*wake)(const uint8_t *record);
};
TESSERA_HAS_SIZE(tessera_wakeable, 8);
#define TESSERA_TEXT(literal) {(uint8_t *)(literal), sizeof(literal) - 1}
#define TESSERA_LABEL(name, help) {TESSERA_TEXT(name), TESSERA_TEXT(help), TESSERA_TEXT("")}
#define TESSERA_CALL(handle, method, ...) (handle)->vtable->method((handle)->object, ##__VA_ARGS__)
#define TESSERA_HAS(handle, method) \
    (offsetof(__typeof__(*(handle)->vtable), method) < (handle)->vtable->table_size)
#define TESSERA_PARAMETER(name, type, value, level, help)                                      \
    {TESSERA_LABEL(name, help), TESSERA_PARAMETER_TYPE_##type, level, false, {0, 0},           \
     {(tessera_parameter_name *)sizeof(void *), 0}, value, TESSERA_TEXT(""), value, NULL, {0}}
#define TESSERA_COMPONENT(framework, name, priority, open, parameter, help)                    \
    TESSERA_EXPORT const tessera_descriptor mca_##framework##_##name##_component = {           \
        {'T', 'e', 's', 's', 'e', 'r', 'a', '1'}, TESSERA_TEXT(#framework),                    \
        TESSERA_VERSION_##framework, TESSERA_LABEL(#name, help), priority,                     \
        TESSERA_THREAD_LEVEL_MULTIPLE, 0, TESSERA_LAYOUT, parameter, NULL, NULL,               \
        (const void *)(1 ? (open) : (tessera_##framework##_open)0), TESSERA_OPENS_PER_WORKER, \
        TESSERA_TOLERATES_FAILURES, {0}}
#ifndef TESSERA_OPENS_PER_WORKER
#define TESSERA_OPENS_PER_WORKER false
#endif
#ifndef TESSERA_TOLERATES_FAILURES
#define TESSERA_TOLERATES_FAILURES false
#endif
#ifndef TESSERA_LAYOUT
#define TESSERA_LAYOUT NULL
#endif
static inline void tessera_keep(const void *object) { (void)object; }
static inline void tessera_error_free(tessera_error_record *record) { free(record); }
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
static inline size_t tessera_buffer_size(const tessera_buffer *buffer) {
    return buffer->count * (buffer->datatype ? buffer->datatype->layout.size : 1);
}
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
