// Gradients of branches, loops and scans. Each runs its subgraph again, and back.

#include "ops/declarable/control.h"

#include "graph/gradients/backward.h"
#include "graph/graph_copy.h"

namespace sd::graph {
namespace {

using Ids = std::vector<ValueId>;

std::vector<Term> addControl(Backward& g, const ops::OpDef& op, Ids inputs, const ops::OpArgs& args,
                             std::vector<Graph> subgraphs, size_t outputs) {
  std::vector<Term> results;
  for (const ValueId id : g.graph().addControl(op, std::move(inputs), args, std::move(subgraphs),
                                               std::vector<std::string>(outputs), "gradient of " + g.node().name)) {
    results.push_back(g.term(id));
  }
  return results;
}

void checkIsRepeatable(const Graph& subgraph) {
  for (const Node& node : subgraph.nodes()) {
    if (node.op->isRandom) throw unsupported("a subgraph with the random {} has no gradient", toString(node));
    for (const auto& inner : node.subgraphs) checkIsRepeatable(*inner);
  }
}

// A subgraph's nodes in a new one, which has as yet no outputs.
struct Rerun : GraphCopy {
  Rerun(const Node& node, size_t index)
      : GraphCopy(*node.subgraphs[index], capturedBy(node, index)), body(*node.subgraphs[index]) {
    checkIsRepeatable(body);
  }
  void addNodes() {
    (*this)[body.inputs()];
    for (const Node& node : body.nodes()) addNode(node);
  }

  const Graph& body;
};

// The inputs of the node that are captured and want a gradient.
std::vector<size_t> wantedCaptures(const Backward& g) {
  std::vector<size_t> wanted;
  for (size_t i = ownInputCount(g.node()); i < g.node().inputs.size(); ++i) {
    if (g.wants(i)) wanted.push_back(i);
  }
  return wanted;
}

Term gradientOrZeros(const Tape& tape, GraphSink& sink, ValueId value) {
  return tape.gradientOf(value) != kNoValue ? sink.term(tape.gradientOf(value)) : zerosLike(sink.term(value));
}

void branch(Backward& g) {
  const Node& node = g.node();
  const std::vector<size_t> wanted = wantedCaptures(g);
  if (wanted.empty()) return;
  std::vector<Graph> sides;
  size_t firstCapture = ownInputCount(node);
  for (size_t side = 0; side < node.subgraphs.size(); ++side) {
    Rerun rerun(node, side);
    rerun.addNodes();
    const Ids outputs = rerun[rerun.body.outputs()];
    // The other side's captures get zeros.
    Ids sources;
    for (const size_t i : wanted) {
      const bool isOwn = i >= firstCapture && i - firstCapture < rerun.body.captures().size();
      sources.push_back(isOwn ? rerun[rerun.body.captures()[i - firstCapture]] : rerun.graph().capture(node.inputs[i]));
    }
    firstCapture += rerun.body.captures().size();
    GraphSink sink(rerun.graph(), "gradient of " + node.name);
    Tape tape(rerun.graph(), sources);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (g.optionalDy(i)) tape.add(sink, outputs[i], rerun.graph().capture(g.dy(i).id()));
    }
    tape.sweep();
    for (const ValueId source : sources) rerun.graph().addOutput(gradientOrZeros(tape, sink, source).id());
    sides.push_back(std::move(rerun.graph()));
  }
  const std::vector<Term> results = addControl(g, g.op(), {node.inputs[0]}, {}, std::move(sides), wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) results[i].output(wanted[i]);
}

// A loop or a scan. It is run again to stack the body's inputs of every turn, and a scan takes those in reverse. That
// scan carries the gradients of the carried values, and the sums of those of the captured ones.
class Turns {
 public:
  explicit Turns(Backward& g) : g_(g), node_(g.node()), body_(*node_.subgraphs[0]), captures_(wantedCaptures(g)) {
    if (isLoop()) {
      carried_ = body_.inputs().size() - 2;
      ways_.outputs.resize(node_.outputs.size() - carried_);
    } else {
      ways_ = ops::ScanArgs::from(g.args());
      if (ways_.batched) throw unsupported("a scan with a batch axis has no gradient");
      carried_ = body_.inputs().size() - ways_.inputs.size();
    }
    findActiveInputs();
  }

  void differentiate() {
    Ids inputs;
    for (const size_t i : active_) {
      if (isCarried(i)) inputs.push_back(g_.dy(i - firstInput()).id());
    }
    for (const size_t i : captures_) inputs.push_back(zerosLike(g_.input(i)).id());
    ops::ScanArgs args;
    for (const Term& history : record()) {
      inputs.push_back(history.id());
      args.inputs.push_back({0, true});
    }
    for (size_t i = carried_; i < node_.outputs.size(); ++i) {
      if (!g_.optionalDy(i)) continue;
      inputs.push_back(g_.dy(i).id());
      args.inputs.push_back(reversed(ways_.outputs[i - carried_]));
    }
    std::vector<size_t> targets;
    std::ranges::copy_if(active_, std::back_inserter(targets), [&](size_t i) { return isCarried(i); });
    targets.insert(targets.end(), captures_.begin(), captures_.end());
    for (const size_t i : active_) {
      if (isCarried(i)) continue;
      targets.push_back(i);
      args.outputs.push_back(reversed(ways_.inputs[i - carried_]));
    }
    if (targets.empty()) return;
    const auto results = addControl(g_, ops::scan::kDef, inputs, args.encode(), {turnBack()}, targets.size());
    for (size_t i = 0; i < targets.size(); ++i) results[i].output(targets[i]);
  }

