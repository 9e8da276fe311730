#include "ops/fused/elementwise_chain.h"

#include <utility>

#include "execution/thread_pool.h"
#include "helpers/cpu/axis_split.h"
#include "helpers/cpu/block_loop.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/simd/elementwise_routines.h"
#include "helpers/cpu/simd/reduction_routines.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/unary.h"
#include "ops/reductions/reduced_shape.h"

namespace sd::cpu {
namespace {

using ops::ChainArgs;

// A few blocks of this many bytes fit in L1 together, and a routine's call is small beside its work.
constexpr int64_t kBlockBytes = 4096;
// Steps name arrays by number: the output, the inputs, then blocks of intermediate results. A step overwrites an
// intermediate operand, so only those that read nothing but inputs need a new block.
constexpr int kArrays = 1 + ChainArgs::kMaxInputs;
constexpr int kTemporaries = ChainArgs::kMaxSteps / 2;

BlockRoutine* routineFor(Isa isa, DataType type, const ops::OpDef* op) {
  using namespace ops;
  static constexpr std::pair<const OpDef*, Pairwise> kPairwise[] = {
      {&add::kDef, Pairwise::Add},        {&subtract::kDef, Pairwise::Subtract}, {&multiply::kDef, Pairwise::Multiply},
      {&divide::kDef, Pairwise::Divide},  {&Pow::kDef, Pairwise::Power},         {&maximum::kDef, Pairwise::Maximum},
      {&minimum::kDef, Pairwise::Minimum}};
  static constexpr std::pair<const OpDef*, Unary> kUnary[] = {{nullptr, Unary::Activate},
                                                              {&neg::kDef, Unary::Negate},
                                                              {&abs::kDef, Unary::Abs},
                                                              {&square::kDef, Unary::Square},
                                                              {&sqrt::kDef, Unary::Sqrt},
                                                              {&rsqrt::kDef, Unary::Rsqrt},
                                                              {&Reciprocal::kDef, Unary::Reciprocal},
                                                              {&exp::kDef, Unary::Exp},
                                                              {&log::kDef, Unary::Log},
                                                              {&erf::kDef, Unary::Erf},
                                                              {&sin::kDef, Unary::Sin},
                                                              {&cos::kDef, Unary::Cos},
                                                              {&softplus::kDef, Unary::Softplus}};
  for (const auto& [candidate, function] : kPairwise) {
    if (candidate == op) return pairwiseRoutine(isa, function, type);
  }
  for (const auto& [candidate, function] : kUnary) {
    if (candidate == op) return unaryRoutine(isa, function, type);
  }
  return nullptr;
}

// Cuts the arrays into blocks of whole or partial rows, and takes each block through every step.
class Chain {
 public:
  using RowFold = decltype(ReductionRoutines::rows);

  /// With a `fold`, the output gets one value for each row of each block, and `output` only orders the axes.
  Chain(const BindContext& context, const TensorDesc& output, RowFold fold = nullptr)
      : type_(output.dtype),
        bytes_(sizeOf(type_)),
        inputs_(context.call().inputs.size()),
        threads_(context.threads()),
        fold_(fold) {
    std::array<Strides, kArrays> strides;
    strides.fill(Strides(output.shape.size()));
    strides[0] = output.strides;
    for (size_t i = 0; i < inputs_; ++i) strides[1 + i] = context.input(i).broadcastTo(output.shape).strides;
    const StridedLoop<kArrays> loop(output.shape, strides);
    columns_ = loop.row();
    outer_ = loop.outerAxes();
    if (!outer_.empty()) {
      rows_ = outer_.back();
      outer_.pop_back();
    }
    blockColumns_ = std::min(columns_.size, kBlockBytes / bytes_);
    blockRows_ = std::min(rows_.size, kBlockBytes / bytes_ / blockColumns_);
    columnBlocks_ = ceilDiv(columns_.size, blockColumns_);
    rowBlocks_ = ceilDiv(rows_.size, blockRows_);
    blocks_ = loop.rows() / rows_.size * rowBlocks_ * columnBlocks_;
  }

