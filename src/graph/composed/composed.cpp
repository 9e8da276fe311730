#include "graph/composed/composed.h"

#include <unordered_set>

#include "array/ndarray_factory.h"
#include "graph/composed/composer.h"
#include "ops/composed.h"
#include "ops/declarable/registry.h"
#include "ops/declarable/views.h"

namespace sd::graph {

std::vector<ValueId> Composer::expand(const ops::OpDef& op, std::span<const ValueId> inputs, const ops::OpArgs& args,
                                      size_t outputs) {
  const int64_t count = std::ssize(inputs);
  if (count < op.minInputs) throw badArgument("needs at least {} inputs, not {}", op.minInputs, count);
  if (count > op.maxInputs) throw badArgument("takes at most {} inputs, not {}", op.maxInputs, count);
  std::vector<ValueId> results;
  for (const Term& term : static_cast<const ComposedOp&>(op).compose({*this, op.name, args, inputs, outputs})) {
    results.push_back(term.id());
  }
  if (results.size() < outputs) throw badArgument("gives {} outputs, not {}", results.size(), outputs);
  return results;
}

std::vector<ValueId> Composer::emitAll(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                                       size_t outputs) {
  const ops::OpDef* composed = ops::compositionFor(op, args, inputs.size());
  return composed != nullptr ? expand(*composed, inputs, args, outputs)
                             : emitPlain({.op = &op, .args = args, .inputs = std::move(inputs)}, outputs);
}

namespace {

// Holds the terms back until all are made, so that a refused op leaves the graph as it was. It numbers its values from
// the graph's end on, which is what they become.
class Recorder final : public Composer {
 public:
  explicit Recorder(Graph& graph) : graph_(graph), first_(static_cast<ValueId>(graph.values().size())), next_(first_) {}

  /// Whether the terms might have been others, had more been known.
  bool wasAskedForContents() const { return wasAskedForContents_; }

  const NDArray* contentsOf(ValueId value) override {
    wasAskedForContents_ = true;
    if (value == kNoValue || value >= first_) return nullptr;
    const Value& entry = graph_.values()[value];
    if (!entry.constant || entry.input) return nullptr;
    if (graph_.weightSource()) graph_.weightSource()->verify(*entry.constant);
    return &*entry.constant;
  }
  ValueId emit(NDArray constant) override {
    steps_.push_back({.constant = std::move(constant)});
    return next_++;
  }

  std::vector<ValueId> commit(std::vector<ValueId> results, std::vector<std::string> names, std::string nodeName) && {
    if (nodeName.empty()) nodeName = names[0];
    results.resize(names.size());
    std::unordered_map<ValueId, std::string> nameOf;
    for (size_t i = 0; i < results.size(); ++i) {
      // An input, a constant or a repeated result needs a node to carry its name.
      if (!computed_.contains(results[i]) || nameOf.contains(results[i])) {
        results[i] = emitPlain({.op = &ops::identity::kDef, .inputs = {results[i]}}, 1)[0];
      }
      nameOf.emplace(results[i], std::move(names[i]));
    }
    for (auto& [node, constant] : steps_) {
      if (node.op == nullptr) {
        graph_.addConstant(std::move(constant));
        continue;
      }
      std::vector<std::string> outputNames;
      outputNames.reserve(node.outputs.size());
      for (const ValueId id : node.outputs) outputNames.push_back(std::move(nameOf[id]));
      graph_.addNode(*node.op, std::move(node.inputs), node.args, std::move(outputNames), nodeName);
    }
    return results;
  }

 private:
  struct Step {
    Node node;
    NDArray constant;
  };

  std::vector<ValueId> emitPlain(Node node, size_t outputs) override {
    for (size_t i = 0; i < outputs; ++i) node.outputs.push_back(*computed_.insert(next_++).first);
    return steps_.emplace_back(Step{std::move(node)}).node.outputs;
  }

