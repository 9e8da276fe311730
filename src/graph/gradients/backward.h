#pragma once

#include <unordered_map>

#include "array/function_ref.h"
#include "execution/activation.h"
#include "graph/term.h"

namespace sd::graph {

/// Adds terms to a graph, under one name for errors and profiles.
class GraphSink : public TermSink {
 public:
  GraphSink(Graph& graph, std::string nodeName) : graph_(graph), nodeName_(std::move(nodeName)) {}
  virtual ~GraphSink() = default;

  Graph& graph() const { return graph_; }
  Term term(ValueId value) { return {*this, value}; }

  std::vector<ValueId> emitAll(const ops::OpDef& op, std::vector<ValueId> inputs, const ops::OpArgs& args,
                               size_t outputs) override {
    return graph_.addNode(op, std::move(inputs), args, std::vector<std::string>(outputs), nodeName_);
  }
  ValueId emit(NDArray constant) override { return graph_.addConstant(std::move(constant)); }
  void finishOutput(size_t /*index*/, ValueId /*value*/) override {}

 private:
  Graph& graph_;
  std::string nodeName_;
};

/// The gradients of a graph's values, as far as they have been found.
class Tape {
 public:
  Tape(Graph& graph, const std::vector<ValueId>& sources);

  /// Takes the gradients back through the nodes from `first` on.
  void sweep(size_t first = 0);
  void add(GraphSink& sink, ValueId value, ValueId gradient);
  /// kNoValue if none has come.
  ValueId gradientOf(ValueId value) const;
  bool dependsOnSources(ValueId value) const { return value >= 0 && value < std::ssize(active_) && active_[value]; }

 private:
  Graph& graph_;
  std::vector<bool> active_;
  std::unordered_map<ValueId, ValueId> gradients_;
};

/// As addGradients(), but kNoValue for a source that no gradient reaches, and a failure leaves nodes behind.
std::vector<ValueId> differentiate(Graph& graph, ValueId loss, const std::vector<ValueId>& sources,
                                   ValueId seed = kNoValue);
/// Throws if there is none.
ValueId valueNamed(const Graph& graph, const std::string& name);

/// What a gradient rule sees of its node. Term::output(i) adds a term to the gradient of input i, if that is wanted.
class Backward final : public GraphSink {
 public:
  Backward(Graph& graph, Tape& tape, Node node);

  const Node& node() const { return node_; }
  const ops::OpDef& op() const { return *node_.op; }
  const ops::OpArgs& args() const { return node_.args; }
  /// Throws if it is left out.
  Term input(size_t i);
  Term optionalInput(size_t i);
  std::vector<Term> inputsFrom(size_t first);
  /// The contents of an input that is a constant and no source; else null.
  const NDArray* fixedInput(size_t i) const;
  bool wants(size_t i) const { return i < node_.inputs.size() && tape_.dependsOnSources(node_.inputs[i]); }
  /// Throws if the gradient of input i is wanted, which the rule cannot give.
  void refuse(size_t i, std::string_view what) const;

  Term result(size_t i = 0);
  /// The gradient of a result. Where none has come, dy() gives zeros and optionalDy() nothing.
  Term dy(size_t i = 0);
  Term optionalDy(size_t i);

  /// The node's own op on other inputs.
  Term reapply(Term first, const std::vector<Term>& others) const { return first.applyAll(op(), 1, others, args())[0]; }
  /// An op of ops/declarable/backward.h, with this node's op and arguments.
  Term backwardOp(const ops::OpDef& backward, Term dy, const std::vector<Term>& inputs) const;
  /// Sums `gradient` over the axes along which input i was broadcast, and adds it to that input's.
  void outputSummed(size_t i, Term gradient);
  /// For an op that is easier to spell out: differentiates the terms that the rule has made, of which this one equals
  /// the first result.
  void through(Term expansion);

  void finishOutput(size_t index, ValueId value) override;

 private:
  Tape& tape_;
  Node node_;
  size_t firstNode_;
};

Term zerosLike(Term x);
/// `gradient` summed over the axes along which `like` is broadcast to it.
Term sumTo(Term gradient, Term like);
/// `value` where the condition holds, and else zero.
Term where(Term condition, Term value);
/// The gradient before an activation with the result y. `input` is called only if the slope does not follow from y.
Term throughActivation(const Activation& activation, Term dy, Term y, FunctionRef<Term()> input);

/// A null rule says that the op's results have no gradient: they are constant wherever they are continuous.
struct GradientRule {
  const ops::OpDef* op;
  void (*apply)(Backward&);
};
using GradientRules = std::span<const GradientRule>;

// Each family's file has a table. An op that gives one view needs no rule.
GradientRules elementwiseGradients();
GradientRules layerGradients();
GradientRules movementGradients();
GradientRules reductionGradients();
GradientRules controlGradients();

}  // namespace sd::graph
