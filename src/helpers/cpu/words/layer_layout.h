#pragma once

#include "blas/panels.h"
#include "blas/words/staging.h"
#include "helpers/cpu/packed_input.h"
#include "ops/declarable/quantized_layer.h"

namespace sd::cpu {

namespace words = blas::words;

/// A quantized_layer, or a convolution or matmul that may be done in bf16, with its arrays in the layouts that the
/// kernels on words take. The pixels of all images are the rows of one result.
class LayerLayout {
 public:
  /// Empty if the addend repeats in a way that rows cannot express. Only then is nothing asked of the engine.
  static std::optional<LayerLayout> of(BindContext& context, const ops::LayerProblem& problem, size_t bias,
                                       size_t addend);

  bool hasBytes() const { return factors != words::Factors::Halves; }
  bool quantizesRows() const { return hasBytes() && xType == DataType::FLOAT32; }
  /// Depths in a word.
  int64_t wordDepth() const { return hasBytes() ? 4 : 2; }
  int64_t rows() const { return problem.batch * problem.outputPixels(); }

  /// From column 0.
  words::Scaling scaling(const RunContext& run) const;
  words::Rows result(const RunContext& run) const { return {run.outputs[0], resultStride_, resultType_}; }
  words::Rows addend(const RunContext& run) const;

  /// The weights' zero points, if they are known at binding: one for each column, for the weights as i8.
  std::optional<std::vector<int>> knownWeightZeros(const BindContext& context) const;

  ops::LayerProblem problem;
  Isa isa;
  words::Factors factors;
  DataType xType;
  /// In bytes.
  ops::ImageStrides input;

 private:
  LayerLayout(BindContext& context, const ops::LayerProblem& problem, size_t bias, size_t addend);
  void layOutInput(BindContext& context);
  void skipUnreadPixels();

  template <typename T>
  words::PerColumn<T> parameter(const RunContext& run, size_t i) const {
    return steps_[i] < 0 ? words::PerColumn<T>() : words::PerColumn<T>{run.input<T>(i), steps_[i]};
  }

  size_t bias_;
  size_t addend_;
  /// For each input: -1 if it is left out, 0 for one value, else 1.
  std::array<int8_t, ops::LayerArgs::kInputCount> steps_{};
  DataType biasType_ = DataType::FLOAT32;
  DataType addendType_ = DataType::FLOAT32;
  DataType stepType_ = DataType::UINT8;
  DataType resultType_;
  int64_t addendStride_ = 0;
  int64_t resultStride_ = 0;
};

/// The algorithms.
Kernel bindWordGemm(BindContext& context, const LayerLayout& layout);
Kernel bindHalfWinograd(BindContext& context, const LayerLayout& layout);
/// For 8-bit layers with one channel in each group.
Kernel bindByteDepthwise(BindContext& context, LayerLayout layout, const std::vector<int>& weightZeros);

}  // namespace sd::cpu
