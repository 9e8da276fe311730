#include "ops/fused/packed_forest.h"

#include <cmath>

#include "array/ndarray_factory.h"
#include "ops/common/rules.h"

namespace sd::ops {
namespace {

bool hasCycle(const Forest& forest) {
  std::vector<int64_t> parents(forest.nodes.size());
  for (const Forest::Node& node : forest.nodes) {
    for (const int64_t child : node.children) {
      if (child >= 0) ++parents[child];
    }
  }
  std::vector<int64_t> freed;
  for (int64_t i = 0; i < std::ssize(parents); ++i) {
    if (parents[i] == 0) freed.push_back(i);
  }
  for (size_t i = 0; i < freed.size(); ++i) {
    for (const int64_t child : forest.nodes[freed[i]].children) {
      if (child >= 0 && --parents[child] == 0) freed.push_back(child);
    }
  }
  return freed.size() < parents.size();
}

// NaN if there is none.
double largestBelow(double bound) {
  if (bound == -HUGE_VAL) return NAN;
  // Kernels take denormals for zero.
  return bound == 0 ? -std::numeric_limits<double>::min() : std::nextafter(bound, -HUGE_VAL);
}

template <typename T, typename Stored>
NDArray tableOf(const std::vector<Stored>& values) {
  const auto length = static_cast<int64_t>(values.size() * sizeof(Stored) / sizeof(T));
  return NDArray::borrow(values.data(), TensorDesc::dense({dataTypeOf<T>(), {length}})).dup();
}

}  // namespace

std::vector<NDArray> packForest(const Forest& forest) {
  using enum Forest::Test;
  const auto isOrdering = [](const Forest::Node& node) { return node.test <= Greater && !std::isnan(node.split); };
  const int64_t inner = std::ssize(forest.nodes);
  if (inner == 0 || inner + std::ssize(forest.voteStarts) + std::ssize(forest.targets) > INT32_MAX ||
      !std::ranges::all_of(forest.nodes, isOrdering) || hasCycle(forest)) {
    return {};
  }
  const auto placeOf = [&](int64_t child) { return static_cast<uint32_t>(child >= 0 ? child : inner + ~child); };
  std::vector<PackedNode> nodes;
  for (const Forest::Node& node : forest.nodes) {
    // NaN takes the false branch, so a node that sends it the other way tests the opposite.
    const bool isOpposite = node.missingIsTrue;
    const bool isNegated = (node.test == GreaterEqual || node.test == Greater) != isOpposite;
    const bool mayEqual = (node.test == LessEqual || node.test == GreaterEqual) != isOpposite;
    const double bound = isNegated ? -node.split : node.split;
    nodes.push_back({mayEqual ? bound : largestBelow(bound),
                     static_cast<uint32_t>(node.feature) | (isNegated ? PackedNode::kNegated : 0),
                     {placeOf(node.children[isOpposite ? 1 : 0]), placeOf(node.children[isOpposite ? 0 : 1])}});
  }
  for (int32_t leaf = 0; leaf < forest.leaves(); ++leaf) {
    nodes.push_back({0, 0, {placeOf(~leaf), placeOf(~leaf)}, leaf});
  }
  std::vector<uint32_t> roots(forest.roots.size());
  std::ranges::transform(forest.roots, roots.begin(), placeOf);
  return {tableOf<int64_t>(nodes), tableOf<int32_t>(roots), tableOf<int64_t>(forest.voteStarts).cast(DataType::INT32),
          tableOf<int64_t>(forest.targets).cast(DataType::INT32), tableOf<double>(forest.weights)};
}

const OpDef packed_forest::kDef{
    .name = "packed_forest",
    .summary = "x, packed tables: the summed votes of decision trees. I: targets, features",
    .minInputs = PackedNode::kWeights + 1,
    .maxInputs = PackedNode::kWeights + 1,
    .infer =
        [](const OpCall& call) {
          const TensorDesc& x = floatInput(call, PackedNode::kX);
          if (x.rank() != 2 || x.shape[1] < call.args.i(1)) throw badShape("x is {}, which lacks features", x);
          return TensorTypes{{x.dtype, {x.shape[0], call.args.i(0)}}};
        },
};

}  // namespace sd::ops
