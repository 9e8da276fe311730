#pragma once

#include "blas/partition.h"
#include "helpers/cpu/kernel_table.h"
#include "ops/declarable/window.h"
#include "ops/declarable/window_chain.h"

namespace sd::cpu {

/// One stage of a window_chain, which can be bound to a band of its rows as an ordinary call on one thread.
class WindowStage {
 public:
  /// The stage's other inputs start at the chain's input `firstInput`.
  WindowStage(const BindContext& chain, const ops::WindowChainArgs::Stage& stage, const TensorDesc& input,
              size_t firstInput);

  /// Whether bands give the very bits that the whole image would.
  bool isSliceable() const { return sliceable_; }
  const TensorDesc& input() const { return input_; }
  const TensorDesc& output() const { return output_; }
  void placeOutput(const TensorDesc& output) { output_ = output; }
  size_t firstInput() const { return firstInput_; }
  size_t inputCount() const { return stage_.inputCount; }
  int64_t flops() const { return flops_; }
  int64_t weightBytes() const { return weightBytes_; }

  int64_t rows() const { return window_[1].output; }
  int rowAxis() const { return rowAxis_; }
  int64_t rowBytes(const TensorDesc& image) const { return image.strides[rowAxis_] * sizeOf(image.dtype); }
  /// The input rows under these output rows.
  blas::Range sourceRows(blas::Range rows) const;
  /// The most input rows that this many output rows can need.
  int64_t mostSourceRows(int64_t rows) const {
    return std::min(window_[1].input, (rows - 1) * window_[1].stride + window_[1].kernel);
  }

  /// What a band's kernel depends on; bands that agree in it can share one.
  std::array<int64_t, 3> formOf(blas::Range rows) const;
  /// Empty if there is no fast kernel.
  std::optional<Kernel> bindBand(BindContext& chain, blas::Range rows) const;

 private:
  ops::WindowChainArgs::Stage stage_;
  TensorDesc input_;
  TensorDesc output_;
  size_t firstInput_;
  ops::Window window_;
  int rowAxis_;
  bool sliceable_;
  bool winogradApplies_ = false;
  int64_t flops_ = 0;
  int64_t weightBytes_ = 0;
};

}  // namespace sd::cpu
