#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "array/memory_use.h"
#include "formats/model_files.h"
#include "support/arrays.h"
#include "support/files.h"
#include "support/onnx_writer.h"
#include "support/process.h"

namespace sd::test::onnx {
namespace {
namespace fs = std::filesystem;

// A large table stays in its file, so every run reads the mapping.
class FilesInUse : public ::testing::Test {
 protected:
  FilesInUse() {
    ModelWriter model;
    model.input("i", {-1}, kInt64).initializer(tensor("table", table)).node("Gather", {"table", "i"}, {"y"});
    formats::saveGraph(formats::loadGraph(folder.write("m.onnx", model.output("y").bytes())), folder / "m.sdfb");
  }

  bool givesRow(const graph::Model& model, int64_t row) const {
    return arraysNear(model.run({{"i", array<int64_t>({1}, {row})}}).at("y"), table.slice(0, row, row + 1), 0);
  }
  static bool isMapped(const fs::path& path) {
    return readFile("/proc/self/maps").find(fs::canonical(path).native()) != std::string::npos;
  }

  static constexpr int64_t kRows = 1024;
  const NDArray table = random({kRows, 512});
  const ScratchFolder folder;
  const std::array<fs::path, 2> paths{folder / "m.onnx", folder / "m.sdfb"};
};

TEST_F(FilesInUse, MayBeOverwrittenDuringRuns) {
  for (const fs::path& path : paths) {
    const graph::Model model = formats::loadModel(path);
    std::atomic<bool> isWritten = false;
    const std::jthread runner([&] {
      for (int64_t i = 0; !isWritten; ++i) ASSERT_TRUE(givesRow(model, i * 37 % kRows));
    });
    std::ofstream(path) << "something shorter";
    isWritten = true;
    for (const int64_t row : {int64_t{0}, kRows / 2, kRows - 1}) EXPECT_TRUE(givesRow(model, row));
  }
}

TEST_F(FilesInUse, MayBeOverwrittenBeforeTheGraphIsCompiled) {
  for (const fs::path& path : paths) {
    const graph::Graph graph = formats::loadGraph(path);
    const std::string zeros(fs::file_size(path), 0);
    std::ofstream(path, std::ios::in) << zeros;
    EXPECT_TRUE(givesRow(graph::Model(graph), kRows / 2));
  }
}

TEST_F(FilesInUse, OneWithoutALeaseIsMappedOnlyIfItIsReadOnly) {
  std::ofstream writer(paths[0], std::ios::in);
  const graph::Model model = formats::loadModel(paths[0]);
  EXPECT_FALSE(isMapped(paths[0]));
  fs::permissions(paths[0], fs::perms::owner_read);
  {
    const graph::Model trusting = formats::loadModel(paths[0]);
    EXPECT_TRUE(isMapped(paths[0]));
  }
  writer << std::string(fs::file_size(paths[0]), 0) << std::flush;
  EXPECT_TRUE(givesRow(model, kRows / 2));
}

TEST_F(FilesInUse, AChildThatDropsTheModelLeavesItsParentsLease) {
  std::optional<graph::Model> model = formats::loadModel(paths[0]);
  const pid_t child = fork();
  if (child == 0) {
    model.reset();
    std::_Exit(0);
  }
  int status = 1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  fs::resize_file(paths[0], 0);
  EXPECT_TRUE(givesRow(*model, kRows - 1));
}

TEST_F(FilesInUse, AThousandReloadsLeaveMemoryAndHandlesLevel) {
  const auto reload = [&](int times) {
    for (int i = 0; i < times; ++i) ASSERT_TRUE(givesRow(formats::loadModel(paths[i % 2]), i));
  };
  reload(20);
  const int64_t threads = threadCount();
  const int64_t descriptors = descriptorCount();
  const int64_t mappings = mappingCount();
  const int64_t arrays = allocatedBytes();
  const int64_t heap = heapBytes();
  reload(1000);
  // The system may list a thread for a moment after it is joined.
  EXPECT_LE(threadCount(), threads + 1);
  EXPECT_EQ(descriptorCount(), descriptors);
  EXPECT_EQ(allocatedBytes(), arrays);
  SKIP_UNDER_SANITIZERS();
  EXPECT_LE(mappingCount(), mappings + 4);
  EXPECT_LE(heapBytes(), heap + (16 << 10));
}

}  // namespace
}  // namespace sd::test::onnx
