#include "formats/save_file.h"

#include <random>

#include "formats/descriptor.h"

namespace sd::formats {
namespace fs = std::filesystem;

static void writeAll(const Descriptor& file, const std::vector<std::string_view>& parts) {
  for (std::string_view rest : parts) {
    while (!rest.empty()) {
      const ssize_t written = ::write(file.get(), rest.data(), rest.size());
      if (written < 0 && errno != EINTR) throw systemError("write");
      if (written > 0) rest.remove_prefix(written);
    }
  }
}

void saveFile(const fs::path& path, const std::vector<std::string_view>& parts) {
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
