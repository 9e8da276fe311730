#include "ops/declarable/control.h"

#include "formats/onnx/translators.h"

namespace sd::formats::onnx {
namespace {

std::vector<graph::Graph> subgraphs(NodeReader& node, std::initializer_list<std::string_view> names) {
  std::vector<graph::Graph> graphs;
  for (const std::string_view name : names) graphs.push_back(node.subgraph(name));
  return graphs;
}

void branch(NodeReader& node) {
  node.finishControl(ops::branch::kDef, {}, {node.input(0)}, subgraphs(node, {"then_branch", "else_branch"}));
}

template <typename Op>
void withBody(NodeReader& node) {
  node.finishControl(Op::kDef, {}, node.inputs(), subgraphs(node, {"body"}));
}

std::vector<ops::ScanArgs::Way> ways(NodeReader& node, int64_t count, std::string_view axesName,
                                     std::string_view directionsName) {
  const auto list = [&](std::string_view name) {
    NodeReader::Integers values = node.integers(name);
    if (!values.empty() && std::ssize(values) != count)
      throw badFile("{} = {} must have {} entries", name, values, count);
    values.resize(count);
    return values;
  };
  const NodeReader::Integers axes = list(axesName);
  const NodeReader::Integers directions = list(directionsName);
  std::vector<ops::ScanArgs::Way> result(count);
  for (int64_t i = 0; i < count; ++i) result[i] = {axes[i], directions[i] != 0};
  return result;
}

void scan(NodeReader& node) {
  std::vector<ValueId> inputs = node.inputs();
  const bool batched = node.opset() < 9;
  if (batched && !inputs.empty()) {
    if (inputs[0] != kNoValue) throw unsupported("sequence_lens");
    inputs.erase(inputs.begin());
  }
  std::vector<graph::Graph> body = subgraphs(node, {"body"});
  const int64_t scanned = node.integer("num_scan_inputs");
  if (scanned < 1 || scanned > std::ssize(inputs))
    throw badFile("it cannot scan {} of {} inputs", scanned, inputs.size());
  const int64_t stacked = std::max<int64_t>(std::ssize(body[0].outputs()) - (std::ssize(inputs) - scanned), 0);
  const ops::ScanArgs args{ways(node, scanned, "scan_input_axes", batched ? "directions" : "scan_input_directions"),
                           ways(node, stacked, "scan_output_axes", "scan_output_directions"), batched};
  node.finishControl(ops::scan::kDef, args.encode(), std::move(inputs), std::move(body));
}

constexpr Translator kTranslators[] = {
    {"If", branch},
    {"Loop", withBody<ops::loop>},
    {"Scan", scan},
    {"SequenceMap", withBody<ops::sequence_map>},
};

}  // namespace

std::span<const Translator> controlTranslators() { return kTranslators; }

}  // namespace sd::formats::onnx
