#include "cli/cli_fixture.h"
#include "support/libraries.h"

namespace sd::test {
namespace {

namespace fs = std::filesystem;

class CliHelpers : public Cli {
  void SetUp() override { requireLibraries(); }
};

TEST_F(CliHelpers, DevicesListsEachHelperWithItsVersion) {
  const std::string text = succeed({"devices"});
  for (const char* part : {"Instruction sets: scalar", "Threads: ", "openblas  OpenBLAS 0.", "onednn    oneDNN 3."}) {
    EXPECT_TRUE(contains(text, part));
  }
}

TEST_F(CliHelpers, ForcesAndDisablesHelpers) {
  EXPECT_TRUE(contains(succeed({"profile", digits, "--runs", "1", "--helper", "onednn"}), "onednn/convolution"));
  const std::string text = succeed({"profile", "--no-helper", "cpu", "--no-helper", "onednn", digits, "--runs", "1"});
  EXPECT_TRUE(contains(text, "openblas/gemm"));
  EXPECT_FALSE(contains(text, "onednn"));
  EXPECT_TRUE(exitsWith(2, {"run", digits, "--helper", "mkl"}, "mkl not in"));
}

TEST_F(CliHelpers, StoresOnednnsPackedWeights) {
  const std::string packed = folder / "packed.sdfb";
  succeed({"convert", digits, packed, "--prepack", "--helper", "onednn"});
  EXPECT_TRUE(contains(readFile(packed), "oneDNN 3."));
  EXPECT_EQ(succeed({"run", packed, "--input", sample, "--helper", "onednn"}),
            succeed({"run", digits, "--input", sample, "--helper", "onednn"}));
  EXPECT_EQ(succeed({"run", packed, "--input", sample}), succeed({"run", digits, "--input", sample}));
}

TEST_F(CliHelpers, LoadsALibraryOnlyWhenACallNeedsIt) {
  Arguments command{CMAKE_PROGRAM, "-E", "env", "LD_DEBUG=files", SPINDLE_PROGRAM, "run", digits, "--input", sample};
  EXPECT_FALSE(contains(execute(command).err, "libspindle_"));
  command.insert(command.end(), {"--helper", "onednn"});
  const std::string loaded = execute(command).err;
  EXPECT_TRUE(contains(loaded, "libspindle_onednn.so"));
  EXPECT_FALSE(contains(loaded, "libspindle_openblas.so"));
}

TEST_F(CliHelpers, SkipsHelpersThatAreAbsentOrDamaged) {
  folder.write("libspindle_onednn.so", "not a library");
  fs::copy_file(fs::path(SPINDLE_PROGRAM).parent_path() / "../lib/libspindle.so", folder / "libspindle.so");
  const auto withCopy = [&](Arguments arguments) {
    arguments.insert(arguments.begin(), {CMAKE_PROGRAM, "-E", "env",
                                         "LD_PRELOAD=" + (folder / "libspindle.so").string(), SPINDLE_PROGRAM});
    return execute(arguments);
  };
  const std::string devices = withCopy({"devices"}).out;
  EXPECT_TRUE(contains(devices, "libspindle_openblas.so: cannot open shared object file"));
  EXPECT_TRUE(contains(devices, "libspindle_onednn.so: file too short"));
  const Outcome profile = withCopy({"profile", digits, "--runs", "1", "--helper", "onednn"});
  EXPECT_EQ(profile.status, 0);
  EXPECT_TRUE(contains(profile.out, "onednn: missing: "));
}

}  // namespace
}  // namespace sd::test
