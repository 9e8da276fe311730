#include "ops/declarable/declarable_op.h"

#include "ops/unbound_call.h"

namespace sd::ops {
namespace {

// Returns the kernel's name. Fills `results` if the request brings no outputs.
std::string_view runRequest(const BoundCall::Request& request, std::vector<NDArray>* results) {
  const OpDef& def = request.def;
  if (def.accumulatorInput != nullptr && !request.outputs.empty() && request.outputs[0] != nullptr) {
    const int index = def.accumulatorInput(request.args);
    const auto slot = static_cast<size_t>(index);
    if (index >= 0 && (slot >= request.inputs.size() || request.inputs[slot] == nullptr)) {
      DeclarableOp::Inputs inputs = request.inputs;
      inputs.resize(std::max(inputs.size(), slot + 1));
      inputs[slot] = request.outputs[0];
      return runRequest({def, request.args, request.options, inputs, request.outputs}, results);
    }
  }
  try {
    if (results == nullptr && request.outputs.empty()) {
      throw badArgument("execute() needs output arrays; evaluate() allocates them");
    }
    const std::shared_ptr<const BoundCall> call = BoundCall::find(request);
    if (!call) [[unlikely]] {
      std::vector<NDArray> computed = runUnbound(request);
      if (request.outputs.empty()) *results = std::move(computed);
      return "direct";
    }
    if (!request.outputs.empty()) {
      call->run(request.inputs, request.outputs);
      return call->kernelName();
    }
    std::vector<NDArray> allocated = call->allocateOutputs();
    DeclarableOp::Outputs outputs;
    for (NDArray& result : allocated) outputs.push_back(&result);
    call->run(request.inputs, outputs);
    *results = std::move(allocated);
    return call->kernelName();
  } catch (const Error& error) {
    throw error.within(def.name);
  }
}

}  // namespace

void DeclarableOp::execute(graph::Context* context) const {
  if (context == nullptr) throw badArgument("{}: the context is null", def_->name);
  context->kernelName_ =
      runRequest({*def_, context->args_, context->options_, context->inputs_, context->outputs_}, &context->results_);
}

void DeclarableOp::execute(const Inputs& inputs, const Outputs& outputs, const OpArgs& args) const {
  static const KernelOptions kDefaults;
  runRequest({*def_, args, kDefaults, inputs, outputs}, nullptr);
}

std::vector<NDArray> DeclarableOp::evaluate(const Inputs& inputs, const OpArgs& args,
                                            const KernelOptions& options) const {
  std::vector<NDArray> results;
  runRequest({*def_, args, options, inputs, {}}, &results);
  return results;
}

}  // namespace sd::ops
