// Eager calls of composed ops. A rare one is computed term by term, and a large or frequent one runs as a model.
#include <deque>

#include "graph/composed/composer.h"
#include "graph/evaluate.h"
#include "graph/execution.h"
#include "graph/hash.h"
#include "ops/copy.h"
#include "ops/declarable/declarable_op.h"

namespace sd::graph {
namespace {

// From here on, fusing the terms repays a compilation at once.
constexpr int64_t kLargeElements = 1 << 15;
// A compilation costs about as much as so many small calls.
constexpr int kCallsBeforeCompiling = 8;
constexpr RunOptions kUnwatched;
constexpr int kCacheBits = 6;
constexpr int64_t kKeptArenaBytes = 64 << 20;

class Calculator final : public Composer {
 public:
  explicit Calculator(const ops::OpCall& call) : call_(call) {}

  std::vector<NDArray> run(const ops::KernelOptions& options) && {
    options_ = &options;
    std::vector<ValueId> inputs(call_.inputs.size(), kNoValue);
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (call_.has(i)) inputs[i] = add(call_.value(i), false);
    }
    std::vector<NDArray> results;
    for (const ValueId id : expand(call_.def, inputs, call_.args, 0)) results.push_back(values_[id].array);
    values_.clear();
    return results;
  }

  const NDArray* contentsOf(ValueId value) override { return value == kNoValue ? nullptr : &values_[value].array; }
  ValueId emit(NDArray constant) override { return add(std::move(constant), true); }

 private:
  struct Entry {
    NDArray array;
    bool isConstant;
  };

  ValueId add(NDArray array, bool isConstant) {
    values_.push_back({std::move(array), isConstant});
    return static_cast<ValueId>(values_.size() - 1);
  }

  std::vector<ValueId> emitPlain(Node node, size_t outputs) override {
    ops::DeclarableOp::Inputs inputs;
    for (const ValueId id : node.inputs) inputs.push_back(contentsOf(id));
    node.outputs.resize(outputs);
    // Constants go the way that a plan takes, so that results keep their bits once the call is compiled.
    const bool isConstant = node.op->ignoresContents || std::ranges::all_of(node.inputs, [&](ValueId id) {
                              return id == kNoValue || values_[id].isConstant;
                            });
    std::vector<ValueId> ids;
    for (NDArray& result : outputs > 0 && (isConstant || node.op->view != nullptr)
                               ? evaluateNode(node, inputs, *options_)
                               : ops::DeclarableOp(*node.op).evaluate(inputs, node.args, *options_)) {
      ids.push_back(add(std::move(result), isConstant));
    }
    if (ids.size() < outputs) throw badArgument("gives {} outputs, not {}", ids.size(), outputs);
    return ids;
  }

  const ops::OpCall& call_;
  const ops::KernelOptions* options_ = nullptr;
  std::deque<Entry> values_;
};

bool isLarge(const ops::OpCall& call) {
  return std::ranges::any_of(call.inputs, [](const ops::Operand& input) {
    return input.desc != nullptr && input.desc->length() >= kLargeElements;
  });
}

// Null for a call that cannot be compiled.
std::unique_ptr<CompiledModel> compile(const ops::OpCall& call, const ops::KernelOptions& options) {
  Graph graph;
  std::vector<ValueId> inputs(call.inputs.size(), kNoValue);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!call.has(i)) continue;
    const TensorDesc& input = call.input(i);
    if (isObject(input.dtype)) return nullptr;
    inputs[i] = graph.addInput({}, {input.dtype, std::vector<Dim>(input.shape.begin(), input.shape.end())});
  }
  if (!addAsOutputs(graph, call.def, inputs, call.args)) return nullptr;
  const std::vector<ValueId> outputs = graph.outputs();
  return std::make_unique<CompiledModel>(
      std::move(graph), outputs, ModelOptions{.kernels = options, .optimize = isLarge(call)}, ResultLayout::AsComputed);
}

