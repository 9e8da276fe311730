#include "c/c_api.h"

#include <cstdlib>

#include "support/files.h"

namespace {

using DeviceArray = Owned<spindle_device_array, spindle_device_array_release>;

TEST(DeviceFromC, ArraysStayThereAndThePipelineCacheTravels) {
  const sd::test::ScratchFolder folder;
  setenv("SPINDLE_CACHE_DIR", (folder / "automatic").c_str(), 1);
  const char* description = nullptr;
  ASSERT_OK(spindle_vulkan_describe(&description));
  Graph graph;
  Options options;
  Model model;
  const float weights[] = {2, 3};
  ASSERT_OK(
      spindle_graph_load_ncnn("7767517 2 2 Input in 0 1 x Scale s 1 1 x y 0=2", weights, sizeof(weights), graph.out()));
  ASSERT_OK(spindle_options_create(options.out()));
  ASSERT_OK(spindle_options_set(options, "device", "vulkan"));
  ASSERT_OK(spindle_model_create(graph, options, model.out()));

  DeviceArray states[3];
  ASSERT_OK(spindle_device_array_upload(floats({1, 10}, {2}), states[0].out()));
  for (int i = 0; i < 2; ++i)
    ASSERT_OK(spindle_model_run_on_device(model, states[i].out(), 1, states[i + 1].out(), 1, nullptr));
  Array result;
  ASSERT_OK(spindle_device_array_download(states[2], result.out()));
  EXPECT_EQ(valuesOf(result), Floats({4, 90}));
  EXPECT_EQ(spindle_device_array_dtype(states[2]), SPINDLE_F32);
  EXPECT_EQ(spindle_device_array_shape(states[2])[spindle_device_array_rank(states[2]) - 1], 2);
  DeviceArray none;
  EXPECT_STATUS(spindle_model_run_on_device(model, none.out(), 1, none.out(), 1, nullptr), SPINDLE_BAD_ARGUMENT,
                "'x' is missing");

  int64_t compiled = 0;
  ASSERT_OK(spindle_pipelines_compiled(&compiled));
  EXPECT_EQ(compiled, 1);
  Array cache;
  bool accepted = false;
  ASSERT_OK(spindle_pipeline_cache_export(cache.out()));
  for (const int lost : {0, 1}) {
    ASSERT_OK(spindle_pipeline_cache_import(spindle_array_data(cache), spindle_array_length(cache) - lost, &accepted));
    EXPECT_EQ(accepted, lost == 0);
  }
  ASSERT_OK(spindle_pipeline_cache_save((folder / "cache").c_str()));
  ASSERT_OK(spindle_pipeline_cache_load((folder / "cache").c_str(), &accepted));
  EXPECT_TRUE(accepted);
}

}  // namespace
