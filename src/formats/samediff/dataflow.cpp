#include "formats/samediff/dataflow.h"

#include <algorithm>
#include <queue>

#include "graph/graph.h"

namespace sd::formats::samediff {
namespace {

using Kind = Unit::Kind;
constexpr size_t kMostGuards = 2 * graph::Graph::kMaxNesting;

bool has(const Guards& guards, const Guard& guard) { return std::ranges::binary_search(guards, guard); }

void add(Guards& guards, const Guard& guard) {
  if (has(guards, guard)) return;
  if (guards.size() == kMostGuards) throw unsupported("branches and loops are nested too deep");
  guards.insert(std::ranges::lower_bound(guards, guard), guard);
}

void dropPredicate(Guards& guards, ValueIndex predicate) {
  std::erase_if(guards,
                [&](const Guard& guard) { return guard.subject == predicate && guard.kind != Guard::Kind::Frame; });
}

Guard opposite(const Guard& guard) {
  return {guard.subject, guard.kind == Guard::Kind::True ? Guard::Kind::False : Guard::Kind::True};
}

Guard frameOf(const FlatNode& enter) { return {enter.args.i(0, 0), Guard::Kind::Frame}; }

class Analysis {
 public:
  explicit Analysis(const FlatGraph& graph) : graph_(graph), guards_(graph.values.size()), origins_(guards_.size()) {
    for (ValueIndex value = 0; value < std::ssize(origins_); ++value) origins_[value] = value;
  }

  Dataflow run() && {
    for (const FlatNode& node : graph_.nodes) {
      if (isLoopMerge(node)) addCarried(node);
    }
    for (const FlatNode& node : graph_.nodes) {
      if (!node.outputs.empty() && !isLoopMerge(node)) addUnit(node);
    }
    for (auto& [frame, loop] : loops_) {
      if (loop.unit.outputs.empty()) continue;
      loop.unit.inputs.insert(loop.unit.inputs.end(), loop.nexts.begin(), loop.nexts.end());
      units_.push_back(std::move(loop.unit));
    }
    // A stored value may wait too, which is how a constant is tied to a branch.
    for (ValueIndex value = 0; value < std::ssize(graph_.values); ++value) {
      if (graph_.values[value].node == kNone)
        units_.push_back({.outputs = {value}, .after = graph_.values[value].after});
    }
    return sorted();
  }

 private:
  struct Loop {
    Unit unit{.kind = Kind::Loop, .inputs = {kNone}};
    ValueIndices nexts;
  };

  // The node behind a value, if it is this op and has enough inputs.
  const FlatNode* from(ValueIndex value, std::string_view op, size_t inputs = 1) const {
    if (graph_.opOf(value) != op) return nullptr;
    const FlatNode& node = graph_.nodes[graph_.values[value].node];
    return node.inputs.size() >= inputs ? &node : nullptr;
  }
  const FlatNode* eitherFrom(const FlatNode& merge, std::string_view op) const {
    return from(merge.inputs[0], op) != nullptr ? from(merge.inputs[0], op) : from(merge.inputs[1], op);
  }
  bool isLoopMerge(const FlatNode& node) const {
    return node.op == "merge" && node.inputs.size() == 2 && !node.outputs.empty() &&
           eitherFrom(node, "enter") != nullptr && eitherFrom(node, "next_iteration") != nullptr;
  }

  void addCarried(const FlatNode& merge) {
    const FlatNode& enter = *eitherFrom(merge, "enter");
    Loop& loop = loops_[frameOf(enter)];
    loop.unit.frame = frameOf(enter);
    places_[merge.outputs[0]] = {&loop, loop.unit.carried.size()};
    loop.unit.carried.push_back(merge.outputs[0]);
    loop.unit.inputs.push_back(enter.inputs[0]);
    loop.unit.after.insert(loop.unit.after.end(), enter.after.begin(), enter.after.end());
    loop.nexts.push_back(eitherFrom(merge, "next_iteration")->inputs[0]);
    units_.push_back(
        {.kind = Kind::Carried, .node = &merge, .outputs = {merge.outputs[0]}, .guards = {loop.unit.frame}});
  }

  bool addExit(const FlatNode& exit) {
    const FlatNode* gate = from(exit.inputs[0], "switch", 2);
    if (gate == nullptr || gate->outputs[0] != exit.inputs[0] || !places_.contains(gate->inputs[0])) return false;
    const auto [loop, position] = places_[gate->inputs[0]];
    if (loop->unit.node == nullptr) loop->unit.node = &exit;
    loop->unit.inputs[0] = gate->inputs[1];
    loop->unit.outputs.push_back(exit.outputs[0]);
    loop->unit.exits.push_back(position);
    return true;
  }

