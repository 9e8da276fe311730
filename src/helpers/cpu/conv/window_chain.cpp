// Runs a chain of convolutions and pools a few rows at a time, so that the images between them never leave L2. Binding
// works out each thread's list of steps; a step is an ordinary kernel on a band of rows.
#include <cstring>
#include <map>

#include "execution/thread_pool.h"
#include "helpers/cpu/conv/window_stage.h"
#include "ops/declarable/convolution.h"

namespace sd::cpu {
namespace {

using blas::Range;
using ops::ConvArgs;

class BandedChain {
 public:
  BandedChain(const BindContext& context, std::vector<WindowStage> stages)
      : stages_(std::move(stages)), images_(context.output().shape[0]), threads_(context.threads()) {
    const WindowStage& last = stages_.back();
    const size_t residual = last.firstInput() + ConvArgs::kResidual - 1;
    if (context.call().has(residual)) {
      residual_ = {residual, imageBytes(context.input(residual)), last.rowBytes(context.input(residual))};
    }
  }

  // Returns false if a stage has no fast kernel.
  bool plan(BindContext& context) {
    const int64_t rows = stages_.back().rows();
    int64_t chunk = 1;
    while (chunk < rows && layOutBuffers(chunk + 1) <= cacheSizes().l2 / 2) ++chunk;
    buffersBytes_ = layOutBuffers(chunk);
    // Rows at a band's edge are computed on both sides of it, so there are as few bands as keep all threads busy.
    const blas::Partition bands(rows, images_ % threads_ == 0 || images_ >= 8 * threads_ ? 1 : threads_);
    for (int64_t band = 0; band < bands.count(); ++band) {
      const blas::Partition chunks = blas::Partition::atMost(bands[band].size(), chunk);
      std::vector<Range> held(stages_.size());
      bands_.emplace_back();
      for (int64_t i = 0; i < chunks.count(); ++i) {
        const int64_t first = bands[band].begin;
        if (!addSteps(context, stages_.size() - 1, {first + chunks[i].begin, first + chunks[i].end}, held))
          return false;
      }
    }
    return true;
  }

  int64_t scratchBytes() const { return threads_ * slotBytes(); }
  int64_t tableBytes() const { return tableBytes_; }
  uint32_t inPlaceInputs() const { return residual_.input == 0 ? 0 : 1U << residual_.input; }

  void operator()(const RunContext& run) const {
    parallelFor(images_ * std::ssize(bands_), threads_, [&](int64_t task, int slot) {
      for (const Step& step : bands_[task % bands_.size()]) {
        runStep(run, step, task / std::ssize(bands_), run.scratch + slot * slotBytes());
      }
    });
  }

 private:
  // Offsets count bytes: within an image for the chain's own input and output, else within a thread's scratch memory.
  struct Step {
    size_t stage;
    size_t kernel;
    int64_t from;
    int64_t to;
    int64_t firstRow;
    // Rows from the step before that are still needed move to the front of the buffer, just before `to`.
    int64_t keptFrom;
    int64_t keptBytes;
  };
  struct Residual {
    size_t input = 0;
    int64_t imageBytes = 0;
    int64_t rowBytes = 0;
  };

  static int64_t imageBytes(const TensorDesc& image) { return image.strides[0] * sizeOf(image.dtype); }
  int64_t slotBytes() const { return buffersBytes_ + kernelScratchBytes_; }

  // Sizes the buffers between the stages for `chunk` rows of the last one, and returns their total.
  int64_t layOutBuffers(int64_t chunk) {
    buffers_.assign(stages_.size(), 0);
    int64_t bytes = 0;
    for (size_t i = stages_.size() - 1; i > 0; --i) {
      chunk = stages_[i].mostSourceRows(chunk);
      buffers_[i - 1] = bytes;
      bytes += roundUp(chunk * stages_[i].rowBytes(stages_[i].input()), kCacheLineBytes);
    }
    return bytes;
  }

