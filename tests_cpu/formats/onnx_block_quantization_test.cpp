#include "formats/model_files.h"
#include "support/kernels.h"
#include "support/onnx_node.h"

namespace sd::test::onnx {
namespace {

// Ten levels in two blocks: 1, 2 and six of 8, and then 3, 4 and padding.
OneNode product(const NDArray& zeros, int64_t bits = 4) {
  return {"com.microsoft.MatMulNBits",
          {array({1, 10}, {1, 10, 0, 0, 0, 0, 0, 0, 1, 10}),
           array<uint8_t>({1, 2, 4}, {0x21, 0x88, 0x88, 0x88, 0x43, 0xff, 0xff, 0xff}), array({2}, {1, 2}), zeros,
           absent(), array({1}, {0.5})},
          {intAttribute("K", 10), intAttribute("N", 1), intAttribute("block_size", 8), intAttribute("bits", bits)}};
}

TEST(OnnxBlockQuantization, ZeroPointsAreTheMiddleOrPackedOrFloats) {
  EXPECT_TRUE(product(absent()).gives({array({1, 1}, {-156.5})}));
  EXPECT_TRUE(product(array<uint8_t>({1}, {0x31})).gives({array({1, 1}, {30.5})}));
  EXPECT_TRUE(product(array({2}, {1.5, 3})).gives({array({1, 1}, {25})}));
}

TEST(OnnxBlockQuantization, HalvesGiveHalves) {
  OneNode node = product(absent());
  for (const size_t i : {0, 2, 5}) node.inputs[i] = node.inputs[i].cast(DataType::HALF);
  EXPECT_TRUE(node.gives({array({1, 1}, {-156.5}).cast(DataType::HALF)}));
}

TEST(OnnxBlockQuantization, RefusesByName) {
  EXPECT_FAILS(product(absent(), 3).run(), "bits = 3");
  OneNode reordered = product(absent());
  reordered.inputs[4] = array<int32_t>({1}, {0});
  EXPECT_FAILS(reordered.run(), "g_idx");
}

NDArray gatheredLastRow(const ModelWriter::Strings& inputs) {
  ModelWriter model;
  model.initializer(tensor("data", array<uint8_t>({2, 5}, {0, 0, 0, 0, 0, 0x21, 0x88, 0x88, 0x88, 0x43})))
      .initializer(tensor("scales", array({2, 2}, {5, 5, 1, 2})))
      .initializer(tensor("zeros", array<uint8_t>({2, 1}, {0, 0x31})))
      .input("rows", {1, 1}, kInt64)
      .node("com.microsoft.GatherBlockQuantized", inputs, {"y"}, {intAttribute("block_size", 8)})
      .output("y");
  const std::string bytes = model.bytes() + bytesField(8, bytesField(1, "com.microsoft") + numberField(2, 1));
  const graph::NamedArrays feed{{"rows", array<int64_t>({1, 1}, {-1})}};
  return graph::Model(formats::loadGraph(std::as_bytes(std::span(bytes)))).run(feed).at("y");
}

TEST(OnnxBlockQuantization, GathersPackedRows) {
  EXPECT_ARRAY_EQ(gatheredLastRow({"data", "rows", "scales"}), array({1, 1, 10}, {-7, -6, 0, 0, 0, 0, 0, 0, -10, -8}));
  EXPECT_ARRAY_EQ(gatheredLastRow({"data", "rows", "scales", "zeros"}),
                  array({1, 1, 10}, {0, 1, 7, 7, 7, 7, 7, 7, 0, 2}));
}

}  // namespace
}  // namespace sd::test::onnx
