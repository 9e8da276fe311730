#include "graph/training/step_graph.h"

#include <map>

#include "array/ndarray_factory.h"
#include "graph/gradients/backward.h"
#include "graph/passes/passes.h"
#include "graph/passes/patterns.h"
#include "graph/training/variants.h"
#include "ops/declarable/backward.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/random.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/training.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

using ops::BatchNormArgs;
using ops::BatchTrainingArgs;

std::vector<bool> selectVariables(const Graph& graph, const TrainerOptions& options) {
  std::vector<bool> selected;
  for (const Value& value : graph.values()) selected.push_back(value.isVariable && options.trainable.empty());
  for (const bool trains : {true, false}) {
    for (const std::string& pattern : trains ? options.trainable : options.frozen) {
      bool found = false;
      for (size_t id = 0; id < selected.size(); ++id) {
        const Value& value = graph.values()[id];
        const bool matches = pattern.ends_with('*') ? value.name.starts_with(pattern.substr(0, pattern.size() - 1))
                                                    : value.name == pattern;
        if (!matches || !value.isVariable) continue;
        selected[id] = trains;
        found = true;
      }
      if (!found) throw badArgument("the graph has no variable named '{}'", pattern);
    }
  }
  return selected;
}

// The forward graph in training mode, with its variables still as constants.
class TrainingMode {
 public:
  TrainingMode(const Graph& source, const TrainerOptions& options)
      : source_(source), options_(options), selected_(selectVariables(source, options)), copy_(source) {
    const ValueId sourceLoss = valueNamed(source, options.loss);
    copyGivenValues(source, copy_);
    key = copy_.graph().addInput(formatText("{}key", kTrainingPrefix), {DataType::INT64, std::vector<Dim>()});
    findRectifiers(sourceLoss);
    const std::vector<bool> needed = valuesBehind(source, {&sourceLoss, 1});
    for (const Node& node : source.nodes()) {
      if (givesAnyOf(node, needed)) isBatchNorm(node) ? addBatchNorm(node) : addNode(node);
    }
    loss = copy_[sourceLoss];
    for (ValueId id = 0; id < std::ssize(selected_); ++id) {
      if (selected_[id]) variables.push_back(copy_[id]);
    }
  }

  // Activations that are spelled out are found first, since each has one op for its gradient.
  Graph finish() {
    std::vector<ValueId> kept = variables;
    kept.push_back(loss);
    for (const auto& [statistic, next] : statistics) kept.push_back(next);
    Rewriter rewriter(std::move(copy_.graph()), kept, options_.kernels);
    fuseGatedActivations(rewriter);
    return std::move(rewriter).finish().graph;
  }

  ValueId key = kNoValue;
  ValueId loss = kNoValue;
  std::vector<ValueId> variables;
  /// Each running statistic, and its next value.
  std::map<ValueId, ValueId> statistics;

 private:
  // The upper bound of a ReLU or a ReLU6, however it is written; else 0.
  double ceilingOf(const Node& node) const {
    Activation clamp = ops::asActivation(*node.op, node.args).value_or(Activation());
    if (clamp.kind != Activation::Kind::Clamp || inputOf(node, 0) == kNoValue) return 0;
    for (size_t i = 1; i < node.inputs.size(); ++i) {
      const ValueId id = node.inputs[i];
      if (id == kNoValue) continue;
      const Value& bound = source_.values()[id];
      if (!bound.constant || bound.input || selected_[id] || bound.constant->lengthOf() != 1) return 0;
      (i == 1 ? clamp.alpha : clamp.beta) = verifiedConstant(source_, id).e<float>(0);
    }
    return clamp.alpha == 0 && (clamp.beta == 6 || clamp == Activation::relu()) ? clamp.beta : 0;
  }

  void findRectifiers(ValueId sourceLoss) {
    const std::vector<int> uses = countUses(source_);
    ceilings_.resize(uses.size());
    isRectified_.resize(uses.size());
    for (const Node& node : source_.nodes()) {
      const double ceiling = ceilingOf(node);
      if (ceiling > 0 && uses[node.inputs[0]] == 1 && node.inputs[0] != sourceLoss) ceilings_[node.inputs[0]] = ceiling;
    }
  }

  void addNode(Node node) {
    if (inputOf(node, 0) != kNoValue && isRectified_[node.inputs[0]]) {
      node.inputs.resize(1);
      node.op = &ops::identity::kDef;
    } else if (node.op == &ops::dropout_layer::kDef && options_.dropout) {
      node.op = &ops::dropout_training::kDef;
      node.outputs.resize(2, kNoValue);
    } else if (node.op == &ops::dropout_training::kDef && !options_.dropout) {
      node.inputs.resize(1, kNoValue);
      node.args = ops::DropoutArgs{0}.encode();
    }
    std::vector<ValueId> inputs = copy_[node.inputs];
    if (ops::takesKey(*node.op) && inputOf(node, ops::kRandomKeyInput) == kNoValue) {
      Graph& graph = copy_.graph();
      const auto offset = static_cast<int64_t>(ops::randomBits(++draws_));
      inputs = withInput(inputs, ops::kRandomKeyInput,
                         graph.add<ops::add>({key, graph.addConstant(NDArrayFactory::scalar(offset))}));
    }
    copy_.addNode(node, inputs);
  }

