#include <bit>
#include <cmath>

#include "array/ndarray_factory.h"
#include "ops/common/rules.h"
#include "ops/declarable/compression.h"

namespace sd::ops {
namespace {

using Arrays = std::vector<NDArray>;
enum Header : size_t { kEntries, kLength, kThreshold, kFormat, kHeaderLength };

// A copy of x with a step added at each positive entry, and taken at each negative one.
NDArray applied(const NDArray& x, std::span<const int32_t> entries, double step, const KernelOptions& options) {
  NDArray result = copy().evaluate({&x}, {}, options)[0];
  visitType(x.dataType(), [&]<typename T>(T) {
    if constexpr (!std::is_integral_v<T>) {
      T* values = result.bufferAsT<T>();
      for (const int64_t entry : entries) {
        T& value = values[inRange(std::abs(entry), 1, x.lengthOf(), "an entry's place") - 1];
        value = convertElement<T>(convertElement<double>(value) + (entry < 0 ? -step : step));
      }
    }
  });
  return result;
}

// Few elements reach the threshold, so this looks at a block at a time, which the compiler vectorises.
template <typename T>
void findEntries(std::span<const T> values, T threshold, size_t most, std::vector<int32_t>& code) {
  constexpr size_t kBlock = 16;
  for (size_t first = 0; first < values.size() && code.size() < most; first += kBlock) {
    if (first + kBlock <= values.size()) {
      int32_t found = 0;
      for (size_t i = 0; i < kBlock; ++i) found |= std::abs(values[first + i]) >= threshold ? -1 : 0;
      if (found == 0) continue;
    }
    for (size_t i = first; i < std::min(first + kBlock, values.size()) && code.size() < most; ++i) {
      if (std::abs(values[i]) >= threshold) code.push_back(static_cast<int32_t>(i + 1) * (values[i] < 0 ? -1 : 1));
    }
  }
}

Arrays encode(const OpCall& call, const KernelOptions& options) {
  const NDArray& x = call.value(0);
  const auto length =
      static_cast<size_t>(inRange(floatInput(call, 0).length(), 0, INT32_MAX, "the number of elements"));
  const auto threshold = static_cast<float>(call.args.t(0));
  if (!std::isnormal(threshold) || threshold < 0) throw badArgument("the threshold must be above 0, not {}", threshold);
  const size_t most = kHeaderLength + inRange(call.args.i(0, INT32_MAX), 0, INT32_MAX, "the most entries");
  std::vector<int32_t> code{0, static_cast<int32_t>(length), std::bit_cast<int32_t>(threshold), 0};
  if (x.dataType() == DataType::DOUBLE) {
    findEntries<double>({x.bufferAsT<double>(), length}, threshold, most, code);
  } else {
    const NDArray floats = x.dataType() == DataType::FLOAT32 ? x : x.cast(DataType::FLOAT32);
    findEntries<float>({floats.bufferAsT<float>(), length}, threshold, most, code);
  }
  code[kEntries] = static_cast<int32_t>(code.size() - kHeaderLength);
  return {applied(x, std::span(code).subspan(kHeaderLength), -threshold, options),
          NDArrayFactory::create<int32_t>('c', {std::ssize(code)}, code)};
}

Arrays decode(const OpCall& call, const KernelOptions& options) {
  const int64_t length = floatInput(call, 0).length();
  const std::span<const int32_t> code(call.value(1).bufferAsT<int32_t>(), call.input(1).length());
  if (code.size() < kHeaderLength || code[kFormat] != 0) throw badArgument("input 1 is not a threshold code");
  if (code[kLength] != length) throw badShape("the code is for {} elements, not {}", code[kLength], length);
  const int64_t entries =
      inRange(code[kEntries], 0, std::ssize(code) - int64_t{kHeaderLength}, "the number of entries");
  return {
      applied(call.value(0), code.subspan(kHeaderLength, entries), std::bit_cast<float>(code[kThreshold]), options)};
}

}  // namespace

const OpDef encode_threshold::kDef{
    .name = "encode_threshold",
    .summary = "x: the rest of x, and a code of the elements that reach a threshold. T: threshold. I: mostEntries",
    .compute = encode,
};

const OpDef decode_threshold::kDef{
    .name = "decode_threshold",
    .summary = "x, code: x plus what encode_threshold took from its input",
    .minInputs = 2,
    .maxInputs = 2,
    .compute = decode,
};

}  // namespace sd::ops
