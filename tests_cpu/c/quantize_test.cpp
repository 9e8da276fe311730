#include <spindle_quantize.h>

#include <cmath>

#include "c/c_api.h"
#include "support/files.h"

namespace {

using Quantized = Owned<spindle_quantized, spindle_quantized_release>;

Array waves(int64_t rows, int64_t columns, float step) {
  Floats values(rows * columns);
  for (size_t i = 0; i < values.size(); ++i) values[i] = 1 + std::sin(static_cast<float>(i) * step);
  return floats(values, {rows, columns});
}

class CQuantize : public testing::Test {
 protected:
  void SetUp() override {
    const spindle_value_info info{.name = "x", .dtype = SPINDLE_F32, .rank = -1};
    spindle_value factors[2];
    spindle_value product = SPINDLE_NO_VALUE;
    ASSERT_OK(spindle_graph_create(graph.out()));
    ASSERT_OK(spindle_graph_add_input(graph, &info, nullptr, &factors[0]));
    ASSERT_OK(spindle_graph_add_constant(graph, waves(32, 16, 0.7F), "w", &factors[1]));
    ASSERT_OK(spindle_graph_add_node(graph, "matmul", factors, 2, nullptr, nullptr, &product, 1));
    ASSERT_OK(spindle_graph_add_output(graph, product));
  }

  Floats resultOf(const spindle_model* model) const {
    Array result;
    EXPECT_EQ(spindle_model_run(model, &inputs[0].array, 1, result.out(), 1, nullptr), SPINDLE_OK);
    return valuesOf(result);
  }

  Graph graph;
  const Array first = waves(4, 32, 0.3F);
  const Array second = waves(4, 32, 1.1F);
  const spindle_named_array inputs[2]{{"x", first}, {"x", second}};
  const spindle_sample samples[2]{{&inputs[0], 1}, {&inputs[1], 1}};
  Quantized result;
  spindle_layer_info layer{};
};

TEST_F(CQuantize, LowersLayersWithinTheError) {
  ASSERT_OK(spindle_quantize(graph, samples, 2, nullptr, result.out()));
  EXPECT_GT(spindle_quantized_error(result), 0);
  EXPECT_LE(spindle_quantized_error(result), 0.01);
  EXPECT_GT(spindle_quantized_speed_up(result), 0);
  ASSERT_EQ(spindle_quantized_layer_count(result), 1);
  ASSERT_OK(spindle_quantized_layer_at(result, 0, &layer));
  EXPECT_STREQ(layer.precision, "int8");
  EXPECT_STATUS(spindle_quantized_layer_at(result, 1, &layer), SPINDLE_BAD_ARGUMENT, "out of range");
  Graph lowered;
  Model small;
  Model whole;
  ASSERT_OK(spindle_quantized_graph(result, lowered.out()));
  ASSERT_OK(spindle_model_create(lowered, nullptr, small.out()));
  ASSERT_OK(spindle_model_create(graph, nullptr, whole.out()));
  EXPECT_NE(resultOf(small), resultOf(whole));
  EXPECT_NEAR(resultOf(small).at(5), resultOf(whole).at(5), 0.3);
}

TEST_F(CQuantize, ReadsAFolder) {
  const sd::test::ScratchFolder folder;
  ASSERT_OK(spindle_array_save(first, std::string(folder / "0.npy").c_str()));
  ASSERT_OK(spindle_array_save(second, std::string(folder / "1.npy").c_str()));
  const spindle_quantize_options exact{.max_error = 0};
  ASSERT_OK(spindle_quantize_with_folder(graph, std::string(folder / "").c_str(), &exact, result.out()));
  ASSERT_OK(spindle_quantized_layer_at(result, 0, &layer));
  EXPECT_STREQ(layer.precision, "f32");
}

TEST_F(CQuantize, StopsAndRefuses) {
  int calls = 0;
  const spindle_quantize_options twice{
      0.01, 1, [](const char*, int64_t, int64_t, void* count) { return ++*static_cast<int*>(count) < 2; }, &calls};
  EXPECT_STATUS(spindle_quantize(graph, samples, 2, &twice, result.out()), SPINDLE_CANCELLED, "cancelled");
  EXPECT_EQ(calls, 2);
  EXPECT_STATUS(spindle_quantize(graph, samples, 1, nullptr, result.out()), SPINDLE_BAD_ARGUMENT, "two samples");
  EXPECT_STATUS(spindle_quantize(graph, nullptr, 2, nullptr, result.out()), SPINDLE_BAD_ARGUMENT, "NULL");
}

TEST_F(CQuantize, AModelTellsWhetherItGotBf16) {
  Options options;
  Model plain;
  Model asked;
  ASSERT_OK(spindle_options_create(options.out()));
  ASSERT_OK(spindle_options_set(options, "precision", "bf16"));
  ASSERT_OK(spindle_model_create(graph, nullptr, plain.out()));
  ASSERT_OK(spindle_model_create(graph, options, asked.out()));
  EXPECT_STREQ(spindle_model_precision(plain), "f32");
  EXPECT_STREQ(spindle_model_precision(asked), resultOf(asked) == resultOf(plain) ? "f32" : "bf16");
}

}  // namespace
