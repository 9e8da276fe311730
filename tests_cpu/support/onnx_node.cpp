#include "support/onnx_node.h"

#include "formats/model_files.h"
#include "support/files.h"
#include "support/kernels.h"

namespace sd::test::onnx {
namespace {

struct Loaded {
  graph::Graph graph;
  graph::NamedArrays feed;
};

Loaded load(const OneNode& node, size_t outputCount, bool storesInputs) {
  ModelWriter model(node.opset);
  Loaded loaded;
  ModelWriter::Strings inputs;
  for (const NDArray& input : node.inputs) {
    const std::string& name =
        inputs.emplace_back(input.buffer() == absent().buffer() ? "" : formatText("x{}", inputs.size()));
    if (name.empty()) continue;
    if (storesInputs && inputs.size() > 1) {
      model.initializer(tensor(name, input));
    } else {
      model.input(name, input.shape(), elementType(input.dataType()));
      loaded.feed[name] = input;
    }
  }
  ModelWriter::Strings outputs;
  while (outputs.size() < outputCount) model.output(outputs.emplace_back(formatText("y{}", outputs.size())));
  std::string bytes = model.node(node.op, inputs, outputs, node.attributes).bytes();
  if (const size_t dot = node.op.rfind('.'); dot != std::string::npos) {
    bytes += bytesField(8, bytesField(1, node.op.substr(0, dot)) + numberField(2, 1));
    keepAsSeed(bytes);
  }
  loaded.graph = formats::loadGraph(std::as_bytes(std::span(bytes)));
  return loaded;
}

std::vector<graph::ModelOptions> allPaths() {
  std::vector<graph::ModelOptions> paths(1);
  paths[0].kernels.helper = "reference";
  for (const ops::Helper* helper : ops::installedHelpers()) {
    for (const Isa isa : availableIsas()) {
      for (const int threads : {1, 2, 7}) paths.emplace_back().kernels = {threads, isa, std::string(helper->name())};
    }
  }
  return paths;
}

}  // namespace

NDArray OneNode::run() const {
  const Loaded loaded = load(*this, 1, false);
  return graph::Model(loaded.graph).run(loaded.feed).at("y0");
}

::testing::AssertionResult OneNode::gives(const std::vector<NDArray>& expected, double tolerance) const {
  for (const bool stored : {false, true}) {
    const Loaded loaded = load(*this, expected.size(), stored);
    for (const graph::ModelOptions& options : allPaths()) {
      const graph::NamedArrays results = graph::Model(loaded.graph, options).run(loaded.feed);
      for (size_t i = 0; i < expected.size(); ++i) {
        if (auto same = arraysNear(results.at(formatText("y{}", i)), expected[i], tolerance); !same) {
          const ops::KernelOptions& path = options.kernels;
          return same << formatText(" in output {} of {} by {} on {}, {} threads", i, op, path.helper, path.isa,
                                    path.threads);
        }
      }
    }
  }
  return ::testing::AssertionSuccess();
}

}  // namespace sd::test::onnx
