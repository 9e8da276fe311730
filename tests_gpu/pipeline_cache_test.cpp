#include <nlohmann/json.hpp>

#include "cli/cli_fixture.h"
#include "helpers/vulkan/cache_file.h"
#include "helpers/vulkan/gpu.h"
#include "helpers/vulkan_helper.h"
#include "support/on_device.h"

namespace sd::test {
namespace {

class PipelineCache : public Cli {
 protected:
  Outcome start(Arguments arguments, const std::string& variable) const {
    arguments.insert(arguments.begin(), {"env", variable, "spindle"});
    arguments.insert(arguments.end(), {digits, "--input", sample, "--device", "vulkan"});
    return execute(arguments);
  }
  std::string inCache(const std::string& name = "cache") const {
    return "SPINDLE_CACHE_DIR=" + (folder / name).string();
  }

  bool hits() const {
    const Outcome outcome = start({"bench", "--json", "--runs=1"}, inCache());
    const nlohmann::json figures = nlohmann::json::parse(outcome.out);
    EXPECT_EQ(figures["cpu_fallback_nodes"], 0);
    EXPECT_EQ(figures["pipeline_cache_hit"], figures["pipelines_compiled"] == 0);
    return figures["pipeline_cache_hit"];
  }
  std::filesystem::path file() const { return std::filesystem::directory_iterator(folder / "cache")->path(); }
};

TEST_F(PipelineCache, ServesTheSecondStartAndIsRebuiltAfterDamage) {
  EXPECT_FALSE(hits());
  EXPECT_TRUE(hits());
  std::string bytes = readFile(file());
  bytes.back() ^= 1;
  folder.write(file(), bytes);
  EXPECT_FALSE(hits());
  EXPECT_TRUE(hits());
}

TEST_F(PipelineCache, NeverChangesTheOutputOrFailsALoad) {
  const Outcome cold = start({"run"}, inCache());
  EXPECT_EQ(cold.status, 0) << cold.err;
  EXPECT_EQ(start({"run"}, inCache()).out, cold.out);
  folder.write("plain", "a file where a folder should be");
  EXPECT_EQ(start({"run"}, inCache("plain")).out, cold.out);
}

TEST_F(PipelineCache, IsSharedByProcessesThatStartAtOnce) {
  const std::string command = "spindle run " + digits + " --input " + sample + " --device vulkan";
  const std::string script = command + " & " + command + " --precision f16 & " + command + " && wait";
  EXPECT_EQ(execute({"env", inCache(), "sh", "-c", script}).status, 0);
  EXPECT_TRUE(vulkan::loadPipelineCache(file()));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "cache"), {}), 1);
}

TEST_F(PipelineCache, RefusesWhatIsDamagedOrForeign) {
  TestGraph g;
  g.addOutput(g.add<ops::relu>({g.input({5})}));
  checkedKernels(g);
  const std::string bytes = vulkan::exportPipelineCache();
  EXPECT_TRUE(vulkan::importPipelineCache(bytes));
  for (const size_t place : {size_t{0}, size_t{9}, size_t{17}, size_t{25}, size_t{33}, bytes.size() - 1}) {
    std::string damaged = bytes;
    damaged[place] ^= 4;
    EXPECT_FALSE(vulkan::importPipelineCache(damaged)) << place;
    EXPECT_FALSE(vulkan::importPipelineCache(bytes.substr(0, place))) << place;
  }
  const std::string_view identity = vulkan::properties().identity;
  vulkan::CacheFile parts = vulkan::CacheFile::decode(bytes, identity).value_or(vulkan::CacheFile());
  EXPECT_FALSE(vulkan::importPipelineCache(parts.encode("another driver")));
  // The UUID in the driver's own header.
  std::string foreign(parts.driverBytes);
  foreign.at(20) ^= 1;
  EXPECT_FALSE(vulkan::importPipelineCache(vulkan::CacheFile{{42}, foreign}.encode(identity)));
}

TEST_F(PipelineCache, IsSavedAndLoadedByPath) {
  vulkan::savePipelineCache(folder / "shipped.cache");
  EXPECT_TRUE(vulkan::loadPipelineCache(folder / "shipped.cache"));
  EXPECT_FALSE(vulkan::loadPipelineCache(folder / "missing.cache"));
  EXPECT_FAILS(vulkan::savePipelineCache(folder / "no/folder"), "cannot write");
}

using NoDriver = PipelineCache;

TEST_F(NoDriver, IsAClearErrorAndTheCpuWorks) {
  const std::string noDriver = "VK_DRIVER_FILES=" + (folder / "none.json").string();
  const Outcome outcome = start({"run"}, noDriver);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(contains(outcome.err, "Vulkan is missing: no driver"));
  EXPECT_TRUE(contains(start({"run"}, "SPINDLE_VULKAN_DEVICE=abacus").err, "'abacus'"));
  EXPECT_EQ(execute({"env", noDriver, "spindle", "run", digits, "--input", sample}).status, 0);
}

}  // namespace
}  // namespace sd::test
