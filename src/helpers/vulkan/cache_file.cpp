#include "helpers/vulkan/cache_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <random>

#include "array/error.h"

namespace sd::vulkan {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMark = "SDVKPC01";
constexpr size_t kWord = sizeof(uint64_t);

void appendWord(std::string& bytes, uint64_t word) { bytes.append(reinterpret_cast<const char*>(&word), kWord); }

uint64_t takeWord(std::string_view& bytes) {
  uint64_t word = 0;
  std::memcpy(&word, bytes.data(), kWord);
  bytes.remove_prefix(kWord);
  return word;
}

fs::path folderIn(const char* variable, const char* below) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != 0 ? fs::path(value) / below : fs::path();
}

}  // namespace

uint64_t hashOf(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

std::optional<CacheFile> CacheFile::decode(std::string_view bytes, std::string_view identity) {
  if (bytes.size() < 4 * kWord || bytes.size() > kMaxBytes || !bytes.starts_with(kMark)) return std::nullopt;
  bytes.remove_prefix(kMark.size());
  const uint64_t checksum = takeWord(bytes);
  if (checksum != hashOf(bytes) || takeWord(bytes) != hashOf(identity)) return std::nullopt;
  uint64_t count = takeWord(bytes);
  if (count > bytes.size() / kWord) return std::nullopt;
  CacheFile file;
  for (; count > 0; --count) file.keys.insert(takeWord(bytes));
  file.driverBytes = bytes;
  return file;
}

std::string CacheFile::encode(std::string_view identity) const {
  std::string checked;
  appendWord(checked, hashOf(identity));
  appendWord(checked, keys.size());
  for (const uint64_t key : keys) appendWord(checked, key);
  checked += driverBytes;
  std::string bytes(kMark);
  appendWord(bytes, hashOf(checked));
  return bytes + checked;
}

fs::path automaticCachePath(std::string_view identity) {
  for (const fs::path& folder :
       {folderIn("SPINDLE_CACHE_DIR", ""), folderIn("XDG_CACHE_HOME", "spindle"), folderIn("HOME", ".cache/spindle")}) {
    if (!folder.empty()) return folder / ("vulkan-" + std::to_string(hashOf(identity)) + ".cache");
  }
  return {};
}

std::string readCache(const fs::path& path) {
  std::error_code failure;
  if (!fs::is_regular_file(path, failure)) return {};
  // The size is that of the open file, since another process may replace the path at any time.
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamoff size = file.tellg();
  if (size < 0 || static_cast<size_t>(size) > CacheFile::kMaxBytes) return {};
  std::string bytes(size, 0);
  return file.seekg(0).read(bytes.data(), size) ? bytes : std::string();
}

// There is no fsync, since the checksum catches what a crash leaves.
void writeCache(const fs::path& path, std::string_view bytes) {
  std::error_code failure;
  if (fs::exists(path, failure) && !fs::is_regular_file(path, failure)) {
    throw badFile("{}: cannot write: it is not a regular file", path.string());
  }
  const fs::path temporary = path.parent_path() / formatText(".spindle-{}.tmp", std::random_device()());
  std::ofstream file(temporary, std::ios::binary);
  file << bytes;
  file.close();
  failure = file ? std::error_code() : std::error_code(errno, std::generic_category());
  if (file) fs::rename(temporary, path, failure);
  if (file && !failure) return;
  const std::string cause = failure.message();
  fs::remove(temporary, failure);
  throw badFile("{}: cannot write: {}", path.string(), cause);
}

}  // namespace sd::vulkan