  // Makes a stage's buffer start with `rows`. `held` tracks what each buffer has.
  bool addSteps(BindContext& context, size_t index, Range rows, std::vector<Range>& held) {
    const WindowStage& stage = stages_[index];
    const Range missing{std::max(rows.begin, held[index].end), rows.end};
    if (missing.size() == 0) return true;
    const Range source = stage.sourceRows(missing);
    if (index > 0 && !addSteps(context, index - 1, source, held)) return false;

    const auto [entry, isNew] = kernelByForm_.try_emplace({index, stage.formOf(missing)}, kernels_.size());
    if (isNew) {
      std::optional<Kernel> kernel = stage.bindBand(context, missing);
      if (!kernel) return false;
      kernelScratchBytes_ = std::max(kernelScratchBytes_, roundUp(kernel->scratchBytes, kCacheLineBytes));
      tableBytes_ += kernel->tableBytes;
      kernels_.push_back(std::move(*kernel));
    }
    const int64_t inputRow = stage.rowBytes(stage.input());
    const int64_t outputRow = stage.rowBytes(stage.output());
    const int64_t keptBytes = (missing.begin - rows.begin) * outputRow;
    bands_.back().push_back({.stage = index,
                             .kernel = entry->second,
                             .from = index == 0
                                         ? source.begin * inputRow
                                         : buffers_[index - 1] + (source.begin - held[index - 1].begin) * inputRow,
                             .to = index + 1 == stages_.size() ? rows.begin * outputRow : buffers_[index] + keptBytes,
                             .firstRow = missing.begin,
                             .keptFrom = buffers_[index] + (rows.begin - held[index].begin) * outputRow,
                             .keptBytes = keptBytes});
    tableBytes_ += sizeof(Step);
    held[index] = rows;
    return true;
  }

  void runStep(const RunContext& run, const Step& step, int64_t image, std::byte* scratch) const {
    const WindowStage& stage = stages_[step.stage];
    const bool isLast = step.stage + 1 == stages_.size();
    std::byte* inputs[ConvArgs::kResidual + 1] = {
        step.from + (step.stage == 0 ? run.inputs[0] + image * imageBytes(stage.input()) : scratch)};
    std::copy_n(run.inputs + stage.firstInput(), stage.inputCount(), inputs + 1);
    if (isLast && residual_.input != 0) {
      inputs[ConvArgs::kResidual] += image * residual_.imageBytes + step.firstRow * residual_.rowBytes;
    }
    std::byte* output = step.to + (isLast ? run.outputs[0] + image * imageBytes(stage.output()) : scratch);
    if (step.keptBytes > 0) std::memmove(output - step.keptBytes, scratch + step.keptFrom, step.keptBytes);
    kernels_[step.kernel].run({inputs, &output, scratch + buffersBytes_});
  }

  std::vector<WindowStage> stages_;
  int64_t images_;
  int threads_;
  Residual residual_;
  std::vector<int64_t> buffers_;
  int64_t buffersBytes_ = 0;
  int64_t kernelScratchBytes_ = 0;
  int64_t tableBytes_ = 0;
  std::vector<Kernel> kernels_;
  std::map<std::pair<size_t, std::array<int64_t, 3>>, size_t> kernelByForm_;
  std::vector<std::vector<Step>> bands_;
};

Binding bindWindowChain(BindContext& context) {
  if (context.output().dtype != DataType::FLOAT32) return Declined{"only f32 chains are fused"};
  if (!context.options().helper.empty() && context.options().helper != "cpu")
    return Declined{"another helper was asked for"};
  std::vector<WindowStage> stages;
  size_t next = 1;
  int64_t flops = 0;
  int64_t weightBytes = 0;
  int64_t largestImage = 0;
  for (const ops::WindowChainArgs::Stage& args : ops::WindowChainArgs::from(context.call().args).stages) {
    const TensorDesc input = stages.empty() ? context.input(0) : stages.back().output();
    if (!stages.empty()) {
      largestImage = std::max(largestImage, input.bytes());
      if (stages.back().inputCount() >= ConvArgs::kResidual) return Declined{"only the last stage may add a residual"};
    }
    const WindowStage& stage = stages.emplace_back(context, args, input, next);
    if (!stage.isSliceable() || stage.rowAxis() != stages[0].rowAxis())
      return Declined{"a stage cannot run band by band"};
    flops += stage.flops();
    weightBytes += stage.weightBytes();
    next += args.inputCount;
  }
  if (largestImage / context.threads() <= cacheSizes().l2 * 2 / 5) return Declined{"the images stay in L2 anyway"};
  if (weightBytes > cacheSizes().l2 / 2) return Declined{"each band would fetch the weights anew"};
  stages.back().placeOutput(context.output());

  BandedChain chain(context, std::move(stages));
  if (!chain.plan(context)) return Declined{"a stage has no fast kernel"};
  Kernel kernel{"cpu/banded", {}, chain.scratchBytes(), chain.inPlaceInputs(), flops, chain.tableBytes()};
  kernel.run = std::move(chain);
  return kernel;
}

}  // namespace

void addWindowChainKernels(KernelTable& table) { table[&ops::window_chain::kDef] = bindWindowChain; }

}  // namespace sd::cpu
