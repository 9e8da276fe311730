#include "helpers/cpu/matmul/block_weights.h"

#include <cstring>

#include "execution/thread_pool.h"

namespace sd::cpu {
namespace {

using enum ops::BlockMatmulArgs::Input;
using Problem = ops::BlockMatmulProblem;

// What makes signed levels unsigned.
int offsetOf(const Problem& p, const BlockLayout& layout) { return p.weights.isSigned() ? 1 << (layout.bits - 1) : 0; }

// Fills each strip with `rows` rows of T, from element(source, column, row).
template <typename T, typename Element>
PackedInput packStrips(BindContext& context, size_t input, const Problem& p, const BlockLayout& layout, int64_t rows,
                       const Element& element) {
  const int64_t width = layout.kernel->width;
  const std::string recipe = formatText("blocks {} {} {} {} {} {} {}", input, width, p.depth, p.blockSize, p.bits,
                                        int{p.depthFirst}, offsetOf(p, layout));
  const int64_t words = ceilDiv(layout.strips * rows * width * int64_t{sizeof(T)}, int64_t{sizeof(float)});
  return {context, input, recipe, words,
          [=, strips = layout.strips, columns = p.columns, threads = context.threads()](const float* source,
                                                                                        float* packed) {
            parallelFor(strips, threads, [&](int64_t strip, int) {
              T* to = reinterpret_cast<T*>(packed) + strip * rows * width;
              for (int64_t row = 0; row < rows; ++row) {
                for (int64_t column = strip * width; column < (strip + 1) * width; ++column) {
                  *to++ = column < columns ? element(reinterpret_cast<const std::byte*>(source), column, row) : T{};
                }
              }
            });
          }};
}

PackedInput packLevels(BindContext& context, const Problem& p, const BlockLayout& layout) {
  const auto word = [w = p.weights, depth = p.depth, bits = layout.bits, perWord = 32 / layout.bits,
                     offset = offsetOf(p, layout)](const std::byte* source, int64_t column, int64_t row) {
    const int64_t first = row * perWord;
    const int64_t count = std::min(perWord, depth - first);
    source += column * w.columnStride;
    uint32_t levels = 0;
    if (w.bits == bits && w.stride == 1 && offset == 0 && count == perWord) {
      std::memcpy(&levels, source + row * int64_t{sizeof(levels)}, sizeof(levels));
      return levels;
    }
    const uint32_t mask = (1U << std::min(bits, w.bits)) - 1;
    for (int64_t i = 0; i < count; ++i) {
      const int64_t bit = (first + i) * w.bits;
      const auto byte = static_cast<uint32_t>(source[(bit >> 3) * w.stride]);
      levels |= (((byte >> (bit & 7)) + offset) & mask) << (i * bits);
    }
    return levels;
  };
  return packStrips<uint32_t>(context, kWeights, p, layout, layout.groups * layout.groupDepth * layout.bits / 32, word);
}

template <typename T>
PackedInput packParameters(BindContext& context, size_t input, const Problem& p, const BlockLayout& layout) {
  const auto value = [table = input == kScales ? p.scales : p.zeros,
                      offset = static_cast<float>(input == kScales ? 0 : offsetOf(p, layout)),
                      groupsPerBlock = ceilDiv(p.blockSize, layout.groupDepth)](const std::byte* source, int64_t column,
                                                                                int64_t group) {
    return static_cast<T>(table.at(source, column, group / groupsPerBlock) + offset);
  };
  return packStrips<T>(context, input, p, layout, layout.groups, value);
}

}  // namespace

BlockLayout::BlockLayout(const Problem& p, Isa isa)
    : bits(p.bits < 8 || isNarrow(p.weights.type) ? 4 : 8),
      kernel(&blas::blocks::kernel(isa, bits)),
      strips(ceilDiv(p.columns, kernel->width)),
      groupDepth(p.groupDepth()),
      groups(ceilDiv(p.depth, groupDepth)) {}

BlockWeights::BlockWeights(BindContext& context, const Problem& p, const BlockLayout& layout)
    : levels_(packLevels(context, p, layout)),
      scales_(packParameters<float>(context, kScales, p, layout)),
      hasFloatZeros_(p.zeros.type == DataType::FLOAT32),
      shape_{.zero = static_cast<float>(p.zero + offsetOf(p, layout)),
             .groupDepth = layout.groupDepth,
             .columns = p.columns} {
  if (!context.call().has(kZeros)) return;
  zeros_ = (hasFloatZeros_ ? packParameters<float> : packParameters<uint8_t>)(context, kZeros, p, layout);
}

int64_t BlockWeights::scratchBytes() const {
  return levels_.scratchBytes() + scales_.scratchBytes() + (zeros_ ? zeros_->scratchBytes() : 0);
}

blas::blocks::Strip BlockWeights::first(RunContext run) const {
  blas::blocks::Strip strip = shape_;
  strip.levels = reinterpret_cast<const uint32_t*>(levels_.get(run));
  run.scratch += levels_.scratchBytes();
  strip.scales = scales_.get(run);
  run.scratch += scales_.scratchBytes();
  if (!zeros_) return strip;
  if (hasFloatZeros_) {
    strip.floatZeros = zeros_->get(run);
  } else {
    strip.byteZeros = reinterpret_cast<const uint8_t*>(zeros_->get(run));
  }
  return strip;
}

}  // namespace sd::cpu
