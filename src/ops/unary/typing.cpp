#include "ops/declarable/typing.h"

#include "array/ndarray_factory.h"
#include "ops/common/rules.h"
#include "ops/declarable/unary.h"

namespace sd::ops {

const OpDef zero_of_type::kDef{
    .name = "zero_of_type",
    .summary = "x: a scalar zero of its type. B: f32 for halves",
    .ignoresContents = true,
    .infer =
        [](const OpCall& call) {
          const DataType type = call.input(0).dtype;
          const bool widens = call.args.b(0, false) && (type == DataType::HALF || type == DataType::BFLOAT16);
          return TensorTypes{{widens ? DataType::FLOAT32 : type, {}}};
        },
    .reference =
        [](const OpCall&, const ReferenceArrays& arrays) {
          arrays.outputs[0].assign(NDArrayFactory::create('c', {}, arrays.outputs[0].dataType()));
        },
};

const OpDef cast_like::kDef{
    .name = "cast_like",
    .summary = "x, like: x converted to the type of like. Arguments as for cast",
    .minInputs = 2,
    .maxInputs = 2,
    .infer = [](const OpCall& call) { return TensorTypes{{call.input(1).dtype, call.input(0).shape}}; },
    .reference =
        [](const OpCall& call, const ReferenceArrays& arrays) {
          OpArgs args = call.args;
          args.iArgs.resize(std::max<size_t>(args.iArgs.size(), 1));
          args.iArgs[0] = static_cast<int64_t>(call.input(1).dtype);
          cast::kDef.reference({cast::kDef, args, call.inputs.first(1)}, {arrays.inputs.first(1), arrays.outputs});
        },
    .outputOrder = orderOfFirstInput,
    .elements = ElementUse::Any,
};

}  // namespace sd::ops
