#include "ops/declarable/quantized.h"

#include "blas/int8/gemm.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/kernel_table.h"
#include "helpers/cpu/matmul/batch_offsets.h"

namespace sd::cpu {
namespace {

namespace int8 = blas::int8;
using ops::QuantizedProblem;
using enum QuantizedProblem::Input;

// Where a run finds one operand's matrices and zero points.
struct Side {
  size_t input;
  Strides batch;
  std::optional<size_t> zeroInput;
  Strides zeroBatch;
};

// A batch of products. `product` lacks only the addresses.
struct Layout {
  Shape batch;
  int8::Product product;
  Side a, b;
  Strides resultBatch;

  // C' = B' A'.
  void transpose() {
    std::swap(a, b);
    std::swap(product.a, product.b);
    std::swap(product.rows, product.columns);
    std::swap(product.c.rowStride, product.c.columnStride);
  }

  // Matrices that share B and the zero points, and follow each other evenly, are one taller matrix.
  void foldBatchIntoRows() {
    for (; !batch.empty(); batch.pop_back()) {
      const size_t axis = batch.size() - 1;
      if (batch[axis] == 1) continue;
      if (b.batch[axis] != 0 || b.zeroBatch[axis] != 0 || a.zeroBatch[axis] != 0 || product.a.zeroPointStep != 0)
        return;
      if (product.rows == 1) {
        product.a.lineStride = a.batch[axis];
        product.c.rowStride = resultBatch[axis];
      }
      if (a.batch[axis] != product.rows * product.a.lineStride) return;
      if (resultBatch[axis] != product.rows * product.c.rowStride) return;
      product.rows *= batch[axis];
    }
  }

