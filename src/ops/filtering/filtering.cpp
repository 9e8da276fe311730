#include "ops/declarable/filtering.h"

#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "array/memory.h"
#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/unary.h"

namespace sd::ops {
namespace {

using Arrays = std::vector<NDArray>;
using Integers = std::vector<int64_t>;

// Writes where the bools are true, and gives the end of that. It may write one place more.
int64_t* findTrue(const std::byte* mask, int64_t length, int64_t* places) {
  for (int64_t first = 0; first < length; first += 8) {
    const int64_t count = std::min<int64_t>(8, length - first);
    // Masks are often sparse, and otherwise hard to predict.
    uint64_t word = 1;
    if (count == 8) std::memcpy(&word, mask + first, sizeof word);
    for (int64_t i = first; word != 0 && i < first + count; ++i) {
      *places = i;
      places += mask[i] != std::byte{0} ? 1 : 0;
    }
  }
  return places;
}

int64_t countTrue(const NDArray& mask) {
  constexpr uint64_t kLow = 0x7f7f7f7f7f7f7f7f;
  const std::byte* bytes = mask.buffer();
  const int64_t length = mask.lengthOf();
  int64_t count = 0;
  int64_t i = 0;
  for (; i + 8 <= length; i += 8) {
    uint64_t word = 0;
    std::memcpy(&word, bytes + i, sizeof word);
    const uint64_t ones = ((((word & kLow) + kLow) | word) & ~kLow) >> 7;
    count += static_cast<int64_t>(ones * 0x0101010101010101 >> 56);
  }
  return count + std::count_if(bytes + i, bytes + length, [](std::byte value) { return value != std::byte{0}; });
}

// One row for each axis of a dense mask.
NDArray placesOfTrue(const NDArray& mask) {
  const int rank = mask.rankOf();
  const int64_t count = countTrue(mask);
  const NDArray memory = NDArray::allocate({DataType::INT64, {rank * count + 1}});
  const NDArray result = memory.view(TensorDesc::dense({DataType::INT64, {rank, count}}));
  if (result.isEmpty()) return result;
  const int64_t width = mask.shape().back();
  int64_t* const lastRow = memory.bufferAsT<int64_t>() + (rank - 1) * count;
  int64_t* next = lastRow;
  Shape position(rank - 1);
  for (const std::byte* row = mask.buffer(); next < lastRow + count; row += width) {
    int64_t* const first = std::exchange(next, findTrue(row, width, next));
    for (int axis = 0; axis < rank - 1; ++axis)
      std::fill_n(first - (rank - 1 - axis) * count, next - first, position[axis]);
    for (int axis = rank - 1; axis-- > 0; position[axis] = 0) {
      if (++position[axis] < mask.shape()[axis]) break;
    }
  }
  return result;
}

Arrays nonZero(const OpCall& call, const KernelOptions& options) {
  const NDArray& x = call.value(0);
  const OpArgs toBool{.iArgs = {static_cast<int64_t>(DataType::BOOL)}};
  return {placesOfTrue(x.dataType() == DataType::BOOL ? x : cast().evaluate({&x}, toBool, options)[0].contiguous())};
}

// Input 0 with the axis that integer argument 0 names, or else flattened.
std::pair<NDArray, int> withAxis(const OpCall& call) {
  const NDArray& x = call.value(0);
  if (call.args.iArgs.empty()) return {x.reshape({x.lengthOf()}), 0};
  return {x, normalizeAxis(call.args.i(0), x.rankOf())};
}

Arrays keepSlices(const OpCall& call, const KernelOptions& options) {
  if (inputOfType(call, 1, DataType::BOOL).rank() != 1)
    throw badShape("the condition must be a vector, not {}", call.input(1));
  const auto [x, axis] = withAxis(call);
  const NDArray row = placesOfTrue(call.value(1));
  const NDArray places = row.reshape({row.lengthOf()});
  return gather().evaluate({&x, &places}, {.iArgs = {axis}}, options);
}

template <typename T>
bool comesBefore(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) return a < b || (!std::isnan(a) && std::isnan(b));
  return a < b;
}

// Positions in the order of their slices, and the starts of the runs of equal ones, followed by the end.
struct Groups {
  explicit Groups(int64_t count)
      : memory(NDArray::allocate({DataType::INT64, {2 * count + 1}})), order(memory.bufferAsT<int64_t>(), count) {}

  // isNew(i) tells the i-th in order from the one before it.
  template <typename IsNew>
  void findStarts(const IsNew& isNew) {
    int64_t* const first = order.data() + order.size();
    int64_t* next = first;
    for (int64_t i = 0; i < std::ssize(order); ++i) {
      *next = i;
      next += i == 0 || isNew(i) ? 1 : 0;
    }
    *next = std::ssize(order);
    starts = {first, next + 1};
  }

