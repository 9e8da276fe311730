#include "ops/declarable/convolution.h"
#include "ops/declarable/kernel.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/quantized.h"
#include "routes.h"

namespace sd::bench {
namespace {

Route eagerProduct(Workload& load, const ops::OpDef& op, const ops::OpArgs& args = {}) {
  const auto context = std::make_shared<graph::Context>();
  context->setInputArray(0, &load.inputs[0]);
  context->setInputArray(1, &load.inputs[1]);
  context->setOutputArray(0, &load.output);
  context->options().threads = load.threads;
  context->setArguments(args);
  const auto run = [context, op = ops::DeclarableOp(op)] { op.execute(context.get()); };
  run();
  return {std::string(context->kernelName()), run};
}

class Packer final : public ops::WeightPacker {
 public:
  std::shared_ptr<const std::byte> pack(const NDArray& source, std::string_view /*recipe*/, int64_t bytes,
                                        Fill fill) override {
    const std::shared_ptr<std::byte> packed = allocatePages(bytes);
    fill(source, packed.get());
    return packed;
  }
};

// Bound as a graph binds it, with every input but the first constant.
Route withConstants(Workload& load, const ops::OpDef& op, const ops::OpArgs& args) {
  std::vector<ops::Operand> operands;
  std::vector<std::byte*> arrays;
  for (const NDArray& input : load.inputs) {
    operands.push_back({&input.desc(), operands.empty() ? nullptr : &input});
    arrays.push_back(input.buffer());
  }
  arrays.push_back(load.output.buffer());
  const ops::OpCall call{op, args, operands};
  if (ops::inferOutputs(call)[0].shape != load.output.shape()) throw badShape("{}: wrong output", load.item.name);
  Packer packer;
  const ops::Kernel kernel =
      ops::bindKernel(call, {&load.output.desc(), 1}, {.threads = load.threads}, &packer).value_or(ops::Kernel{});
  return {std::string(kernel.name), [kernel, arrays, scratch = allocatePages(kernel.scratchBytes + 1)] {
            const FlushDenormals flush;
            kernel.run({arrays.data(), &arrays.back(), scratch.get()});
          }};
}

Route packedConvolution(Workload& load) {
  const auto& c = std::get<Convolution>(load.item.work);
  ops::ConvArgs conv{.channelsLast = true, .weightFormat = ops::WeightFormat::ChannelsLast};
  conv.window[1] = {c.kernelHeight, c.stride, c.dilation, c.padHeight / 2, c.padHeight - c.padHeight / 2};
  conv.window[2] = {c.kernelWidth, c.stride, c.dilation, c.padWidth / 2, c.padWidth - c.padWidth / 2};
  return withConstants(load, ops::conv2d::kDef, conv.encode(ops::conv2d::kDef));
}

}  // namespace

std::vector<Route> spindleRoutes(Workload& load) {
  if (const auto* p = std::get_if<QuantizedProduct>(&load.item.work)) {
    const ops::OpArgs args = ops::QuantizedGemmArgs{QuantizedProduct::kOffset, QuantizedProduct::kOffset}.encode();
    return {(p->constant ? withConstants : eagerProduct)(load, ops::quantized_gemm::kDef, args)};
  }
  return {std::holds_alternative<Product>(load.item.work) ? eagerProduct(load, ops::matmul::kDef)
                                                          : packedConvolution(load)};
}

}  // namespace sd::bench
