/* Spindle's C API. docs/c.md explains it.
 *
 * - A function that can fail returns a status, and then leaves its results untouched.
 * - Each handle that a function gives is the caller's to release. Handles may be released in any order, and releasing
 *   NULL does nothing.
 * - A returned pointer that is not a handle lives as long as the handle that it came from.
 * - Any number of threads may use a handle through a pointer to const at once.
 * - Text is UTF-8. */
#ifndef SPINDLE_H
#define SPINDLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using) */
typedef enum spindle_status {
  SPINDLE_OK = 0,
  SPINDLE_BAD_ARGUMENT = 1,
  SPINDLE_BAD_SHAPE = 2,
  SPINDLE_BAD_TYPE = 3,
  SPINDLE_BAD_FILE = 4,
  SPINDLE_UNSUPPORTED = 5,
  SPINDLE_OUT_OF_MEMORY = 6,
  SPINDLE_CANCELLED = 7,
  SPINDLE_INTERNAL_ERROR = 8,
  SPINDLE_DEVICE_FAILURE = 9
} spindle_status;

typedef int32_t spindle_dtype;
enum {
  /* Given for a NULL array, and for an output whose type is not known before a run. */
  SPINDLE_UNKNOWN = 0,
  /* One byte, 0 or 1. */
  SPINDLE_BOOL = 1,
  SPINDLE_F16 = 3,
  SPINDLE_F32 = 5,
  SPINDLE_F64 = 6,
  SPINDLE_I8 = 7,
  SPINDLE_I16 = 8,
  SPINDLE_I32 = 9,
  SPINDLE_I64 = 10,
  SPINDLE_U8 = 11,
  SPINDLE_U16 = 12,
  SPINDLE_U32 = 13,
  SPINDLE_U64 = 14,
  SPINDLE_BF16 = 17,
  SPINDLE_STRING = 50,
  /* These take one byte per element. */
  SPINDLE_F8_E4M3FN = 60,
  SPINDLE_F8_E4M3FNUZ = 61,
  SPINDLE_F8_E5M2 = 62,
  SPINDLE_F8_E5M2FNUZ = 63,
  SPINDLE_F8_E8M0 = 64,
  SPINDLE_F4_E2M1 = 65,
  SPINDLE_I4 = 66,
  SPINDLE_U4 = 67,
  SPINDLE_I2 = 68,
  SPINDLE_U2 = 69,
  SPINDLE_SEQUENCE = 80,
  /* An optional without a value. An optional that has one is just that value. */
  SPINDLE_NONE = 81
};

typedef struct spindle_array spindle_array;
typedef struct spindle_args spindle_args;
typedef struct spindle_options spindle_options;
typedef struct spindle_graph spindle_graph;
typedef struct spindle_model spindle_model;
typedef struct spindle_run_options spindle_run_options;
typedef struct spindle_profile spindle_profile;
typedef struct spindle_device_array spindle_device_array;
/* A value of one graph. */
typedef int32_t spindle_value;
enum { SPINDLE_NO_VALUE = -1 };

/* An input or an output of a graph. */
typedef struct spindle_value_info {
  const char* name;
  /* For a sequence, that of its items. */
  spindle_dtype dtype;
  /* -1 if even the rank is free. */
  int rank;
  /* -1 on a free axis. */
  const int64_t* shape;
  /* NULL, or a name for each axis, which may be empty. */
  const char* const* axis_names;
  bool is_sequence;
  bool is_optional;
  /* The input may be left out of a run. */
  bool has_default;
} spindle_value_info;

typedef struct spindle_op_info {
  const char* name;
  /* "inputs: meaning. I: integer arguments. T: floats. B: bools. D: types. S: strings" */
  const char* summary;
  int min_inputs;
  int max_inputs;
} spindle_op_info;

typedef struct spindle_step_info {
  const char* node;
  const char* op;
  const char* kernel;
  double median_seconds;
  /* The time that the step would take at this machine's limits. */
  double floor_seconds;
} spindle_step_info;

typedef enum spindle_report { SPINDLE_REPORT_TABLE, SPINDLE_REPORT_TRACE, SPINDLE_REPORT_HTML } spindle_report;
typedef struct spindle_named_array {
  const char* name;
  const spindle_array* array;
} spindle_named_array;

