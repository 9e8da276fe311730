#pragma once

#include "blas/panels.h"

namespace sd::blas {

/// Shares a product with a packed right operand among threads, as a grid of row blocks and panel groups.
template <typename T>
class PackedGemm {
 public:
  PackedGemm(const Panels<T>& panels, int64_t rows, int threads);

  const Panels<T>& panels() const { return panels_; }
  int64_t tasks() const { return rowBlocks_.count() * panelGroups_.count(); }
  void runTask(int64_t task, Product<T> product, const T* packed) const;

 private:
  Panels<T> panels_;
  int threads_;
  Partition rowBlocks_;
  Partition panelGroups_;
  /// Whether successive tasks, and so each thread, keep to the same columns rather than the same rows.
  bool byColumns_;
};

}  // namespace sd::blas
