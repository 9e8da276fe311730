#include <cblas.h>

#include "routes.h"

namespace sd::bench {
namespace {

CBLAS_TRANSPOSE flag(bool transposed) { return transposed ? CblasTrans : CblasNoTrans; }

// `matrix` is stored as `length` rows of `depth` elements, or as the transpose of that.
Route vectorRoute(const float* matrix, bool transposed, int length, int depth, const float* vector, float* result) {
  const int rows = transposed ? depth : length;
  const int columns = transposed ? length : depth;
  return {"sgemv", [=] {
            cblas_sgemv(CblasRowMajor, flag(transposed), rows, columns, 1, matrix, columns, vector, 1, 0, result, 1);
          }};
}

}  // namespace

std::vector<Route> openblasRoutes(Workload& load) {
  openblas_set_num_threads(load.threads);
  const RowMajorProduct p(load);
  std::vector<Route> routes{{"sgemm", [p] {
                               cblas_sgemm(CblasRowMajor, flag(p.a.transposed), flag(p.b.transposed), p.m, p.n, p.k, 1,
                                           p.a.data, p.a.leading, p.b.data, p.b.leading, 0, p.c, p.n);
                             }}};
  if (p.n == 1) routes.push_back(vectorRoute(p.a.data, p.a.transposed, p.m, p.k, p.b.data, p.c));
  if (p.m == 1) routes.push_back(vectorRoute(p.b.data, !p.b.transposed, p.n, p.k, p.a.data, p.c));
  return routes;
}

}  // namespace sd::bench
