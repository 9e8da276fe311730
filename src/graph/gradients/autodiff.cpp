#include "graph/autodiff.h"

#include "graph/gradients/backward.h"
#include "ops/declarable/backward.h"
#include "ops/declarable/reductions.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::graph {
namespace {

void throughView(Backward& g) {
  if (g.node().outputs.size() != 1) throw unsupported("this op has no gradient");
  g.backwardOp(ops::view_gradient::kDef, g.dy(), g.inputsFrom(0)).output();
}

// Null if the op is unknown.
const GradientRule* ruleFor(const ops::OpDef& op) {
  static const auto rules = [] {
    std::unordered_map<const ops::OpDef*, const GradientRule*> all;
    for (const GradientRules family :
         {elementwiseGradients(), layerGradients(), movementGradients(), reductionGradients(), controlGradients()}) {
      for (const GradientRule& rule : family) all[rule.op] = &rule;
    }
    return all;
  }();
  static constexpr GradientRule kConstant{};
  static constexpr GradientRule kView{nullptr, throughView};
  const auto found = rules.find(&op);
  if (found != rules.end()) return found->second;
  return op.ignoresContents ? &kConstant : op.view != nullptr ? &kView : nullptr;
}

bool stopsGradients(const Node& node) {
  if (node.op == &ops::cast::kDef) return !isFloating(dataTypeFromNumber(node.args.i(0)));
  const GradientRule* rule = ruleFor(*node.op);
  return rule != nullptr && rule->apply == nullptr;
}

const Value& checkedValue(const Graph& graph, ValueId id) {
  if (id < 0 || id >= std::ssize(graph.values())) throw badArgument("the graph has no value {}", id);
  return graph.values()[id];
}

// The types of other values are not known before a model is planned.
void checkHoldsFloats(const Value& value) {
  const DataType type = value.input      ? value.input->dtype
                        : value.constant ? value.constant->dataType()
                                         : DataType::DOUBLE;
  if (!isFloating(type)) throw badType("'{}' has no gradient, because it holds {}", value.name, type);
}

}  // namespace

Tape::Tape(Graph& graph, const std::vector<ValueId>& sources) : graph_(graph), active_(graph.values().size()) {
  for (const ValueId source : sources) active_[source] = true;
}

void Tape::sweep(size_t first) {
  const size_t end = graph_.nodes().size();
  const auto isActive = [&](ValueId id) { return dependsOnSources(id); };
  active_.resize(graph_.values().size());
  for (const Node& node : std::span(graph_.nodes()).subspan(first)) {
    if (std::ranges::none_of(node.inputs, isActive) || stopsGradients(node)) continue;
    for (const ValueId output : node.outputs) active_[output] = true;
  }
  for (size_t i = end; i-- > first;) {
    const Node& node = graph_.nodes()[i];
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return gradients_.contains(id); }) ||
        std::ranges::none_of(node.inputs, isActive) || stopsGradients(node)) {
      continue;
    }
    Backward backward(graph_, *this, node);
    try {
      const GradientRule* rule = ruleFor(backward.op());
      if (rule == nullptr) throw unsupported("this op has no gradient");
      rule->apply(backward);
    } catch (const Error& error) {
      throw error.within(toString(backward.node()));
    }
  }
}

void Tape::add(GraphSink& sink, ValueId value, ValueId gradient) {
  const auto [entry, isFirst] = gradients_.emplace(value, gradient);
  if (!isFirst) entry->second = (sink.term(entry->second) + sink.term(gradient)).id();
}

ValueId Tape::gradientOf(ValueId value) const {
  const auto found = gradients_.find(value);
  return found == gradients_.end() ? kNoValue : found->second;
}

Backward::Backward(Graph& graph, Tape& tape, Node node)
    : GraphSink(graph, "gradient of " + node.name),
      tape_(tape),
      node_(std::move(node)),
      firstNode_(graph.nodes().size()) {}

Term Backward::optionalInput(size_t i) { return term(i < node_.inputs.size() ? node_.inputs[i] : kNoValue); }

Term Backward::input(size_t i) {
  if (!optionalInput(i)) throw badArgument("input {} is missing", i);
  return optionalInput(i);
}

std::vector<Term> Backward::inputsFrom(size_t first) {
  std::vector<Term> terms;
  for (size_t i = first; i < node_.inputs.size(); ++i) terms.push_back(optionalInput(i));
  return terms;
}

