#pragma once

#include <sdfb_generated.h>

#include <atomic>
#include <vector>

#include "formats/sdfb/sdfb.h"

namespace sd::formats::sdfb {

/// The weights section of a file. Each block is hashed the first time that something in it is used.
class CheckedWeights final : public graph::WeightSource {
 public:
  /// `description` and `section` lie in `file`.
  CheckedWeights(std::shared_ptr<const MappedFile> file, const fb::File& description, std::string_view section,
                 std::string name, int threads);

  /// Throws unless the extent lies inside the section. The bytes are not yet checked.
  std::string_view bytesAt(const fb::Extent& extent) const;

  void verify(const NDArray& constant) const override;
  void evict(const NDArray& constant) const override { file_->evict(constant); }
  std::shared_ptr<const std::byte> findPacked(std::string_view key, int64_t bytes) const override;

 private:
  bool isSound(std::string_view part) const;

  std::shared_ptr<const MappedFile> file_;
  const fb::File& description_;
  std::string_view section_;
  std::string name_;
  int threads_;
  mutable std::vector<std::atomic<bool>> soundBlocks_;
};

}  // namespace sd::formats::sdfb
