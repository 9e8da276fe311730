#include "formats/sdfb/checked_weights.h"

#include "execution/thread_pool.h"
#include "formats/sdfb/hash.h"

namespace sd::formats::sdfb {

CheckedWeights::CheckedWeights(std::shared_ptr<const MappedFile> file, const fb::File& description,
                               std::string_view section, std::string name, int threads)
    : file_(std::move(file)),
      description_(description),
      section_(section),
      name_(std::move(name)),
      threads_(ThreadPool::instance().resolve(threads)),
      soundBlocks_(ceilDiv(std::ssize(section), kBlockBytes)) {
  if (description.block_hashes()->size() != soundBlocks_.size()) {
    throw badFile("{} blocks of weights have {} checksums", soundBlocks_.size(), description.block_hashes()->size());
  }
  for (const fb::Packed* packed : *description.packed()) bytesAt(*packed->data());
}

std::string_view CheckedWeights::bytesAt(const fb::Extent& extent) const {
  if (extent.offset() > section_.size() || extent.bytes() > section_.size() - extent.offset() ||
      extent.offset() % kWeightAlignment != 0) {
    throw badFile("{} bytes at {} are no place among {} bytes of weights", extent.bytes(), extent.offset(),
                  section_.size());
  }
  return section_.substr(extent.offset(), extent.bytes());
}

bool CheckedWeights::isSound(std::string_view part) const {
  if (part.empty()) return true;
  const int64_t offset = part.data() - section_.data();
  const int64_t first = offset / kBlockBytes;
  const int64_t count = ceilDiv(offset + std::ssize(part), kBlockBytes) - first;
  std::atomic<bool> sound = true;
  constexpr int64_t kBlocksPerTask = 2;
  parallelRanges(count, kBlocksPerTask, threads_, [&](int64_t begin, int64_t end, int /*slot*/) {
    for (int64_t block = first + begin; block < first + end; ++block) {
      if (soundBlocks_[block]) continue;
      // Get() would rely on an alignment that the verifier does not check.
      const uint8_t* stored = description_.block_hashes()->Data() + block * sizeof(uint64_t);
      if (hash(section_.substr(block * kBlockBytes, kBlockBytes)) == flatbuffers::ReadScalar<uint64_t>(stored)) {
        soundBlocks_[block] = true;
      } else {
        sound = false;
      }
    }
  });
  return sound;
}

void CheckedWeights::verify(const NDArray& constant) const {
  // A huge constant is usually an embedding table, of which runs read little. Checking must not bring it all in at
  // once.
  constexpr size_t kSliceBytes = size_t{8} << 20;
  const std::string_view part = file_->bytesUnder(constant);
  for (size_t offset = 0; offset < part.size(); offset += kSliceBytes) {
    const std::string_view slice = part.substr(offset, kSliceBytes);
    if (!isSound(slice)) {
      throw badFile("{}: the file is damaged: weights of type {} do not match their checksum", name_,
                    TensorType(constant.desc()));
    }
    if (part.size() > 2 * kSliceBytes) file_->evict(slice);
  }
}

std::shared_ptr<const std::byte> CheckedWeights::findPacked(std::string_view key, int64_t bytes) const {
  const fb::Packed* packed = description_.packed()->LookupByKey(std::string(key).c_str());
  if (packed == nullptr) return nullptr;
  const std::string_view stored = bytesAt(*packed->data());
  if (std::ssize(stored) != bytes || !isSound(stored)) return nullptr;
  return {file_, reinterpret_cast<const std::byte*>(stored.data())};
}

}  // namespace sd::formats::sdfb