  int8::Product at(const RunContext& run, int64_t index, bool isPacked) const {
    int8::Product located = product;
    const auto locate = [&](const Side& side, int8::Operand& operand, bool readsMatrix) {
      if (readsMatrix) operand.data = run.input<uint8_t>(side.input) + batchOffset(batch, side.batch, index);
      if (side.zeroInput)
        operand.zeroPoints = run.input<uint8_t>(*side.zeroInput) + batchOffset(batch, side.zeroBatch, index);
    };
    locate(a, located.a, true);
    locate(b, located.b, !isPacked);
    located.c.data = run.outputs[0] + batchOffset(batch, resultBatch, index) * sizeOf(product.c.type);
    return located;
  }
};

// The call as it stands, after any requirements.
Layout layoutOf(const BindContext& context, const QuantizedProblem& problem) {
  const auto describe = [&](size_t input, int32_t offset, int8::Operand& operand) {
    const TensorDesc& desc = context.input(input);
    MatrixStrides strides(input == kX ? problem.viewX(desc) : problem.viewY(desc));
    if (input == kY) strides.transpose();
    operand = {nullptr, strides.row, strides.column, desc.dtype == DataType::INT8, offset};
    Side side{input, strides.batch, std::nullopt, Strides(problem.batch.size())};
    const size_t zero = input == kX ? kXZero : kYZero;
    if (!context.call().has(zero)) return side;
    const TensorDesc zeroPoints = problem.viewZeroPoints(zero, context.input(zero));
    const size_t axis = problem.batch.size() + (input == kX ? 0 : 1);
    operand.zeroPointStep = zeroPoints.shape[axis] > 1 ? zeroPoints.strides[axis] : 0;
    side.zeroInput = zero;
    side.zeroBatch = zeroPoints.strides;
    return side;
  };
  const MatrixStrides result(problem.viewResult(context.output()));
  const ops::QuantizedGemmArgs& form = problem.form;
  Layout layout{.batch = problem.batch,
                .product = {.c = {nullptr, result.row, result.column, context.output().dtype, form.scale,
                                  form.sumOffset, form.multiplier, form.shift},
                            .rows = problem.m,
                            .columns = problem.n,
                            .depth = problem.k},
                .resultBatch = result.batch};
  layout.a = describe(kX, form.lhsOffset, layout.product.a);
  layout.b = describe(kY, form.rhsOffset, layout.product.b);
  return layout;
}

bool hasContiguousAxis(const int8::Operand& x) { return x.depthStride == 1 || x.lineStride == 1; }

void requireContiguousDepth(BindContext& context, const QuantizedProblem& problem, size_t input) {
  const Shape& shape = context.input(input).shape;
  AxisOrder order = axisOrder(static_cast<int>(shape.size()));
  if (input == kY && !problem.args.transposeY && shape.size() >= 2) std::swap(order.back(), order[order.size() - 2]);
  context.requireInput(input, denseStrides(shape, order));
}

Layout chooseLayout(BindContext& context, const QuantizedProblem& problem, bool& isPacked) {
  for (const size_t zero : {kXZero, kYZero}) {
    if (context.call().has(zero)) context.requireInput(zero, denseStrides(context.input(zero).shape));
  }
  const int8::Product given = layoutOf(context, problem).product;
  // Too few columns to fill vectors do better as the rows of the transposed product, if that has a long side.
  const bool narrow = given.columns <= int8::kFewRows && given.rows > given.columns &&
                      (given.columns == 1 || given.depth >= 64 * given.columns);
  isPacked = context.isConstant(kY) && hasContiguousAxis(given.b) && !narrow;
  const bool transposes =
      narrow || (!isPacked && given.rows > 1 && given.c.columnStride != 1 && given.c.rowStride == 1);
  if ((transposes ? given.b : given.a).depthStride != 1) requireContiguousDepth(context, problem, transposes ? kY : kX);
  if (!hasContiguousAxis(transposes ? given.a : given.b))
    requireContiguousDepth(context, problem, transposes ? kX : kY);
  if (!transposes && given.c.columnStride != 1) context.requireOutput(0, denseStrides(context.output().shape));
  Layout layout = layoutOf(context, problem);
  layout.foldBatchIntoRows();
  if (transposes) layout.transpose();
  return layout;
}

// Packs each distinct matrix of a constant B, and turns B's batch strides into those of the packed words.
std::shared_ptr<const std::byte> packConstant(BindContext& context, const int8::Kernel& kernel, Layout& layout) {
  const int8::Product& product = layout.product;
  const int64_t words = int8::Gemm::packedWords(kernel, product.columns, product.depth);
  Shape distinct = layout.batch;
  for (size_t axis = 0; axis < distinct.size(); ++axis) {
    if (layout.b.batch[axis] == 0) distinct[axis] = 1;
  }
  const int64_t matrices = elementCount(distinct);
  const std::string recipe = formatText("{} panels {}", context.call().def.name, context.isa());
  auto packed =
      context.pack(kY, recipe, matrices * words * int64_t{sizeof(int32_t)}, [&](const NDArray& source, std::byte* to) {
        const blas::Partition blocks(product.columns, context.threads(), kernel.panelColumns);
        parallelFor(matrices * blocks.count(), context.threads(), [&](int64_t task, int) {
          const int64_t matrix = task / blocks.count();
          const blas::Range columns = blocks[task % blocks.count()];
          int8::Operand b = product.b;
          b.data = reinterpret_cast<const uint8_t*>(source.buffer()) + batchOffset(distinct, layout.b.batch, matrix) +
                   columns.begin * b.lineStride;
          kernel.pack(b, columns.size(), product.depth,
                      reinterpret_cast<int32_t*>(to) + matrix * words +
                          int8::Gemm::packedWords(kernel, columns.begin, product.depth));
        });
      });
  const Strides dense = denseStrides(distinct);
  for (size_t axis = 0; axis < distinct.size(); ++axis)
    layout.b.batch[axis] = distinct[axis] > 1 ? dense[axis] * words : 0;
  layout.product.b.lineStride = 0;
  return packed;
}

Binding bindQuantized(BindContext& context) {
  const auto problem = QuantizedProblem::from(context.call());
  const int8::Kernel& kernel = int8::kernelFor(context.isa());
  bool isPacked = false;
  Layout layout = chooseLayout(context, problem, isPacked);
  std::shared_ptr<const std::byte> packed = isPacked ? packConstant(context, kernel, layout) : nullptr;

  const int8::Product& shape = layout.product;
  const int64_t matrices = elementCount(layout.batch);
  // Loading a vector of B from beyond L1 costs about as much as 8 rows of arithmetic on it, and finishing a vector of
  // results as much as 4 words of depth.
  const int threads = blas::threadsFor(
      matrices * (shape.rows + 8) * (ceilDiv(shape.depth, int8::kWordDepth) + 4) * ceilDiv(shape.columns, kernel.lanes),
      context.threads());
  const bool wholeMatrices = matrices % threads == 0 || matrices >= 8 * threads;
  const int8::Gemm gemm(kernel, shape, isPacked, wholeMatrices ? 1 : threads);
  return Kernel{
      .name = isPacked ? "cpu/packed-int8-gemm" : "cpu/int8-gemm",
      .run =
          [layout = std::move(layout), packed = std::move(packed), gemm, matrices, threads](const RunContext& run) {
            const int64_t blocks = gemm.columnBlocks();
            parallelForShared(matrices * blocks, gemm.rowBlocks(), threads,
                              [&](int64_t group, int64_t rowBlock, int slot, bool fresh) {
                                const int64_t matrix = group / blocks;
                                const auto* panels = reinterpret_cast<const int32_t*>(packed.get());
                                if (packed) panels += batchOffset(layout.batch, layout.b.batch, matrix);
                                gemm.runBlock(
                                    rowBlock, group % blocks, layout.at(run, matrix, packed != nullptr), panels,
                                    reinterpret_cast<int32_t*>(run.scratch + slot * gemm.scratchBytes()), fresh);
                              });
          },
      .scratchBytes = threads * gemm.scratchBytes(),
      .flops = problem.flops()};
}

}  // namespace

void addQuantizedKernels(KernelTable& table) {
  table[&ops::quantized_gemm::kDef] = table[&ops::matmul_integer::kDef] = bindQuantized;
}

}  // namespace sd::cpu
