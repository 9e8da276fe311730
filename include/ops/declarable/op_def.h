#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "array/ndarray.h"

namespace sd::ops {

/// libnd4j's positional arguments. Each op family decodes them in one place, into a struct with named fields.
struct OpArgs {
  SmallVector<int64_t> iArgs;
  SmallVector<double, 2> tArgs;
  SmallVector<bool, 8> bArgs;
  SmallVector<DataType, 8> dArgs;
  std::vector<std::string> sArgs;

  /// Throw if the argument is missing.
  int64_t i(size_t index) const;
  double t(size_t index) const;
  const std::string& s(size_t index) const;

  int64_t i(size_t index, int64_t fallback) const { return index < iArgs.size() ? iArgs[index] : fallback; }
  double t(size_t index, double fallback) const { return index < tArgs.size() ? tArgs[index] : fallback; }
  bool b(size_t index, bool fallback) const { return index < bArgs.size() ? bArgs[index] : fallback; }
  DataType d(size_t index, DataType fallback) const { return index < dArgs.size() ? dArgs[index] : fallback; }

  bool operator==(const OpArgs&) const = default;
};

/// What is known of an input before the op runs.
struct Operand {
  const TensorDesc* desc = nullptr;  ///< null for an optional input that is left out
  const NDArray* value = nullptr;    ///< set for constants, and for inputs in OpDef::shapeInputs
};

struct KernelOptions;
struct OpDef;

/// One use of an op. It borrows everything.
struct OpCall {
  const OpDef& def;
  const OpArgs& args;
  std::span<const Operand> inputs;

  bool has(size_t i) const { return i < inputs.size() && inputs[i].desc != nullptr; }
  /// Throws if the input is left out.
  const TensorDesc& input(size_t i) const;
  /// The contents of an input in OpDef::shapeInputs.
  const NDArray& value(size_t i) const;
  /// The same, flattened; throws unless they are integers.
  SmallVector<int64_t> integers(size_t i) const;
};

using TensorTypes = std::vector<TensorType>;

/// An output that is a window on input 0: its strides, and its first element's offset in elements.
struct View {
  Strides strides;
  int64_t offset = 0;
};

/// The arrays of a reference kernel: dense in c order and aligned. An input that is left out is an empty array.
struct ReferenceArrays {
  std::span<const NDArray> inputs;
  std::span<NDArray> outputs;
};

/// What an op does with elements, which decides the types that it takes and gives besides the arithmetic ones.
enum class ElementUse : uint8_t {
  /// No others.
  Computes,
  /// It copies them, and may add zeros. The engine runs it on narrow types as u8, and on strings as their numbers in a
  /// table. Views, and ops that ignore contents, count as this.
  Moves,
  /// It tests them for equality, so it takes strings, in the same way.
  Compares,
  /// Narrow types too. It checks types itself, and so must its fast kernels.
  Narrow,
  /// Any type, checked by the op. On strings, sequences and none, only `reference` or `compute` runs.
  Any,
};

/// Everything that the engine knows about an op, apart from the helpers' fast kernels.
struct OpDef {
  static constexpr int kVariadic = 1 << 20;

  std::string_view name;
  /// One line for `spindle ops`: inputs, arguments and meaning.
  std::string_view summary;
  /// The first minInputs are required; later ones may be left out.
  int minInputs = 1;
  int maxInputs = 1;
  /// Bit i: infer() reads the contents of input i. Bit 31 stands for all later inputs too.
  uint32_t shapeInputs = 0;
  /// The result depends on the inputs' types and shapes alone, so it is known before a graph runs.
  bool ignoresContents = false;
  /// Helpers are asked even if some inputs are empty, as a cache is on a decoder's first step.
  bool helpersTakeEmptyInputs = false;

  /// Checks the call and gives the outputs' types. Kernels rely on these checks.
  TensorTypes (*infer)(const OpCall&) = nullptr;
  /// The plain kernel, and the oracle for fast ones. Views need none, and nor do ops that only a fusion pass emits.
  void (*reference)(const OpCall&, const ReferenceArrays&) = nullptr;
  /// For ops that only rearrange input 0. It may fail for odd strides, but never for a dense c-order input.
  std::optional<View> (*view)(const OpCall&, const TensorType& output, int outputIndex) = nullptr;
  /// How an output is best laid out when the engine allocates it; c order if null.
  AxisOrder (*outputOrder)(const OpCall&, const TensorType& output) = nullptr;
  /// For ops that add to a caller's output array, as matmul does with beta: the input that its old contents fill when
  /// the caller leaves that input out, or -1.
  int (*accumulatorInput)(const OpArgs&) = nullptr;

  ElementUse elements = ElementUse::Computes;
  /// Each run gives another result, so the op is neither computed ahead nor merged with its twin.
  bool isRandom = false;
  /// Stands in for `infer` and `reference` where the outputs' sizes depend on data. It checks the call and allocates
  /// its results, of which a caller may take only the first few. call.value(i) gives each input, dense in c order and
  /// aligned. A graph runs such an op between two planned stages.
  std::vector<NDArray> (*compute)(const OpCall&, const KernelOptions&) = nullptr;

  ElementUse elementUse() const {
    return elements == ElementUse::Computes && (view != nullptr || ignoresContents) ? ElementUse::Moves : elements;
  }
  bool readsForShape(size_t input) const { return ((shapeInputs >> (input < 31 ? input : 31)) & 1) != 0; }
};

/// For a definition that a function makes.
constexpr OpDef withElementUse(ElementUse use, OpDef def) {
  def.elements = use;
  return def;
}

/// Checks the number of inputs, and that the op can take their element types.
void checkInputs(const OpCall& call);
/// Checks the inputs, runs the op's shape rule, and checks the limits on shapes.
TensorTypes inferOutputs(const OpCall& call);
/// Whether the op may give strings, sequences or none even if its inputs are plain arrays.
bool givesObjects(const OpDef& op, const OpArgs& args);
/// The dense layout that the op prefers for an output.
TensorDesc preferredLayout(const OpCall& call, const TensorType& output);

}  // namespace sd::ops
