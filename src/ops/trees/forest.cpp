#include "ops/trees/forest.h"

#include <cmath>

#include "ops/common/rules.h"
#include "ops/common/values.h"

namespace sd::ops {
namespace {

using enum TreeArgs::Input;
using Inputs = std::span<const NDArray* const>;

template <typename T>
std::vector<T> tableOf(Inputs inputs, size_t i) {
  return i < inputs.size() && inputs[i] != nullptr ? valuesOf<T>(*inputs[i]) : std::vector<T>();
}

std::vector<Forest::Node> readNodes(Inputs inputs, int64_t leaves) {
  std::vector<Forest::Node> nodes;
  std::vector<std::vector<int64_t>> tables(kLeafTargets);
  for (size_t i = kFeatures; i < kLeafTargets; ++i) tables[i] = tableOf<int64_t>(inputs, i);
  const std::vector<double> splits = tableOf<double>(inputs, kSplits);
  const std::vector<double> members = tableOf<double>(inputs, kMembers);
  auto member = members.begin();
  for (size_t i = 0; i < splits.size(); ++i) {
    const auto child = [&](size_t table) {
      const bool isLeaf = tables[table + 1][i] != 0;
      const int64_t count = isLeaf ? leaves : std::ssize(splits);
      return inRange(tables[table][i], 0, count - 1, "a node's child") ^ (isLeaf ? -1 : 0);
    };
    nodes.push_back({inRange(tables[kFeatures][i], 0, INT32_MAX, "a node's feature"),
                     static_cast<Forest::Test>(inRange(tables[kModes][i], 0, 6, "a node's mode")),
                     splits[i],
                     tables[kMissingIsTrue][i] != 0,
                     {child(kFalseChildren), child(kTrueChildren)}});
    if (nodes.back().test != Forest::Test::Member) continue;
    const auto end = std::find_if(member, members.end(), [](double x) { return std::isnan(x); });
    nodes.back().members.assign(member, end);
    member = end == members.end() ? end : end + 1;
  }
  return nodes;
}

}  // namespace

bool Forest::Node::holds(double x) const {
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

Forest::Forest(Inputs inputs, const TreeArgs& args)
    : roots(tableOf<int64_t>(inputs, kRoots)),
      voteStarts{0},
      targets(tableOf<int64_t>(inputs, kLeafTargets)),
      weights(tableOf<double>(inputs, kLeafWeights)) {
  for (size_t i = kModes; i <= kLeafWeights; ++i) {
    const int64_t length = inputs[i < kLeafTargets ? kFeatures : kLeafTargets]->lengthOf();
    if (inputs[i]->lengthOf() != length) {
      throw badShape("table {} needs {} elements, but is {}", i, length, inputs[i]->desc());
    }
  }
  const int64_t votes = std::ssize(targets);
  if (inputs.size() > kVoteEnds && inputs[kVoteEnds] != nullptr) {
    for (const int64_t end : tableOf<int64_t>(inputs, kVoteEnds)) {
      voteStarts.push_back(inRange(end, voteStarts.back(), votes, "the end of a leaf's votes"));
    }
  } else {
    while (voteStarts.back() < votes) voteStarts.push_back(voteStarts.back() + 1);
  }
  nodes = readNodes(inputs, leaves());
  for (const int64_t root : roots) inRange(root, -leaves(), std::ssize(nodes) - 1, "a root");
  for (const int64_t target : targets) inRange(target, 0, args.targets - 1, "a leaf's target");
  if (args.aggregate != TreeArgs::Aggregate::Average) return;
  for (double& weight : weights) weight /= static_cast<double>(roots.size());
}

int64_t Forest::features() const { return nodes.empty() ? 0 : std::ranges::max(nodes, {}, &Node::feature).feature + 1; }

}  // namespace sd::ops