  NDArray memory;
  std::span<int64_t> order;
  std::span<const int64_t> starts;
};

template <typename T>
void sortSlices(const std::vector<T>& values, int64_t width, Groups& groups) {
  const std::span<int64_t> order = groups.order;
  const auto isLess = [all = std::span(values), width](int64_t a, int64_t b) {
    return std::ranges::lexicographical_compare(all.subspan(a * width, width), all.subspan(b * width, width),
                                                comesBefore<T>);
  };
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, isLess);
  groups.findStarts([&](int64_t i) { return isLess(order[i - 1], order[i]); });
}

// A number whose order is that of comesBefore().
template <typename T>
uint64_t keyOf(T value) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (std::is_integral_v<T>) return static_cast<uint64_t>(value) ^ (std::is_signed_v<T> ? kSign : 0);
  if (std::isnan(value)) return UINT64_MAX;
  const auto size = std::bit_cast<uint64_t>(std::abs(static_cast<double>(value)));
  return std::less()(value, T{0}) ? kSign - size : kSign + size;
}

// A radix sort, over just the bits in which the numbers differ.
template <typename T>
void sortNumbers(const std::vector<T>& values, Groups& groups) {
  constexpr int kDigitBits = 11;
  struct Item {
    uint64_t key;
    int64_t position;
  };
  // Huge pages, because a pass writes to as many places at once as there are digits.
  const std::shared_ptr<std::byte> memory = allocatePages(2 * std::ssize(values) * int64_t{sizeof(Item)});
  std::span items(reinterpret_cast<Item*>(memory.get()), values.size());
  std::span spare(items.data() + items.size(), items.size());
  for (int64_t i = 0; i < std::ssize(items); ++i) items[i] = {keyOf(values[i]), i};
  const uint64_t lowest = std::ranges::min(items, {}, &Item::key).key;
  uint64_t used = 0;
  for (Item& item : items) used |= item.key -= lowest;
  for (int shift = std::countr_zero(used); shift < 64 && used >> shift != 0; shift += kDigitBits) {
    const auto digit = [&](const Item& item) { return (item.key >> shift) % (1U << kDigitBits); };
    Integers starts(1U << kDigitBits);
    for (const Item& item : items) ++starts[digit(item)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), int64_t{0});
    for (const Item& item : items) spare[starts[digit(item)]++] = item;
    std::swap(items, spare);
  }
  std::ranges::transform(items, groups.order.begin(), &Item::position);
  groups.findStarts([&](int64_t i) { return items[i - 1].key != items[i].key; });
}

Arrays unique(const OpCall& call, const KernelOptions& options) {
  // Fewer are sooner compared than counted.
  constexpr int64_t kLongList = 512;
  const auto [x, axis] = withAxis(call);
  const NDArray slices = withAxesLast(x, ~(uint32_t{1} << axis));
  const int64_t width = x.lengthOf() / std::max<int64_t>(x.shape()[axis], 1);
  Groups groups(x.shape()[axis]);
  if (x.dataType() == DataType::UTF8) {
    sortSlices(slices.toStrings(), width, groups);
  } else {
    visitWideType(isNarrow(x.dataType()) ? DataType::DOUBLE : x.dataType(), [&]<typename T>(T) {
      const std::vector<T> values = valuesOf<T>(slices);
      width == 1 && std::ssize(values) >= kLongList ? sortNumbers(values, groups) : sortSlices(values, width, groups);
    });
  }
  const int64_t count = std::ssize(groups.starts) - 1;
  const auto list = [](int64_t length) { return NDArray::allocate({DataType::INT64, {length}}); };
  const Arrays lists{list(count), list(x.shape()[axis]), list(count)};
  auto* const firsts = lists[0].bufferAsT<int64_t>();
  auto* const inverse = lists[1].bufferAsT<int64_t>();
  auto* const counts = lists[2].bufferAsT<int64_t>();
  // Until its turn, each place holds the number of its group.
  std::iota(firsts, firsts + count, 0);
  const auto firstOf = [&](int64_t group) { return groups.order[groups.starts[group]]; };
  if (!call.args.b(0, true)) std::ranges::sort(firsts, firsts + count, {}, firstOf);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t group = std::exchange(firsts[i], firstOf(firsts[i]));
    counts[i] = groups.starts[group + 1] - groups.starts[group];
    for (const int64_t slice : groups.order.subspan(groups.starts[group], counts[i])) inverse[slice] = i;
  }
  return {gather().evaluate({&x, lists.data()}, {.iArgs = {axis}}, options)[0], lists[0], lists[1], lists[2]};
}

}  // namespace

const OpDef non_zero::kDef{
    .name = "non_zero",
    .summary = "x: the positions of the elements that are not zero, one row per axis",
    .compute = nonZero,
};

const OpDef compress::kDef{
    .name = "compress",
    .summary = "x, condition: the slices of x for which it holds. I: axis, or none to flatten x",
    .minInputs = 2,
    .maxInputs = 2,
    .elements = ElementUse::Moves,
    .compute = keepSlices,
};

const OpDef unique_slices::kDef{
    .name = "unique_slices",
    .summary = "x: distinct slices, first places, inverse, counts. I: axis, or none to flatten x. B: sorted = true",
    .elements = ElementUse::Moves,
    .compute = unique,
};

}  // namespace sd::ops
