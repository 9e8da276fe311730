#pragma once

#include <functional>
#include <memory>
#include <string>
#include <variant>

#include "array/function_ref.h"
#include "array/memory.h"
#include "ops/declarable/kernel_options.h"
#include "ops/declarable/op_def.h"

namespace sd::ops {

/// Where one run's arrays lie. Each address is that of the array's first element, aligned to the element's size.
struct RunContext {
  std::byte* const* inputs;
  std::byte* const* outputs;
  /// Kernel::scratchBytes bytes on a cache line boundary, with unspecified contents.
  std::byte* scratch;

  template <typename T>
  const T* input(size_t i) const {
    return reinterpret_cast<const T*>(inputs[i]);
  }
  template <typename T>
  T* output(size_t i = 0) const {
    return reinterpret_cast<T*>(outputs[i]);
  }
};

/// An op bound to exact types, shapes and strides. It keeps nothing of the call that it was bound from, chooses and
/// allocates nothing when it runs, and may run on many threads at once.
struct Kernel {
  /// "helper/algorithm", in static storage.
  std::string_view name;
  std::function<void(const RunContext&)> run;
  int64_t scratchBytes = 0;
  /// Bit i: output 0 may be the very memory of input i, if both have the same description.
  uint32_t inPlaceInputs = 0;
  /// Arithmetic by the direct algorithm, a multiply-add counting 2, for the profiler. 0 means one per output element.
  int64_t flops = 0;
  /// The size of any large tables that run() keeps, which counts against the caps of caches.
  int64_t tableBytes = 0;
  /// Bit i: run() never reads input i, because the kernel holds a packed copy. Set by bindKernel().
  uint32_t packedInputs = 0;
  /// Bit i: run() picks a few elements of input i, at any alignment, so that a large table can stay in its file.
  uint32_t tableInputs = 0;
};

/// Why a helper leaves a call to others, in static storage.
struct Declined {
  std::string_view reason;
};
using Binding = std::variant<Kernel, Declined>;

/// Keeps a model's constants in the forms that kernels want, across all of its shapes.
class WeightPacker {
 public:
  /// Writes the packed form. `source` may be misaligned.
  using Fill = FunctionRef<void(const NDArray& source, std::byte* packed)>;

  /// `recipe` must name everything besides `source` that the packed bytes depend on.
  virtual std::shared_ptr<const std::byte> pack(const NDArray& source, std::string_view recipe, int64_t bytes,
                                                Fill fill) = 0;

 protected:
  ~WeightPacker() = default;
};

/// What a helper sees when it binds a call. The call has passed inferOutputs(), and none of its arrays is empty
/// (but see OpDef::helpersTakeEmptyInputs).
class BindContext {
 public:
  BindContext(const OpCall& call, std::span<const TensorDesc> outputs, const KernelOptions& options,
              WeightPacker* packer);

  const OpCall& call() const { return call_; }
  const KernelOptions& options() const { return options_; }
  Isa isa() const { return isa_; }
  int threads() const { return threads_; }

  /// As the kernel will see them, which is after any requirements.
  const TensorDesc& input(size_t i) const;
  const TensorDesc& output(size_t i = 0) const;

  /// Ask for other strides, which must be dense in some axis order. If they differ from the array's own, the engine
  /// copies it through scratch memory on each run.
  void requireInput(size_t i, const Strides& strides);
  void requireOutput(size_t i, const Strides& strides);

  /// Whether input i (below 32) is the same on every run, so that pack() may be used.
  bool isConstant(size_t i) const { return packer_ != nullptr && call_.has(i) && call_.inputs[i].value != nullptr; }
  /// Packs constant input i once per model and recipe. The kernel keeps the result, and must not read that input.
  std::shared_ptr<const std::byte> pack(size_t i, std::string_view recipe, int64_t bytes, WeightPacker::Fill fill);

  /// Wraps `kernel` in the copies that the requirements call for.
  Kernel complete(Kernel kernel) const;

 private:
  struct Staged {
    bool isOutput;
    size_t index;
    TensorDesc desc;
  };
  const Staged* findStaged(bool isOutput, size_t index) const;
  void require(bool isOutput, size_t index, const TensorDesc& actual, const Strides& strides);

  const OpCall& call_;
  std::span<const TensorDesc> outputs_;
  const KernelOptions& options_;
  WeightPacker* packer_;
  Isa isa_;
  int threads_;
  uint32_t packedInputs_ = 0;
  std::vector<std::unique_ptr<Staged>> staged_;
};

/// A way to run ops fast.
class Helper {
 public:
  virtual std::string_view name() const = 0;
  /// What was found on this machine, or why the helper cannot be used.
  virtual std::string describe() const = 0;
  virtual Binding bind(BindContext& context) const = 0;

 protected:
  ~Helper() = default;
};

/// In order of preference. The helpers' layer defines this, so that ops need not know any of them.
std::span<const Helper* const> installedHelpers();

/// Throws if the options name an unknown helper, an instruction set that is not available or a bad thread count.
void checkOptions(const KernelOptions& options);

struct Refusal {
  std::string_view helper;
  std::string_view reason;
};

/// Asks each helper in turn, and then takes the reference kernel; empty if the op has none either. `outputs` are the
/// inferred types with any strides that don't overlap. Without a `packer`, no input counts as constant.
std::optional<Kernel> bindKernel(const OpCall& call, std::span<const TensorDesc> outputs, const KernelOptions& options,
                                 WeightPacker* packer = nullptr, std::vector<Refusal>* refusals = nullptr);

/// Binds the `copy` op between two layouts of one type.
Kernel bindCopy(const TensorDesc& from, const TensorDesc& to, const KernelOptions& options);

}  // namespace sd::ops
