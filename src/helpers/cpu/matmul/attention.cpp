#include <cmath>

#include "blas/simd/targets.h"
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "helpers/cpu/matmul/attention.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "blas/panels.h"
#include "blas/simd/softmax-inl.h"
#include "blas/words/half_panels.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/matmul/batch_offsets.h"
#include "helpers/cpu/widened.h"
#include "helpers/cpu/words/layer.h"
#include "ops/declarable/matmul.h"

HWY_BEFORE_NAMESPACE();
namespace sd::cpu::HWY_NAMESPACE {
using namespace simd::HWY_NAMESPACE;

// A step of 0 repeats one value along the row. The row has room for whole vectors.
HWY_INLINE Floats loadMask(const float* mask, int64_t step, int64_t i, int64_t keys) {
  return step == 0 ? splat(*mask) : loadFirst(mask + i, keys - i);
}

void fillScores(float* row, int64_t keys, const uint8_t* condition, int64_t conditionStep, bool where,
                const float* fill, int64_t fillStep) {
  const hn::Rebind<uint8_t, FloatTag> bytes;
  const hn::RebindToUnsigned<FloatTag> words;
  for (int64_t i = 0; i < keys; i += kLanes) {
    const auto flags = conditionStep == 0 ? hn::Set(bytes, *condition) : hn::LoadN(bytes, condition + i, keys - i);
    const auto fills = hn::RebindMask(kFloats, hn::Eq(hn::PromoteTo(words, flags), hn::Set(words, where ? 1 : 0)));
    store(hn::IfThenElse(fills, loadMask(fill, fillStep, i, keys), load(row + i)), row + i);
  }
}

void addToScores(float* row, int64_t keys, const float* mask, int64_t step) {
  for (int64_t i = 0; i < keys; i += kLanes) store(hn::Add(load(row + i), loadMask(mask, step, i, keys)), row + i);
}

// Turns rows of scores, each with room for whole vectors, into softmax's numerators, and notes each row's 1 / sum. Each
// pass takes all rows, so that one row's horizontal reduction overlaps with the next row's work.
void exponentiateScores(float* scores, int64_t stride, int64_t rows, int64_t keys, float* factors) {
  const int64_t last = (keys - 1) / kLanes * kLanes;
  for (int64_t r = 0; r < rows; ++r) {
    float* row = scores + r * stride;
    if (keys - last < kLanes) store(loadScores(row + last, keys - last), row + last);
    factors[r] = hn::GetLane(rowMaximum(row, last + kLanes));
  }
  for (int64_t r = 0; r < rows; ++r) {
    float* row = scores + r * stride;
    factors[r] = 1 / hn::GetLane(exponentiateRow(row, row, last + kLanes, splat(factors[r])));
  }
}

void scaleRows(float* matrix, int64_t stride, int64_t rows, int64_t columns, const float* factors) {
  for (int64_t r = 0; r < rows; ++r) scaleRow(matrix + r * stride, columns, splat(factors[r]));
}

}  // namespace sd::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace sd::cpu {
namespace {

using ops::AttentionArgs;

// The keys or the values of one head, packed for products in f32 or in bf16.
class HeadMatrix {
 public:
  HeadMatrix(Isa isa, int64_t depth, int64_t columns, bool inHalves)
      : panels_(blas::gemmKernel<float>(isa), depth, columns) {
    if (inHalves) halves_.emplace(isa, depth, columns);
  }

  int64_t depth() const { return panels_.depth(); }
  int64_t elements() const { return roundUp(halves_ ? halves_->elements() : panels_.elements(), 16); }
  int64_t scratchElements(int64_t rows) const { return halves_ ? halves_->scratchElements(rows) : 0; }

  void pack(const blas::StridedMatrix<float>& from, float* packed, float* scratch) const {
    halves_ ? halves_->pack(from, packed, scratch) : panels_.packAll(from, packed, 1);
  }
  void multiply(const blas::Product<float>& product, const float* packed, float* scratch) const {
    halves_ ? halves_->multiply(product, packed, scratch) : panels_.multiply(product, packed, {0, panels_.count()});
  }

