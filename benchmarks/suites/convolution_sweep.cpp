// Every shape of conv_shapes.csv, by algorithm and by microkernel tile, with weights that are not in cache.
#include <malloc.h>

#include <algorithm>

#include "benchmarks/libraries/cases.h"
#include "blas/gemm_kernel.h"
#include "harness.h"
#include "ops/declarable/convolution.h"
#include "ops/declarable/kernel.h"

namespace sd::bench {
namespace {

using ops::ConvAlgorithm;

// Gives each kernel weights of its own.
struct PrivatePacker final : ops::WeightPacker {
  std::shared_ptr<const std::byte> pack(const NDArray& source, std::string_view /*recipe*/, int64_t bytes,
                                        Fill fill) override {
    const std::shared_ptr<std::byte> packed = allocateBytes(bytes);
    fill(source, packed.get());
    packedBytes += bytes;
    return packed;
  }

  int64_t packedBytes = 0;
};

int64_t heapBytes() { return static_cast<uint32_t>(mallinfo().uordblks); }

ops::OpArgs argumentsOf(const Convolution& c, ConvAlgorithm algorithm) {
  ops::ConvArgs args{.channelsLast = true, .weightFormat = ops::WeightFormat::ChannelsLast, .algorithm = algorithm};
  args.window[1] = {c.kernelHeight, c.stride, c.dilation, c.padHeight / 2, c.padHeight - c.padHeight / 2};
  args.window[2] = {c.kernelWidth, c.stride, c.dilation, c.padWidth / 2, c.padWidth - c.padWidth / 2};
  return args.encode(ops::conv2d::kDef);
}

Work prepare(const Case& item, ConvAlgorithm algorithm, Isa isa) {
  const std::vector<NDArray> inputs = inputsOf(item);
  const NDArray output = outputOf(item);
  const ops::Operand operands[] = {
      {&inputs[0].desc()}, {&inputs[1].desc(), &inputs[1]}, {&inputs[2].desc(), &inputs[2]}};
  const ops::OpArgs args = argumentsOf(std::get<Convolution>(item.work), algorithm);

  // A kernel's offset tables pass through the cache with its weights, and can be far larger, so both count.
  PrivatePacker packer;
  std::vector<ops::Kernel> kernels;
  const auto addKernel = [&] {
    kernels.push_back(ops::bindKernel({ops::conv2d::kDef, args, operands}, {&output.desc(), 1},
                                      {.isa = isa, .helper = "cpu"}, &packer)
                          .value_or(ops::Kernel{}));
  };
  const int64_t heapBefore = heapBytes();
  addKernel();
  const int64_t bytesEach = std::max({packer.packedBytes, heapBytes() - heapBefore, kCacheLineBytes});
  const int64_t copies = 2 + 2 * largestCacheBytes() / bytesEach;
  while (std::ssize(kernels) < copies) addKernel();

  Work work{.label = std::string(kernels[0].name), .flops = item.flops, .counters = {{"buffers", copies}}};
  const std::shared_ptr<std::byte> scratch = allocatePages(kernels[0].scratchBytes + 1);
  work.run = [inputs, output, scratch, kernels = std::move(kernels), next = size_t{0}]() mutable {
    std::byte* const arrays[] = {inputs[0].buffer(), inputs[1].buffer(), inputs[2].buffer(), output.buffer()};
    const FlushDenormals flush;
    kernels[next++ % kernels.size()].run({arrays, arrays + 3, scratch.get()});
  };
  work.run();
  return work;
}

// An instruction set with no f32 kernel of its own uses that of the one before it.
std::vector<Isa> isasWithOwnTile() {
  std::vector<Isa> isas(availableIsas().begin(), availableIsas().end());
  const auto repeats = std::ranges::unique(isas, {}, [](Isa isa) { return blas::gemmKernel<float>(isa).multiply; });
  isas.erase(repeats.begin(), repeats.end());
  return isas;
}

}  // namespace

void addConvolutionSweep() {
  using enum ConvAlgorithm;
  const std::vector<Isa> isas = isasWithOwnTile();
  for (const Case& item : casesOf("conv")) {
    const auto& c = std::get<Convolution>(item.work);
    const bool suitsWinograd = c.kernelHeight == 3 && c.kernelWidth == 3 && c.stride == 1 && c.dilation == 1;
    std::string shape = formatText("{} p{}x{}", item.name, c.padHeight, c.padWidth);
    std::ranges::replace(shape, ' ', '/');
    for (const auto& [name, algorithm] :
         {std::pair{"auto", Auto}, {"im2col", Im2col}, {"indirect", Indirect}, {"winograd", Winograd}}) {
      if (algorithm == Winograd && !suitsWinograd) continue;
      for (const Isa isa : isas) {
        const blas::GemmKernel<float>& gemm = blas::gemmKernel<float>(isa);
        addWork(formatText("{}/{}/{}_{}x{}", shape, name, isa, gemm.tileRows, gemm.tileVectors * gemm.lanes),
                [=] { return prepare(item, algorithm, isa); });
      }
    }
  }
}

}  // namespace sd::bench
