#include "graph/test_graph.h"

namespace sd::test {
namespace {

TEST(QuantizedGraph, PacksAConstantOncePerOpForAllShapes) {
  TestGraph graph;
  const ValueId a = graph.input(random({9, 70}, DataType::UINT8, 0, 2.56));
  // Square, so that the two ops read the same constant along different axes.
  const ValueId b = graph.addConstant(random({70, 70}, DataType::UINT8, 0, 2.56));
  const ops::QuantizedGemmArgs args{-127, -127, ops::QuantizedOutput::Uint8, 1 << 16, 1, 9};
  const ValueId hidden = graph.add(ops::quantized_gemm::kDef, {a, b}, args.encode());
  const ValueId sums = graph.add(ops::matmul_integer::kDef, {hidden, b});
  const ValueId packed = graph.add(ops::packing::kDef, {sums}, ops::PackingArgs{4, true}.encode());
  EXPECT_EQ(graph.checkedSteps(packed, 0), (Names{"quantized_gemm", "matmul_integer", "packing"}));

  const Model model(graph);
  for (const int64_t rows : {1, 9, 40}) {
    model.run({{graph.feed.begin()->first, random({rows, 70}, DataType::UINT8)}});
    EXPECT_EQ(model.packedWeights().size(), 2);
  }
}

}  // namespace
}  // namespace sd::test
