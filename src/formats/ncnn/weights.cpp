#include "formats/ncnn/weights.h"

#include <cmath>
#include <utility>

namespace sd::formats::ncnn {
namespace {

enum Tag : uint32_t { kFloats = 0, kLegacyFloats = 0x0002C056, kHalves = 0x01306B47, kBytes = 0x000D4B38 };
constexpr int64_t kAlignment = 4;

class MappedWeights final : public graph::WeightSource {
 public:
  explicit MappedWeights(std::shared_ptr<const MappedFile> file) : file_(std::move(file)) {}

  /// The format has no checksums.
  void verify(const NDArray& /*constant*/) const override {}
  void evict(const NDArray& constant) const override { file_->evict(constant); }
  std::shared_ptr<const std::byte> findPacked(std::string_view /*key*/, int64_t /*bytes*/) const override {
    return nullptr;
  }

 private:
  std::shared_ptr<const MappedFile> file_;
};

// A hash of a counter, which the compiler vectorises; the standard generators would dominate a large model's load.
uint32_t scrambled(uint32_t x) {
  x = (x ^ (x >> 16)) * 0x85EBCA6BU;
  x = (x ^ (x >> 13)) * 0xC2B2AE35U;
  return x ^ (x >> 16);
}

}  // namespace

Spread spreadOfWeights(int64_t terms) {
  const float bound = 2 / std::sqrt(static_cast<float>(terms));
  return {-bound, bound};
}

NDArray Weights::draw(const Shape& shape, Spread spread) {
  checkShape(shape);
  NDArray array = NDArray::allocate({DataType::FLOAT32, shape});
  const std::span values(array.bufferAsT<float>(), array.lengthOf());
  const float step = (spread.high - spread.low) * 0x1p-24F;
  uint32_t counter = drawn_;
  for (float& value : values)
    value = spread.low + step * static_cast<float>(static_cast<int32_t>(scrambled(++counter) >> 8));
  drawn_ = counter;
  return array;
}

NDArray Weights::take(const TensorType& type) {
  checkShape(type.shape);
  if (!file_) file_ = open_();
  const std::string_view bytes = file_->bytes();
  if (position_ + type.bytes() > std::ssize(bytes)) {
    throw badFile("the .bin has {} bytes, too few for {} at byte {}; it is cut short, or belongs to another .param",
                  bytes.size(), type, position_);
  }
  const int64_t start = std::exchange(position_, roundUp(position_ + type.bytes(), kAlignment));
  return borrowStored(bytes.substr(start, type.bytes()), type, file_);
}

NDArray Weights::raw(const Shape& shape, Spread spread) {
  return open_ ? take({DataType::FLOAT32, shape}) : draw(shape, spread);
}

NDArray Weights::tagged(const Shape& shape, Spread spread) {
  if (!open_) return draw(shape, spread);
  switch (take({DataType::UINT32, {}}).e<uint32_t>(0)) {
    case kFloats:
    case kLegacyFloats: return take({DataType::FLOAT32, shape});
    case kHalves: return take({DataType::HALF, shape});
    case kBytes: return take({DataType::INT8, shape});
    default: break;
  }
  const std::vector<float> table = take({DataType::FLOAT32, {256}}).toVector<float>();
  const NDArray indices = take({DataType::UINT8, shape});
  NDArray values = NDArray::allocate({DataType::FLOAT32, shape});
  std::ranges::transform(std::span(indices.bufferAsT<uint8_t>(), indices.lengthOf()), values.bufferAsT<float>(),
                         [&](uint8_t index) { return table[index]; });
  return values;
}

std::shared_ptr<const graph::WeightSource> Weights::source() const {
  return file_ ? std::make_shared<const MappedWeights>(file_) : nullptr;
}

WeightFile weightsBeside(const std::filesystem::path& param) {
  return [param] {
    if (!param.has_filename()) throw badArgument("it has weights, so give the bytes of its .bin with the .param");
    const std::filesystem::path path = std::filesystem::path(param).replace_extension(".bin");
    try {
      if (path == param) throw badFile("that is the .param's own name");
      return std::make_shared<const MappedFile>(path);
    } catch (const Error& error) {
      throw badFile("its weights belong in {}: {}. A graph without weights can run on random ones (--random-weights)",
                    path.native(), error.what());
    }
  };
}

}  // namespace sd::formats::ncnn