 private:
  bool isLoop() const { return node_.op == &ops::loop::kDef; }
  /// Where the carried values begin among the inputs of the op and of its body, and among the body's outputs.
  size_t firstInput() const { return isLoop() ? 2 : 0; }
  size_t firstOutput() const { return isLoop() ? 1 : 0; }
  bool isCarried(size_t input) const { return input - firstInput() < carried_; }
  static ops::ScanArgs::Way reversed(ops::ScanArgs::Way way) { return {way.axis, !way.backwards}; }
  ValueId captureAt(size_t input) const { return body_.captures()[input - body_.inputs().size()]; }

  // A carried value also depends on the sources if it comes to in a later turn.
  void findActiveInputs() {
    for (size_t i = firstInput(); i < body_.inputs().size(); ++i) {
      if (g_.wants(i)) active_.push_back(i);
    }
    for (size_t known = ~size_t{0}; known != active_.size();) {
      known = active_.size();
      Ids sources;
      for (const size_t i : active_) sources.push_back(body_.inputs()[i]);
      for (const size_t i : captures_) sources.push_back(captureAt(i));
      Graph body = body_;
      Tape tape(body, sources);
      tape.sweep();
      for (size_t i = 0; i < carried_; ++i) {
        const bool isNew = std::ranges::count(active_, firstInput() + i) == 0;
        if (isNew && tape.dependsOnSources(body_.outputs()[firstOutput() + i])) active_.push_back(firstInput() + i);
      }
    }
  }

  std::vector<Term> record() {
    Rerun rerun(node_, 0);
    rerun.addNodes();
    rerun.addOutputs(std::span(body_.outputs()).first(firstOutput() + carried_));
    rerun.addOutputs(body_.inputs());
    ops::ScanArgs args = ways_;
    args.outputs.assign(body_.inputs().size(), {});
    const std::vector<Term> results =
        addControl(g_, *node_.op, {node_.inputs.begin(), node_.inputs.begin() + std::ssize(body_.inputs())},
                   isLoop() ? node_.args : args.encode(), {std::move(rerun.graph())}, carried_ + body_.inputs().size());
    return {results.begin() + static_cast<int64_t>(carried_), results.end()};
  }

  // Its inputs and outputs follow the order of differentiate().
  Graph turnBack() {
    Rerun rerun(node_, 0);
    Graph& graph = rerun.graph();
    std::vector<std::pair<size_t, ValueId>> seeds;
    for (const size_t i : active_) {
      if (isCarried(i)) seeds.emplace_back(i - firstInput(), graph.addParameter());
    }
    Ids sums;
    for (size_t i = 0; i < captures_.size(); ++i) sums.push_back(graph.addParameter());
    const Ids inputs = rerun[body_.inputs()];
    for (size_t i = carried_; i < node_.outputs.size(); ++i) {
      if (g_.optionalDy(i)) seeds.emplace_back(i, graph.addParameter());
    }
    rerun.addNodes();
    const Ids outputs = rerun[body_.outputs()];

    Ids sources;
    for (const size_t i : active_) sources.push_back(inputs[i]);
    for (const size_t i : captures_) sources.push_back(rerun[captureAt(i)]);
    GraphSink sink(graph, "gradient of " + node_.name);
    Tape tape(graph, sources);
    for (const auto& [output, seed] : seeds) tape.add(sink, outputs[firstOutput() + output], seed);
    for (size_t i = 0; i < sums.size(); ++i) tape.add(sink, sources[active_.size() + i], sums[i]);
    tape.sweep();
    const auto addGradients = [&](bool carried) {
      for (const size_t i : active_) {
        if (isCarried(i) == carried) graph.addOutput(gradientOrZeros(tape, sink, inputs[i]).id());
      }
    };
    addGradients(true);
    for (const size_t i : captures_) graph.addOutput(tape.gradientOf(rerun[captureAt(i)]));
    addGradients(false);
    return std::move(graph);
  }

  Backward& g_;
  const Node& node_;
  const Graph& body_;
  /// The node's inputs that gradients go to: captured ones, and its own.
  std::vector<size_t> captures_;
  std::vector<size_t> active_;
  size_t carried_ = 0;
  ops::ScanArgs ways_;
};

template <void (*kRule)(Backward&)>
void withSubgraphs(Backward& g) {
  if (g.node().subgraphs.empty()) throw badArgument("it has no subgraphs");
  kRule(g);
}

void turns(Backward& g) { Turns(g).differentiate(); }

constexpr GradientRule kRules[] = {
    {&ops::branch::kDef, withSubgraphs<branch>},
    {&ops::loop::kDef, withSubgraphs<turns>},
    {&ops::scan::kDef, withSubgraphs<turns>},
};

}  // namespace

GradientRules controlGradients() { return kRules; }

}  // namespace sd::graph
