#include "ops/copy.h"

#include "ops/declarable/declarable_op.h"

namespace sd::ops {

const OpDef copy::kDef{
    .name = "copy",
    .summary = "x: the same elements in memory of their own",
    .infer = [](const OpCall& call) { return TensorTypes{call.input(0)}; },
    .reference = [](const OpCall&, const ReferenceArrays& arrays) { arrays.outputs[0].assign(arrays.inputs[0]); },
    .elements = ElementUse::Moves,
};

void copyInto(NDArray& target, const NDArray& source, const KernelOptions& options) {
  graph::Context context;
  context.options() = options;
  context.setInputArray(0, &source);
  context.setOutputArray(0, &target);
  copy().execute(&context);
}

}  // namespace sd::ops
