#include <bit>

#include "execution/thread_pool.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/widened.h"
#include "ops/fused/packed_forest.h"

namespace sd::cpu {
namespace {

using ops::PackedNode;

// Each step waits for two loads, so several trees are walked at once, and without branches.
constexpr int kTogether = 8;
// So many rows take a group of trees in turn, while its nodes are in the cache.
constexpr int64_t kBlockRows = 64;

struct ForestKernel {
  int64_t rows;
  int64_t features;
  int64_t targets;
  int64_t trees;
  int threads;

  static void descend(const PackedNode* nodes, const uint64_t* row, uint32_t (&at)[kTogether]) {
    for (uint32_t moved = 1; moved != 0;) {
      moved = 0;
#pragma GCC unroll kTogether
      for (uint32_t& place : at) {
        const PackedNode& node = nodes[place];
        const uint64_t sign = uint64_t{node.feature & PackedNode::kNegated} << 32;
        const uint64_t bits = row[node.feature & ~PackedNode::kNegated] ^ sign;
        const uint32_t next = node.children[std::bit_cast<double>(bits) <= node.split ? 1 : 0];
        moved |= place ^ next;
        place = next;
      }
    }
  }

  void sumBlock(const RunContext& run, int64_t firstRow, int64_t count) const {
    double* sums = run.output<double>() + firstRow * targets;
    const auto* nodes = run.input<PackedNode>(PackedNode::kNodes);
    const auto* roots = run.input<uint32_t>(PackedNode::kRoots);
    const auto* starts = run.input<int32_t>(PackedNode::kVoteStarts);
    const auto* columns = run.input<int32_t>(PackedNode::kTargets);
    const auto* weights = run.input<double>(PackedNode::kWeights);
    std::fill_n(sums, count * targets, 0.0);
    for (int64_t first = 0; first < trees; first += kTogether) {
      for (int64_t row = 0; row < count; ++row) {
        uint32_t at[kTogether];
        for (int64_t i = 0; i < kTogether; ++i) at[i] = roots[std::min(first + i, trees - 1)];
        descend(nodes, run.input<uint64_t>(PackedNode::kX) + (firstRow + row) * features, at);
        for (const uint32_t place : std::span(at, std::min<int64_t>(kTogether, trees - first))) {
          const int32_t leaf = nodes[place].leaf;
          for (int32_t vote = starts[leaf]; vote < starts[leaf + 1]; ++vote) {
            sums[row * targets + columns[vote]] += weights[vote];
          }
        }
      }
    }
  }

  void operator()(const RunContext& run) const {
    constexpr int64_t kTreesPerThread = 512;
    parallelRanges(rows, ceilDiv(kTreesPerThread, trees), threads, [&](int64_t row, int64_t end, int /*slot*/) {
      for (; row < end; row += kBlockRows) sumBlock(run, row, std::min(kBlockRows, end - row));
    });
  }
};

Binding bindForest(BindContext& context) {
  if (context.output().dtype != DataType::DOUBLE) return bindWidened(context, DataType::DOUBLE, bindForest);
  requireCOrder(context);
  const Shape& x = context.input(PackedNode::kX).shape;
  const ForestKernel kernel{x[0], x[1], context.output().shape[1], context.input(PackedNode::kRoots).length(),
                            context.threads()};
  return Kernel{"cpu/forest", kernel};
}

}  // namespace

void addForestKernels(KernelTable& table) { table[&ops::packed_forest::kDef] = bindForest; }

}  // namespace sd::cpu
