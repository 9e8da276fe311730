#include "ops/declarable/assertion.h"

#include <algorithm>

#include "array/ndarray_factory.h"

namespace sd::ops {
namespace {

std::vector<NDArray> check(const OpCall& call, const KernelOptions& /*options*/) {
  constexpr int64_t kShownElements = 8;
  if (std::ranges::count(call.value(0).cast(DataType::BOOL).toVector<uint8_t>(), 0) == 0) {
    return {NDArrayFactory::scalar(true)};
  }
  std::string message;
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    const NDArray flat = call.value(i).reshape({call.input(i).length()});
    for (const std::string& text : flat.slice(0, 0, std::min(flat.lengthOf(), kShownElements)).toStrings()) {
      message.append(message.empty() ? "" : " ").append(text);
    }
  }
  throw badArgument("{}", message.empty() ? "the condition does not hold" : message);
}

}  // namespace

const OpDef Assert::kDef{
    .name = "Assert",
    .summary = "condition, messages: true, or else an error with the messages",
    .maxInputs = OpDef::kVariadic,
    .elements = ElementUse::Compares,
    .compute = check,
};

}  // namespace sd::ops
