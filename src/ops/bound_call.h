#pragma once

#include <memory>

#include "ops/declarable/declarable_op.h"
#include "ops/declarable/kernel.h"

namespace sd::ops {

/// An eager call bound to its arrays' descriptions. Each thread keeps its recent ones, so that a repeated call skips
/// inference and binding.
class BoundCall {
 public:
  using Inputs = DeclarableOp::Inputs;
  using Outputs = DeclarableOp::Outputs;

  struct Request {
    const OpDef& def;
    const OpArgs& args;
    const KernelOptions& options;
    const Inputs& inputs;
    /// Empty if the op is to choose the outputs' layout.
    const Outputs& outputs;
  };

  /// Null if isUnbound().
  static std::shared_ptr<const BoundCall> find(const Request& request);
  explicit BoundCall(const Request& request);

  std::string_view kernelName() const { return kernel_.name; }
  std::vector<NDArray> allocateOutputs() const;
  /// Goes through copies of the arrays that are misaligned, or that overlap in a way that the kernel cannot bear.
  void run(const Inputs& inputs, const Outputs& outputs) const;

 private:
  struct Array {
    bool present = false;
    TensorDesc desc;
    ByteRange range;
    uintptr_t alignmentMask = 0;

    Array() = default;
    explicit Array(const TensorDesc& desc)
        : present(true), desc(desc), range(desc.byteRange()), alignmentMask(sizeOf(desc.dtype) - 1) {}
  };

  bool matches(const Request& request) const;
  bool isUsable(size_t input, const Inputs& inputs, const Outputs& outputs) const;
  void runThroughCopies(const Inputs& inputs, const Outputs& outputs) const;

  const OpDef* def_;
  OpArgs args_;
  KernelOptions options_;
  bool choseOutputs_;
  std::vector<Array> inputs_;
  std::vector<Array> outputs_;
  /// The bytes of the inputs that decided the outputs' shapes.
  std::string shapeValues_;
  Kernel kernel_;
};

}  // namespace sd::ops