  void addBatchNorm(Node node) {
    const auto isSelected = [&](ValueId id) { return id != kNoValue && selected_[id]; };
    const auto isStored = [&](size_t i) {
      return inputOf(node, i) != kNoValue && source_.values()[node.inputs[i]].constant;
    };
    if (!isStored(BatchNormArgs::kMean) || !isStored(BatchNormArgs::kVariance)) return copy_.addNode(node);
    // Its gain and bias decide, if it has any.
    const auto deciding = std::span(node.inputs).subspan(node.inputs.size() > 3 ? 3 : 1);
    const bool trains = options_.batchStatistics && std::ranges::any_of(deciding, isSelected);
    for (const size_t i : {BatchNormArgs::kMean, BatchNormArgs::kVariance}) selected_[node.inputs[i]] = false;
    if (!trains) return addFixedBatchNorm(copy_, node);

    auto args = BatchTrainingArgs::from(node.args);
    if (args.ceiling <= 0) {
      args.ceiling = ceilings_[node.outputs[0]];
      isRectified_[node.outputs[0]] = args.ceiling > 0;
    }
    node.op = &ops::batchnorm_training::kDef;
    node.args = args.encode();
    node.outputs.resize(BatchTrainingArgs::kOutputs, kNoValue);
    const std::vector<ValueId> inputs = copy_[node.inputs];
    const std::vector<ValueId> outputs = copy_.addNode(node, inputs);
    statistics[inputs[BatchNormArgs::kMean]] = outputs[BatchTrainingArgs::kRunningMean];
    statistics[inputs[BatchNormArgs::kVariance]] = outputs[BatchTrainingArgs::kRunningVariance];
  }

  const Graph& source_;
  const TrainerOptions& options_;
  std::vector<bool> selected_;
  GraphCopy copy_;
  /// A batch norm takes over a ReLU that alone reads it.
  std::vector<double> ceilings_;
  std::vector<bool> isRectified_;
  uint64_t draws_ = 0;
};

// Convolution weights are kept as [taps, input channels, output channels], which is how their gradient is computed.
AxisOrder storageOrder(const Graph& graph, ValueId variable) {
  const int rank = verifiedConstant(graph, variable).rankOf();
  const auto reader = std::ranges::find_if(graph.nodes(), [&](const Node& node) {
    return ops::isConvolution(*node.op) && inputOf(node, ops::ConvArgs::kWeights) == variable;
  });
  if (reader == graph.nodes().end() || rank < 3) return axisOrder(rank);
  return ops::tapsFirstOrder(ops::ConvArgs::from(*reader->op, reader->args).weightFormat, rank);
}

}  // namespace

AxisOrder Slot::inverseOrder() const {
  AxisOrder inverse(order.size());
  for (int64_t i = 0; i < std::ssize(order); ++i) inverse[order[i]] = i;
  return inverse;
}

StepGraph makeStepGraph(const Graph& graph, const TrainerOptions& options) {
  TrainingMode mode(graph, options);
  Graph both = mode.finish();
  const std::vector<ValueId> gradients = differentiate(both, mode.loss, mode.variables);
  std::map<ValueId, ValueId> changing = mode.statistics;
  for (size_t i = 0; i < gradients.size(); ++i) {
    if (gradients[i] != kNoValue) changing.emplace(mode.variables[i], gradients[i]);
  }
  if (changing.size() == mode.statistics.size()) {
    throw badArgument("'{}' depends on no variable that may be trained", options.loss);
  }

  StepGraph step;
  GraphCopy copy(both);
  const auto permuted = [&](ValueId value, const AxisOrder& order) {
    return std::ranges::is_sorted(order) ? value : copy.graph().add<ops::permute>({value}, {.iArgs = order});
  };
  std::vector<ValueId> results{mode.loss};
  for (const auto& [id, result] : changing) {
    const Slot& slot =
        step.slots.emplace_back(both.values()[id].name, storageOrder(both, id), !mode.statistics.contains(id));
    const TensorType type = verifiedConstant(both, id).permute(slot.order).desc();
    const ValueId stored = copy.graph().addInput(formatText("{}{}", kTrainingPrefix, step.slots.size()),
                                                 {type.dtype, std::vector<Dim>(type.shape.begin(), type.shape.end())});
    copy.set(id, permuted(stored, slot.inverseOrder()));
    results.push_back(result);
  }
  copy[mode.key];
  const std::vector<bool> needed = valuesBehind(both, results);
  for (const ValueId id : both.inputs()) {
    if (needed[id]) copy[id];
  }
  for (const Node& node : both.nodes()) {
    if (givesAnyOf(node, needed)) copy.addNode(node);
  }
  for (size_t i = 0; i < step.slots.size(); ++i)
    copy.graph().addOutput(permuted(copy[results[1 + i]], step.slots[i].order));
  copy.graph().addOutput(copy.graph().add<ops::reduce_sum>({copy[mode.loss]}));
  step.graph = std::move(copy.graph());
  return step;
}

}  // namespace sd::graph
