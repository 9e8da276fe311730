// Where ncnn's layers differ from their namesakes elsewhere. benchmarks/verify_ncnn.py checks all against ncnn itself.
#include "support/ncnn_model.h"

namespace sd::test {
namespace {

NDArray counting(const Shape& shape) { return NDArray::allocate({DataType::FLOAT32, shape}).linspace(1); }

TEST(NcnnLayers, ConvolutionPadsWithAValueAtEitherEnd) {
  const NcnnWeights weights = NcnnWeights().tagged({1, 10});
  const auto run = [&](std::string_view pads) {
    return runNcnnLayer("Convolution", formatText("0=1 1=2 11=1 6=2 {}", pads), {counting({1, 1, 2})}, weights);
  };
  EXPECT_ARRAY_EQ(run("4=-233"), array({1, 1, 2}, {21, 2}));
  EXPECT_ARRAY_EQ(run("4=-234 18=5.0"), array({1, 1, 2}, {15, 21}));
  EXPECT_ARRAY_EQ(runNcnnLayer("Convolution", "0=1 1=1 6=2", {counting({2})}, weights), array({1}, {21}));
}

TEST(NcnnLayers, DeconvolutionStoresItsOutputChannelsFirst) {
  EXPECT_ARRAY_EQ(
      runNcnnLayer("Deconvolution", "0=2 1=1 6=4", {counting({2, 1, 1})}, NcnnWeights().tagged({1, 10, 100, 1000})),
      array({2, 1, 1}, {21, 2100}));
}

TEST(NcnnLayers, PoolingKeepsATailAndCountsAutomaticPadding) {
  const auto run = [](std::string_view parameters) {
    return runNcnnLayer("Pooling", parameters, {counting({1, 1, 3})});
  };
  constexpr float kLowest = std::numeric_limits<float>::lowest();
  EXPECT_ARRAY_EQ(run("1=2 11=1 2=2 12=1 3=1 13=0"), array({1, 1, 3}, {1, 3, kLowest}));
  EXPECT_ARRAY_EQ(run("0=1 1=2 11=1 2=2 12=1"), array({1, 1, 2}, {1.5, 3}));
  EXPECT_ARRAY_EQ(run("0=1 1=2 11=1 2=2 12=1 6=1"), array({1, 1, 2}, {1.5, 1.5}));
  EXPECT_ARRAY_EQ(run("0=1 1=2 11=1 2=2 5=3"), array({1, 1, 2}, {0.5, 2.5}));
  EXPECT_ARRAY_EQ(run("0=1 7=1 8=2 18=1"), array({1, 1, 2}, {1.5, 2.5}));
  EXPECT_ARRAY_EQ(run("4=1"), array({1}, {3}));
}

TEST(NcnnLayers, Int8RoundsTiesAwayFromZeroAndStopsAt127) {
  EXPECT_ARRAY_EQ(runNcnnLayer("Quantize", "", {array({5}, {0.25, -1.25, 1.2, -99, 99})}, NcnnWeights().raw({2})),
                  array<int8_t>({5}, {1, -3, 2, -127, 127}));
  // The second channel's scale of 0 leaves its bias alone.
  for (NcnnWeights weights : {NcnnWeights().int8({3, 5}), NcnnWeights().tagged({0.7, 1})}) {
    weights.raw({1, 2}).raw({4, 0}).raw({2});
    EXPECT_ARRAY_EQ(runNcnnLayer("InnerProduct", "0=2 1=1 2=2 8=2", {array({1}, {1.25})}, weights),
                    array({2}, {1 + 9. / 8, 2}));
  }
}

TEST(NcnnLayers, AnInt8BlobIsNotQuantizedAgain) {
  const graph::Model model(
      loadNcnn("7767517 4 4 Input in 0 1 x Convolution a 1 1 x q 0=1 1=1 6=1 8=102 Split s 1 1 q r Convolution b 1 1 r "
               "y 0=1 1=1 6=1 8=2",
               NcnnWeights().int8({1}).raw({1, 1, 10}).int8({1}).raw({1, 5}).bytes));
  EXPECT_ARRAY_NEAR(model.run({{"x", array({1, 1, 1}, {3})}}).at("y"), array({1, 1, 1}, {6}), 1e-6);
}

TEST(NcnnLayers, ProductsFollowTheirOwnRules) {
  const NcnnWeights sum = NcnnWeights().tagged({1, 1});
  EXPECT_ARRAY_EQ(runNcnnLayer("InnerProduct", "0=1 2=2", {counting({2, 2})}, sum), array({2, 1}, {3, 7}));
  EXPECT_ARRAY_EQ(runNcnnLayer("InnerProduct", "0=1 2=2", {counting({2, 1})}, sum), array({1}, {3}));
  // alpha scales C too, and a C that is not as long as a row is a column.
  EXPECT_ARRAY_EQ(runNcnnLayer("Gemm", "0=2.0 1=10.0 5=1 8=1 9=2", {counting({2, 2}), counting({2})}, sum),
                  array({2, 1}, {26, 54}));
  EXPECT_ARRAY_EQ(runNcnnLayer("Embed", "0=1 1=2", {array<int32_t>({3}, {-4, 1, 9})}, NcnnWeights().tagged({5, 6})),
                  array({3, 1}, {5, 6, 6}));
}

TEST(NcnnLayers, ADecoderStartsWithoutItsCaches) {
  const graph::Model model(loadNcnn("7767517 2 8 Input in 0 5 q k v pk pv SDPA a 5 3 q k v pk pv y nk nv 7=1"));
  graph::NamedArrays feed{{"q", array({2, 1, 1}, {0, 0})}, {"k", random({1, 1, 1})}, {"v", array({1, 1, 1}, {2})}};
  const graph::NamedArrays first = model.run(feed);
  EXPECT_ARRAY_EQ(first.at("y"), array({2, 1, 1}, {2, 2}));
  feed.insert({{"pk", first.at("nk")}, {"pv", first.at("nv")}});
  feed["v"] = array({1, 1, 1}, {4});
  EXPECT_ARRAY_NEAR(model.run(feed).at("y"), array({2, 1, 1}, {3, 3}), 1e-6);
}

TEST(NcnnLayers, MultiHeadAttentionGivesTheSameFromItsCaches) {
  const graph::Model model(formats::loadNcnnGraphWithRandomWeights(
      "7767517 2 6 Input in 0 3 x pk pv MultiHeadAttention a 3 3 x pk pv y nk nv 0=8 1=2 2=48 3=6 4=6 7=1"));
  const NDArray tokens = random({4, 6});
  const graph::NamedArrays first = model.run({{"x", tokens.slice(0, 0, 3)}});
  EXPECT_EQ(first.at("nk").shape(), Shape({8, 3}));
  EXPECT_ARRAY_NEAR(model.run({{"x", tokens.slice(0, 3, 4)}, {"pk", first.at("nk")}, {"pv", first.at("nv")}}).at("y"),
                    model.run({{"x", tokens}}).at("y").slice(0, 3, 4), 1e-5);
}

TEST(NcnnLayers, BroadcastingAlignsTheOutermostAxes) {
  EXPECT_ARRAY_EQ(runNcnnLayer("BinaryOp", "0=2", {counting({2, 2}), array({2}, {1, 10})}),
                  array({2, 2}, {1, 2, 30, 40}));
  EXPECT_ARRAY_EQ(runNcnnLayer("BinaryOp", "0=7", {array({2}, {1, 10}), counting({1, 2})}), array({1, 2}, {0, -8}));
}

TEST(NcnnLayers, NormalizationsReadTheirWeightsInOrder) {
  EXPECT_ARRAY_NEAR(runNcnnLayer("BatchNorm", "0=1", {array({1, 2}, {3, 5})}, NcnnWeights().raw({6, 1, 4, 100})),
                    array({1, 2}, {106, 112}), 1e-6);
  EXPECT_ARRAY_NEAR(runNcnnLayer("LayerNorm", "0=2 1=0.0 2=0", {counting({2, 2, 1})}), array({2, 2, 1}, {-1, 1, -1, 1}),
                    1e-6);
  EXPECT_ARRAY_EQ(runNcnnLayer("Softmax", "", {counting({1, 2})}), array({1, 2}, {1, 1}));
}

TEST(NcnnLayers, ShapesFollowTheRank) {
  const auto shapeOf = [](std::string_view type, std::string_view parameters, const Shape& input) {
    return runNcnnLayer(type, parameters, {counting(input)}).shape();
  };
  EXPECT_EQ(shapeOf("Permute", "0=1", {2, 3}), Shape({3, 2}));
  EXPECT_EQ(shapeOf("Permute", "0=3", {2, 3, 4}), Shape({3, 4, 2}));
  EXPECT_EQ(shapeOf("Permute", "0=3", {2, 3, 4, 5}), Shape({2, 4, 5, 3}));
  EXPECT_EQ(shapeOf("Reshape", "0=-1 1=0", {2, 3, 4}), Shape({3, 8}));
  EXPECT_EQ(shapeOf("Reshape", "6=\"//(*(0w,0h),2),-1\"", {2, 3, 4}), Shape({4, 6}));
  EXPECT_EQ(shapeOf("Reshape", "12=0 13=0 6=\"1,-1,0n\"", {2, 3}), Shape({6, 1}));
  EXPECT_FAILS(shapeOf("Reshape", "13=0 0=3 1=2", {6}), "is not of length 1");
  EXPECT_EQ(shapeOf("Squeeze", "3=0,1", {1, 3, 1}), Shape({3, 1}));
  EXPECT_EQ(shapeOf("Reduction", "", {2, 3}), Shape({1}));
  EXPECT_EQ(shapeOf("Tile", "2=2,2,3", {2, 3}), Shape({2, 4, 9}));
  EXPECT_EQ(shapeOf("Padding", "2=1 7=2", {2, 3, 4, 5}), Shape({2, 5, 4, 6}));
  EXPECT_EQ(shapeOf("Interp", "0=2 1=2.0 2=1.5", {2, 3}), Shape({2, 4}));
  EXPECT_EQ(shapeOf("Crop", "0=1 3=-233 4=2 5=-233 8=1", {2, 3, 4}), Shape({1, 2, 3}));
  EXPECT_ARRAY_EQ(runNcnnLayer("Crop", "9=-2, 10=0,", {counting({3})}), array({2}, {2, 3}));
  EXPECT_ARRAY_EQ(runNcnnLayer("ShuffleChannel", "0=2", {counting({6, 1, 1})}), array({6, 1, 1}, {1, 4, 2, 5, 3, 6}));
}

TEST(NcnnLayers, DetectorsSuppressOverlapsAndMayFindNothing) {
  EXPECT_ARRAY_EQ(runNcnnLayer("PriorBox", "0=2.0, 9=-233 10=-233 13=0.5 3=1.0 4=2.0 5=3.0 6=4.0",
                               {counting({1, 1, 1}), counting({1, 4, 8})}),
                  array({2, 4}, {0.375, 0.25, 0.625, 0.75, 1, 2, 3, 4}));
  NDArray priors = NDArrayFactory::create<float>('c', {2, 12});
  priors.slice(0, 0, 1).assign(array({12}, {0, 0, 4, 4, 0, 0, 4, 3, 5, 5, 6, 6}));
  const std::vector inputs{random({12}), array({3, 3}, {1, 0.5, 0, 1, 0.75, 0.25, 1, 0.125, 0.375}), priors};
  EXPECT_ARRAY_EQ(runNcnnLayer("DetectionOutput", "0=3 1=0.5 4=0.125", inputs),
                  array({3, 6}, {1, 0.75, 0, 0, 4, 3, 2, 0.375, 5, 5, 6, 6, 2, 0.25, 0, 0, 4, 3}));
  EXPECT_EQ(runNcnnLayer("DetectionOutput", "0=3 4=0.9", inputs).shape(), Shape({0, 6}));
  EXPECT_ARRAY_NEAR(runNcnnLayer("Yolov3DetectionOutput", "0=2 1=1 4=8.0,16.0 5=0.0, 6=32.0,",
                                 {array({7, 1, 1}, {0, 0, 0, 0, 0, -1, 0})}),
                    array({1, 6}, {2, 1. / 3, 0.375, 0.25, 0.625, 0.75}), 1e-6);
}

}  // namespace
}  // namespace sd::test