  int64_t foldedValues() const { return blocks_ / rowBlocks_ * rows_.size; }

  bool hasUsableRows() const {
    return std::ranges::all_of(columns_.strides, [](int64_t stride) { return stride == 0 || stride == 1; });
  }

  // False if a step has no routine, or there are too few temporaries.
  bool compile(const ChainArgs& args, Isa isa) {
    int unused = kArrays;
    steps_.reserve(args.steps.size());
    for (const ChainArgs::Step& source : args.steps) {
      Step step{routineFor(isa, type_, source.op), {.activation = source.activation}, {unused}};
      for (size_t i = 0; i < 2; ++i) {
        const int operand = source.operands[i];
        step.arrays[1 + i] =
            operand < ChainArgs::kMaxInputs ? 1 + operand : steps_[operand - ChainArgs::kMaxInputs].arrays[0];
        if (step.arrays[1 + i] >= kArrays) step.arrays[0] = step.arrays[1 + i];
      }
      if (steps_.size() + 1 == args.steps.size() && fold_ == nullptr) step.arrays[0] = 0;
      if (step.arrays[0] == unused) ++unused;
      if (step.routine == nullptr || unused > kArrays + kTemporaries) return false;
      for (size_t i = 0; i < step.arrays.size(); ++i) {
        const int array = step.arrays[i];
        step.layout.rowSteps[i] = bytes_ * (array < kArrays ? rows_.strides[array] : blockColumns_);
        step.layout.columnSteps[i] = bytes_ * (array < kArrays ? columns_.strides[array] : 1);
      }
      steps_.push_back(step);
    }
    grain_ = ceilDiv(kCostlyGrain, blockRows_ * blockColumns_);
    return true;
  }

  void operator()(const RunContext& run) const {
    parallelRanges(blocks_, grain_, threads_,
                   [&](int64_t begin, int64_t end, int /*slot*/) { runBlocks(run, begin, end); });
  }

 private:
  using Axis = StridedLoop<kArrays>::Axis;
  struct Step {
    BlockRoutine* routine;
    BlockLayout layout;
    std::array<int, 3> arrays;
  };

  void runBlocks(const RunContext& run, int64_t begin, int64_t end) const {
    alignas(kCacheLineBytes) std::byte temporaries[kTemporaries][kBlockBytes];
    std::array<std::byte*, kArrays + kTemporaries> arrays;
    for (int i = 0; i < kTemporaries; ++i) arrays[kArrays + i] = temporaries[i];
    for (int64_t block = begin; block < end; ++block) {
      arrays[0] = run.outputs[0];
      std::copy_n(run.inputs, inputs_, &arrays[1]);
      int64_t rest = block;
      // Moves along one axis, and returns the position.
      const auto advance = [&](const Axis& axis, int64_t count, int64_t length) {
        if (rest == 0) return int64_t{0};
        const int64_t position = std::exchange(rest, rest / count) % count * length;
        for (size_t i = fold_ == nullptr ? 0 : 1; i <= inputs_; ++i) arrays[i] += position * axis.strides[i] * bytes_;
        return position;
      };
      const int64_t columns = std::min(blockColumns_, columns_.size - advance(columns_, columnBlocks_, blockColumns_));
      const int64_t firstRow = advance(rows_, rowBlocks_, blockRows_);
      const int64_t rows = std::min(blockRows_, rows_.size - firstRow);
      const int64_t rowsBefore = rest * rows_.size + firstRow;
      for (size_t axis = outer_.size(); axis-- > 0;) advance(outer_[axis], outer_[axis].size, 1);
      for (const Step& step : steps_) {
        step.routine(step.layout, {arrays[step.arrays[0]], arrays[step.arrays[1]], arrays[step.arrays[2]]}, rows,
                     columns);
      }
      if (fold_ == nullptr) continue;
      // A block has either one row or all the columns.
      fold_(arrays[steps_.back().arrays[0]], rows, columns, 1,
            run.outputs[0] + (rowsBefore * columnBlocks_ + block % columnBlocks_) * bytes_);
    }
  }

