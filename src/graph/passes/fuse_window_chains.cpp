#include "graph/passes/passes.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/pooling.h"
#include "ops/declarable/window_chain.h"

namespace sd::graph {
namespace {

using ops::ConvArgs;

bool isConv(const Rewriter& graph, const Node* node) {
  if (node == nullptr || !ops::WindowChainArgs::canChain(*node->op) || !ops::isConvolution(*node->op)) return false;
  const TensorDesc* weights = node->inputs.size() > 1 ? graph.constantDesc(node->inputs[ConvArgs::kWeights]) : nullptr;
  return weights != nullptr && weights->rank() == 4;
}

bool hasResidual(const Node& node) { return node.inputs.size() > ConvArgs::kResidual; }

// A max pool, or a convolution with a group per channel: little arithmetic for the memory that it passes over.
bool isLightWindow(const Rewriter& graph, const Node& node) {
  if (node.op == &ops::maxpool2d::kDef) return true;
  if (!isConv(graph, &node) || hasResidual(node)) return false;
  const Shape& weights = graph.constantDesc(node.inputs[ConvArgs::kWeights])->shape;
  const ConvArgs args = ConvArgs::from(*node.op, node.args);
  const int64_t outputs = args.weightFormat == ops::WeightFormat::SpatialFirst ? weights[3] : weights[0];
  return node.op == &ops::depthwise_conv2d::kDef || (args.groups > 1 && args.groups == outputs);
}

bool isPointwise(const Rewriter& graph, const Node* node) {
  if (!isConv(graph, node)) return false;
  const Shape& weights = graph.constantDesc(node->inputs[ConvArgs::kWeights])->shape;
  // Where the kernel's axes start in each weight format.
  const size_t first = Shape{0, 2, 1}[static_cast<size_t>(ConvArgs::from(*node->op, node->args).weightFormat)];
  return weights[first] == 1 && weights[first + 1] == 1;
}

}  // namespace

void fuseWindowChains(Rewriter& graph) {
  std::vector<ValueId> centres;
  graph.forEachNode([&](Node& node) {
    if (!node.inputs.empty() && isLightWindow(graph, node)) centres.push_back(node.outputs[0]);
  });
  for (const ValueId centre : centres) {
    std::vector<Node*> parts{graph.producer(centre)};
    if (parts[0] == nullptr || !ops::WindowChainArgs::canChain(*parts[0]->op)) continue;
    const ValueId image = parts[0]->inputs[0];
    Node* before = graph.producer(image);
    if (isConv(graph, before) && !hasResidual(*before) && graph.soleConsumer(image) != nullptr) {
      parts.insert(parts.begin(), before);
    }
    Node* after = graph.soleConsumer(centre);
    if (isPointwise(graph, after) && after->inputs[0] == centre) parts.push_back(after);
    if (parts.size() == 1) continue;

    ops::WindowChainArgs chain;
    std::vector<ValueId> inputs{parts[0]->inputs[0]};
    for (const Node* part : parts) {
      chain.stages.push_back({part->op, part->args, part->inputs.size() - 1});
      inputs.insert(inputs.end(), part->inputs.begin() + 1, part->inputs.end());
    }
    graph.fuse(parts, ops::window_chain::kDef, std::move(inputs), chain.encode());
  }
}

}  // namespace sd::graph
