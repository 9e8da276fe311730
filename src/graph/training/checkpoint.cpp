#include "graph/training/checkpoint.h"

#include "array/ndarray_factory.h"
#include "graph/training/variants.h"

namespace sd::graph {
namespace {

std::string nameOf(std::string_view field) { return formatText("{}{}", kTrainingPrefix, field); }

// Each field is a constant of its own, so that later versions can add more.
template <typename State, typename Visit>
void forEachField(State& state, const Visit& visit) {
  auto& options = state.options;
  visit("loss", options.loss);
  visit("trainable", options.trainable);
  visit("frozen", options.frozen);
  visit("seed", options.seed);
  visit("dropout", options.dropout);
  visit("batch_statistics", options.batchStatistics);
  visit("optimizer", options.optimizer.kind);
  visit("learning_rate", options.optimizer.learningRate);
  visit("momentum", options.optimizer.momentum);
  visit("beta2", options.optimizer.beta2);
  visit("epsilon", options.optimizer.epsilon);
  visit("weight_decay", options.optimizer.weightDecay);
  visit("max_gradient_norm", options.optimizer.maxGradientNorm);
  visit("steps", state.steps);
  visit("epochs", state.epochs);
  visit("rows_done", state.rowsDone);
  visit("loss_sum", state.lossSum);
}

using Strings = std::vector<std::string>;

NDArray toArray(const Strings& values) { return NDArrayFactory::strings({std::ssize(values)}, values); }
NDArray toArray(const std::string& value) { return NDArrayFactory::strings({}, {value}); }
NDArray toArray(Optimizer::Kind kind) { return NDArrayFactory::scalar(static_cast<int32_t>(kind)); }
template <typename T>
NDArray toArray(T value) {
  return NDArrayFactory::scalar(value);
}

NDArray saved(const Graph& checkpoint, const std::string& name) {
  const ValueId id = checkpoint.find(name);
  if (id == kNoValue) throw badFile("the graph is not a checkpoint: it lacks '{}'", name);
  return verifiedConstant(checkpoint, id);
}

}  // namespace

NDArray savedArray(const Graph& checkpoint, const std::string& name, const TensorType& type) {
  NDArray array = saved(checkpoint, name);
  if (type != array.desc()) throw badFile("'{}' must be {}, not {}", name, type, array.desc());
  return array;
}

void TrainingState::addTo(Graph& graph) const {
  forEachField(*this,
               [&](std::string_view field, const auto& value) { graph.addConstant(toArray(value), nameOf(field)); });
}

TrainingState TrainingState::readFrom(const Graph& graph) {
  TrainingState state;
  forEachField(state, [&]<typename T>(std::string_view field, T& value) {
    if constexpr (std::is_same_v<T, Strings>) {
      value = saved(graph, nameOf(field)).toStrings();
    } else {
      const NDArray array = savedArray(graph, nameOf(field), toArray(value).desc());
      if constexpr (std::is_same_v<T, std::string>) {
        value = array.stringAt(0);
      } else {
        value = static_cast<T>(array.e<std::conditional_t<std::is_enum_v<T>, int32_t, T>>(0));
      }
    }
  });
  for (const int64_t count : {state.steps, state.epochs, state.rowsDone}) {
    if (count < 0 || count > kMaxElements) throw badFile("a checkpoint cannot count {} steps, epochs or rows", count);
  }
  return state;
}

}  // namespace sd::graph
