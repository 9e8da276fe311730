#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "array/ndarray.h"

namespace sd::formats {

/// A whole file in read-only memory, which later writes to the file leave as it was. Errors leave naming the file to
/// the caller.
class MappedFile : public std::enable_shared_from_this<MappedFile> {
 public:
  /// While one lives, the files that this thread opens are read into memory instead: the model's, and any beside it.
  class Copying {
   public:
    Copying();
    ~Copying();
    Copying(const Copying&) = delete;
    Copying& operator=(const Copying&) = delete;
  };

  explicit MappedFile(const std::filesystem::path& path);
  /// A file that is in memory already, where `owner` keeps it.
  MappedFile(std::string_view bytes, std::shared_ptr<const void> owner) : bytes_(bytes), owner_(std::move(owner)) {}
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::string_view bytes() const { return bytes_; }

  /// The part of the file under `array`; empty if the array lies elsewhere.
  std::string_view bytesUnder(const NDArray& array) const;
  /// Lets the pages under a part of the file leave this process's memory. They come back if they are read.
  void evict(std::string_view part) const;
  void evict(const NDArray& array) const { evict(bytesUnder(array)); }
  /// For a file that kernels will stream through in place: what is not yet cached is then read into huge pages.
  void preferHugePages() const;

 private:
  class Mapping;

  std::string_view bytes_;
  std::shared_ptr<const void> owner_;
  /// The owner, if it is one. Nothing else may be advised.
  Mapping* mapping_ = nullptr;
};

/// Dense elements as a file stores them. Throws unless `bytes` has the size that the type needs.
NDArray borrowStored(std::string_view bytes, const TensorType& type, std::shared_ptr<const void> owner,
                     char order = 'c');

/// The elements of an array that is dense in some order.
inline std::string_view bytesOf(const NDArray& array) {
  return {reinterpret_cast<const char*>(array.buffer()), static_cast<size_t>(array.desc().bytes())};
}

}  // namespace sd::formats
