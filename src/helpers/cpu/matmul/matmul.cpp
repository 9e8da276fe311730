#include "ops/declarable/matmul.h"

#include "blas/cross/gemm.h"
#include "blas/gemm.h"
#include "blas/packed_gemm.h"
#include "execution/thread_pool.h"
#include "helpers/cpu/matmul/batch_offsets.h"
#include "helpers/cpu/widened.h"
#include "helpers/cpu/words/layer.h"

namespace sd::cpu {
namespace {

using ops::MatmulArgs;
constexpr size_t kAbsent = ~size_t{0};

struct Operand : MatrixStrides {
  size_t input = kAbsent;
};

// A batch of products C = A B in which C's rows are contiguous, as the GEMM kernels need.
struct Layout {
  Shape batch;
  int64_t m, n, k;
  Operand a, b, c, addend, bias;
  double alpha, beta;
  Activation activation;

  // C' = B' A' turns an f-order result into a c-order one without moving anything.
  void transpose() {
    std::swap(a, b);
    std::swap(m, n);
    for (Operand* operand : {&a, &b, &c, &addend}) operand->transpose();
  }

  // Matrices that share B and follow each other evenly are one taller matrix.
  void foldBatchIntoRows() {
    for (; !batch.empty(); batch.pop_back()) {
      const size_t axis = batch.size() - 1;
      if (batch[axis] == 1) continue;
      const auto continues = [&](const Operand& x) { return x.batch.empty() || m == 1 || x.batch[axis] == m * x.row; };
      if (b.batch[axis] != 0 || !continues(a) || !continues(c) || !continues(addend)) return;
      for (Operand* x : {&a, &c, &addend}) {
        if (m == 1 && !x->batch.empty()) x->row = x->batch[axis];
      }
      m *= batch[axis];
    }
  }

  template <typename T>
  const T* address(const RunContext& run, const Operand& operand, int64_t index) const {
    return operand.input == kAbsent ? nullptr : run.input<T>(operand.input) + batchOffset(batch, operand.batch, index);
  }

  template <typename T>
  blas::Product<T> product(const RunContext& run, int64_t index) const {
    // Through int64_t, so that a negative factor wraps like the products do.
    const auto factor = [](double value) {
      return std::is_integral_v<T> ? static_cast<T>(convertElement<int64_t>(value)) : static_cast<T>(value);
    };
    return {.a = address<T>(run, a, index),
            .aRowStride = a.row,
            .rows = m,
            .depth = k,
            .c = run.output<T>() + batchOffset(batch, c.batch, index),
            .cStride = c.row,
            .epilogue = {factor(alpha), address<T>(run, bias, 0), address<T>(run, addend, index), addend.row,
                         addend.column, factor(beta), activation}};
  }

