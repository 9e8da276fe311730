#include "execution/thread_pool.h"
#include "helpers/cpu/matmul/batch_offsets.h"
#include "helpers/openblas/openblas.h"
#include "ops/declarable/linalg.h"
#include "ops/linalg/matrix.h"

// LAPACK overwrites f-order matrices, so each is copied to scratch memory. Threads share out the batch.
namespace sd::openblas {
namespace {

using ops::Matrix;

// gesdd's work array holds a few times as many elements, and its length must fit in an int.
constexpr int64_t kMaxMatrixElements = int64_t{1} << 28;

// One matrix of the batch, with its arrays and a thread's scratch memory.
template <typename T>
struct Job {
  const Shape& batch;
  const RunContext& run;
  int64_t index;
  std::byte* scratch;

  // Vectors and scalars count as matrices of one column.
  Matrix<T> in(std::byte* array, const TensorDesc& desc) const {
    const auto axis = [&](const Shape& values, size_t i) {
      return batch.size() + i < values.size() ? values[batch.size() + i] : 1;
    };
    return {reinterpret_cast<T*>(array) + cpu::batchOffset(batch, desc.strides, index), axis(desc.shape, 0),
            axis(desc.shape, 1), axis(desc.strides, 0), axis(desc.strides, 1)};
  }
  Matrix<T> input(size_t i, const TensorDesc& desc) const { return in(run.inputs[i], desc); }
  Matrix<T> output(size_t i, const TensorDesc& desc) const { return in(run.outputs[i], desc); }

  // An f-order matrix in the scratch memory.
  struct Block {
    int64_t offset, rows, columns;
  };
  Matrix<T> operator[](const Block& block) const {
    return {reinterpret_cast<T*>(scratch + block.offset), block.rows, block.columns, 1, block.rows};
  }
  int* integers(const Block& block) const { return reinterpret_cast<int*>(scratch + block.offset); }
};

template <typename T>
class Binder {
 public:
  Binder(const BindContext& context, const Routines<T>& lapack)
      : context_(context), lapack_(lapack), a_(context.input(0)), m_(a_.shape[a_.rank() - 2]), n_(a_.shape.back()) {}

  Kernel bind() {
    const ops::OpDef* op = &context_.call().def;
    if (op == &ops::cholesky::kDef) return cholesky();
    if (op == &ops::matrix_determinant::kDef) return determinant();
    if (op == &ops::qr::kDef) return qr();
    return op == &ops::svd::kDef ? svd() : solve();
  }

 private:
  using Block = Job<T>::Block;

  Block reserve(int64_t rows, int64_t columns = 1) {
    const int64_t offset = slotBytes_;
    slotBytes_ += roundUp(rows * columns * int64_t{sizeof(T)}, kCacheLineBytes);
    return {offset, rows, columns};
  }

  Kernel forEachMatrix(std::string_view name, int64_t flops, std::function<void(const Job<T>&)> work) const {
    constexpr int64_t kFlopsPerTask = 1 << 14;
    const Shape batch = ops::leadingAxes(a_);
    const int64_t count = elementCount(batch);
    const int threads = static_cast<int>(std::min<int64_t>(context_.threads(), count));
    const auto run = [=, work = std::move(work), slotBytes = slotBytes_](const RunContext& arrays) {
      parallelRanges(count, ceilDiv(kFlopsPerTask, flops + 1), threads, [&](int64_t begin, int64_t end, int slot) {
        const Permit permit;
        for (int64_t i = begin; i < end; ++i) work({batch, arrays, i, arrays.scratch + slot * slotBytes});
      });
    };
    return {.name = name, .run = run, .scratchBytes = threads * slotBytes_, .flops = count * flops};
  }

  Kernel cholesky() {
    const int64_t n = n_;
    const Block factor = reserve(n, n);
    return forEachMatrix("openblas/potrf", n * n * n / 3,
                         [=, &lapack = lapack_, a = a_, l = context_.output()](const Job<T>& job) {
                           job[factor].fill(job.input(0, a));
                           const int row = lapack.potrf(kColumnMajor, 'L', n, job[factor].data, n);
                           if (row != 0) throw ops::notPositiveDefinite(job.index, row - 1);
                           job.output(0, l).transposed().setUpper(job[factor].transposed());
                         });
  }

  Kernel determinant() {
    const int64_t n = n_;
    const Block lu = reserve(n, n), swaps = reserve(n);
    return forEachMatrix("openblas/getrf", 2 * n * n * n / 3,
                         [=, &lapack = lapack_, a = a_, result = context_.output()](const Job<T>& job) {
                           job[lu].fill(job.input(0, a));
                           lapack.getrf(kColumnMajor, n, n, job[lu].data, n, job.integers(swaps));
                           job.output(0, result)(0, 0) = ops::determinantOf(job[lu], job.integers(swaps));
                         });
  }

