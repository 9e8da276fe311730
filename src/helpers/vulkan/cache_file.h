#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>

namespace sd::vulkan {

uint64_t hashOf(std::string_view bytes);

/// A pipeline cache as it is stored: a mark, a checksum of all that follows, a hash of the device's identity, the
/// number of keys, the keys, and the driver's bytes. Numbers take 8 bytes.
struct CacheFile {
  static constexpr size_t kMaxBytes = size_t{256} << 20;

  /// A hash of each pipeline that the driver's bytes hold.
  std::set<uint64_t> keys;
  std::string_view driverBytes;

  /// Empty unless `bytes` are whole, and were written for this identity.
  static std::optional<CacheFile> decode(std::string_view bytes, std::string_view identity);
  std::string encode(std::string_view identity) const;
};

/// Where the cache is kept unasked; empty if there is no such place.
std::filesystem::path automaticCachePath(std::string_view identity);
/// Empty if the file cannot be read, or is too large to be a cache.
std::string readCache(const std::filesystem::path& path);
/// Replaces the file in one step, so that other processes see the old one or the new.
void writeCache(const std::filesystem::path& path, std::string_view bytes);

}  // namespace sd::vulkan
