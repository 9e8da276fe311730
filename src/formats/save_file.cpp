#include "formats/save_file.h"

#include <random>

#include "array/memory.h"
#include "formats/descriptor.h"

namespace sd::formats {
namespace fs = std::filesystem;

void forEachBlock(const Parts& parts, size_t blockBytes, FunctionRef<void(std::string_view)> visit) {
  std::string block;
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const std::string_view piece = rest.substr(0, blockBytes - block.size());
      rest.remove_prefix(piece.size());
      if (block.append(piece).size() < blockBytes) continue;
      visit(block);
      block.clear();
    }
  }
  if (!block.empty()) visit(block);
}

/// Whole huge pages at a time, which lets the page cache hold the file in huge pages and map it far faster.
static void writeAll(const Descriptor& file, const Parts& parts) {
  forEachBlock(parts, kHugePageBytes, [&](std::string_view rest) {
    while (!rest.empty()) {
      const ssize_t written = ::write(file.get(), rest.data(), rest.size());
      if (written < 0 && errno != EINTR) throw systemError("write");
      if (written > 0) rest.remove_prefix(written);
    }
  });
}

void saveFile(const fs::path& path, const Parts& parts) {
  const fs::file_status old = fs::status(path);
  // A pipe or a device is written to, never replaced.
  if (fs::exists(old) && !fs::is_regular_file(old)) return writeAll(Descriptor(path, O_WRONLY), parts);

  const fs::path target = fs::weakly_canonical(path);  // a link stays a link
  const fs::path temporary = target.parent_path() / formatText(".spindle-{}.tmp", std::random_device()());
  const Descriptor file(temporary, O_WRONLY | O_CREAT | O_EXCL);
  try {
    if (fs::exists(old)) fs::permissions(temporary, old.permissions());
    writeAll(file, parts);
    if (::fsync(file.get()) != 0) throw systemError("write");
    fs::rename(temporary, target);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace sd::formats
