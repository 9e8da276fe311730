#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "execution/cancellation.h"
#include "graph/graph.h"
#include "graph/plan_summary.h"
#include "helpers/device_array.h"
#include "ops/declarable/kernel_options.h"

namespace sd::graph {

struct ModelOptions {
  ops::KernelOptions kernels;
  /// Any values of the graph, by name. Empty means the graph's own outputs.
  std::vector<std::string> outputs;
  /// Off, nodes run as they were written, which is how rewrites are checked.
  bool optimize = true;
  /// Ops that the device lacks run on the CPU.
  Device device = Device::Cpu;
};

using NamedArrays = std::map<std::string, NDArray>;
using NamedDeviceArrays = std::map<std::string, DeviceArray>;

struct ModelInput {
  std::string name;
  InputType type;
  bool hasDefault = false;  ///< or no output needs it: either way, a run may leave it out
};

struct ModelOutput {
  std::string name;
  /// Inferred if every input has a fixed shape, and else as the graph declares it, if it does.
  std::optional<ValueType> type;
};

struct RunOptions {
  /// Both are checked between steps. A run that they stop throws an error of kind Cancelled, and the model stays
  /// usable.
  const CancellationToken* cancellation = nullptr;
  std::optional<std::chrono::steady_clock::time_point> deadline;
  /// Empty, or for each of Model::outputs() either null or an array of the result's type and shape, which is filled
  /// and returned. Kernels write straight into one that is dense in c order and overlaps no other array of the run.
  std::span<NDArray* const> outputs;
};

/// A constant in the form that a kernel reads. The key covers the instruction set and the kernels' version.
struct PackedWeight {
  std::string key;
  std::shared_ptr<const std::byte> data;
  int64_t bytes = 0;
};

struct MemoryUse {
  /// Packed weights and aligned copies of constants.
  int64_t weightBytes = 0;
  /// Arenas, and memory for results and for values between stages, that wait for the next runs.
  int64_t spareArenaBytes = 0;
  int64_t cachedPlans = 0;
  /// Since the model was loaded. It stays level while runs meet only shapes that are cached.
  int64_t plansMade = 0;
};

struct Profile;

/// A compiled graph. Copies share it, and any number of threads may run it at once.
class Model {
 public:
  /// Rewrites the graph, and plans it too if every input has a fixed shape.
  explicit Model(Graph graph, const ModelOptions& options = {});

  const std::vector<ModelInput>& inputs() const;
  const std::vector<ModelOutput>& outputs() const;
  const std::vector<std::string>& outputNames() const;
  /// As the options asked, or BF16 for a graph whose products all are. F32 instead on a CPU without bf16 instructions.
  Precision precision() const;

  /// Inputs may have any strides. The results are new c-order arrays.
  NamedArrays run(const NamedArrays& inputs) const;
  /// The same by position, without looking up names. A null input takes its default, or is none if it is optional.
  std::vector<NDArray> run(std::span<const NDArray* const> inputs) const;
  NamedArrays run(const NamedArrays& inputs, const RunOptions& options) const;
  std::vector<NDArray> run(std::span<const NDArray* const> inputs, const RunOptions& options) const;

  /// For a model on Device::Vulkan: the inputs and the results stay on the device. A model of several stages, or one
  /// that needs an input on the CPU, still takes them through the host. RunOptions::outputs must be empty.
  NamedDeviceArrays runOnDevice(const NamedDeviceArrays& inputs, const RunOptions& options = {}) const;

  /// Infers the outputs' types for inputs like these, and plans that shape ahead of its first run.
  /// A model of several stages has to be run for that, and for describe().
  ops::TensorTypes prepare(const NamedArrays& inputs) const;

  /// The steps that a run on inputs like these takes.
  PlanSummary describe(const NamedArrays& inputs) const;

  /// What has been packed so far, for storing beside the graph.
  std::vector<PackedWeight> packedWeights() const;

  MemoryUse memoryUse() const;
  /// Frees the arenas that no run is using.
  void releaseSpareMemory() const;

 private:
  friend Profile profile(const Model& model, const NamedArrays& inputs, int runs);

  class Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace sd::graph
