#include "ops/unbound_call.h"

#include <unordered_map>

#include "array/ndarray_factory.h"
#include "execution/thread_pool.h"
#include "ops/composed.h"
#include "ops/copy.h"
#include "ops/declarable/unary.h"
#include "ops/declarable/views.h"

namespace sd::ops {
namespace {

// Numbers strings, equal ones alike. The empty one is 0, so that an op that adds zeros adds empty strings.
class StringTable {
 public:
  NDArray encode(const NDArray& dense) {
    const NDArray numbers = NDArray::allocate({DataType::INT64, dense.shape()});
    const auto* strings = reinterpret_cast<const std::string*>(dense.buffer());
    for (int64_t i = 0; i < dense.lengthOf(); ++i) {
      const auto [entry, isNew] = numbers_.try_emplace(strings[i], std::ssize(strings_));
      if (isNew) strings_.emplace_back(strings[i]);
      numbers.bufferAsT<int64_t>()[i] = entry->second;
    }
    return numbers;
  }

  NDArray decode(const NDArray& numbers) const {
    std::vector<std::string> strings;
    for (const int64_t number : numbers.toVector<int64_t>()) {
      if (number < 0 || number >= std::ssize(strings_)) throw badType("a number cannot be put among strings");
      strings.emplace_back(strings_[number]);
    }
    return NDArrayFactory::strings(numbers.shape(), std::move(strings));
  }

 private:
  std::vector<std::string_view> strings_{""};
  std::unordered_map<std::string_view, int64_t> numbers_{{"", 0}};
};

std::vector<NDArray> runOnNumbers(const OpCall& call, const TensorTypes& types, const KernelOptions& options) {
  StringTable table;
  std::vector<NDArray> numbers(call.inputs.size());
  DeclarableOp::Inputs inputs(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) {
    if (!call.has(i)) continue;
    inputs[i] = call.input(i).dtype == DataType::UTF8 ? &(numbers[i] = table.encode(call.value(i))) : &call.value(i);
  }
  std::vector<NDArray> results = DeclarableOp(call.def).evaluate(inputs, call.args, options);
  for (size_t i = 0; i < results.size(); ++i) {
    if (types[i].dtype == DataType::UTF8) results[i] = table.decode(results[i]);
  }
  return results;
}

std::vector<NDArray> compute(const OpCall& call, std::span<const NDArray> inputs, const KernelOptions& options) {
  if (call.def.compute != nullptr) {
    checkInputs(call);
    return call.def.compute(call, options);
  }
  const TensorTypes types = inferOutputs(call);
  if (&call.def == &identity::kDef) return {inputs[0].dup()};
  if (call.def.elements != ElementUse::Any) return runOnNumbers(call, types, options);
  std::vector<NDArray> results;
  for (const TensorType& type : types) results.push_back(NDArray::allocate(type));
  call.def.reference(call, {inputs, results});
  return results;
}

}  // namespace

bool givesObjects(const OpDef& op, const OpArgs& args) {
  if (&op == &cast::kDef) return args.i(0, 0) == static_cast<int64_t>(DataType::UTF8);
  return op.elements == ElementUse::Any && op.compute != nullptr;
}

bool isUnbound(const BoundCall::Request& request) {
  if (request.def.compute != nullptr || compositionFor(request.def, request.args, request.inputs.size()) != nullptr) {
    return true;
  }
  for (const NDArray* input : request.inputs) {
    if (input != nullptr && isObject(input->dataType())) return true;
  }
  return request.def.elements == ElementUse::Any && givesObjects(request.def, request.args);
}

std::vector<NDArray> runUnbound(const BoundCall::Request& request) {
  const FlushDenormals flush;
  const OpDef* composed = compositionFor(request.def, request.args, request.inputs.size());
  std::vector<NDArray> inputs(composed == nullptr ? request.inputs.size() : 0);
  SmallVector<Operand> operands(request.inputs.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    const NDArray* input = request.inputs[i];
    if (input == nullptr) continue;
    // A composed op's terms take any strides.
    if (composed == nullptr || !input->isAligned() || isObject(input->dataType())) {
      inputs.resize(operands.size());
      input = &(inputs[i] = input->contiguous());
    }
    operands[i] = {&input->desc(), input};
  }
  std::vector<NDArray> results = composed != nullptr
                                     ? composed->compute({*composed, request.args, operands}, request.options)
                                     : compute({request.def, request.args, operands}, inputs, request.options);
  if (request.outputs.size() > results.size()) {
    throw badArgument("gives {} outputs, not {}", results.size(), request.outputs.size());
  }
  for (size_t i = 0; i < request.outputs.size(); ++i) checkOutput(request.outputs[i], results[i].desc(), i);
  for (size_t i = 0; i < request.outputs.size(); ++i) {
    if (isObject(results[i].dataType())) {
      request.outputs[i]->assign(results[i]);
    } else {
      copyInto(*request.outputs[i], results[i], request.options);
    }
  }
  return results;
}

}  // namespace sd::ops
