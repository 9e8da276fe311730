#include <algorithm>
#include <set>

#include "array/ndarray_factory.h"
#include "formats/samediff/dataflow.h"
#include "formats/samediff/samediff.h"
#include "formats/samediff/translate.h"
#include "graph/evaluate.h"
#include "graph/usual_size.h"
#include "ops/declarable/assertion.h"
#include "ops/declarable/control.h"
#include "ops/declarable/views.h"

namespace sd::formats::samediff {
namespace {

using graph::Graph;
using graph::kNoValue;
using graph::ValueId;
using Kind = Unit::Kind;
using Ids = std::vector<ValueId>;

// A graph or a subgraph in the making.
struct Target {
  Graph graph;
  Target* outer = nullptr;
  std::unordered_map<ValueId, ValueId> captures;

  ValueId reach(const Target& home, ValueId value) {
    if (&home == this) return value;
    const ValueId outside = outer->reach(home, value);
    const auto [entry, isNew] = captures.try_emplace(outside);
    return isNew ? entry->second = graph.capture(outside) : entry->second;
  }
};

// Where some guards hold. A unit goes into the outermost scope in which all of its own do.
struct Scope {
  Scope(Target& target, const Scope* outer, const Guards& added)
      : target(target), outer(outer), depth(outer == nullptr ? 0 : outer->depth + 1) {
    if (outer != nullptr) guards = outer->guards;
    guards.insert(added.begin(), added.end());
    if (depth > Graph::kMaxNesting) throw unsupported("branches and loops are nested too deep");
  }
  bool admits(const Unit& unit) const { return std::ranges::includes(guards, unit.guards); }

  Target& target;
  const Scope* outer;
  int depth;
  std::set<Guard> guards;
  std::unordered_map<ValueIndex, ValueId> values;
};

graph::InputType placeholderType(const FlatValue& value) {
  graph::InputType type{value.type.value_or(DataType::FLOAT32)};
  // ND4J writes no sizes both for a scalar and for an unknown shape.
  if (value.shape.empty() || (value.contents && value.contents->rankOf() != std::ssize(value.shape))) return type;
  type.dims.emplace();
  for (const int64_t size : value.shape) type.dims->push_back(size > 0 ? graph::usualSize(size) : graph::Dim::kFree);
  return type;
}

class Importer {
 public:
  explicit Importer(const FlatGraph& file)
      : file_(file),
        flow_(analyse(file)),
        constants_(file.values.size()),
        steps_(1000 * (std::ssize(file.values) + 100)) {}

  Graph run() && {
    const ValueIndices outputs = defaultOutputs(file_, flow_);
    checkOps(outputs);
    Target main;
    Scope root(main, nullptr, {});
    for (ValueIndex value = 0; value < std::ssize(file_.values); ++value) addStored(root, value);
    for (const Unit& unit : flow_.units) {
      if (unit.kind != Kind::Pass) continue;
      for (const ValueIndex output : unit.outputs) constants_[output] = constants_[unit.inputs[0]];
    }
    for (const Unit& unit : flow_.units) {
      if (root.admits(unit)) add(root, unit);
    }
    for (const ValueIndex output : outputs) {
      if (!root.values.contains(output)) throw badFile("the output '{}' is never computed", file_.values[output].name);
      main.graph.addOutput(root.values[output]);
    }
    return std::move(main.graph);
  }

 private:
  // Other unknown ops do no harm until they are run.
  void checkOps(const ValueIndices& outputs) const {
    std::set<std::string_view> unknown;
    for (const Unit* unit : unitsBehind(outputs, nullptr)) {
      if (unit->kind == Kind::Op && !isSupported(*unit->node)) unknown.insert(unit->node->op);
    }
    if (!unknown.empty()) throw unsupported("it needs SameDiff ops that Spindle lacks: {}", unknown);
  }

  void addStored(Scope& root, ValueIndex index) {
    const FlatValue& value = file_.values[index];
    Graph& graph = root.target.graph;
    if (value.kind == FlatValue::Kind::Placeholder) {
      root.values[index] = graph.addInput(value.name, placeholderType(value), value.contents);
    } else if (value.contents) {
      root.values[index] = graph.addConstant(*value.contents, value.name);
      if (value.kind == FlatValue::Kind::Variable && isFloating(value.contents->dataType())) {
        graph.markVariable(root.values[index]);
      } else if (value.contents->lengthOf() <= graph::kSmallElements) {
        constants_[index] = &*value.contents;
      }
    }
  }

  // In running order, and without those that `outer` holds.
  std::vector<const Unit*> unitsBehind(ValueIndices pending, const Scope* outer) const {
    std::set<const Unit*> found;
    while (!pending.empty()) {
      const int32_t index = flow_.unitOf[pending.back()];
      pending.pop_back();
      // Loops within conditions are translated twice at each level.
      if (--steps_ < 0) throw unsupported("its branches and loops are too entangled");
      if (index == kNone) continue;
      const Unit& unit = flow_.units[index];
      if ((outer != nullptr && outer->admits(unit)) || !found.insert(&unit).second) continue;
      pending.insert(pending.end(), unit.inputs.begin(), unit.inputs.end());
    }
    return {found.begin(), found.end()};
  }

  ValueId find(Scope& scope, ValueIndex value) const {
    // Ops that read a constant's contents must see it in their own graph.
    if (constants_[value] != nullptr && (scope.outer != nullptr || file_.values[value].node != kNone)) {
      return scope.target.graph.addConstant(*constants_[value]);
    }
    for (const Scope* home = &scope; home != nullptr; home = home->outer) {
      const auto found = home->values.find(value);
      if (found != home->values.end()) return scope.target.reach(home->target, found->second);
    }
    throw badFile("'{}' is used outside its branch or loop", file_.values[value].name);
  }