  void addUnit(const FlatNode& node) {
    Unit unit{.node = &node, .inputs = node.inputs, .outputs = node.outputs, .after = node.after};
    std::erase_if(unit.after,
                  [&](ValueIndex value) { return graph_.values[value].node == &node - graph_.nodes.data(); });
    const size_t inputs = node.inputs.size();
    if (node.op == "exit" && inputs == 1 && addExit(node)) return;
    if (node.op == "merge" && inputs == 2) {
      unit.kind = Kind::Branch;
      unit.outputs.resize(1);
    } else if (node.op == "switch" ? inputs == 2 && node.outputs.size() <= 2
                                   : inputs == 1 && (node.op == "enter" || node.op == "loop_cond" ||
                                                     node.op == "next_iteration" || node.op == "identity")) {
      unit.kind = Kind::Pass;
      if (node.op == "enter") unit.guards = {frameOf(node)};
    } else if (node.family == Family::Logic) {
      unit.kind = Kind::Refused;
      unit.problem = formatText("its {} is part of no branch or loop that Spindle can follow", node.op);
    }
    units_.push_back(std::move(unit));
  }

  // Keeps the file's order where it can.
  Dataflow sorted() {
    std::vector<std::vector<size_t>> readers(graph_.values.size());
    std::vector<size_t> missing(units_.size());
    std::priority_queue<size_t, std::vector<size_t>, std::greater<>> ready;
    for (size_t i = 0; i < units_.size(); ++i) {
      for (const ValueIndices* values : {&units_[i].inputs, &units_[i].after}) {
        for (const ValueIndex value : *values) readers[value].push_back(i);
        missing[i] += values->size();
      }
      if (missing[i] == 0) ready.push(i);
    }
    Dataflow flow{.unitOf = std::vector<int32_t>(graph_.values.size(), kNone)};
    while (!ready.empty()) {
      Unit& unit = units_[ready.top()];
      ready.pop();
      findGuards(unit);
      for (const ValueIndex value : unit.outputs) {
        for (const size_t reader : readers[value]) {
          if (--missing[reader] == 0) ready.push(reader);
        }
        if (unit.node != nullptr) flow.unitOf[value] = static_cast<int32_t>(flow.units.size());
      }
      if (unit.node != nullptr) flow.units.push_back(std::move(unit));
    }
    return flow;
  }

  void findGuards(Unit& unit) {
    for (const ValueIndices* values : {&unit.inputs, &unit.after}) {
      for (const ValueIndex value : *values) {
        for (const Guard& guard : guards_[value]) add(unit.guards, guard);
      }
    }
    if (unit.kind == Kind::Branch) findPredicate(unit);
    if (unit.kind == Kind::Loop) {
      dropPredicate(unit.guards, unit.inputs[0] = origins_[unit.inputs[0]]);
      std::erase(unit.guards, unit.frame);
    }
    for (const ValueIndex value : unit.outputs) guards_[value] = unit.guards;
    if (unit.kind != Kind::Pass) return;
    if (unit.node->op == "switch") {
      for (size_t side = 0; side < unit.outputs.size(); ++side) {
        add(guards_[unit.outputs[side]], {origins_[unit.inputs[1]], static_cast<Guard::Kind>(side)});
      }
    } else if (unit.node->op != "enter") {
      origins_[unit.outputs[0]] = origins_[unit.inputs[0]];
    }
  }

  // The predicate is the one on which the two inputs disagree, or else the only one that just one of them has.
  void findPredicate(Unit& merge) const {
    std::vector<std::pair<Guard, size_t>> differences;
    for (const size_t side : {0, 1}) {
      for (const Guard& guard : guards_[merge.inputs[side]]) {
        if (guard.kind != Guard::Kind::Frame && !has(guards_[merge.inputs[1 - side]], guard)) {
          differences.emplace_back(guard, side);
        }
      }
    }
    auto found = std::ranges::find_if(differences, [&](const auto& difference) {
      return has(guards_[merge.inputs[1 - difference.second]], opposite(difference.first));
    });
    if (differences.size() == 1) found = differences.begin();
    if (found == differences.end()) {
      merge.kind = Kind::Refused;
      merge.problem = "nothing says which input of its merge is alive: the control dependencies were not saved";
      return;
    }
    const auto predicate = static_cast<ValueIndex>(found->first.subject);
    const size_t whenTrue = found->first.kind == Guard::Kind::True ? found->second : 1 - found->second;
    merge.inputs = {predicate, merge.inputs[whenTrue], merge.inputs[1 - whenTrue]};
    dropPredicate(merge.guards, predicate);
  }

  const FlatGraph& graph_;
  std::vector<Unit> units_;
  std::map<Guard, Loop> loops_;
  /// The loop that carries a value, and where.
  std::map<ValueIndex, std::pair<Loop*, size_t>> places_;
  std::vector<Guards> guards_;
  /// What each value is a copy of, so that copies of a predicate count as one.
  ValueIndices origins_;
};

}  // namespace

Dataflow analyse(const FlatGraph& graph) { return Analysis(graph).run(); }

}  // namespace sd::formats::samediff
