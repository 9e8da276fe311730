#include "formats/onnx/tree_tables.h"

#include <set>

#include "array/ndarray_factory.h"
#include "ops/declarable/trees.h"

namespace sd::formats::onnx {
namespace {

using enum ops::TreeArgs::Input;

// Numbers the branches from 0 up, and the leaves from ~0 down.
class Places {
 public:
  Places(const Shape& trees, const Shape& nodes, const std::vector<std::string>& modes) {
    int64_t branches = 0;
    for (size_t i = 0; i < modes.size(); ++i) {
      const int64_t place = modes[i] == "LEAF" ? ~leaves_++ : branches++;
      if (!places_.emplace(std::pair(trees[i], nodes[i]), place).second) {
        throw badFile("tree {} has two nodes numbered {}", trees[i], nodes[i]);
      }
    }
  }

  int64_t leaves() const { return leaves_; }
  int64_t of(int64_t tree, int64_t node) const {
    const auto found = places_.find({tree, node});
    if (found == places_.end()) throw badFile("tree {} has no node {}", tree, node);
    return found->second;
  }

 private:
  std::map<std::pair<int64_t, int64_t>, int64_t> places_;
  int64_t leaves_ = 0;
};

Shape integerList(NodeReader& node, const std::string& name, size_t count) {
  const Shape values = node.integers(name);
  if (values.size() != count) throw badFile("{} has {} values, not {}", name, values.size(), count);
  return values;
}

int64_t numberOfMode(std::string_view mode) {
  constexpr std::string_view kModes[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                         "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const auto* found = std::ranges::find(kModes, mode);
  if (found == std::end(kModes)) throw unsupported("nodes_modes = {}", mode);
  return found - kModes;
}

// Whole numbers too are listed as doubles, which hold them exactly.
using Tables = std::vector<std::vector<double>>;

void listVotes(NodeReader& node, const std::string& prefix, const Places& places, Tables& tables) {
  const std::vector<double> weights = realList(node, prefix + "_weights");
  const Shape trees = integerList(node, prefix + "_treeids", weights.size());
  const Shape nodes = integerList(node, prefix + "_nodeids", weights.size());
  const Shape targets = integerList(node, prefix + "_ids", weights.size());
  std::vector<std::vector<size_t>> byLeaf(places.leaves());
  for (size_t i = 0; i < weights.size(); ++i) {
    if (const int64_t place = places.of(trees[i], nodes[i]); place < 0) byLeaf[~place].push_back(i);
  }
  for (const std::vector<size_t>& votes : byLeaf) {
    for (const size_t i : votes) {
      tables[kLeafTargets].push_back(static_cast<double>(targets[i]));
      tables[kLeafWeights].push_back(weights[i]);
    }
    tables[kVoteEnds].push_back(static_cast<double>(tables[kLeafWeights].size()));
  }
}

}  // namespace

std::vector<double> realList(NodeReader& node, const std::string& name) {
  if (node.has(name + "_as_tensor")) return node.tensor(name + "_as_tensor").toVector<double>();
  const std::span<const float> values = node.reals(name);
  return {values.begin(), values.end()};
}

std::vector<Term> readTreeTables(NodeReader& node, std::string_view votes) {
  node.dismiss("nodes_hitrates");
  node.dismiss("nodes_hitrates_as_tensor");
  const std::vector<std::string> modes = node.strings("nodes_modes");
  const auto list = [&](const std::string& name) { return integerList(node, "nodes_" + name, modes.size()); };
  const Shape trees = list("treeids");
  const Shape nodes = list("nodeids");
  const Shape features = list("featureids");
  const Shape children[] = {list("truenodeids"), list("falsenodeids")};
  const Shape missing = node.integers("nodes_missing_value_tracks_true").empty() ? Shape(modes.size())
                                                                                 : list("missing_value_tracks_true");
  const std::vector<double> splits = realList(node, "nodes_values");
  if (splits.size() != modes.size()) throw badFile("nodes_values has {} values, not {}", splits.size(), modes.size());

  const Places places(trees, nodes, modes);
  Tables tables(kVoteEnds + 1);
  const auto add = [&](size_t table, int64_t value) { tables[table].push_back(static_cast<double>(value)); };
  std::set<int64_t> rooted;
  for (size_t i = 0; i < modes.size(); ++i) {
    if (rooted.insert(trees[i]).second) add(kRoots, places.of(trees[i], nodes[i]));
    if (modes[i] == "LEAF") continue;
    add(kFeatures, features[i]);
    add(kModes, numberOfMode(modes[i]));
    // In these ops, NaN differs from every split.
    add(kMissingIsTrue, missing[i] != 0 || modes[i] == "BRANCH_NEQ");
    tables[kSplits].push_back(splits[i]);
    for (const size_t side : {0, 1}) {
      const int64_t child = places.of(trees[i], children[side][i]);
      add(side == 0 ? kTrueChildren : kFalseChildren, child < 0 ? ~child : child);
      add(side == 0 ? kTrueIsLeaf : kFalseIsLeaf, child < 0);
    }
  }
  listVotes(node, std::string(votes), places, tables);
  std::vector<Term> inputs;
  for (size_t i = kFeatures; i < tables.size(); ++i) {
    inputs.push_back(constant(node, NDArrayFactory::create<double>('c', {std::ssize(tables[i])}, tables[i])));
  }
  return inputs;
}

}  // namespace sd::formats::onnx