  DataType type_;
  int64_t bytes_;
  size_t inputs_;
  int threads_;
  RowFold fold_;
  Axis columns_{1, {}};
  Axis rows_{1, {}};
  SmallVector<Axis, 4> outer_;
  int64_t blockColumns_;
  int64_t blockRows_;
  int64_t columnBlocks_;
  int64_t rowBlocks_;
  int64_t blocks_;
  int64_t grain_ = 1;
  std::vector<Step> steps_;
};

Binding bindChain(BindContext& context) {
  const ChainArgs args = ChainArgs::from(context.call().args);
  Chain chain(context, context.output());
  if (!chain.hasUsableRows()) return Declined{"the arrays are not contiguous along one axis"};
  if (!chain.compile(args, context.isa())) return Declined{"no vector code for these steps"};
  return Kernel{.name = "cpu/elementwise-chain",
                .run = std::move(chain),
                .inPlaceInputs = (1U << ChainArgs::kMaxInputs) - 1,
                .flops = context.output().length() * std::ssize(args.steps)};
}

Binding bindSummedChain(BindContext& context) {
  using namespace ops;
  const ChainArgs steps = ChainArgs::from(context.call().args);
  const auto [reduction, problem] = SummedChainArgs::from(context.call().args);
  TensorDesc terms = SummedChainArgs::termsOf(context.call());
  const AxisOrder order = terms.memoryOrder();
  const AxisSplit split = AxisSplit::of(terms.shape, order, problem.axes);
  constexpr int64_t kShortestRun = 64;
  if (orderWithAdjacent(terms, problem.axes) != order || split.inner > 1 || split.length < kShortestRun) {
    return Declined{"the sums do not run along long rows"};
  }
  // A gap keeps a row from running on into the next sum.
  for (int axis = 0; axis < terms.rank(); ++axis) terms.strides[axis] *= problem.reduces(axis) ? 1 : 2;
  const bool squares = reduction == &reduce_norm2::kDef || reduction == &reduce_sqnorm::kDef;
  const auto rowsOf = [&](Fold fold) { return reductionRoutines(context.isa(), fold, terms.dtype).rows; };
  Chain chain(context, terms,
              rowsOf(squares                            ? Fold::SquareSum
                     : reduction == &reduce_norm1::kDef ? Fold::AbsoluteSum
                                                        : Fold::Sum));
  if (!chain.hasUsableRows() || !chain.compile(steps, context.isa())) return Declined{"no vector code for these steps"};
  context.requireOutput(0, reducedStrides(terms.shape, problem, order));
  const auto run = [chain, type = terms.dtype, sums = split.outer, sum = rowsOf(Fold::Sum),
                    takesRoots = reduction == &reduce_norm2::kDef,
                    scale = reduction == &reduce_mean::kDef ? 1.0 / static_cast<double>(split.length)
                                                            : 1](const RunContext& arrays) {
    chain({arrays.inputs, &arrays.scratch, nullptr});
    sum(arrays.scratch, sums, chain.foldedValues() / sums, scale, arrays.outputs[0]);
    if (takesRoots) takeRoots(arrays.outputs[0], sums, type);
  };
  return Kernel{.name = "cpu/summed-chain",
                .run = run,
                .scratchBytes = chain.foldedValues() * sizeOf(terms.dtype),
                .flops = terms.length() * (std::ssize(steps.steps) + 1)};
}

}  // namespace

void addElementwiseChainKernels(KernelTable& table) {
  table.insert({{&ops::elementwise_chain::kDef, bindChain}, {&ops::summed_chain::kDef, bindSummedChain}});
}

}  // namespace sd::cpu