  // Without a b, this inverts.
  Kernel solve() {
    const bool hasB = context_.call().has(1);
    const bool adjoint = hasB && ops::SolveArgs::from(context_.call().args).adjoint;
    const TensorDesc b = context_.input(hasB ? 1 : 0), result = context_.output();
    const int64_t n = n_, r = b.shape.back();
    const Block lu = reserve(n, n), swaps = reserve(n), x = reserve(n, r);
    return forEachMatrix("openblas/getrs", 2 * n * n * (n / 3 + r), [=, &lapack = lapack_, a = a_](const Job<T>& job) {
      job[lu].fill(adjoint ? job.input(0, a).transposed() : job.input(0, a));
      hasB ? job[x].fill(job.input(1, b)) : job[x].setIdentity();
      lapack.getrf(kColumnMajor, n, n, job[lu].data, n, job.integers(swaps));
      ops::checkPivots(job[lu], a.dtype, job.index);
      lapack.getrs(kColumnMajor, 'N', n, r, job[lu].data, n, job.integers(swaps), job[x].data, n);
      job.output(0, result).fill(job[x]);
    });
  }

  Kernel qr() {
    const TensorDesc q = context_.output(0), r = context_.output(1);
    const int64_t m = m_, n = n_, k = std::min(m, n), qColumns = q.shape.back();
    T factorWork = 0, expandWork = 0;
    lapack_.geqrf(kColumnMajor, m, n, nullptr, m, nullptr, &factorWork, -1);
    lapack_.orgqr(kColumnMajor, m, qColumns, k, nullptr, m, nullptr, &expandWork, -1);
    const Block factors = reserve(m, std::max(n, qColumns)), tau = reserve(k),
                work = reserve(std::max(factorWork, expandWork));
    return forEachMatrix(
        "openblas/geqrf", 2 * m * k * (n + qColumns), [=, &lapack = lapack_, a = a_](const Job<T>& job) {
          job[{factors.offset, m, n}].fill(job.input(0, a));
          lapack.geqrf(kColumnMajor, m, n, job[factors].data, m, job[tau].data, job[work].data, work.rows);
          job.output(1, r).setUpper(job[factors]);
          lapack.orgqr(kColumnMajor, m, qColumns, k, job[factors].data, m, job[tau].data, job[work].data, work.rows);
          job.output(0, q).fill(job[factors]);
          ops::makeDiagonalPositive(job.output(0, q), job.output(1, r));
        });
  }

  Kernel svd() {
    const auto args = ops::SvdArgs::from(context_.call().args);
    const char mode = !args.vectors ? 'N' : args.full ? 'A' : 'S';
    std::vector<TensorDesc> results(args.vectors ? 3 : 1);
    for (size_t i = 0; i < results.size(); ++i) results[i] = context_.output(i);
    const int64_t m = m_, n = n_, k = std::min(m, n);
    const Block copy = reserve(m, n), s = reserve(k), integers = reserve(8 * k);
    const Block u = args.vectors ? reserve(m, args.full ? m : k) : reserve(1);
    const Block vt = args.vectors ? reserve(args.full ? n : k, n) : reserve(1);
    T workLength = 0;
    lapack_.gesdd(kColumnMajor, mode, m, n, nullptr, m, nullptr, nullptr, u.rows, nullptr, vt.rows, &workLength, -1,
                  nullptr);
    const Block work = reserve(workLength);
    return forEachMatrix(
        "openblas/gesdd", (args.vectors ? 12 : 4) * m * n * k, [=, &lapack = lapack_, a = a_](const Job<T>& job) {
          job[copy].fill(job.input(0, a));
          ops::largestMagnitude(job[copy], job.index);
          if (lapack.gesdd(kColumnMajor, mode, m, n, job[copy].data, m, job[s].data, job[u].data, u.rows, job[vt].data,
                           vt.rows, job[work].data, work.rows, job.integers(integers)) != 0) {
            throw badArgument("the singular values of matrix {} did not converge", job.index);
          }
          const Matrix<T> parts[] = {job[s], job[u], job[vt].transposed()};
          for (size_t i = 0; i < results.size(); ++i) job.output(i, results[i]).fill(parts[i]);
        });
  }

  const BindContext& context_;
  const Routines<T>& lapack_;
  TensorDesc a_;
  int64_t m_, n_;
  int64_t slotBytes_ = 0;
};

}  // namespace

Binding bindLapack(BindContext& context, const Module& module) {
  const int64_t count = elementCount(ops::leadingAxes(context.input(0)));
  ops::TensorTypes arrays = ops::inferOutputs(context.call());
  arrays.push_back(context.input(0));
  for (const TensorType& array : arrays) {
    if (array.length() / count > kMaxMatrixElements) return Declined{"a matrix is too large for 32-bit indices"};
  }
  if (context.input(0).dtype == DataType::FLOAT32) return Binder(context, module.f32).bind();
  return Binder(context, module.f64).bind();
}

}  // namespace sd::openblas