/* NOLINTEND(modernize-use-using) */

/* The library */

const char* spindle_version(void);
/* The message of this thread's last failure, until its next one. */
const char* spindle_last_error(void);
/* Held now by arrays, packed weights and arenas. Mapped files do not count. */
int64_t spindle_allocated_bytes(void);
/* What would take that figure past the limit fails with SPINDLE_OUT_OF_MEMORY. `previous` may be NULL. */
spindle_status spindle_set_memory_limit(int64_t bytes, int64_t* previous);
/* The best instruction set that kernels may use, such as "avx2". */
spindle_status spindle_isa(const char** name);
size_t spindle_helper_count(void);
/* Loads the helper if need be. The description is its version, or why it is missing. */
spindle_status spindle_helper_at(size_t index, const char** name, const char** description);

/* Arrays */

/* Zeros or empty strings, in order 'c' or 'f'. */
spindle_status spindle_array_create(spindle_dtype dtype, const int64_t* shape, int rank, char order,
                                    spindle_array** out);
/* Uses `data` without a copy. Strides count elements, and NULL means c order. After a success, `release` (unless NULL)
 * is called with `context` once nothing uses the memory any more. */
spindle_status spindle_array_wrap(void* data, spindle_dtype dtype, const int64_t* shape, const int64_t* strides,
                                  int rank, void (*release)(void*), void* context, spindle_array** out);
/* Copies one string per element, in c order. With NULL `lengths`, each ends at a zero byte. */
spindle_status spindle_array_create_strings(const char* const* strings, const size_t* lengths, const int64_t* shape,
                                            int rank, spindle_array** out);
/* Shares the items' elements. */
spindle_status spindle_array_create_sequence(spindle_dtype item_dtype, const spindle_array* const* items, size_t count,
                                             spindle_array** out);
spindle_status spindle_array_create_none(spindle_array** out);
/* .npy, or ONNX's TensorProto (.pb). */
spindle_status spindle_array_load(const char* path, spindle_array** out);
spindle_status spindle_array_save(const spindle_array* array, const char* path);
void spindle_array_release(spindle_array* array);

/* These give 0 or NULL for a NULL array. */
spindle_dtype spindle_array_dtype(const spindle_array* array);
int spindle_array_rank(const spindle_array* array);
const int64_t* spindle_array_shape(const spindle_array* array);
const int64_t* spindle_array_strides(const spindle_array* array);
int64_t spindle_array_length(const spindle_array* array);
/* The first element; NULL for strings, sequences and none. */
void* spindle_array_data(const spindle_array* array);

/* `index` counts in c order. A zero byte follows the text; `length` may be NULL. */
spindle_status spindle_array_string_at(const spindle_array* array, int64_t index, const char** text, size_t* length);
spindle_status spindle_array_item_count(const spindle_array* sequence, size_t* count);
/* The item is read-only. */
spindle_status spindle_array_item_at(const spindle_array* sequence, size_t index, spindle_array** out);

/* Views, which share the elements. Reshaping copies where no strides can express the new shape. */
spindle_status spindle_array_permute(const spindle_array* array, const int64_t* axes, int count, spindle_array** out);
spindle_status spindle_array_slice(const spindle_array* array, int64_t axis, int64_t begin, int64_t end, int64_t step,
                                   spindle_array** out);
spindle_status spindle_array_reshape(const spindle_array* array, const int64_t* shape, int rank, spindle_array** out);
/* New elements, dense in order 'c' or 'f'. */
spindle_status spindle_array_dup(const spindle_array* array, char order, spindle_array** out);
/* Copies, broadcasting and converting `source`. */
spindle_status spindle_array_assign(spindle_array* target, const spindle_array* source);

/* DLPack 1.x, on the CPU, without copies. After a success, the receiver owns the tensor and calls its deleter. */
struct DLManagedTensorVersioned;
spindle_status spindle_array_from_dlpack(struct DLManagedTensorVersioned* tensor, spindle_array** out);
spindle_status spindle_array_to_dlpack(const spindle_array* array, struct DLManagedTensorVersioned** out);

/* Options of models and eager ops. NULL stands for the defaults. */