const NDArray* Backward::fixedInput(size_t i) const {
  if (i >= node_.inputs.size() || node_.inputs[i] == kNoValue || wants(i)) return nullptr;
  const Value& value = graph().values()[node_.inputs[i]];
  if (!value.constant || value.input) return nullptr;
  if (graph().weightSource()) graph().weightSource()->verify(*value.constant);
  return &*value.constant;
}

void Backward::refuse(size_t i, std::string_view what) const {
  if (wants(i)) throw unsupported("this op has no gradient with respect to {}", what);
}

Term Backward::result(size_t i) {
  if (i >= node_.outputs.size()) throw badArgument("output {} is missing", i);
  return term(node_.outputs[i]);
}

Term Backward::optionalDy(size_t i) {
  return term(i < node_.outputs.size() ? tape_.gradientOf(node_.outputs[i]) : kNoValue);
}

Term Backward::dy(size_t i) { return optionalDy(i) ? optionalDy(i) : zerosLike(result(i)); }

Term Backward::backwardOp(const ops::OpDef& backward, Term dy, const std::vector<Term>& inputs) const {
  return dy.applyAll(backward, 1, inputs, ops::backwardArgs(op(), args()))[0];
}

void Backward::outputSummed(size_t i, Term gradient) {
  if (wants(i)) sumTo(gradient, input(i)).output(i);
}

void Backward::through(Term expansion) {
  tape_.add(*this, expansion.id(), dy().id());
  tape_.sweep(firstNode_);
}

void Backward::finishOutput(size_t index, ValueId value) {
  if (wants(index)) tape_.add(*this, node_.inputs[index], value);
}

Term zerosLike(Term x) { return x.scalar(0).fill({x.sizes()}); }

Term sumTo(Term gradient, Term like) {
  const ops::ReduceArgs args{.keepDims = true, .noopWithEmptyAxes = true};
  return gradient.apply<ops::reduce_sum>({gradient.apply<ops::broadcast_axes>({like})}, args.encode())
      .reshape({like.sizes()});
}

Term where(Term condition, Term value) { return condition.choose(value, value.scalar(0)); }

std::vector<ValueId> differentiate(Graph& graph, ValueId loss, const std::vector<ValueId>& sources, ValueId seed) {
  for (const ValueId source : sources) checkHoldsFloats(checkedValue(graph, source));
  GraphSink sink(graph, "gradient of " + checkedValue(graph, loss).name);
  const Term y = sink.term(loss);
  Tape tape(graph, sources);
  tape.add(sink, loss,
           (seed == kNoValue ? y.scalar(1).fill({y.sizes()}) : sink.term(seed).broadcastTo({y.sizes()})).id());
  tape.sweep();
  std::vector<ValueId> gradients;
  gradients.reserve(sources.size());
  for (const ValueId source : sources) gradients.push_back(tape.gradientOf(source));
  return gradients;
}

ValueId valueNamed(const Graph& graph, const std::string& name) {
  const ValueId id = graph.find(name);
  if (id == kNoValue) throw badArgument("the graph has no value named '{}'", name);
  return id;
}

std::vector<ValueId> addGradients(Graph& graph, ValueId loss, const std::vector<ValueId>& sources, ValueId seed) {
  Graph extended = graph;
  std::vector<ValueId> gradients = differentiate(extended, loss, sources, seed);
  GraphSink sink(extended, {});
  for (size_t i = 0; i < sources.size(); ++i) {
    if (gradients[i] == kNoValue) gradients[i] = zerosLike(sink.term(sources[i])).id();
  }
  graph = std::move(extended);
  return gradients;
}

std::vector<std::string> variableNames(const Graph& graph) {
  std::vector<std::string> names;
  for (const Value& value : graph.values()) {
    if (value.isVariable) names.push_back(value.name);
  }
  return names;
}

Graph withGradients(Graph graph, const std::string& loss, std::vector<std::string> sources) {
  if (sources.empty()) sources = variableNames(graph);
  std::vector<ValueId> ids;
  ids.reserve(sources.size());
  for (const std::string& name : sources) ids.push_back(valueNamed(graph, name));
  ids = addGradients(graph, valueNamed(graph, loss), ids);
  for (size_t i = 0; i < ids.size(); ++i)
    graph.addOutput(graph.add<ops::identity>({ids[i]}, {}, gradientName(sources[i])));
  return graph;
}

bool hasGradient(const ops::OpDef& op) {
  const GradientRule* rule = ruleFor(op);
  return rule != nullptr && rule->apply != nullptr;
}

}  // namespace sd::graph
