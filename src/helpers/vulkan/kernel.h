#pragma once

#include <array>

#include "helpers/vulkan/pipelines.h"
#include "ops/declarable/kernel.h"

namespace sd::vulkan {

enum class Memory : uint8_t { None, Input, Output, Scratch, Constant, Fault };

/// An array on the device, with the type that it is stored in.
struct Array : TensorDesc {
  Memory memory = Memory::None;
  /// Which input or constant.
  size_t index = 0;
  /// Of the first element, in elements from the start of that memory, which is aligned.
  int64_t offset = 0;
  /// It is f32 in the graph, and f16 here.
  bool isDemoted = false;

  explicit operator bool() const { return memory != Memory::None; }
  /// The same memory under another shape and other strides, `shift` elements on.
  Array viewed(const TensorDesc& desc, int64_t shift = 0) const {
    return {{{dtype, desc.shape}, desc.strides}, memory, index, offset + shift, isDemoted};
  }
};

/// An array that is uploaded once: a view of one of the call's constant inputs, or of a table, in a layout of its own.
struct Constant {
  size_t input = 0;
  std::optional<NDArray> table;
  TensorDesc from;
  int64_t offset = 0;
  /// If set, the elements in c order are read as a matrix, and this one multiplies it from the left. Its shape must
  /// tell it from any other that the same view may meet.
  std::optional<NDArray> mixing;
  TensorDesc to;
  /// Those between and after the elements are 0.
  int64_t bytes = 0;

  /// Names everything besides the input that the bytes depend on.
  std::string recipe() const;
};

struct Dispatch {
  PipelineKey pipeline;
  uint32_t workgroups = 0;
  /// The first is written.
  std::array<Array, driver::kSlots> operands;
};

/// What a shader writes when it meets an index that is out of range.
struct Fault {
  int64_t isSet;
  int64_t index;
};

/// An op bound to exact types, shapes, strides and alignments. It says what to run, and touches no device.
struct Kernel {
  /// "vulkan/algorithm", in static storage.
  std::string_view name;
  std::vector<Dispatch> dispatches;
  std::vector<Constant> constants;
  int64_t scratchBytes = 0;
  int64_t flops = 0;
  /// For a kernel that may write a Fault: the length that its indices must stay within.
  std::optional<int64_t> indexedLength;
};

/// The call has passed inferOutputs() and has one output. `inputs` says where each input lies that is not a constant.
std::variant<Kernel, ops::Declined> bind(const ops::OpCall& call, std::span<const Array> inputs, const Array& output,
                                         Precision precision);

}  // namespace sd::vulkan
