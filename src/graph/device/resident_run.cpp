#include "execution/thread_pool.h"
#include "graph/device/run.h"
#include "graph/model_impl.h"

namespace sd::graph {
namespace {

// Null if the host must see an input.
std::shared_ptr<const Plan> planWithoutContents(CompiledModel& model, const NamedDeviceArrays& inputs) {
  static constexpr int64_t kNeverRead = 0;
  if (model.stages.only == nullptr) return nullptr;
  NamedArrays placeholders;
  for (const auto& [name, array] : inputs) {
    placeholders.emplace(name, NDArray::borrow(&kNeverRead, TensorDesc::dense(array.type())));
  }
  const SmallVector<const NDArray*> arrays = model.byPosition(placeholders);
  const Program& program = *model.stages.only->program;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i] != nullptr && program.decidesShapes(program.inputs()[i])) return nullptr;
  }
  std::shared_ptr<const Plan> plan = model.planFor(program, arrays);
  return plan->device->readsInputsOnCpu ? nullptr : plan;
}

std::vector<DeviceArray> runResident(CompiledModel& model, const Plan& plan, const NamedDeviceArrays& inputs,
                                     const RunOptions& options) {
  SmallVector<const DeviceArray*> arrays;
  for (const ModelInput& input : model.inputs) {
    const auto found = inputs.find(input.name);
    arrays.push_back(found != inputs.end() ? &found->second : nullptr);
  }
  std::vector<DeviceArray> results;
  results.reserve(plan.results.size());
  for (const Plan::Result& result : plan.results) results.emplace_back(result.desc);
  const FlushDenormals flush;
  const RunStatePool::Lease state = model.states.borrow();
  DeviceRun(plan, state->device, options).fromDevice(arrays, results);
  return results;
}

}  // namespace

NamedDeviceArrays Model::runOnDevice(const NamedDeviceArrays& inputs, const RunOptions& options) const {
  if (!impl_->deviceWeights) throw badArgument("the model was loaded for the CPU, so it takes no device arrays");
  if (!options.outputs.empty()) throw badArgument("a run on device arrays cannot fill arrays on the host");
  return reportingOutOfMemory([&] {
    NamedDeviceArrays named;
    if (const std::shared_ptr<const Plan> plan = planWithoutContents(*impl_, inputs)) {
      const std::vector<DeviceArray> results = runResident(*impl_, *plan, inputs, options);
      for (size_t i = 0; i < results.size(); ++i) named.emplace(impl_->outputNames[i], results[i]);
      return named;
    }
    NamedArrays onHost;
    for (const auto& [name, array] : inputs) onHost.emplace(name, array.download());
    for (const auto& [name, array] : run(onHost, options)) named.emplace(name, DeviceArray::upload(array));
    return named;
  });
}

}  // namespace sd::graph
