#pragma once

#include <mutex>

#include "graph/model.h"
#include "graph/program.h"
#include "ops/declarable/kernel.h"

namespace sd::graph {

/// A model's constants in the forms that its kernels read. Each form is made once, on first use, and shared by all
/// plans. Any thread may call it.
class WeightStore {
 public:
  explicit WeightStore(const Program& program);

  std::shared_ptr<const std::byte> pack(ValueId constant, std::string_view recipe, int64_t bytes,
                                        ops::WeightPacker::Fill fill);
  /// The constant with its own strides, verified and aligned.
  const NDArray& aligned(ValueId constant);
  /// The same for a kernel that picks a few elements at any alignment, so that a large table stays in its file.
  const NDArray& table(ValueId constant);

  std::vector<PackedWeight> packedWeights() const;
  /// Of packed forms and aligned copies.
  int64_t bytes() const;
  double secondsSpent() const;

 private:
  struct Packed {
    std::string recipe;
    int64_t bytes;
    std::shared_ptr<const std::byte> data;
  };
  struct Entry {
    std::vector<Packed> packed;
    std::unique_ptr<NDArray> aligned;
    bool verified = false;
  };

  const NDArray& original(ValueId constant) const;
  const NDArray& verified(ValueId constant);
  void evict(ValueId constant) const;
  NDArray copyOf(ValueId constant, const std::shared_ptr<std::byte>& memory);
  std::string keyOf(ValueId constant, std::string_view recipe) const;
  std::shared_ptr<std::byte> allocate(int64_t bytes);
  void touchUpTo(int64_t end);

  const Program& program_;
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;
  // Weights lie in the order of first use, so that a run reads them as one stream.
  std::shared_ptr<std::byte> chunk_;
  int64_t chunkBytes_ = 0;
  int64_t chunkUsed_ = 0;
  int64_t chunkTouched_ = 0;
  int64_t nextChunkBytes_ = 0;
  int64_t bytes_ = 0;
  double secondsSpent_ = 0;
};

}  // namespace sd::graph