// One thread's recent calls. Their models share one arena.
class RecentCalls {
 public:
  // Empty if the call is not compiled.
  std::vector<NDArray> run(const ops::OpCall& call, const ops::KernelOptions& options) {
    Entry& entry = entryFor(call, options);
    if (--entry.callsUntilCompiling == 0) entry.model = compile(call, options);
    if (!entry.model) return {};
    if (std::exchange(latest_, entry.model.get()) != entry.model.get()) forgetPlans();
    SmallVector<const NDArray*> arrays;
    for (const ops::Operand& input : call.inputs) {
      if (input.value != nullptr) arrays.push_back(input.value);
    }
    std::vector<NDArray> results = Execution(*entry.model, state_, kUnwatched, nullptr).run(arrays);
    if (state_.arenaBytes + state_.buffers.bytes() > kKeptArenaBytes) state_ = {};
    return results;
  }

 private:
  struct Entry {
    const ops::OpDef* op = nullptr;
    ops::OpArgs args;
    ops::KernelOptions options;
    std::vector<std::optional<TensorType>> inputs;
    int64_t callsUntilCompiling = 0;
    std::unique_ptr<CompiledModel> model;
  };

  Entry& entryFor(const ops::OpCall& call, const ops::KernelOptions& options) {
    uint64_t hash = reinterpret_cast<uintptr_t>(&call.def);
    for (const ops::Operand& input : call.inputs) hash = mixHash(hash, input.desc != nullptr ? input.desc->bytes() : 0);
    for (const int64_t argument : call.args.iArgs) hash = mixHash(hash, argument);
    for (const double argument : call.args.tArgs) hash = mixHash(hash, std::bit_cast<uint64_t>(argument));
    std::unique_ptr<Entry>& entry = entries_[(hash * 0x9e3779b97f4a7c15) >> (64 - kCacheBits)];
    const auto same = [](const std::optional<TensorType>& type, const ops::Operand& input) {
      return input.desc == nullptr ? !type : type == static_cast<const TensorType&>(*input.desc);
    };
    if (entry && entry->op == &call.def && entry->args == call.args && entry->options == options &&
        std::ranges::equal(entry->inputs, call.inputs, same)) {
      return *entry;
    }
    if (entry && entry->model && entry->model.get() == latest_) {
      latest_ = nullptr;
      forgetPlans();
    }
    entry =
        std::make_unique<Entry>(Entry{&call.def, call.args, options, {}, isLarge(call) ? 1 : kCallsBeforeCompiling});
    for (const ops::Operand& input : call.inputs) {
      entry->inputs.push_back(input.desc != nullptr ? std::optional<TensorType>(*input.desc) : std::nullopt);
    }
    return *entry;
  }

  void forgetPlans() {
    for (RunState::Slot& slot : state_.slots) slot.plan.reset();
  }

  std::array<std::unique_ptr<Entry>, size_t{1} << kCacheBits> entries_;
  const CompiledModel* latest_ = nullptr;
  RunState state_;
};

}  // namespace

std::vector<NDArray> computeComposed(const ops::OpCall& call, const ops::KernelOptions& options) {
  thread_local RecentCalls recent;
  std::vector<NDArray> results;
  try {
    results = recent.run(call, options);
  } catch (const Error& error) {
    // Its other errors speak of nodes that the caller never made. The calculator will give its own.
    if (error.kind() == ErrorKind::OutOfMemory) throw;
  }
  if (results.empty()) results = Calculator(call).run(options);
  // A result may be a view of an input or of another result, or repeat its elements.
  for (NDArray& result : results) {
    if (isObject(result.dataType())) continue;
    const ByteRange range = result.desc().byteRange();
    if (result.isSoleOwner() && range.begin == 0 && range.end == result.desc().bytes()) continue;
    NDArray copy = NDArray::allocate(result.desc(), result.desc().memoryOrder());
    ops::copyInto(copy, result, options);
    result = std::move(copy);
  }
  return results;
}

}  // namespace sd::graph
