#include "ops/declarable/filtering.h"

#include <cmath>
#include <cstring>
#include <numeric>

#include "array/function_ref.h"
#include "array/ndarray_factory.h"
#include "ops/common/rules.h"
#include "ops/common/values.h"
#include "ops/declarable/assembly.h"
#include "ops/declarable/unary.h"

namespace sd::ops {
namespace {

using Arrays = std::vector<NDArray>;
using Integers = std::vector<int64_t>;

NDArray vectorOf(const Integers& values) { return NDArrayFactory::create<int64_t>('c', {std::ssize(values)}, values); }

// Masks are often sparse, so this looks at eight bools at a time.
Integers placesOfTrue(const NDArray& mask) {
  Integers places;
  const int64_t length = mask.lengthOf();
  int64_t first = 0;
  for (; first + 8 <= length; first += 8) {
    uint64_t word = 0;
    std::memcpy(&word, mask.buffer() + first, sizeof word);
    while (word != 0) {
      const int byte = std::countr_zero(word) / 8;
      places.push_back(first + byte);
      word &= ~(uint64_t{0xff} << (8 * byte));
    }
  }
  for (; first < length; ++first) {
    if (mask.buffer()[first] != std::byte{0}) places.push_back(first);
  }
  return places;
}

Arrays nonZero(const OpCall& call, const KernelOptions& options) {
  const NDArray& x = call.value(0);
  const OpArgs toBool{.iArgs = {static_cast<int64_t>(DataType::BOOL)}};
  Integers places =
      placesOfTrue(x.dataType() == DataType::BOOL ? x : cast().evaluate({&x}, toBool, options)[0].contiguous());
  const NDArray result = NDArray::allocate({DataType::INT64, {x.rankOf(), std::ssize(places)}});
  for (int axis = x.rankOf(); axis-- > 1;) {
    int64_t* row = result.bufferAsT<int64_t>() + axis * places.size();
    const int64_t size = x.shape()[axis];
    for (int64_t& place : places) {
      *row++ = place % size;
      place /= size;
    }
  }
  if (x.rankOf() > 0) std::ranges::copy(places, result.bufferAsT<int64_t>());
  return {result};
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
  const NDArray places = vectorOf(placesOfTrue(call.value(1)));
  return gather().evaluate({&x, &places}, {.iArgs = {axis}}, options);
}

template <typename T>
bool comesBefore(const T& a, const T& b) {
  if constexpr (std::is_floating_point_v<T>) return a < b || (!std::isnan(a) && std::isnan(b));
  return a < b;
}

// `isLess` compares two slices by their positions.
Arrays findDistinct(const OpCall& call, const KernelOptions& options, FunctionRef<bool(int64_t, int64_t)> isLess) {
  const auto [x, axis] = withAxis(call);
  Integers order(x.shape()[axis]);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, isLess);
  std::vector<std::span<const int64_t>> groups;
  for (auto first = order.begin(); first != order.end();) {
    const auto end = std::find_if(first + 1, order.end(), [&](int64_t slice) { return isLess(*first, slice); });
    groups.emplace_back(first, end);
    first = end;
  }
  if (!call.args.b(0, true)) std::ranges::sort(groups, {}, [](const auto& group) { return group[0]; });
  Integers firsts;
  Integers counts;
  Integers inverse(order.size());
  for (const auto& group : groups) {
    for (const int64_t slice : group) inverse[slice] = std::ssize(firsts);
    firsts.push_back(group[0]);
    counts.push_back(std::ssize(group));
  }
  const NDArray places = vectorOf(firsts);
  return {gather().evaluate({&x, &places}, {.iArgs = {axis}}, options)[0], places, vectorOf(inverse), vectorOf(counts)};
}

Arrays unique(const OpCall& call, const KernelOptions& options) {
  const auto [x, axis] = withAxis(call);
  const NDArray slices = withAxesLast(x, ~(uint32_t{1} << axis));
  const int64_t width = x.lengthOf() / std::max<int64_t>(x.shape()[axis], 1);
  Arrays results;
  const auto run = [&]<typename T>(const std::vector<T>& values) {
    results = findDistinct(call, options, [&](int64_t a, int64_t b) {
      const std::span all(values);
      return std::ranges::lexicographical_compare(all.subspan(a * width, width), all.subspan(b * width, width),
                                                  comesBefore<T>);
    });
  };
  if (x.dataType() == DataType::UTF8) {
    run(slices.toStrings());
  } else {
    visitWideType(isNarrow(x.dataType()) ? DataType::DOUBLE : x.dataType(),
                  [&]<typename T>(T) { run(valuesOf<T>(slices)); });
  }
  return results;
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
