#pragma once

#include "blas/gemm_kernel.h"

namespace sd::blas {

/// Remembers, for each thread, which weights it read after which. A model's layers come in the same order on every
/// run, so a layer can fetch the next one's first weights while it finishes. A wrong or stale guess is only a prefetch.
struct WeightTrail {
  /// Says that this thread is about to read `first`, a part of the weights at `layer`. Returns what it read first of
  /// the weights that followed them last time.
  static Prefetch visit(const void* layer, Prefetch first);
};

}  // namespace sd::blas
