#include "graph/weight_store.h"

#include <cstring>
#include <utility>

#include "execution/thread_pool.h"
#include "graph/hash.h"
#include "graph/stopwatch.h"
#include "ops/declarable/pairwise.h"

namespace sd::graph {
namespace {

// Files hold packed weights under this number. Raise it whenever a recipe's bytes, or the contents of a constant that
// a pass names, change.
constexpr int kKernelVersion = 2;
// Pages that are never touched cost nothing, so a large chunk wastes only the few that are touched ahead.
constexpr int64_t kLargestChunkBytes = int64_t{256} << 20;
constexpr int64_t kSmallestChunkBytes = 4096;
constexpr int kMostPagesAhead = 4;
// Smaller tables are cheaper to copy than to fault in page by page.
constexpr int64_t kLargeTableBytes = 1 << 20;

int64_t spannedBytes(const NDArray& array) {
  const ByteRange range = array.desc().byteRange();
  return range.end - range.begin;
}

}  // namespace

WeightId WeightStore::add(const NDArray& array, const NDArray* factor, std::string name, const WeightSource* source) {
  const auto id = static_cast<WeightId>(entries_.size());
  if (factor == nullptr) {
    const uint64_t hash = mixHash(hashOf(array.desc()), reinterpret_cast<uintptr_t>(array.buffer()));
    const auto [known, isNew] = byView_.emplace(hash, id);
    const NDArray& twin = isNew ? array : original(known->second);
    if (!isNew && twin.buffer() == array.buffer() && twin.desc() == array.desc()) return known->second;
  }
  entries_.push_back(
      {array, factor != nullptr ? std::make_unique<NDArray>(*factor) : nullptr, std::move(name), source});
  nextChunkBytes_ = std::min(nextChunkBytes_ + 2 * spannedBytes(array), kLargestChunkBytes);
  return id;
}

std::shared_ptr<const std::byte> WeightStore::pack(WeightId constant, std::string_view recipe, int64_t bytes,
                                                   ops::WeightPacker::Fill fill) {
  const std::lock_guard lock(mutex_);
  std::vector<Packed>& forms = entries_[constant].packed;
  for (const Packed& form : forms) {
    if (form.bytes == bytes && form.recipe == recipe) return form.data;
  }
  const Stopwatch stopwatch;
  const WeightSource* source = entries_[constant].source;
  std::shared_ptr<const std::byte> data =
      source != nullptr ? source->findPacked(keyOf(constant, recipe), bytes) : nullptr;
  if (!data) {
    const std::shared_ptr<std::byte> memory = allocate(bytes);
    lend(constant, [&](const NDArray& array) { fill(array, memory.get()); });
    data = memory;
  }
  forms.push_back({std::string(recipe), bytes, data});
  bytes_ += bytes;
  secondsSpent_ += stopwatch.seconds();
  return data;
}

void WeightStore::read(WeightId constant, FunctionRef<void(const NDArray&)> use) {
  const std::lock_guard lock(mutex_);
  const Stopwatch stopwatch;
  lend(constant, use);
  secondsSpent_ += stopwatch.seconds();
}

void WeightStore::lend(WeightId constant, FunctionRef<void(const NDArray&)> use) {
  const bool scaled = entries_[constant].factor != nullptr;
  use(scaled ? copyOf(constant, allocateBytes(spannedBytes(original(constant)))) : verified(constant));
  evict(constant);
}

const NDArray& WeightStore::aligned(WeightId constant) {
  const std::lock_guard lock(mutex_);
  std::unique_ptr<NDArray>& copy = entries_[constant].aligned;
  if (copy) return *copy;
  const NDArray& array = verified(constant);
  if (array.isAligned() && !entries_[constant].factor) return array;
  const Stopwatch stopwatch;
  copy = std::make_unique<NDArray>(copyOf(constant, allocate(spannedBytes(array))));
  evict(constant);
  bytes_ += spannedBytes(array);
  secondsSpent_ += stopwatch.seconds();
  return *copy;
}

const NDArray& WeightStore::table(WeightId constant) {
  if (spannedBytes(original(constant)) < kLargeTableBytes || entries_[constant].factor) {
    return aligned(constant);
  }
  const std::lock_guard lock(mutex_);
  if (!entries_[constant].verified) {
    verified(constant);
    evict(constant);
  }
  return original(constant);
}

std::vector<PackedWeight> WeightStore::packedWeights() const {
  const std::lock_guard lock(mutex_);
  std::vector<PackedWeight> weights;
  for (WeightId id = 0; static_cast<size_t>(id) < entries_.size(); ++id) {
    for (const Packed& form : entries_[id].packed) weights.push_back({keyOf(id, form.recipe), form.data, form.bytes});
  }
  std::ranges::sort(weights, {}, [](const PackedWeight& weight) { return weight.data.get(); });
  return weights;
}

int64_t WeightStore::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

double WeightStore::secondsSpent() const {
  const std::lock_guard lock(mutex_);
  return secondsSpent_;
}

const NDArray& WeightStore::verified(WeightId constant) {
  const WeightSource* source = entries_[constant].source;
  if (source != nullptr && !entries_[constant].verified) source->verify(original(constant));
  entries_[constant].verified = true;
  return original(constant);
}

void WeightStore::evict(WeightId constant) const {
  if (const WeightSource* source = entries_[constant].source) source->evict(original(constant));
}

// Keeps the strides, because kernels were bound to them.
NDArray WeightStore::copyOf(WeightId constant, const std::shared_ptr<std::byte>& memory) {
  const NDArray& array = verified(constant);
  const ByteRange range = array.desc().byteRange();
  NDArray copy = NDArray::borrow(memory.get() - range.begin, array.desc(), memory);
  if (array.isEmpty()) return copy;
  std::memcpy(memory.get(), array.buffer() + range.begin, range.end - range.begin);
  if (const NDArray* factor = entries_[constant].factor.get()) {
    Context context;
    context.options() = options_;
    context.setInputArray(0, &copy);
    context.setInputArray(1, factor);
    context.setOutputArray(0, &copy);
    ops::multiply().execute(&context);
  }
  return copy;
}

std::string WeightStore::keyOf(WeightId constant, std::string_view recipe) const {
  const TensorDesc& desc = original(constant).desc();
  return formatText("{}|{}|{}|{}{}|{}", kKernelVersion, options_.isa, recipe, desc, desc.strides,
                    entries_[constant].name);
}

std::shared_ptr<std::byte> WeightStore::allocate(int64_t bytes) {
  bytes = roundUp(bytes, kCacheLineBytes);
  if (!chunk_ || bytes > chunkBytes_ - chunkUsed_) {
    const int64_t size = std::max({bytes, nextChunkBytes_, kSmallestChunkBytes});
    chunk_ = allocatePages(size);
    chunkBytes_ = size;
    chunkUsed_ = chunkTouched_ = 0;
    nextChunkBytes_ = std::min(2 * size, kLargestChunkBytes);
  }
  touchUpTo(chunkUsed_ + bytes);
  return {chunk_, chunk_.get() + std::exchange(chunkUsed_, chunkUsed_ + bytes)};
}

// Clearing new pages is the largest part of loading a model. Threads that pack one matrix would all wait for the same
// huge page, so each first touches one of its own.
void WeightStore::touchUpTo(int64_t end) {
  if (end <= chunkTouched_) return;
  const int threads = ThreadPool::instance().resolve(options_.threads);
  const int64_t pages =
      std::min(roundUp(ceilDiv(end - chunkTouched_, kHugePageBytes), std::min(threads, kMostPagesAhead)),
               ceilDiv(chunkBytes_ - chunkTouched_, kHugePageBytes));
  parallelFor(pages, threads, [&](int64_t page, int) { chunk_.get()[chunkTouched_ + page * kHugePageBytes] = {}; });
  chunkTouched_ += pages * kHugePageBytes;
}

}  // namespace sd::graph