 private:
  blas::Panels<float> panels_;
  std::optional<blas::words::HalfPanels> halves_;
};

// Rounding the keys and values takes as long as the products of a few queries.
bool gainsFromHalves(const BindContext& context) {
  constexpr int64_t kFewestQueries = 32;
  const auto hasContiguousAxis = [&](size_t input) {
    const Strides& strides = context.input(input).strides;
    return strides.back() == 1 || strides[strides.size() - 2] == 1;
  };
  const Shape& result = context.output().shape;
  const bool repeatsMask =
      context.call().has(AttentionArgs::kMask) &&
      (context.input(AttentionArgs::kMask).rank() == 0 || context.input(AttentionArgs::kMask).shape.back() == 1 ||
       context.input(AttentionArgs::kMask).strides.back() == 0);
  return allowsBf16(context) && result[result.size() - 2] >= kFewestQueries && !repeatsMask &&
         hasContiguousAxis(AttentionArgs::kKeys) && hasContiguousAxis(AttentionArgs::kValues);
}

// A thread packs one head's keys and values, and then takes the queries a block at a time, so the scores never leave
// its cache and the whole score matrix never exists.
class Attention {
 public:
  explicit Attention(BindContext& context)
      : batch_(context.output().shape.begin(), context.output().shape.end() - 2),
        queries_(context.output().shape[batch_.size()]),
        keys_(context.input(AttentionArgs::kKeys).shape.back()),
        valueSize_(context.output().shape.back()),
        keyPanels_(context.isa(), context.input(AttentionArgs::kQueries).shape.back(), keys_, gainsFromHalves(context)),
        valuePanels_(context.isa(), keys_, valueSize_, gainsFromHalves(context)),
        args_(AttentionArgs::from(context.call().args)),
        fill_(SD_FOR_ISA(context.isa(), fillScores)),
        add_(SD_FOR_ISA(context.isa(), addToScores)),
        exponentiate_(SD_FOR_ISA(context.isa(), exponentiateScores)),
        scaleRows_(SD_FOR_ISA(context.isa(), scaleRows)),
        scoreStride_(roundUp(keys_, 16)) {
    describe(context, AttentionArgs::kQueries, queries_, keyPanels_.depth(), true);
    describe(context, AttentionArgs::kKeys, keyPanels_.depth(), keys_, false);
    describe(context, AttentionArgs::kValues, keys_, valueSize_, false);
    for (size_t i = AttentionArgs::kMask; i < context.call().inputs.size(); ++i)
      describe(context, i, queries_, keys_, true);
    if (MatrixStrides(context.output()).column != 1) context.requireOutput(0, denseStrides(context.output().shape));
    out_ = MatrixStrides(context.output());
    threads_ = blas::threadsFor(flops() / blas::gemmKernel<float>(context.isa()).lanes, context.threads());
    blocks_ = blas::Partition::atMost(queries_, kBlockRows, kBlockRows);
    slotElements_ = keyPanels_.elements() + valuePanels_.elements() + kBlockRows * scoreStride_ +
                    std::max(keyPanels_.scratchElements(kBlockRows), valuePanels_.scratchElements(kBlockRows));
  }

  int64_t flops() const { return 2 * elementCount(batch_) * queries_ * keys_ * (keyPanels_.depth() + valueSize_); }
  int64_t scratchBytes() const { return threads_ * slotElements_ * int64_t{sizeof(float)}; }

  void operator()(const RunContext& run) const {
    parallelForShared(elementCount(batch_), blocks_.count(), threads_,
                      [&](int64_t head, int64_t block, int slot, bool fresh) {
                        float* keys = reinterpret_cast<float*>(run.scratch) + slot * slotElements_;
                        float* values = keys + keyPanels_.elements();
                        float* scores = values + valuePanels_.elements();
                        if (fresh) {
                          keyPanels_.pack(matrix(run, AttentionArgs::kKeys, head), keys, scratchAfter(scores));
                          valuePanels_.pack(matrix(run, AttentionArgs::kValues, head), values, scratchAfter(scores));
                        }
                        attend(run, head, blocks_[block], keys, values, scores);
                      });
  }

 private:
  static constexpr int64_t kBlockRows = 24;

  float* scratchAfter(float* scores) const { return scores + kBlockRows * scoreStride_; }

  void describe(BindContext& context, size_t input, int64_t rows, int64_t columns, bool contiguousRows) {
    if (!context.call().has(input)) return;
    const TensorDesc& given = context.call().input(input);
    if (contiguousRows && given.rank() > 0 && given.strides.back() != 1 && given.shape.back() > 1) {
      context.requireInput(input, denseStrides(given.shape));
    }
    Shape shape = batch_;
    shape.push_back(rows);
    shape.push_back(columns);
    inputs_[input] = MatrixStrides(context.input(input).broadcastTo(shape));
  }

