#include <bit>
#include <cmath>

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/sequence_routines.h"
#include "ops/declarable/selection.h"

namespace sd::cpu {
namespace {

// Collects candidates until there are twice as many as wanted, and then keeps the better half. Their worst is a bound
// that lets a vector search skip nearly all of the rest.
struct TopK {
  int64_t k;
  bool smallest;
  int64_t length;
  int64_t capacity;
  decltype(SequenceRoutines::findBeyond) findBeyond;

  // The value's rank above its position, so that plain integer order is the order of the result.
  uint64_t keyOf(float value, int64_t position) const {
    const uint32_t bits = std::isnan(value) ? INT32_MAX : value == 0 ? 0 : std::bit_cast<uint32_t>(value);
    const uint32_t rising = bits ^ (bits > INT32_MAX ? UINT32_MAX : 1U << 31);
    return uint64_t{smallest ? rising : ~rising} << 32 | static_cast<uint64_t>(position);
  }

  void select(const float* row, uint64_t* keys, float* values, int64_t* positions) const {
    int64_t count = 0;
    int64_t next = 0;
    for (; next < capacity; ++next) keys[count++] = keyOf(row[next], next);
    while (count > k) {
      std::nth_element(keys, keys + k - 1, keys + count);
      const float bound = row[static_cast<uint32_t>(keys[k - 1])];
      for (count = k; count < capacity && (next = findBeyond(row, next, length, bound, smallest)) < length; ++next) {
        keys[count++] = keyOf(row[next], next);
      }
    }
    std::sort(keys, keys + k);
    for (int64_t i = 0; i < k; ++i) values[i] = row[positions[i] = static_cast<uint32_t>(keys[i])];
  }
};

Binding bindTopK(BindContext& context) {
  const auto args = ops::TopKArgs::from(context.call());
  const TensorDesc& x = context.input(0);
  const int64_t length = x.shape[args.axis];
  if (x.dtype != DataType::FLOAT32 || length > UINT32_MAX)
    return Declined{"the type is not f32, or a row has 2^32 values"};
  const AxisOrder order = orderWithInnermost(x, 1U << args.axis);
  context.requireInput(0, denseStrides(x.shape, order));
  for (const size_t i : {0, 1}) context.requireOutput(i, denseStrides(context.output(i).shape, order));
  const TopK top{args.k, args.smallest, length, std::min(length, 2 * args.k + 8),
                 sequenceRoutines(context.isa()).findBeyond};
  const int64_t slotKeys = roundUp(top.capacity, 8);
  const auto run = [top, slotKeys, rows = x.length() / length, threads = context.threads()](const RunContext& arrays) {
    parallelRanges(rows, ceilDiv(kCostlyGrain, top.length), threads, [&](int64_t begin, int64_t end, int slot) {
      for (int64_t row = begin; row < end; ++row) {
        top.select(arrays.input<float>(0) + row * top.length,
                   reinterpret_cast<uint64_t*>(arrays.scratch) + slot * slotKeys, arrays.output<float>(0) + row * top.k,
                   arrays.output<int64_t>(1) + row * top.k);
      }
    });
  };
  return Kernel{"cpu/top_k", run, context.threads() * slotKeys * 8};
}

}  // namespace

void addTopKKernels(KernelTable& table) { table[&ops::top_k::kDef] = bindTopK; }

}  // namespace sd::cpu
