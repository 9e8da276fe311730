#include "formats/ncnn/functions.h"
#include "formats/ncnn/quantization.h"
#include "ops/declarable/matmul.h"
#include "ops/declarable/pairwise.h"
#include "ops/declarable/views.h"

namespace sd::formats::ncnn {
namespace {

// [h,in] stays as it is, and anything else becomes [in].
Blob rowsOf(const Blob& x, int64_t features) {
  if (x.rank == 1) return x;
  if (x.rank > 2) return {x.value.reshape({1, -1}), 1, true};
  const Term plain = x.plain();
  const Term isMatrix = x.byRank([](int rank) { return Term::Integers{rank == 2 ? 1 : 0}; });
  const Term keepsRows = isMatrix * plain.size(-1).equals(isMatrix.scalar(features)).cast(DataType::INT64);
  return {plain.reshape({plain.sizes().slice(0, 0, keepsRows), -1})};
}

void innerProduct(LayerReader& layer) {
  const int64_t outputs = layer.count(0);
  if (layer.count(2) % outputs != 0) throw badFile("{} weights do not suit {} outputs", layer.count(2), outputs);
  const int64_t features = layer.count(2) / outputs;
  const Filter filter(layer, {outputs, features}, layer.flag(1), outputs, false);
  Blob rows = rowsOf(layer.input(), features);
  rows.isQuantized = layer.input().isQuantized;
  rows.isNonNegative = layer.input().isNonNegative;
  const Term product = filter.enter(rows).value.apply<ops::matmul>({filter.weights, {}, filter.bias},
                                                                   ops::MatmulArgs{.transposeY = true}.encode());
  layer.output(activated(layer, rows.like(product)));
}

class Gemm {
 public:
  explicit Gemm(LayerReader& layer) : layer_(layer) {}

  void translate() {
    const ops::MatmulArgs args{.transposeX = layer_.flag(2), .transposeY = layer_.flag(3), .alpha = layer_.real(0, 1)};
    const bool isInt8 = usesInt8(layer_);
    const std::optional<NDArray> storedA = readFactor(4, 7, !args.transposeX);
    const std::optional<NDArray> storedB = readFactor(5, 8, args.transposeY);
    Term c = readC();
    // A has a scale for each row of the product, and B has one.
    const Term a = factor(storedA, isInt8, args.transposeX ? 1 : 0);
    const Term b = factor(storedB, isInt8, std::nullopt);
    if (!layer_.flag(6) && nextInput_ < layer_.inputs().size()) c = givenC(b.size(args.transposeY ? 0 : 1));
    if (const double beta = args.alpha * layer_.real(1, 1); c && beta != 1) c = c * beta;

    Term y = a.apply<ops::matmul>({b, {}, c}, args.encode());
    if (layer_.flag(14)) y = y.permute({1, 0});
    Blob result = layer_.flag(11) ? Blob{y.expand({1}), 3} : Blob{y, 2};
    if (storedB && !layer_.flag(14)) result.width = layer_.count(8);
    layer_.output(result);
  }

 private:
  Spread spread() const { return spreadOfWeights(layer_.count(9)); }

  std::optional<NDArray> readFactor(int isConstant, int lengthId, bool depthIsLast) {
    if (!layer_.flag(isConstant)) return std::nullopt;
    const int64_t length = layer_.count(lengthId);
    return layer_.weights.tagged(depthIsLast ? Shape{length, layer_.count(9)} : Shape{layer_.count(9), length},
                                 spread());
  }

  Term readC() {
    enum Kind { kAbsent = -1, kOne, kPerRow, kColumn, kMatrix, kPerColumn, kKinds };
    if (!layer_.flag(6) || layer_.integer(10) == kAbsent) return {};
    const int64_t kind = layer_.choice(10, kKinds);
    Shape shape{kind >= kMatrix ? layer_.count(8) : 1};
    if (kind != kOne && kind != kPerColumn) shape.insertAt(0, layer_.count(7));
    return layer_.floats(layer_.weights.tagged(shape, kShifts));
  }

  Term factor(const std::optional<NDArray>& stored, bool isInt8, std::optional<int64_t> scaledAxis) {
    if (stored && !isInt8) return layer_.floats(*stored);
    if (stored) {
      const NDArray scales = readScales(layer_, scaledAxis ? stored->sizeAt(*scaledAxis) : 1, spread().high);
      return dequantizedWeights(layer_, *stored, scales, scaledAxis.value_or(0));
    }
    const Blob& blob = layer_.input(nextInput_++);
    const Term matrix = blob.rank == 2 ? blob.plain() : blob.value.reshape({-1, blob.value.size(-1)});
    return isInt8 ? roundedInOwnRange(matrix, scaledAxis) : matrix;
  }

  // A vector is a row if it has the length of one, and else a column.
  Term givenC(Term columns) const {
    const Term c = layer_.input(nextInput_).plain();
    const Term isColumn = c.sizes().sizes().equals(columns.scalar(1)) & c.size(-1).apply<ops::not_equals>({columns});
    return c.reshape({-1, isColumn.choose(columns.scalar(1), c.size(-1))});
  }

  LayerReader& layer_;
  size_t nextInput_ = 0;
};

void gemm(LayerReader& layer) { Gemm(layer).translate(); }

void matMul(LayerReader& layer) {
  const Blob& a = layer.input(0);
  const Blob& b = layer.input(1);
  Term y = b.plain();
  // As a view, which is the form that fuses into attention.
  if (layer.flag(0)) {
    y = y.apply<ops::permute>({b.byRank([](int rank) {
      AxisOrder order = axisOrder(rank);
      if (rank > 1) std::swap(order[rank - 2], order[rank - 1]);
      return order;
    })});
  }
  const Term product = a.plain().apply<ops::matmul>({y});
  const auto [lower, higher] = std::minmax(a.rank, b.rank);
  if (lower > 1) return layer.output({product, higher});
  layer.output({product.reshape({atLeastOneAxis(product.sizes())}), lower == 1 ? std::max(higher - 1, 1) : lower});
}

void embed(LayerReader& layer) {
  const Shape shape{layer.count(1), layer.count(0)};
  const NDArray stored = layer.weights.tagged(shape, {-1, 1});
  const Term bias = layer.flag(2) ? layer.readVector(shape[1], kShifts) : Term();
  const Term table = layer.flag(18) ? dequantizedWeights(layer, stored, readScales(layer, 1, 1)) : layer.floats(stored);
  const Term words = layer.input().value.reshape({-1});
  const Term rows = table.gather(words.max(words.scalar(0)).min(words.scalar(shape[0] - 1)));
  layer.output({bias ? rows + bias : rows, 2});
}

constexpr Translator kTranslators[] = {
    {"Embed", embed},
    {"Gemm", gemm},
    {"InnerProduct", innerProduct},
    {"MatMul", matMul},
};

}  // namespace

std::span<const Translator> productTranslators() { return kTranslators; }

}  // namespace sd::formats::ncnn
