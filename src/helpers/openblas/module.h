#pragma once

namespace sd::openblas {

/// CBLAS and LAPACK under their own names and arguments, with matrices in f order. All are C or Fortran, so none
/// throws.
template <typename T>
struct Routines {
  /// c = a b, but in c order.
  void (*multiply)(bool transposeA, bool transposeB, int m, int n, int k, const T* a, int lda, const T* b, int ldb,
                   T* c);
  int (*potrf)(int layout, char triangle, int n, T* a, int lda);
  int (*getrf)(int layout, int m, int n, T* a, int lda, int* swaps);
  int (*getrs)(int layout, char transpose, int n, int r, const T* a, int lda, const int* swaps, T* b, int ldb);
  int (*geqrf)(int layout, int m, int n, T* a, int lda, T* tau, T* work, int workLength);
  int (*orgqr)(int layout, int m, int n, int k, T* a, int lda, const T* tau, T* work, int workLength);
  int (*gesdd)(int layout, char job, int m, int n, T* a, int lda, T* s, T* u, int ldu, T* vt, int ldvt, T* work,
               int workLength, int* integerWork);
};

/// The `layout` of every routine.
inline constexpr int kColumnMajor = 102;

struct Module {
  const char* version;
  Routines<float> f32;
  Routines<double> f64;
};

}  // namespace sd::openblas
