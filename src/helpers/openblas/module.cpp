#include "helpers/openblas/module.h"

#include <cblas.h>
#include <lapacke.h>

#include <cstring>

namespace sd::openblas {
namespace {

static_assert(kColumnMajor == LAPACK_COL_MAJOR);

template <typename T, auto kGemm>
void multiply(bool transposeA, bool transposeB, int m, int n, int k, const T* a, int lda, const T* b, int ldb, T* c) {
  kGemm(CblasRowMajor, transposeA ? CblasTrans : CblasNoTrans, transposeB ? CblasTrans : CblasNoTrans, m, n, k, 1, a,
        lda, b, ldb, 0, c, n);
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker and the Fortran compiler choose these names
extern "C" const char* __real_getenv(const char* name);

// OpenBLAS starts its threads as it loads, unless this variable is 1. Only the copy in this module sees it so.
extern "C" const char* __wrap_getenv(const char* name) {
  return std::strcmp(name, "OPENBLAS_NUM_THREADS") == 0 ? "1" : __real_getenv(name);
}

// All that LAPACK uses of the Fortran runtime, which the module then does not need.
extern "C" void _gfortran_concat_string(size_t size, char* result, size_t leftSize, const char* left, size_t rightSize,
                                        const char* right) {
  for (size_t i = 0; i < size; ++i)
    result[i] = i < leftSize ? left[i] : i < leftSize + rightSize ? right[i - leftSize] : ' ';
}
// NOLINTEND(bugprone-reserved-identifier)

extern "C" [[gnu::visibility("default")]] const void* spindle_openblas_v1() noexcept {
  static const Module kModule{openblas_get_config(),
                              {multiply<float, cblas_sgemm>, LAPACKE_spotrf_work, LAPACKE_sgetrf_work,
                               LAPACKE_sgetrs_work, LAPACKE_sgeqrf_work, LAPACKE_sorgqr_work, LAPACKE_sgesdd_work},
                              {multiply<double, cblas_dgemm>, LAPACKE_dpotrf_work, LAPACKE_dgetrf_work,
                               LAPACKE_dgetrs_work, LAPACKE_dgeqrf_work, LAPACKE_dorgqr_work, LAPACKE_dgesdd_work}};
  return &kModule;
}

}  // namespace sd::openblas
