#include "handles.h"
#include "ops/declarable/declarable_op.h"
#include "ops/declarable/registry.h"

using namespace sd;
using namespace sd::c;

const ops::OpArgs& sd::c::argsOrNone(const spindle_args* args) {
  static const ops::OpArgs kNone{};
  return args != nullptr ? *args : kNone;
}

template <typename List, typename T>
static spindle_status append(spindle_args* args, List ops::OpArgs::* list, const T* values, size_t count) {
  return guarded([&] {
    const std::span<const T> given = listOf(values, count, "values");
    (required(args, "args").*list).append(given.begin(), given.end());
  });
}

spindle_status spindle_args_create(spindle_args** out) {
  return produce(out, [] { return new spindle_args{}; });
}
spindle_status spindle_args_add_ints(spindle_args* args, const int64_t* values, size_t count) {
  return append(args, &ops::OpArgs::iArgs, values, count);
}
spindle_status spindle_args_add_floats(spindle_args* args, const double* values, size_t count) {
  return append(args, &ops::OpArgs::tArgs, values, count);
}
spindle_status spindle_args_add_bools(spindle_args* args, const bool* values, size_t count) {
  return append(args, &ops::OpArgs::bArgs, values, count);
}
spindle_status spindle_args_add_dtype(spindle_args* args, spindle_dtype dtype) {
  return guarded([&] { required(args, "args").dArgs.push_back(dataTypeFromNumber(dtype)); });
}
spindle_status spindle_args_add_string(spindle_args* args, const char* text) {
  return guarded([&] { required(args, "args").sArgs.emplace_back(requiredText(text, "text")); });
}
void spindle_args_release(spindle_args* args) { delete args; }

size_t spindle_op_count() { return ops::allOps().size(); }

spindle_status spindle_op_at(size_t index, spindle_op_info* info) {
  return produce(info, [&] {
    // Copies, since a view need not end in a zero byte.
    static const auto texts = [] {
      std::vector<std::pair<std::string, std::string>> all;
      for (const ops::OpDef* op : ops::allOps()) all.emplace_back(op->name, op->summary);
      return all;
    }();
    const ops::OpDef& op = *entryAt(ops::allOps(), index);
    return spindle_op_info{texts[index].first.c_str(), texts[index].second.c_str(), op.minInputs, op.maxInputs};
  });
}

spindle_status spindle_op_run(const char* op, const spindle_array* const* inputs, size_t input_count,
                              const spindle_args* args, const spindle_options* options, spindle_array** outputs,
                              size_t output_count) {
  return guarded([&] {
    const ops::DeclarableOp runner(ops::opNamed(requiredText(op, "op")));
    const SmallVector<const NDArray*> arrays = inputArrays(inputs, input_count);
    const std::span<spindle_array*> targets = listOf(outputs, output_count, "outputs");
    const ops::KernelOptions& kernels = optionsOrDefaults(options).kernels;
    if (std::ranges::count(targets, nullptr) == std::ssize(targets)) {
      return handOver(runner.evaluate(arrays, argsOrNone(args), kernels), targets);
    }
    graph::Context context;
    int index = 0;
    for (const NDArray* input : arrays) context.setInputArray(index++, input);
    index = 0;
    for (NDArray* output : outputArrays(targets)) context.setOutputArray(index++, output);
    context.setArguments(argsOrNone(args));
    context.options() = kernels;
    runner.execute(&context);
  });
}
