#include <map>

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/fused/elementwise_chain.h"

namespace sd::graph {
namespace {

using ops::ChainArgs;

// The inputs that a step would read; none if the node cannot be one.
std::span<const ValueId> operandsOf(const Rewriter& graph, const Node& node) {
  const bool isActivation = activationOf(graph, node).has_value();
  if (!isActivation && !(ChainArgs::canChain(*node.op) && isCall(&node, *node.op, node.op->maxInputs))) return {};
  const std::span<const ValueId> operands(node.inputs.data(), isActivation ? 1 : node.inputs.size());
  const auto isOtherType = [&](ValueId id) {
    const TensorType* type = graph.typeOf(id);
    return type != nullptr && type->dtype != DataType::FLOAT32 && type->dtype != DataType::DOUBLE;
  };
  return std::ranges::any_of(operands, isOtherType) ? std::span<const ValueId>() : operands;
}

// Nodes in running order, each but the last read by one later one.
struct Tree {
  std::vector<Node*> nodes;
  std::vector<ValueId> inputs;

  void addInput(ValueId input) {
    if (std::ranges::count(inputs, input) == 0) inputs.push_back(input);
  }
};

ops::OpArgs stepsOf(const Rewriter& graph, const Tree& tree) {
  const auto operandFor = [&](ValueId value) {
    const auto input = std::ranges::find(tree.inputs, value);
    if (input != tree.inputs.end()) return static_cast<int>(input - tree.inputs.begin());
    return ChainArgs::kMaxInputs +
           static_cast<int>(std::ranges::find(tree.nodes, graph.producer(value)) - tree.nodes.begin());
  };
  ChainArgs args;
  for (const Node* node : tree.nodes) {
    const std::optional<Activation> activation = activationOf(graph, *node);
    const std::span<const ValueId> operands = operandsOf(graph, *node);
    args.steps.push_back({activation ? nullptr : node->op,
                          activation.value_or(Activation()),
                          {operandFor(operands.front()), operandFor(operands.back())}});
  }
  return args.encode();
}

bool mayHaveOneShape(const Rewriter& graph, ValueId a, ValueId b) {
  return graph.typeOf(a) == nullptr || graph.typeOf(b) == nullptr || *graph.typeOf(a) == *graph.typeOf(b);
}

}  // namespace

void fuseElementwiseChains(Rewriter& graph) {
  // Under its last node's result, each tree that may still grow.
  std::map<ValueId, Tree> trees;
  rewriteEach(graph, [&](Node& node) {
    const std::span<const ValueId> operands = operandsOf(graph, node);
    if (operands.empty()) return;
    Tree tree;
    for (size_t i = 0; i < operands.size(); ++i) {
      const auto branch = trees.find(operands[i]);
      const size_t laterOperands = operands.size() - 1 - i;
      if (branch == trees.end() || graph.soleConsumer(operands[i]) == nullptr ||
          !mayHaveOneShape(graph, operands[i], node.outputs[0]) ||
          tree.nodes.size() + branch->second.nodes.size() >= ChainArgs::kMaxSteps ||
          tree.inputs.size() + branch->second.inputs.size() + laterOperands > ChainArgs::kMaxInputs) {
        tree.addInput(operands[i]);
        continue;
      }
      tree.nodes.insert(tree.nodes.end(), branch->second.nodes.begin(), branch->second.nodes.end());
      for (const ValueId input : branch->second.inputs) tree.addInput(input);
      trees.erase(branch);
    }
    tree.nodes.push_back(&node);
    trees.emplace(node.outputs[0], std::move(tree));
  });
  for (const auto& [result, tree] : trees) {
    if (tree.nodes.size() > 1) graph.fuse(tree.nodes, ops::elementwise_chain::kDef, tree.inputs, stepsOf(graph, tree));
  }
}

void fuseSummedChains(Rewriter& graph) {
  // Smaller terms stay in the cache anyway. Where shapes are free, each new one might have to be planned twice.
  constexpr int64_t kFewestTerms = 1 << 15;
  rewriteEach(graph, [&](Node& node) {
    if (!ops::SummedChainArgs::canSum(*node.op) || node.inputs.empty() || node.inputs.size() > 2) return;
    Node* terms = graph.producer(node.inputs[0]);
    const TensorType* type = terms != nullptr ? graph.typeOf(node.inputs[0]) : nullptr;
    if (type == nullptr || type->length() < kFewestTerms) return;
    const TensorDesc desc = TensorDesc::dense(*type);
    SmallVector<ops::Operand> operands{{&desc}};
    if (node.inputs.size() == 2 && node.inputs[1] != kNoValue) {
      const NDArray* axes = graph.constant(node.inputs[1]);
      if (axes == nullptr) return;
      operands.push_back({&axes->desc(), axes});
    }
    const ops::SummedChainArgs sum{node.op, ops::ReduceProblem::from({*node.op, node.args, operands})};
    if (terms->op == &ops::elementwise_chain::kDef) {
      graph.fuse({terms, &node}, ops::summed_chain::kDef, terms->inputs, sum.encode(terms->args));
      return;
    }
    Tree single{{terms}};
    for (const ValueId input : operandsOf(graph, *terms)) single.addInput(input);
    if (single.inputs.empty()) return;
    graph.fuse({terms, &node}, ops::summed_chain::kDef, single.inputs, sum.encode(stepsOf(graph, single)));
  });
}

}  // namespace sd::graph
