#include "support/files.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

namespace sd::test {
namespace fs = std::filesystem;

ScratchFolder::ScratchFolder() {
  std::string name = fs::temp_directory_path() / "spindle-test-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path ScratchFolder::write(const fs::path& name, std::string_view bytes) const {
  keepAsSeed(bytes);
  fs::path path = path_ / name;
  fs::create_directories(path.parent_path());
  fs::remove(path);  // whoever has the old file mapped keeps it
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string readFile(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return std::move(bytes).str();
}

void keepAsSeed(std::string_view bytes) {
  constexpr size_t kLargestSeed = 8192;
  const char* folder = std::getenv("SPINDLE_FUZZ_SEEDS");
  if (folder == nullptr || bytes.size() >= kLargestSeed) return;
  std::ofstream(fs::path(folder) / std::to_string(std::hash<std::string_view>()(bytes)), std::ios::binary) << bytes;
}

std::optional<fs::path> findTestData(const fs::path& name) {
  const char* folder = std::getenv("SPINDLE_TEST_DATA");
  fs::path path = fs::absolute(folder != nullptr ? folder : "../shared/data") / name;
  if (fs::exists(path)) return path;
  if (std::getenv("SPINDLE_REQUIRE_TEST_DATA") != nullptr) ADD_FAILURE() << path << " is missing";
  return std::nullopt;
}

}  // namespace sd::test