  // Its data is null if the input is left out.
  template <typename T = float>
  blas::StridedMatrix<T> matrix(const RunContext& run, size_t input, int64_t head, int64_t row = 0) const {
    const std::optional<MatrixStrides>& strides = inputs_[input];
    if (!strides) return {};
    return {run.input<T>(input) + batchOffset(batch_, strides->batch, head) + row * strides->row, strides->row,
            strides->column};
  }

  void score(const RunContext& run, int64_t head, blas::Range rows, const float* keys, float* scores) const {
    const auto queries = matrix(run, AttentionArgs::kQueries, head, rows.begin);
    const auto mask = matrix(run, AttentionArgs::kMask, head, rows.begin);
    keyPanels_.multiply(
        {.a = queries.data,
         .aRowStride = queries.rowStride,
         .rows = rows.size(),
         .depth = keyPanels_.depth(),
         .c = scores,
         .cStride = scoreStride_,
         .epilogue = {static_cast<float>(args_.scale), nullptr, mask.data, mask.rowStride, mask.columnStride}},
        keys, scratchAfter(scores));
    const auto condition = matrix<uint8_t>(run, AttentionArgs::kCondition, head, rows.begin);
    const auto fill = matrix(run, AttentionArgs::kFill, head, rows.begin);
    for (int64_t r = 0; condition.data != nullptr && r < rows.size(); ++r) {
      fill_(scores + r * scoreStride_, keys_, condition.from(r, 0).data, condition.columnStride, args_.fillsWhere,
            fill.from(r, 0).data, fill.columnStride);
    }
    const auto late = matrix(run, AttentionArgs::kLateMask, head, rows.begin);
    for (int64_t r = 0; late.data != nullptr && r < rows.size(); ++r) {
      add_(scores + r * scoreStride_, keys_, late.from(r, 0).data, late.columnStride);
    }
  }

  void attend(const RunContext& run, int64_t head, blas::Range rows, const float* keys, const float* values,
              float* scores) const {
    score(run, head, rows, keys, scores);
    float factors[kBlockRows];
    exponentiate_(scores, scoreStride_, rows.size(), keys_, factors);
    for (int64_t r = 0; args_.zeroesNanRows && r < rows.size(); ++r) {
      if (!std::isnan(factors[r])) continue;
      std::fill_n(scores + r * scoreStride_, keys_, 0.0F);
      factors[r] = 1;
    }
    float* out = run.output<float>() + batchOffset(batch_, out_.batch, head) + rows.begin * out_.row;
    valuePanels_.multiply(
        {.a = scores, .aRowStride = scoreStride_, .rows = rows.size(), .depth = keys_, .c = out, .cStride = out_.row},
        values, scratchAfter(scores));
    scaleRows_(out, out_.row, rows.size(), valueSize_, factors);
  }

  Shape batch_;
  int64_t queries_;
  int64_t keys_;
  int64_t valueSize_;
  HeadMatrix keyPanels_;
  HeadMatrix valuePanels_;
  AttentionArgs args_;
  decltype(HWY_CHOOSE_FALLBACK(fillScores)) fill_;
  decltype(HWY_CHOOSE_FALLBACK(addToScores)) add_;
  decltype(HWY_CHOOSE_FALLBACK(exponentiateScores)) exponentiate_;
  decltype(HWY_CHOOSE_FALLBACK(scaleRows)) scaleRows_;
  int64_t scoreStride_;
  std::optional<MatrixStrides> inputs_[AttentionArgs::kLateMask + 1];
  MatrixStrides out_;
  int threads_;
  blas::Partition blocks_;
  int64_t slotElements_;
};

Binding bindAttention(BindContext& context) {
  const DataType type = context.output().dtype;
  if (type == DataType::HALF || type == DataType::BFLOAT16)
    return bindWidened(context, DataType::FLOAT32, bindAttention);
  if (type != DataType::FLOAT32) return Declined{"the attention kernel takes f32, f16 and bf16"};
  Attention attention(context);
  Kernel kernel{.name = "cpu/attention", .scratchBytes = attention.scratchBytes(), .flops = attention.flops()};
  kernel.run = std::move(attention);
  return kernel;
}

}  // namespace

void addAttentionKernels(KernelTable& table) { table[&ops::attention::kDef] = bindAttention; }

}  // namespace sd::cpu
#endif