  template <typename T>
  int threadsFor(const BindContext& context, const blas::GemmKernel<T>& kernel) const {
    // Loading a vector of B from beyond L2 costs about as much as 8 rows of arithmetic on it.
    return blas::threadsFor(elementCount(batch) * (m + 8) * k * ceilDiv(n, kernel.lanes), context.threads());
  }
};

// Dense strides for an array with the result's shape, under which the product's rows are contiguous.
Strides rowMajorStrides(const ops::MatmulProblem& problem, const Shape& shape) {
  AxisOrder order = axisOrder(static_cast<int>(shape.size()));
  if (problem.args.transposeResult && shape.size() >= 2) std::swap(order.back(), order[order.size() - 2]);
  return denseStrides(shape, order);
}

bool hasConstantMatrix(const BindContext& context) {
  return context.isConstant(MatmulArgs::kY) && context.input(MatmulArgs::kY).rank() == 2;
}

std::optional<Layout> chooseLayout(BindContext& context, const ops::MatmulProblem& problem) {
  const auto resultLike = [&](size_t input) {
    return Operand{MatrixStrides(problem.viewResult(context.input(input))), input};
  };
  Layout layout{problem.batch, problem.m, problem.n, problem.k};
  layout.a = {MatrixStrides(problem.viewX(context.input(MatmulArgs::kX))), MatmulArgs::kX};
  layout.b = {MatrixStrides(problem.viewY(context.input(MatmulArgs::kY))), MatmulArgs::kY};
  layout.c = {MatrixStrides(problem.viewResult(context.output()))};
  layout.alpha = problem.args.alpha;
  layout.beta = problem.args.beta;
  layout.activation = problem.args.activation;
  if (context.call().has(MatmulArgs::kAddend) && layout.beta != 0) layout.addend = resultLike(MatmulArgs::kAddend);
  if (context.call().has(MatmulArgs::kBias)) {
    context.requireInput(MatmulArgs::kBias, denseStrides(context.input(MatmulArgs::kBias).shape));
    const Operand bias = resultLike(MatmulArgs::kBias);
    if (bias.column == 1 && context.input(bias.input).length() == layout.n) {
      layout.bias = bias;
    } else if (layout.addend.input == kAbsent) {
      layout.addend = bias;
      layout.beta = 1;
    } else {
      return std::nullopt;
    }
  }

  // A matrix times a vector runs best along whichever axis of the matrix is contiguous.
  const bool prefersTranspose = layout.c.column != 1 || (layout.n == 1 && layout.a.row == 1 && layout.m > 1);
  if (prefersTranspose && layout.c.row == 1 && layout.bias.input == kAbsent && !hasConstantMatrix(context)) {
    const bool addendFits = layout.addend.row == 0 || layout.addend.row == 1;
    if (addendFits) {
      layout.transpose();
      if (layout.addend.input == kAbsent) layout.addend.column = 1;
    }
  }
  if (layout.c.column != 1) {
    context.requireOutput(0, rowMajorStrides(problem, context.output().shape));
    layout.c = {MatrixStrides(problem.viewResult(context.output()))};
  }
  if (layout.addend.column != 0 && layout.addend.column != 1) {
    context.requireInput(layout.addend.input, rowMajorStrides(problem, context.input(layout.addend.input).shape));
    layout.addend = resultLike(layout.addend.input);
  }
  layout.foldBatchIntoRows();
  return layout;
}

Kernel bindCrossed(BindContext& context, const Layout& layout, bool transposed, int threads) {
  const blas::CrossGemm gemm(context.isa(), layout.m, layout.k, layout.n, threads);
  auto packed = context.pack(
      MatmulArgs::kY, formatText("{}{}", gemm.recipe(), transposed ? "^T" : ""),
      gemm.packedElements() * int64_t{sizeof(float)}, [&](const NDArray& source, std::byte* bytes) {
        const blas::StridedMatrix<float> from{reinterpret_cast<const float*>(source.buffer()), layout.b.row,
                                              layout.b.column};
        auto* to = reinterpret_cast<float*>(bytes);
        gemm.pack([&](int64_t panel) { gemm.panels().pack(panel, from, layout.k, to); }, to, context.threads());
      });
  const int64_t slotBytes = gemm.scratchBytes();
  const auto run = [layout, gemm, threads, slotBytes, packed = std::move(packed)](const RunContext& arrays) {
    const int64_t parts = gemm.tasks().tasksPerRowBlock();
    const int64_t blocks = gemm.tasks().tasks() / parts;
    parallelForShared(
        elementCount(layout.batch) * blocks, parts, threads, [&](int64_t block, int64_t part, int slot, bool fresh) {
          gemm.runTask(block % blocks * parts + part, layout.product<float>(arrays, block / blocks),
                       reinterpret_cast<const float*>(packed.get()), arrays.scratch + slot * slotBytes, fresh);
        });
  };
  return {"cpu/cross-gemm", run, threads * slotBytes};
}

template <typename T>
Kernel bindConstant(BindContext& context, const blas::GemmKernel<T>& kernel, const Layout& layout, bool transposed) {
  const int threads = layout.threadsFor(context, kernel);
  if (std::is_same_v<T, float> && layout.a.column == 1 && blas::CrossGemm::pays(context.isa(), layout.k, layout.n)) {
    return bindCrossed(context, layout, transposed, threads);
  }
  const blas::Panels<T> panels(kernel, layout.k, layout.n);
  std::string recipe = transposed ? "panels^T" : "panels";
  recipe.append(toString(context.isa()));
  auto packed = context.pack(MatmulArgs::kY, recipe, panels.bytes(), [&](const NDArray& source, std::byte* to) {
    panels.packAll({reinterpret_cast<const T*>(source.buffer()), layout.b.row, layout.b.column},
                   reinterpret_cast<T*>(to), context.threads());
  });
  std::vector<int64_t> depthOffsets;
  for (int64_t i = 0; layout.a.column != 1 && i < layout.k; ++i) depthOffsets.push_back(i * layout.a.column);
  return {"cpu/packed-gemm", [layout, threads, packed = std::move(packed), depthOffsets = std::move(depthOffsets),
                              gemm = blas::PackedGemm<T>(panels, layout.m, threads)](const RunContext& run) {
            const int64_t tasks = gemm.tasks();
            parallelFor(elementCount(layout.batch) * tasks, threads, [&](int64_t task, int) {
              blas::Product<T> product = layout.product<T>(run, task / tasks);
              if (!depthOffsets.empty()) product.depthOffsets = depthOffsets.data();
              gemm.runTask(task % tasks, product, reinterpret_cast<const T*>(packed.get()));
            });
          }};
}

template <typename T>
Kernel bindVariable(const BindContext& context, const blas::GemmKernel<T>& kernel, const Layout& layout) {
  const int threads = layout.threadsFor(context, kernel);
  const int64_t matrices = elementCount(layout.batch);
  const bool wholeMatrices = matrices % threads == 0 || matrices >= 8 * threads;
  blas::Gemm<T> gemm(kernel,
                     {layout.m, layout.n, layout.k, layout.a.row, layout.a.column, layout.b.row, layout.b.column},
                     wholeMatrices ? 1 : threads);
  const int64_t slotBytes = roundUp(gemm.scratchElements() * int64_t{sizeof(T)}, kCacheLineBytes);
  return {"cpu/gemm",
          [layout, threads, matrices, slotBytes, gemm = std::move(gemm)](const RunContext& run) {
            const int64_t tasks = gemm.tasks();
            const auto runTask = [&](int64_t matrix, int64_t task, int slot) {
              blas::Product<T> product = layout.product<T>(run, matrix);
              gemm.runTask(task, product, layout.address<T>(run, layout.b, matrix),
                           reinterpret_cast<T*>(run.scratch + slot * slotBytes));
            };
            if (matrices * tasks == 1) return runTask(0, 0, 0);
            parallelRanges(matrices * tasks, 1, threads, [&](int64_t begin, int64_t end, int slot) {
              for (int64_t task = begin; task < end; ++task) runTask(task / tasks, task % tasks, slot);
            });
          },
          threads * slotBytes};
}

template <typename T>
Binding bindTyped(BindContext& context) {
  const auto problem = ops::MatmulProblem::from(context.call());
  if (problem.args.activation && !std::is_same_v<T, float>) return Declined{"activations are fused only in f32"};
  const std::optional<Layout> layout = chooseLayout(context, problem);
  if (!layout) return Declined{"there is an addend, and the bias is not one value per column"};
  const blas::GemmKernel<T>& microkernels = blas::gemmKernel<T>(context.isa());
  Kernel kernel = hasConstantMatrix(context) && !blas::dotsPay(microkernels, layout->n, layout->k)
                      ? bindConstant(context, microkernels, *layout, problem.args.transposeY)
                      : bindVariable(context, microkernels, *layout);
  kernel.flops = problem.flops();
  kernel.inPlaceInputs = 1U << MatmulArgs::kAddend;
  return kernel;
}

Binding bindMatmul(BindContext& context) {
  using enum DataType;
  switch (context.output().dtype) {
    case FLOAT32:
      if (std::optional<Kernel> lowered = bindInBf16(context)) return std::move(*lowered);
      return bindTyped<float>(context);
    case DOUBLE: return bindTyped<double>(context);
    case INT32:
    case UINT32: return bindTyped<uint32_t>(context);
    case INT64:
    case UINT64: return bindTyped<uint64_t>(context);
    case HALF:
    case BFLOAT16: return bindWidened(context, FLOAT32, bindMatmul);
    default: return bindWidened(context, INT32, bindMatmul);
  }
}

}  // namespace

void addMatmulKernels(KernelTable& table) { table[&ops::matmul::kDef] = bindMatmul; }

}  // namespace sd::cpu
