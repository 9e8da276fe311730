#pragma once

#include <deque>
#include <mutex>

#include "graph/model.h"
#include "ops/declarable/kernel.h"

namespace sd::graph {

using WeightId = int32_t;
inline constexpr WeightId kNoWeight = -1;

class DeviceWeights;

/// A model's constants in the forms that its kernels read. Each form is made once, on first use, and shared by all
/// plans, stages and subgraphs. Once the constants are added, any thread may call it.
class WeightStore {
 public:
  explicit WeightStore(const ops::KernelOptions& options, DeviceWeights* device = nullptr)
      : options_(options), device_(device) {}

  /// Null for a model on the CPU.
  DeviceWeights* device() const { return device_; }

  /// The constant `array` times `factor`, if there is one (see ConstantFactors). The same view of the same elements
  /// gets the same number. `name` must determine the contents, and `source` must outlive the store.
  WeightId add(const NDArray& array, const NDArray* factor, std::string name, const WeightSource* source);
  /// Unverified, and without its factor.
  const NDArray& original(WeightId constant) const { return entries_[constant].original; }

  std::shared_ptr<const std::byte> pack(WeightId constant, std::string_view recipe, int64_t bytes,
                                        ops::WeightPacker::Fill fill);
  /// The constant with its own strides, verified and aligned.
  const NDArray& aligned(WeightId constant);
  /// The same for a kernel that picks a few elements at any alignment, so that a large table stays in its file.
  const NDArray& table(WeightId constant);

  /// Lends the verified constant, which may be misaligned, and keeps no copy.
  void read(WeightId constant, FunctionRef<void(const NDArray&)> use);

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
    NDArray original;
    std::unique_ptr<NDArray> factor;
    std::string name;
    const WeightSource* source;
    std::vector<Packed> packed;
    std::unique_ptr<NDArray> aligned;
    bool verified = false;
  };

  const NDArray& verified(WeightId constant);
  void lend(WeightId constant, FunctionRef<void(const NDArray&)> use);
  void evict(WeightId constant) const;
  NDArray copyOf(WeightId constant, const std::shared_ptr<std::byte>& memory);
  std::string keyOf(WeightId constant, std::string_view recipe) const;
  std::shared_ptr<std::byte> allocate(int64_t bytes);
  void touchUpTo(int64_t end);

  const ops::KernelOptions& options_;
  DeviceWeights* device_;
  mutable std::mutex mutex_;
  std::deque<Entry> entries_;
  std::unordered_map<uint64_t, WeightId> byView_;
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