spindle_status spindle_options_create(spindle_options** out);
/* Keys: threads, isa, device, precision, helper, disabled_helper (repeatable), output (repeatable), optimize. */
spindle_status spindle_options_set(spindle_options* options, const char* key, const char* value);
void spindle_options_release(spindle_options* options);

/* Ops. Their positional arguments form one list for each kind, and NULL stands for none. */

spindle_status spindle_args_create(spindle_args** out);
spindle_status spindle_args_add_ints(spindle_args* args, const int64_t* values, size_t count);
spindle_status spindle_args_add_floats(spindle_args* args, const double* values, size_t count);
spindle_status spindle_args_add_bools(spindle_args* args, const bool* values, size_t count);
spindle_status spindle_args_add_dtype(spindle_args* args, spindle_dtype dtype);
spindle_status spindle_args_add_string(spindle_args* args, const char* text);
void spindle_args_release(spindle_args* args);

size_t spindle_op_count(void);
/* Ops are sorted by name. */
spindle_status spindle_op_at(size_t index, spindle_op_info* info);
/* A NULL input is an optional one that is left out. If every entry of `outputs` is NULL, they receive the op's first
 * results, in the layout that suits it. Otherwise the op writes into those arrays. */
spindle_status spindle_op_run(const char* op, const spindle_array* const* inputs, size_t input_count,
                              const spindle_args* args, const spindle_options* options, spindle_array** outputs,
                              size_t output_count);

/* Graphs */

spindle_status spindle_graph_create(spindle_graph** out);
/* Any model format. The file may be replaced or overwritten while the model is in use. */
spindle_status spindle_graph_load(const char* path, spindle_graph** out);
/* Copies the bytes. `data_folder` holds the model's external data, or is NULL. */
spindle_status spindle_graph_load_bytes(const void* bytes, size_t size, const char* data_folder, spindle_graph** out);
/* An ncnn model: the text of its .param, and the bytes of its .bin, which are copied. */
spindle_status spindle_graph_load_ncnn(const char* param, const void* weights, size_t size, spindle_graph** out);
/* The same with seeded random weights, for timing a graph that has none. */
spindle_status spindle_graph_load_ncnn_with_random_weights(const char* param, spindle_graph** out);
/* Writes an .sdfb file. */
spindle_status spindle_graph_save(const spindle_graph* graph, const char* path);
void spindle_graph_release(spindle_graph* graph);

/* `default_value` is copied, or NULL; `info->has_default` is ignored. */
spindle_status spindle_graph_add_input(spindle_graph* graph, const spindle_value_info* info,
                                       const spindle_array* default_value, spindle_value* out);
/* Copies the array. Here and below, a NULL name is replaced with a fresh one. */
spindle_status spindle_graph_add_constant(spindle_graph* graph, const spindle_array* array, const char* name,
                                          spindle_value* out);
/* An input may be SPINDLE_NO_VALUE. `output_names` is NULL, or has an entry for each output. */
spindle_status spindle_graph_add_node(spindle_graph* graph, const char* op, const spindle_value* inputs,
                                      size_t input_count, const spindle_args* args, const char* const* output_names,
                                      spindle_value* outputs, size_t output_count);
spindle_status spindle_graph_add_output(spindle_graph* graph, spindle_value value);
spindle_status spindle_graph_find(const spindle_graph* graph, const char* name, spindle_value* out);

/* Subgraphs, for the ops branch, loop, scan and sequence_map. A parameter is an input that the op supplies, and a
 * capture stands for the value `outer` of the graph that will enclose this one. */
spindle_status spindle_graph_add_parameter(spindle_graph* subgraph, spindle_value* out);
spindle_status spindle_graph_capture(spindle_graph* subgraph, spindle_value outer, spindle_value* out);
/* Like spindle_graph_add_node(). The subgraphs are copied. */
spindle_status spindle_graph_add_control(spindle_graph* graph, const char* op, const spindle_value* inputs,
                                         size_t input_count, const spindle_args* args,
                                         const spindle_graph* const* subgraphs, size_t subgraph_count,
                                         const char* const* output_names, spindle_value* outputs, size_t output_count);

/* Models */

