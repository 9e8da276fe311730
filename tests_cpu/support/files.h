#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace sd::test {

/// A folder that lasts as long as this object.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }
  /// Makes any folders in `name` too.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

std::string readFile(const std::filesystem::path& path);

/// Adds a small file that a test made to the folder SPINDLE_FUZZ_SEEDS, if that is set.
void keepAsSeed(std::string_view bytes);

/// A file under SPINDLE_TEST_DATA, which holds test data from other projects. If it is missing the test should skip;
/// with SPINDLE_REQUIRE_TEST_DATA set, it has then failed.
std::optional<std::filesystem::path> findTestData(const std::filesystem::path& name);

}  // namespace sd::test
