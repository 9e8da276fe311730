/* Lets eager.py time the C API without a Python call in each turn. */
#include <spindle.h>

spindle_status repeat_op(int64_t times, const char* op, const spindle_array* const* inputs, size_t input_count,
                         const spindle_args* args) {
  for (int64_t i = 0; i < times; ++i) {
    spindle_array* result = NULL;
    const spindle_status status = spindle_op_run(op, inputs, input_count, args, NULL, &result, 1);
    if (status != SPINDLE_OK) return status;
    spindle_array_release(result);
  }
  return SPINDLE_OK;
}