spindle_status spindle_model_create(const spindle_graph* graph, const spindle_options* options, spindle_model** out);
spindle_status spindle_model_load(const char* path, const spindle_options* options, spindle_model** out);
void spindle_model_release(spindle_model* model);

size_t spindle_model_input_count(const spindle_model* model);
size_t spindle_model_output_count(const spindle_model* model);
/* NULL past the end. */
const spindle_value_info* spindle_model_input(const spindle_model* model, size_t index);
const spindle_value_info* spindle_model_output(const spindle_model* model, size_t index);

/* "f32", "bf16" or "f16": as the options or a bf16 file asked, but "f32" if the CPU has no instructions for bf16. */
const char* spindle_model_precision(const spindle_model* model);

/* Arrays go by position, and a NULL input takes its default. A NULL entry of `outputs` receives a new c-order array;
 * any other is filled, and must have the result's type and shape. `run_options` may be NULL. */
spindle_status spindle_model_run(const spindle_model* model, const spindle_array* const* inputs, size_t input_count,
                                 spindle_array** outputs, size_t output_count, const spindle_run_options* run_options);
/* Frees the arenas that no run is using. */
void spindle_model_release_spare_memory(const spindle_model* model);

/* A run that is cancelled or out of time stops between two steps with SPINDLE_CANCELLED. The model stays usable. */
spindle_status spindle_run_options_create(spindle_run_options** out);
/* Counted from the start of each run; negative for none. */
spindle_status spindle_run_options_set_timeout(spindle_run_options* run_options, double seconds);
/* Any thread may call this at any time. Every run with these options stops until they are set back to false. */
spindle_status spindle_run_options_set_cancelled(spindle_run_options* run_options, bool cancelled);
void spindle_run_options_release(spindle_run_options* run_options);

/* Vulkan, which needs libspindle_vulkan.so beside this library. Each call starts the device if need be. */

/* The device's name and features. Without a device, the failure says why. */
spindle_status spindle_vulkan_describe(const char** description);

/* An array in the device's memory. It is dense in c order, and never changes. */
spindle_status spindle_device_array_upload(const spindle_array* array, spindle_device_array** out);
spindle_status spindle_device_array_download(const spindle_device_array* array, spindle_array** out);
spindle_dtype spindle_device_array_dtype(const spindle_device_array* array);
int spindle_device_array_rank(const spindle_device_array* array);
const int64_t* spindle_device_array_shape(const spindle_device_array* array);
void spindle_device_array_release(spindle_device_array* array);
/* Like spindle_model_run(), for a model on that device. Every entry of `outputs` receives a new array. */
spindle_status spindle_model_run_on_device(const spindle_model* model, const spindle_device_array* const* inputs,
                                           size_t input_count, spindle_device_array** outputs, size_t output_count,
                                           const spindle_run_options* run_options);

/* The pipeline cache is kept on disk without these; they serve to ship one, or to keep it elsewhere. One that is
 * missing, damaged, or from another device, driver or build is not `accepted`, which is no failure. */
spindle_status spindle_pipeline_cache_save(const char* path);
spindle_status spindle_pipeline_cache_load(const char* path, bool* accepted);
/* Gives a vector of SPINDLE_U8. */
spindle_status spindle_pipeline_cache_export(spindle_array** out);
spindle_status spindle_pipeline_cache_import(const void* bytes, size_t size, bool* accepted);
/* How many of the pipelines that this process has needed were not in the cache. */
spindle_status spindle_pipelines_compiled(int64_t* count);

/* Profiles */

/* Times each step over `runs` runs, or with 0 over about a second. */
spindle_status spindle_model_profile(const spindle_model* model, const spindle_array* const* inputs, size_t input_count,
                                     int runs, spindle_profile** out);
double spindle_profile_median_seconds(const spindle_profile* profile);
size_t spindle_profile_step_count(const spindle_profile* profile);
spindle_status spindle_profile_step_at(const spindle_profile* profile, size_t index, spindle_step_info* info);
/* A text table, a Chrome trace or a web page. */
spindle_status spindle_profile_report(const spindle_profile* profile, spindle_report kind, const char** text);
void spindle_profile_release(spindle_profile* profile);

#ifdef __cplusplus
}
#endif

#endif
