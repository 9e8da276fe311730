#include "ops/declarable/trees.h"

#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"

namespace sd::ops {
namespace {

using enum TreeArgs::Input;

enum class Test { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual, Member };

struct TreeNode {
  int64_t feature;
  Test test;
  double split;
  bool missingIsTrue;
  /// If false, and if true. Leaf i is ~i.
  int64_t children[2];
  std::span<const double> members;

  bool holds(double x) const {
    if (std::isnan(x)) return missingIsTrue;
    switch (test) {
      case Test::LessEqual: return x <= split;
      case Test::Less: return x < split;
      case Test::GreaterEqual: return x >= split;
      case Test::Greater: return x > split;
      case Test::Equal: return x == split;
      case Test::NotEqual: return x != split;
      case Test::Member: break;
    }
    return std::ranges::find(members, x) != members.end();
  }
};

TensorTypes infer(const OpCall& call) {
  const TensorDesc& x = floatInput(call, kX);
  if (x.rank() != 2) throw badShape("x must be [rows, features], not {}", x);
  for (size_t i = kModes; i <= kLeafWeights; ++i) {
    const int64_t length = call.input(i < kLeafTargets ? kFeatures : kLeafTargets).length();
    if (call.input(i).length() != length)
      throw badShape("table {} needs {} elements, but is {}", i, length, call.input(i));
  }
  return {{x.dtype, {x.shape[0], TreeArgs::from(call.args).targets}}};
}

std::vector<TreeNode> readNodes(const ReferenceArrays& arrays, std::span<const double> members, int64_t leaves) {
  std::vector<TreeNode> nodes;
  std::vector<std::vector<int64_t>> tables(kLeafTargets);
  for (size_t i = kFeatures; i < kLeafTargets; ++i) tables[i] = valuesOf<int64_t>(arrays.inputs[i]);
  const std::vector<double> splits = valuesOf<double>(arrays.inputs[kSplits]);
  for (size_t i = 0; i < splits.size(); ++i) {
    const auto child = [&](size_t table) {
      const bool isLeaf = tables[table + 1][i] != 0;
      const int64_t count = isLeaf ? leaves : std::ssize(splits);
      return inRange(tables[table][i], 0, count - 1, "a node's child") ^ (isLeaf ? -1 : 0);
    };
    nodes.push_back({inRange(tables[kFeatures][i], 0, arrays.inputs[kX].sizeAt(1) - 1, "a node's feature"),
                     static_cast<Test>(inRange(tables[kModes][i], 0, 6, "a node's mode")),
                     splits[i],
                     tables[kMissingIsTrue][i] != 0,
                     {child(kFalseChildren), child(kTrueChildren)}});
    if (nodes.back().test != Test::Member) continue;
    const size_t count = std::ranges::find_if(members, [](double x) { return std::isnan(x); }) - members.begin();
    nodes.back().members = members.first(count);
    members = members.subspan(std::min(count + 1, members.size()));
  }
  return nodes;
}

// Each leaf's first vote, and then the end of the last one's.
std::vector<int64_t> voteStarts(const OpCall& call, const ReferenceArrays& arrays) {
  const int64_t votes = call.input(kLeafTargets).length();
  std::vector<int64_t> starts{0};
  if (call.has(kVoteEnds)) {
    for (const int64_t end : valuesOf<int64_t>(arrays.inputs[kVoteEnds]))
      starts.push_back(inRange(end, starts.back(), votes, "the end of a leaf's votes"));
  } else {
    while (starts.back() < votes) starts.push_back(starts.back() + 1);
  }
  return starts;
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  using enum TreeArgs::Aggregate;
  const TreeArgs args = TreeArgs::from(call.args);
  const auto members = call.has(kMembers) ? valuesOf<double>(arrays.inputs[kMembers]) : std::vector<double>();
  const std::vector<int64_t> starts = voteStarts(call, arrays);
  const int64_t leaves = std::ssize(starts) - 1;
  const std::vector<TreeNode> nodes = readNodes(arrays, members, leaves);
  const std::vector<double> x = valuesOf<double>(arrays.inputs[kX]);
  const std::vector<int64_t> targets = valuesOf<int64_t>(arrays.inputs[kLeafTargets]);
  const std::vector<double> weights = valuesOf<double>(arrays.inputs[kLeafWeights]);
  const std::vector<int64_t> roots = valuesOf<int64_t>(arrays.inputs[kRoots]);
  const Shape& shape = call.input(kX).shape;
  std::vector<double> y(shape[0] * args.targets);
  std::vector<bool> reached(y.size());
  for (const int64_t root : roots) {
    inRange(root, -leaves, std::ssize(nodes) - 1, "a root");
    for (int64_t row = 0; row < shape[0]; ++row) {
      int64_t at = root;
      for (size_t depth = 0; at >= 0; ++depth) {
        if (depth == nodes.size()) throw badArgument("the tree from node {} has a cycle", root);
        at = nodes[at].children[nodes[at].holds(x[row * shape[1] + nodes[at].feature]) ? 1 : 0];
      }
      for (int64_t vote = starts[~at]; vote < starts[~at + 1]; ++vote) {
        const int64_t i = row * args.targets + inRange(targets[vote], 0, args.targets - 1, "a leaf's target");
        const double weight = weights[vote] / static_cast<double>(args.aggregate == Average ? roots.size() : 1);
        y[i] = !reached[i] || args.aggregate < Minimum ? y[i] + weight
               : args.aggregate == Minimum             ? std::min(y[i], weight)
                                                       : std::max(y[i], weight);
        reached[i] = true;
      }
    }
  }
  storeValues(y, arrays.outputs[0]);
}

}  // namespace

TreeArgs TreeArgs::from(const OpArgs& args) {
  return {inRange(args.i(0), 1, kMaxElements, "the number of targets"),
          enumArgument(args, 1, Aggregate::Maximum, "the aggregate")};
}

const OpDef tree_ensemble::kDef{
    .name = "tree_ensemble",
    .summary = "x, tables of nodes and leaves: the votes of decision trees. I: targets, aggregate",
    .minInputs = kMembers,
    .maxInputs = kVoteEnds + 1,
    .infer = infer,
    .reference = reference,
};

}  // namespace sd::ops
