// The fuzzer's work on a fixed list of changes, for every build.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "formats/model_files.h"
#include "fuzz/exercise.h"
#include "support/files.h"

namespace sd::test {
namespace {

constexpr const char* kNcnnModel =
    "7767517\n5 6\nInput in 0 1 x 0=8 1=8 2=4\nSplit s 1 2 x a b\nConvolution c 1 1 a c 0=4 1=3 4=1 5=1 6=144 9=1\n"
    "BinaryOp add 2 1 b c d 0=0\nPooling p 1 1 d y 0=1 1=2 2=2\n";

std::vector<std::string> filesOfEachReader() {
  return {readFile("examples/digits/digits.onnx"), readFile("tests_cpu/formats/version1.sdfb"),
          readFile(ND4J_CASES "/abs.fb"), kNcnnModel, readFile("examples/digits/sample.npy")};
}

// Gives how many of the changed files still ran.
int damage(const std::string& whole, int count, std::minstd_rand& random) {
  constexpr char kExtremes[] = {0, 1, 0x7f, '\x80', '\xff', '-', '9'};
  int ran = 0;
  for (int i = 0; i < count; ++i) {
    std::string bytes = whole;
    for (unsigned changes = 1 + random() % 3; changes > 0; --changes) {
      bytes[random() % bytes.size()] =
          i % 2 == 0 ? kExtremes[random() % std::size(kExtremes)] : static_cast<char>(random());
    }
    ran += exercise(bytes) ? 1 : 0;
  }
  return ran;
}

TEST(DamagedFiles, ACutAtAnyByteIsSurvived) {
  for (const std::string& whole : filesOfEachReader()) {
    size_t refused = 0;
    for (size_t size = 0; size < whole.size(); ++size) refused += exercise(whole.substr(0, size)) ? 0 : 1;
    // A file may end in padding, or in settings that have defaults.
    EXPECT_GE(refused + 20, whole.size()) << readerOf(whole);
    EXPECT_TRUE(exercise(whole)) << readerOf(whole);
  }
}

TEST(DamagedFiles, ChangedBytesGiveAResultOrAnError) {
  std::minstd_rand random(1);
  for (const std::string& whole : filesOfEachReader()) {
    const int ran = damage(whole, 2000, random);
    EXPECT_GT(ran, 0) << readerOf(whole);
    EXPECT_LT(ran, 2000) << readerOf(whole);
  }
}

TEST(DamagedFiles, SoDoChangesToGraphsOfEverySameDiffOp) {
  std::set<std::filesystem::path> paths;
  for (const auto& entry : std::filesystem::directory_iterator(ND4J_CASES)) {
    if (entry.path().extension() == ".fb") paths.insert(entry.path());
  }
  const ScratchFolder folder;
  std::minstd_rand random(2);
  int ran = 0;
  for (const std::filesystem::path& path : paths) {
    formats::saveGraph(formats::loadGraph(path), folder / "same.sdfb");
    ran += damage(readFile(path), 50, random) + damage(readFile(folder / "same.sdfb"), 50, random);
  }
  EXPECT_GT(ran, 10 * std::ssize(paths));
}

}  // namespace
}  // namespace sd::test