  Ids findAll(Scope& scope, std::span<const ValueIndex> values) const {
    Ids ids;
    for (const ValueIndex value : values) ids.push_back(find(scope, value));
    return ids;
  }

  Ids compute(Scope& scope, std::span<const ValueIndex> values) {
    for (const Unit* unit : unitsBehind({values.begin(), values.end()}, scope.outer)) {
      if (scope.admits(*unit) && unit->kind != Kind::Carried) add(scope, *unit);
    }
    return findAll(scope, values);
  }

  void add(Scope& scope, const Unit& unit) {
    std::vector<std::string> names(unit.outputs.size());
    for (size_t i = 0; scope.outer == nullptr && i < names.size(); ++i) names[i] = file_.values[unit.outputs[i]].name;
    Ids results;
    if (unit.kind == Kind::Pass) {
      results = addPass(scope, unit, names);
    } else if (unit.kind == Kind::Branch) {
      results = addBranch(scope, unit, std::move(names));
    } else if (unit.kind == Kind::Loop) {
      results = addLoop(scope, unit, names);
    } else {
      results = addOp(scope, unit, names);
    }
    for (size_t i = 0; i < results.size(); ++i) scope.values[unit.outputs[i]] = results[i];
  }

  Ids addPass(Scope& scope, const Unit& unit, const std::vector<std::string>& names) const {
    Ids results(names.size(), find(scope, unit.inputs[0]));
    // A switch's outputs get no names, since they are not always alive.
    if (unit.node->op != "switch") rename(scope, results, names);
    return results;
  }

  static void rename(Scope& scope, Ids& values, const std::vector<std::string>& names) {
    for (size_t i = 0; i < names.size(); ++i) {
      if (!names[i].empty()) values[i] = scope.target.graph.add<ops::identity>({values[i]}, {}, names[i]);
    }
  }

  Ids addOp(Scope& scope, const Unit& unit, const std::vector<std::string>& names) const {
    Graph& graph = scope.target.graph;
    const FlatNode& node = *unit.node;
    if (unit.kind == Kind::Refused || !isSupported(node)) {
      const std::string problem = unit.kind == Kind::Refused ? unit.problem : "Spindle lacks the op " + node.op;
      const Ids inputs{graph.addConstant(NDArrayFactory::scalar(false)),
                       graph.addConstant(NDArrayFactory::strings({}, {problem}))};
      Ids results(names.size(), graph.addNode(ops::Assert::kDef, inputs, {}, {""}, node.name)[0]);
      rename(scope, results, names);
      return results;
    }
    try {
      return translate(file_, node, graph, findAll(scope, unit.inputs), names);
    } catch (const Error& error) {
      throw error.within(formatText("node '{}'", node.name));
    }
  }

  Ids addBranch(Scope& scope, const Unit& unit, std::vector<std::string> names) {
    std::vector<Graph> sides;
    for (const Guard::Kind kind : {Guard::Kind::True, Guard::Kind::False}) {
      Target side{.outer = &scope.target};
      Scope inner(side, &scope, {{unit.inputs[0], kind}});
      side.graph.addOutput(compute(inner, {&unit.inputs[1 + sides.size()], 1})[0]);
      sides.push_back(std::move(side.graph));
    }
    return scope.target.graph.addControl(ops::branch::kDef, {find(scope, unit.inputs[0])}, {}, std::move(sides),
                                         std::move(names), unit.node->name);
  }

  // Our loop tests first and at the end of each turn, so the predicate is translated for both.
  Ids addLoop(Scope& scope, const Unit& unit, const std::vector<std::string>& names) {
    const size_t count = unit.carried.size();
    const std::span<const ValueIndex> inputs = unit.inputs;
    const auto computeFrom = [&](const Ids& carried, Target& target, const Guards& guards,
                                 std::span<const ValueIndex> values) {
      Scope inner(target, &scope, guards);
      for (size_t i = 0; i < count; ++i) inner.values[unit.carried[i]] = carried[i];
      return compute(inner, values);
    };
    Target body{.outer = &scope.target};
    Ids parameters;
    for (size_t i = 0; i < 2 + count; ++i) parameters.push_back(body.graph.addParameter());
    parameters.erase(parameters.begin(), parameters.begin() + 2);
    const Ids nexts = computeFrom(parameters, body, {unit.frame, {inputs[0], Guard::Kind::True}}, inputs.last(count));
    body.graph.addOutput(computeFrom(nexts, body, {unit.frame}, inputs.first(1))[0]);
    for (const ValueId next : nexts) body.graph.addOutput(next);

    Ids given = findAll(scope, inputs.subspan(1, count));
    given.insert(given.begin(), {kNoValue, computeFrom(given, scope.target, {unit.frame}, inputs.first(1))[0]});
    std::vector<Graph> subgraphs;
    subgraphs.push_back(std::move(body.graph));
    const Ids lasts = scope.target.graph.addControl(ops::loop::kDef, std::move(given), {}, std::move(subgraphs),
                                                    std::vector<std::string>(count), unit.node->name);
    Ids results;
    for (const size_t position : unit.exits) results.push_back(lasts[position]);
    rename(scope, results, names);
    return results;
  }

  const FlatGraph& file_;
  const Dataflow flow_;
  /// The small constant that each value is, or is a copy of.
  std::vector<const NDArray*> constants_;
  mutable int64_t steps_;
};

}  // namespace

Graph importGraph(std::string_view bytes) {
  FlatGraph file = decodeFlatGraph(bytes);
  orderTensorArrays(file);
  return Importer(file).run();
}

}  // namespace sd::formats::samediff
