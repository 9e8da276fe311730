#include "ops/declarable/convolution.h"
#include "ops/declarable/kernel.h"
#include "ops/declarable/matmul.h"
#include "routes.h"

namespace sd::bench {
namespace {

Route eagerProduct(Workload& load) {
  const auto context = std::make_shared<graph::Context>();
  context->setInputArray(0, &load.inputs[0]);
  context->setInputArray(1, &load.inputs[1]);
  context->setOutputArray(0, &load.output);
  context->options().threads = load.threads;
  const auto run = [context] { ops::matmul().execute(context.get()); };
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

// Bound as a graph binds it, with constant weights.
Route packedConvolution(Workload& load) {
  const auto& c = std::get<Convolution>(load.item.work);
  ops::ConvArgs conv{.channelsLast = true, .weightFormat = ops::WeightFormat::ChannelsLast};
  conv.window[1] = {c.kernelHeight, c.stride, c.dilation, c.padHeight / 2, c.padHeight - c.padHeight / 2};
  conv.window[2] = {c.kernelWidth, c.stride, c.dilation, c.padWidth / 2, c.padWidth - c.padWidth / 2};
  const ops::OpArgs args = conv.encode(ops::conv2d::kDef);
  const std::vector<NDArray>& in = load.inputs;
  const ops::Operand operands[] = {{&in[0].desc()}, {&in[1].desc(), &in[1]}, {&in[2].desc(), &in[2]}};
  const ops::OpCall call{ops::conv2d::kDef, args, operands};
  if (ops::inferOutputs(call)[0].shape != load.output.shape()) throw badShape("{}: wrong output", load.item.name);
  Packer packer;
  const ops::Kernel kernel =
      ops::bindKernel(call, {&load.output.desc(), 1}, {.threads = load.threads}, &packer).value_or(ops::Kernel{});
  const std::array arrays{in[0].buffer(), in[1].buffer(), in[2].buffer(), load.output.buffer()};
  return {std::string(kernel.name), [kernel, arrays, scratch = allocatePages(kernel.scratchBytes + 1)] {
            const FlushDenormals flush;
            kernel.run({arrays.data(), &arrays[3], scratch.get()});
          }};
}

}  // namespace

std::vector<Route> spindleRoutes(Workload& load) {
  return {std::holds_alternative<Product>(load.item.work) ? eagerProduct(load) : packedConvolution(load)};
}

}  // namespace sd::bench