  Graph& graph_;
  const ValueId first_;
  ValueId next_;
  std::vector<Step> steps_;
  std::unordered_set<ValueId> computed_;
  bool wasAskedForContents_ = false;
};

}  // namespace

Term Use::operator[](size_t i) const {
  if (!optional(i)) throw badArgument("input {} is missing", i);
  return optional(i);
}

Term Use::optional(size_t i) const { return i < inputs_.size() ? Term(sink_, inputs_[i]) : Term(); }

std::vector<Term> Use::from(size_t first) const {
  std::vector<Term> terms;
  for (size_t i = first; i < inputs_.size(); ++i) terms.push_back(optional(i));
  return terms;
}

const NDArray* Use::known(size_t i) const { return sink_.contentsOf(optional(i).id()); }

int64_t Use::integer(size_t i) const {
  const NDArray* value = sink_.contentsOf((*this)[i].id());
  if (value == nullptr) throw unsupported("input {} must be a constant", i);
  if (value->lengthOf() != 1 || !isInteger(value->dataType())) {
    throw badType("input {} must be one integer, not {}", i, value->desc());
  }
  return value->e<int64_t>(0);
}

Term Use::integers(size_t i, size_t first) const {
  if (optional(i)) return optional(i).cast(DataType::INT64).reshape({-1});
  return vector({args.iArgs.begin() + std::min(first, args.iArgs.size()), args.iArgs.end()});
}

Term Use::number(size_t i, size_t t, double fallback, Term like) const {
  return optional(i) ? optional(i).castLike(like) : like.scalar(args.t(t, fallback));
}

Term Use::constant(NDArray value) const { return graph::constant(sink_, std::move(value)); }

Term Use::scalar(double value, DataType type) const {
  if (!isArithmetic(type)) throwNotArithmetic(type);
  return constant(NDArrayFactory::scalar(value).cast(type));
}

Term Use::vector(const Term::Integers& values) const {
  return constant(NDArrayFactory::create<int64_t>('c', {std::ssize(values)}, values));
}

Term Use::call(std::string_view op, const std::vector<Term>& inputs, const ops::OpArgs& opArgs) const {
  return callAll(op, inputs, opArgs, 1)[0];
}

std::vector<Term> Use::callAll(std::string_view op, const std::vector<Term>& inputs, const ops::OpArgs& opArgs,
                               size_t count) const {
  std::vector<ValueId> ids;
  ids.reserve(inputs.size());
  for (const Term& input : inputs) ids.push_back(input.id());
  while (!ids.empty() && ids.back() == kNoValue) ids.pop_back();
  std::vector<Term> results;
  for (const ValueId id : sink_.emitAll(ops::opNamed(op), std::move(ids), opArgs, count))
    results.emplace_back(sink_, id);
  return results;
}

bool addAsOutputs(Graph& graph, const ops::OpDef& op, std::span<const ValueId> inputs, const ops::OpArgs& args) {
  Recorder recorder(graph);
  const std::vector<ValueId> results = recorder.expand(op, inputs, args, 0);
  // Only running a plain op tells how many results it has.
  if (results.empty() || recorder.wasAskedForContents()) return false;
  for (const ValueId id : std::move(recorder).commit(results, std::vector<std::string>(results.size()), {})) {
    graph.addOutput(id);
  }
  return true;
}

std::vector<ValueId> addComposed(Graph& graph, const ops::OpDef& op, std::span<const ValueId> inputs,
                                 const ops::OpArgs& args, std::vector<std::string> outputNames, std::string nodeName) {
  Recorder recorder(graph);
  std::vector<ValueId> results;
  try {
    results = recorder.expand(op, inputs, args, outputNames.size());
  } catch (const Error& error) {
    throw error.within(op.name);
  }
  return std::move(recorder).commit(std::move(results), std::move(outputNames), std::move(nodeName));
}

}  // namespace sd::graph

namespace sd::ops {

std::vector<const OpDef*> composedOps() {
  using namespace graph;
  std::vector<const OpDef*> all;
  for (const ComposedOps table : {composedElementwise(), composedReductions(), composedShapes(), composedLayers(),
                                  composedLosses(), composedSequenceLayers(), composedRandom(), composedAliases()}) {
    for (const ComposedOp& op : table) all.push_back(&op);
  }
  return all;
}

const OpDef* compositionFor(const OpDef& op, const OpArgs& args, size_t inputs) {
  return op.compute == graph::computeComposed ? &op : graph::rareFormOf(op, args, inputs);
}

}  // namespace sd::ops
