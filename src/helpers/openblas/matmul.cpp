#include "helpers/library/tiled_product.h"
#include "helpers/openblas/openblas.h"

namespace sd::openblas {
namespace {

template <typename T>
Kernel gemmKernel(BindContext& context, const Routines<T>& blas) {
  const library::TiledMatmul p(context);
  return p.kernel(
      "openblas/gemm", context,
      [p, &blas](const RunContext& run, int64_t matrix, size_t index, std::byte* sums, std::byte* /*work*/) {
        const library::Tile& tile = p.tiles[index];
        const Permit permit;
        blas.multiply(p.x.transposed, p.y.transposed, tile.rows, tile.columns, p.k,
                      run.input<T>(0) + p.xOffset(matrix, tile), p.x.leading, run.input<T>(1) + p.yOffset(matrix, tile),
                      p.y.leading, reinterpret_cast<T*>(sums));
      });
}

}  // namespace

Binding bindMatmul(BindContext& context, const Module& module) {
  if (context.output().dtype == DataType::FLOAT32) return gemmKernel(context, module.f32);
  if (ops::MatmulArgs::from(context.call().args).activation) return Declined{"an activation in f64"};
  return gemmKernel(context, module.f64);
}

}  // namespace sd::openblas
