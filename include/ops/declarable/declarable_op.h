#pragma once

#include <vector>

#include "ops/declarable/context.h"

namespace sd::ops {

/// Runs an op eagerly, on arrays of any order and stride. Outputs may overlap inputs. Failures throw sd::Error.
class DeclarableOp {
 public:
  /// A null input is an optional one that is left out.
  using Inputs = SmallVector<const NDArray*>;
  using Outputs = SmallVector<NDArray*>;

  explicit DeclarableOp(const OpDef& def) : def_(&def) {}

  const OpDef& def() const { return *def_; }

  void execute(graph::Context* context) const;
  /// Writes into the caller's arrays, which must have the results' types and shapes.
  void execute(const Inputs& inputs, const Outputs& outputs, const OpArgs& args = {}) const;
  /// Allocates the results, in the layout that suits the op.
  std::vector<NDArray> evaluate(const Inputs& inputs, const OpArgs& args = {}, const KernelOptions& options = {}) const;

 private:
  const OpDef* def_;
};

/// Throws unless a result of this type can be written into the caller's array, which is output `index`.
void checkOutput(const NDArray* output, const TensorType& type, size_t index);

/// Declares op NAME in its family's header. One source file defines NAME::kDef, and op_list.h names it.
#define SD_DECLARE_OP(NAME)        \
  struct NAME : DeclarableOp {     \
    static const OpDef kDef;       \
    NAME() : DeclarableOp(kDef) {} \
  }

/// x: the same elements in memory of their own. The engine changes layouts with it.
SD_DECLARE_OP(copy);

}  // namespace sd::ops
