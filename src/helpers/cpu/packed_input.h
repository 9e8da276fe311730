#pragma once

#include "helpers/cpu/kernel_table.h"

namespace sd::cpu {

/// An input in a kernel's own layout: packed once if it is constant, else on each run at the start of the scratch.
/// The packed elements are floats, or any words of that size.
class PackedInput {
 public:
  using Fill = std::function<void(const float* source, float* packed)>;

  PackedInput(BindContext& context, size_t input, std::string_view recipe, int64_t elements, Fill fill)
      : input_(input) {
    const int64_t bytes = roundUp(elements * int64_t{sizeof(float)}, kCacheLineBytes);
    if (context.isConstant(input)) {
      constant_ = context.pack(input, recipe, bytes, [&](const NDArray& source, std::byte* packed) {
        fill(reinterpret_cast<const float*>(source.buffer()), reinterpret_cast<float*>(packed));
      });
    } else {
      scratchBytes_ = bytes;
      fill_ = std::move(fill);
    }
  }

  int64_t scratchBytes() const { return scratchBytes_; }

  const float* get(const RunContext& run) const {
    if (constant_) return reinterpret_cast<const float*>(constant_.get());
    auto* packed = reinterpret_cast<float*>(run.scratch);
    fill_(run.input<float>(input_), packed);
    return packed;
  }

  /// The scratch memory that is left for the kernel.
  float* remainingScratch(const RunContext& run) const { return reinterpret_cast<float*>(run.scratch + scratchBytes_); }

 private:
  size_t input_;
  std::shared_ptr<const std::byte> constant_;
  int64_t scratchBytes_ = 0;
  Fill fill_;
};

}  // namespace sd::cpu
