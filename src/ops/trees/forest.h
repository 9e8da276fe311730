#pragma once

#include <vector>

#include "ops/declarable/trees.h"

namespace sd::ops {

/// The tables of tree_ensemble, read and checked. Only cycles are left to find.
struct Forest {
  enum class Test { LessEqual, Less, GreaterEqual, Greater, Equal, NotEqual, Member };
  struct Node {
    int64_t feature;
    Test test;
    double split;
    bool missingIsTrue;
    /// If false, and if true. Leaf i is ~i.
    int64_t children[2];
    std::vector<double> members;

    bool holds(double x) const;
  };

  std::vector<Node> nodes;
  std::vector<int64_t> roots;
  /// Each leaf's first vote, and then the end of the last one's.
  std::vector<int64_t> voteStarts;
  std::vector<int64_t> targets;
  /// Divided by the number of trees, for an average.
  std::vector<double> weights;

  /// `inputs` are those of the op, of which x is not read. Null stands for one that is left out.
  Forest(std::span<const NDArray* const> inputs, const TreeArgs& args);

  int64_t leaves() const { return std::ssize(voteStarts) - 1; }
  /// How many columns x needs.
  int64_t features() const;
};

}  // namespace sd::ops
