#pragma once

#include "blas/panels.h"

namespace sd::blas {

/// Shares a product with a packed right operand among threads. A task is a block of rows times a group of panels.
template <typename T>
class PackedGemm {
 public:
  struct Costs {
    /// Of a row of the left operand that both threads read, in columns of the right one.
    int64_t sharedRow = 1;
    /// Longer blocks of f32 save no more, and their scattered stores leave L2 before the next panel fills their lines'
    /// neighbours.
    int64_t mostBlockRows = 216;
    /// So that a thread which falls behind can be relieved of a little.
    int64_t tasksPerThread = 8;
  };
  PackedGemm(const Panels<T>& panels, int64_t rows, int threads, const Costs& costs);
  PackedGemm(const Panels<T>& panels, int64_t rows, int threads) : PackedGemm(panels, rows, threads, Costs()) {}

  int64_t tasks() const { return rowBlocks_.count() * panelGroups_.count(); }
  /// Each run of this many tasks has the same rows.
  int64_t tasksPerRowBlock() const { return groupsPerStrip_; }
  /// The runs go through these in turn, once or more.
  const Partition& rowBlocks() const { return rowBlocks_; }

  struct Task {
    Range rows;
    Range panels;
    /// The weights that this thread will probably read afterwards.
    Prefetch next;
  };
  /// Call it on the thread that runs the task.
  Task startTask(int64_t task, const T* packed) const;
  void runTask(int64_t task, Product<T> product, const T* packed) const;

 private:
  Panels<T> panels_;
  int threads_;
  Partition rowBlocks_;
  Partition panelGroups_;
  /// Tasks take a strip of this many groups through all row blocks, and then the next strip. With one strip the threads
  /// divide the rows among them, and with a strip each they divide the columns.
  int64_t groupsPerStrip_;
};

}  // namespace sd::blas
