#include "ops/declarable/packing.h"

#include <cstring>

namespace sd::ops {
namespace {

int64_t checkedPack(int64_t pack, std::string_view what) {
  if (pack != 1 && pack != 4 && pack != 8 && pack != 16) {
    throw badArgument("{} must be 1, 4, 8 or 16, not {}", what, pack);
  }
  return pack;
}

void reference(const OpCall& call, const ReferenceArrays& arrays) {
  const PackingProblem p = PackingProblem::from(call);
  const NDArray x = arrays.inputs[0].cast(p.result.dtype).contiguous();
  std::byte* result = arrays.outputs[0].buffer();
  const int64_t size = sizeOf(p.result.dtype);
  std::memset(result, 0, p.result.bytes());
  for (int64_t i = 0; i < p.length; ++i) {
    for (int64_t pixel = 0; pixel < p.pixels; ++pixel) {
      const auto place = [&](int64_t pack) { return ((i / pack * p.pixels + pixel) * pack + i % pack) * size; };
      std::memcpy(result + place(p.outputPack), x.buffer() + place(p.inputPack), size);
    }
  }
}

}  // namespace

PackingArgs PackingArgs::from(const OpArgs& args) {
  return {checkedPack(args.i(0, 1), "the output pack"), args.i(1, 0) != 0, checkedPack(args.i(2, 1), "the input pack"),
          args.dArgs.empty() ? std::nullopt : std::optional(args.dArgs[0])};
}

OpArgs PackingArgs::encode() const {
  OpArgs args{.iArgs = {outputPack, usePadding, inputPack}};
  if (castTo) args.dArgs.push_back(*castTo);
  return args;
}

PackingProblem PackingProblem::from(const OpCall& call) {
  const PackingArgs args = PackingArgs::from(call.args);
  const TensorDesc& x = call.input(0);
  Shape shape = x.shape;
  if (args.inputPack > 1) {
    if (shape.empty() || shape.back() != args.inputPack) {
      throw badShape("the last axis of {} must hold the {} lanes of the input pack", x, args.inputPack);
    }
    shape.pop_back();
  }
  if (shape.empty() || shape.size() > 4) throw badShape("{} must have 1 to 4 axes besides its lanes", x);
  const DataType type = args.castTo.value_or(x.dtype);
  if (isFloating(type) != isFloating(x.dtype)) {
    throw unsupported("a cast from {} to {} needs a scale; only floats or only integers cast here", x.dtype, type);
  }

  PackingProblem p{args.inputPack, args.inputPack, shape[0] * args.inputPack,
                   elementCount({shape.begin() + 1, shape.end()}), x};
  if (p.length % args.outputPack != 0 && !args.usePadding) return p;
  p.outputPack = args.outputPack;
  shape[0] = ceilDiv(p.length, p.outputPack);
  if (p.outputPack > 1) shape.push_back(p.outputPack);
  p.result = {type, shape};
  return p;
}

const OpDef packing::kDef{
    .name = "packing",
    .summary = "x: the first axis in packs of 1, 4, 8 or 16 lanes. I: outputPack, usePadding, inputPack. D: castTo",
    .infer = [](const OpCall& call) { return TensorTypes{PackingProblem::from(call).result}; },
    .reference = reference,
};

}  // namespace sd::ops
