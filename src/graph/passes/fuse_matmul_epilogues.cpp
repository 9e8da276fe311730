#include <cmath>

#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/pairwise.h"

namespace sd::graph {
namespace {

using ops::MatmulArgs;

// A matmul that can still take more, and the node that reads its result.
class Epilogue {
 public:
  static std::optional<Epilogue> of(Rewriter& graph, ValueId value, Node& next) {
    Node* matmul = graph.soleUseOf(ops::matmul::kDef, value);
    if (matmul == nullptr || matmul->inputs.size() > MatmulArgs::kBias + 1) return std::nullopt;
    if (MatmulArgs::from(matmul->args).activation) return std::nullopt;
    return Epilogue(graph, *matmul, next);
  }

  bool activate(const Activation& activation) {
    // Activations hold their bounds as floats, which wide integers do not fit.
    const TensorType* type = graph_.typeOf(inputs_[MatmulArgs::kY]);
    if (type != nullptr && !isFloating(type->dtype)) return false;
    args_.activation = activation;
    return commit();
  }

  bool add(ValueId term) {
    if (bias() == kNoValue && isConstantRow(term)) {
      bias() = term;
      return commit();
    }
    if (addend() != kNoValue) return false;
    addend() = term;
    args_.beta = 1;
    return commit();
  }

  bool scale(double factor) {
    if (bias() != kNoValue) {
      const TensorDesc* desc = graph_.constantDesc(bias());
      if (desc == nullptr || !scaleBias(std::vector(desc->length(), factor))) return false;
    }
    args_.alpha *= factor;
    args_.beta *= factor;
    return commit();
  }

  bool scaleColumns(ValueId scale) {
    ValueId& weights = inputs_[MatmulArgs::kY];
    if (addend() != kNoValue || args_.transposeResult || !canScale(graph_, weights) || graph_.rankOf(weights) != 2 ||
        graph_.rankOf(scale) > std::max(graph_.rankOf(matmul_.outputs[0]), 1)) {
      return false;
    }
    const int64_t columns = graph_.constantDesc(weights)->shape[args_.transposeY ? 0 : 1];
    const std::optional<std::vector<double>> factors = valuesAlong(graph_, scale, 0, columns);
    if (!factors || !std::ranges::all_of(*factors, [](double factor) { return std::isfinite(factor); })) return false;
    if (bias() != kNoValue && !scaleBias(*factors)) return false;
    const NDArray factor = floatArray(*factors, args_.transposeY ? Shape{columns, 1} : Shape{columns});
    weights = graph_.addScaledConstant(weights, factor, graph_.nameOf(next_.outputs[0]) + "/weights");
    return commit();
  }

 private:
  Epilogue(Rewriter& graph, Node& matmul, Node& next)
      : graph_(graph), matmul_(matmul), next_(next), inputs_(matmul.inputs), args_(MatmulArgs::from(matmul.args)) {
    inputs_.resize(MatmulArgs::kBias + 1, kNoValue);
    if (args_.beta == 1 && bias() == kNoValue && isConstantRow(addend())) std::swap(addend(), bias());
    if (addend() == kNoValue) args_.beta = 0;
  }

  ValueId& addend() { return inputs_[MatmulArgs::kAddend]; }
  ValueId& bias() { return inputs_[MatmulArgs::kBias]; }

  bool isConstantRow(ValueId value) const {
    const TensorDesc* desc = graph_.constantDesc(value);
    return desc != nullptr && (desc->rank() == 0 || desc->length() == desc->shape.back());
  }

  bool scaleBias(const std::vector<double>& factors) {
    const auto count = static_cast<int64_t>(factors.size());
    std::optional<std::vector<double>> values = valuesAlong(graph_, bias(), 0, count);
    if (!values || graph_.constantDesc(bias())->length() != count) return false;
    for (size_t i = 0; i < factors.size(); ++i) (*values)[i] *= factors[i];
    const NDArray scaled = floatArray(*values, graph_.constantDesc(bias())->shape);
    bias() = graph_.addConstant(scaled, graph_.nameOf(next_.outputs[0]) + "/bias");
    return true;
  }

  bool commit() {
    while (!inputs_.empty() && inputs_.back() == kNoValue) inputs_.pop_back();
    return graph_.fuse({&matmul_, &next_}, ops::matmul::kDef, inputs_, args_.encode()) != nullptr;
  }

  Rewriter& graph_;
  Node& matmul_;
  Node& next_;
  std::vector<ValueId> inputs_;
  MatmulArgs args_;
};

}  // namespace

void fuseMatmulEpilogues(Rewriter& graph) {
  rewriteEach(graph, [&](Node& node) {
    if (const std::optional<Activation> activation = activationOf(graph, node)) {
      if (auto epilogue = Epilogue::of(graph, node.inputs[0], node)) epilogue->activate(*activation);
    } else if (const std::optional<Scaling> scaling = scalingOf(graph, &node)) {
      if (auto epilogue = Epilogue::of(graph, scaling->value, node)) epilogue->scale(scaling->factor);
    } else if (isCall(&node, ops::add::kDef, 2) || isCall(&node, ops::multiply::kDef, 2)) {
      eitherWay(node, [&](ValueId product, ValueId other) {
        std::optional<Epilogue> epilogue = Epilogue::of(graph, product, node);
        return epilogue && (node.op == &ops::add::kDef ? epilogue->add(other) : epilogue->scaleColumns(other));
      });
    }
  });
}

}  // namespace sd::graph
