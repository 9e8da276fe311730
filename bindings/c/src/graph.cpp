#include "formats/model_files.h"
#include "handles.h"
#include "ops/declarable/registry.h"

using namespace sd;
using namespace sd::c;

static graph::ValueType typeOf(const spindle_value_info& info) {
  graph::ValueType type{dataTypeFromNumber(info.dtype), std::nullopt, info.is_sequence, info.is_optional};
  if (info.rank == -1) return type;
  std::vector<graph::Dim> dims;
  for (const int64_t size : perAxis(info.shape, info.rank, "shape")) {
    const char* name = info.axis_names != nullptr ? info.axis_names[dims.size()] : nullptr;
    dims.push_back(size == graph::Dim::kFree ? graph::Dim(textOrEmpty(name)) : graph::Dim(size));
  }
  type.dims = std::move(dims);
  return type;
}

spindle_status spindle_graph_create(spindle_graph** out) {
  return produce(out, [] { return new spindle_graph{}; });
}

spindle_status spindle_graph_load(const char* path, spindle_graph** out) {
  return produce(
      out, [&] { return new spindle_graph{formats::loadGraph(std::filesystem::path(requiredText(path, "path")))}; });
}

spindle_status spindle_graph_load_bytes(const void* bytes, size_t size, const char* data_folder, spindle_graph** out) {
  return produce(out, [&] {
    const std::span<const std::byte> file = listOf(static_cast<const std::byte*>(bytes), size, "bytes");
    return new spindle_graph{formats::loadGraph(file, nullptr, textOrEmpty(data_folder))};
  });
}

spindle_status spindle_graph_load_ncnn(const char* param, const void* weights, size_t size, spindle_graph** out) {
  return produce(out, [&] {
    const std::span<const std::byte> bytes = listOf(static_cast<const std::byte*>(weights), size, "weights");
    return new spindle_graph{formats::loadNcnnGraph(requiredText(param, "param"), bytes)};
  });
}

spindle_status spindle_graph_load_ncnn_with_random_weights(const char* param, spindle_graph** out) {
  return produce(
      out, [&] { return new spindle_graph{formats::loadNcnnGraphWithRandomWeights(requiredText(param, "param"))}; });
}

spindle_status spindle_graph_save(const spindle_graph* graph, const char* path) {
  return guarded([&] { formats::saveGraph(required(graph, "graph"), requiredText(path, "path")); });
}

void spindle_graph_release(spindle_graph* graph) { delete graph; }

spindle_status spindle_graph_add_input(spindle_graph* graph, const spindle_value_info* info,
                                       const spindle_array* default_value, spindle_value* out) {
  return produce(out, [&] {
    graph::ValueType type = typeOf(required(info, "info"));
    std::optional<NDArray> fallback;
    if (default_value != nullptr) fallback = default_value->array.dup();
    return required(graph, "graph").addInput(textOrEmpty(info->name), std::move(type), std::move(fallback));
  });
}

spindle_status spindle_graph_add_constant(spindle_graph* graph, const spindle_array* array, const char* name,
                                          spindle_value* out) {
  return produce(out, [&] {
    return required(graph, "graph").addConstant(required(array, "array").array.dup(), textOrEmpty(name));
  });
}

spindle_status spindle_graph_add_node(spindle_graph* graph, const char* op, const spindle_value* inputs,
                                      size_t input_count, const spindle_args* args, const char* const* output_names,
                                      spindle_value* outputs, size_t output_count) {
  return spindle_graph_add_control(graph, op, inputs, input_count, args, nullptr, 0, output_names, outputs,
                                   output_count);
}

spindle_status spindle_graph_add_control(spindle_graph* graph, const char* op, const spindle_value* inputs,
                                         size_t input_count, const spindle_args* args,
                                         const spindle_graph* const* subgraphs, size_t subgraph_count,
                                         const char* const* output_names, spindle_value* outputs, size_t output_count) {
  return guarded([&] {
    const ops::OpDef& def = ops::opNamed(requiredText(op, "op"));
    const std::span<const spindle_value> operands = listOf(inputs, input_count, "inputs");
    const std::span<spindle_value> results = listOf(outputs, output_count, "outputs");
    std::vector<std::string> names(output_count);
    for (size_t i = 0; output_names != nullptr && i < output_count; ++i) names[i] = textOrEmpty(output_names[i]);
    std::vector<graph::Graph> bodies;
    for (const spindle_graph* body : listOf(subgraphs, subgraph_count, "subgraphs")) {
      bodies.push_back(required(body, "a subgraph"));
    }
    std::ranges::copy(bindings::addNode(required(graph, "graph"), def, {operands.begin(), operands.end()},
                                        argsOrNone(args), std::move(bodies), std::move(names)),
                      results.begin());
  });
}

spindle_status spindle_graph_add_parameter(spindle_graph* subgraph, spindle_value* out) {
  return produce(out, [&] { return required(subgraph, "subgraph").addParameter(); });
}

spindle_status spindle_graph_capture(spindle_graph* subgraph, spindle_value outer, spindle_value* out) {
  return produce(out, [&] { return required(subgraph, "subgraph").capture(outer); });
}

spindle_status spindle_graph_add_output(spindle_graph* graph, spindle_value value) {
  return guarded([&] { required(graph, "graph").addOutput(value); });
}

spindle_status spindle_graph_find(const spindle_graph* graph, const char* name, spindle_value* out) {
  return produce(out, [&] {
    const graph::ValueId value = required(graph, "graph").find(requiredText(name, "name"));
    if (value == graph::kNoValue) throw badArgument("the graph has no value named '{}'", name);
    return value;
  });
}
