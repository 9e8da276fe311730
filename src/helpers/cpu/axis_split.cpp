#include "helpers/cpu/axis_split.h"

#include "execution/thread_pool.h"

namespace sd::cpu {
namespace {

bool contains(uint32_t mask, int64_t axis) { return ((mask >> axis) & 1) != 0; }

}  // namespace

AxisSplit AxisSplit::of(const Shape& shape, const AxisOrder& order, uint32_t mask) {
  AxisSplit split;
  for (const int64_t axis : order) {
    (contains(mask, axis) ? split.length : split.length > 1 ? split.inner : split.outer) *= shape[axis];
  }
  return split;
}

AxisOrder orderWithInnermost(const TensorDesc& array, uint32_t mask) {
  AxisOrder order;
  for (const int64_t axis : array.memoryOrder()) {
    if (!contains(mask, axis)) order.push_back(axis);
  }
  for (int axis = 0; axis < array.rank(); ++axis) {
    if (contains(mask, axis)) order.push_back(axis);
  }
  return order;
}

AxisOrder orderWithAdjacent(const TensorDesc& array, uint32_t mask) {
  const AxisOrder order = array.memoryOrder();
  int runs = 0;
  bool inRun = false;
  for (const int64_t axis : order) {
    if (array.shape[axis] == 1) continue;
    if (contains(mask, axis) && !inRun) ++runs;
    inRun = contains(mask, axis);
  }
  return runs <= 1 ? order : orderWithInnermost(array, mask);
}

void forColumnRanges(int64_t matrices, int64_t rows, int64_t columns, int64_t grain, int threads,
                     FunctionRef<void(int64_t, int64_t, int64_t)> visit) {
  // Four of the widest vectors, which routines like to take at once.
  constexpr int64_t kPiece = 64;
  const int64_t pieces = ceilDiv(columns, kPiece);
  parallelRanges(matrices * pieces, ceilDiv(grain * pieces, rows * columns), threads,
                 [&](int64_t begin, int64_t end, int) {
                   while (begin < end) {
                     const int64_t first = begin % pieces;
                     const int64_t count = std::min(pieces - first, end - begin);
                     visit(begin / pieces, first * kPiece, std::min(count * kPiece, columns - first * kPiece));
                     begin += count;
                   }
                 });
}

}  // namespace sd::cpu
