#include <cmath>

#include "array/half.h"
#include "formats/model_files.h"
#include "support/files.h"
#include "support/ncnn_model.h"

namespace sd::test {
namespace {

constexpr std::string_view kDense = "7767517\n2 2\nInput in 0 1 x 0=3\nInnerProduct dense 1 1 x y 0=1 1=1 2=3\n";

NDArray denseResult(const graph::Graph& graph) {
  return graph::Model(graph).run({{"x", array({3}, {1, 10, 100})}}).at("y");
}

std::string denseWeights() { return NcnnWeights().tagged({1, 2, 3}).raw({0.5}).bytes; }

TEST(NcnnFiles, LoadsAParamWithTheBinBesideItAndConvertsIt) {
  const ScratchFolder folder;
  const std::filesystem::path param = folder.write("net.ncnn.param", kDense);
  EXPECT_FAILS(formats::loadGraph(param), "net.ncnn.bin: cannot open");
  folder.write("net.ncnn.bin", denseWeights());
  formats::saveGraph(formats::loadGraph(param), folder / "net.sdfb");
  for (const auto& path : {param, folder / "net.sdfb"}) {
    EXPECT_ARRAY_EQ(denseResult(formats::loadGraph(path)), array({1}, {321.5}));
  }
  EXPECT_FAILS(formats::loadGraph(std::as_bytes(std::span(kDense))), "give the bytes of its .bin");
}

TEST(NcnnFiles, ReadsTheSameWhateverTheSpacing) {
  using namespace std::string_view_literals;
  for (const std::string_view text : {
           "7767517\r\n2 2\r\nInput in 0 1 x 0=3\r\nInnerProduct dense 1 1 x y 0=1 1=1 2=3\r\n"sv,
           "\xEF\xBB\xBF\n 7767517 \n\n2\t2\n\n  Input   in 0 1 x 0=3 \n\nInnerProduct\tdense 1 1 x y 2=3  1=1 0=1"sv,
           "7767517\n2 2\nInput in 0 1 x 0=3\nInnerProduct dense 1 1 x y 0=1 1=1 2=3 31=1 -23330=4,1,1,1,1\0"sv,
           "7767517\n2 2\nInput in 0 1 x\nInnerProduct dense 1 1 x y 0=1 1=1 2=3\nSurplus line\n"sv,
       }) {
    EXPECT_ARRAY_EQ(denseResult(loadNcnn(text, denseWeights())), array({1}, {321.5})) << text;
  }
}

TEST(NcnnFiles, ReadsEveryFormOfWeights) {
  std::vector<float> table(256);
  table[7] = 1;
  table[0] = 2;
  table[255] = 3;
  for (NcnnWeights weights : {
           NcnnWeights().tag(0x0002C056).raw({1, 2, 3}),
           NcnnWeights().tag(0x01306B47).padded<float16>({float16(1), float16(2), float16(3)}),
           NcnnWeights().tag(1).raw(table).padded<uint8_t>({7, 0, 255}),
       }) {
    EXPECT_ARRAY_EQ(denseResult(loadNcnn(kDense, weights.raw({0.5}).bytes)), array({1}, {321.5}));
  }
}

TEST(NcnnFiles, ReadsBothFormsOfArrayAndIntegersAsTheBitsOfFloats) {
  for (const std::string_view factors : {"1=3.0,-1", "-23301=2,3e0,-1.0", "-23301=2,1077936128,-1.0"}) {
    EXPECT_ARRAY_EQ(runNcnnLayer("Eltwise", formatText("0=1 {}", factors), {array({1}, {2}), array({1}, {1})}),
                    array({1}, {5}));
  }
}

TEST(NcnnFiles, NamesWhatIsWrong) {
  const auto load = [](std::string_view layer) { loadNcnn(formatText("7767517\n2 2\nInput in 0 1 x\n{}", layer)); };
  EXPECT_FAILS(load(""), "announces 2 layers, but ends after 1");
  EXPECT_FAILS(load("torch.roll r 1 1 x y"), "not supported: torch.roll (line 4)");
  EXPECT_FAILS(load("ReLU r 1 1 z y"), "line 4, layer 'r' (ReLU): no earlier layer produces its input 'z'");
  EXPECT_FAILS(load("ReLU r 1 1 x x"), "'x' is produced twice");
  EXPECT_FAILS(load("ReLU r 2000000000 1 x y"), "the file ends");
  EXPECT_FAILS(load("ReLU r 1 2 x y z"), "it has 2 outputs, but gives 1");
  EXPECT_FAILS(load("BinaryOp r 1 1 x y"), "needs at least 2 inputs");
  EXPECT_FAILS(load("BinaryOp r 1 1 x y 0=2.0"), "parameter 0 must be an integer");
  EXPECT_FAILS(load("UnaryOp r 1 1 x y 0=99"), "parameter 0 = 99 is unknown");
  EXPECT_FAILS(load("ReLU r 1 1 x y 32=1"), "not from 0 to 31");
  EXPECT_FAILS(load("ReLU r 1 1 x y 0=1.2.3"), "'1.2.3' is not a 32-bit number");
  EXPECT_FAILS(load("Slice r 1 1 x y -23300=3,1"), "does not start with the number of its items");
  EXPECT_FAILS(load("Softmax r 1 1 x y 0=1"), "obsolete");
  EXPECT_FAILS(load("Reshape r 1 1 x y 6=\"+(0w,1\""), "a bracket is not closed");
  EXPECT_FAILS(load("Gemm r 1 1 x y 18=400"), "quantised in blocks");
  EXPECT_FAILS(load("Convolution r 1 1 x y 0=4 1=3 6=35"), "35 weights do not suit");
  EXPECT_FAILS(load("InnerProduct r 1 1 x y 0=1 2=2000000000"), "the .bin has 0 bytes");
  EXPECT_FAILS(loadNcnn(kDense, denseWeights().substr(0, 19)), "cut short");
}

TEST(NcnnFiles, DamagedTextIsRefusedOrRuns) {
  const std::string text =
      "7767517 6 7 Input i 0 1 x 0=6 1=6 2=2 Convolution c 1 1 x a 0=4 1=3 4=1 6=72 8=2 9=3 10=0.0,6.0 "
      "Slice s 1 2 a b c 0=1,-233 Pooling p 1 1 b d 1=2 2=2 Interp u 1 1 d e 0=2 9=\"*(0w,2),6\" Concat j 2 1 c e y";
  int refused = 0;
  for (size_t place = 0; place < text.size(); ++place) {
    std::string damaged = text;
    damaged[place] = "0 -9,\""[randomInt(0, 5)];
    try {
      graph::Model(formats::loadNcnnGraphWithRandomWeights(damaged)).run({{"x", random({2, 6, 6})}});
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, text.size());
}

TEST(NcnnFiles, StatedSizesArePlannedAheadButAnyOthersRun) {
  const graph::Model model(loadNcnn("7767517 2 2 Input in 0 1 x 0=4 1=5 2=3 Pooling p 1 1 x y 4=1"));
  EXPECT_EQ(toString(model.inputs()[0].type), "f32[c=3,h=5,w=4]");
  model.run({{"x", random({3, 5, 4})}});
  EXPECT_EQ(model.memoryUse().plansMade, 1);
  EXPECT_EQ(model.run({{"x", random({7, 2, 9})}}).at("y").shape(), Shape{7});
}

TEST(NcnnFiles, LayersFuseAsInOtherFormatsAndAnyBlobCanBeAskedFor) {
  const graph::Graph graph = formats::loadNcnnGraphWithRandomWeights(R"(7767517 8 9
    Input in 0 1 x
    Convolution first 1 1 x a 0=8 1=3 6=216
    Split split 1 2 a b c
    Convolution second 1 1 b d 0=8 1=3 4=1 6=576
    BatchNorm norm 1 1 d e 0=8
    Scale scale 1 1 e f 0=8 1=1
    BinaryOp sum 2 1 f c g
    HardSwish gate 1 1 g y)");
  const graph::NamedArrays feed{{"x", random({3, 7, 7})}};
  std::vector<std::string> ops;
  for (const graph::StepSummary& step : graph::Model(graph).describe(feed).steps) {
    if (step.op != "copy") ops.push_back(step.op);
  }
  EXPECT_EQ(ops, std::vector<std::string>(2, "conv2d"));
  const graph::NamedArrays plain = graph::Model(graph, {.outputs = {"e", "y"}, .optimize = false}).run(feed);
  EXPECT_EQ(plain.at("e").shape(), Shape({8, 5, 5}));
  EXPECT_ARRAY_NEAR(graph::Model(graph).run(feed).at("y"), plain.at("y"), 1e-5);
}

TEST(NcnnFiles, TransformerLayersFuseAsPnnxWritesThem) {
  const graph::Model model(formats::loadNcnnGraphWithRandomWeights(R"(7767517 10 10
    Input in 0 1 x
    Reshape heads 1 1 x q 0=8 1=-1 2=2
    MatMul scores 2 1 q q a 0=1
    BinaryOp scale 1 1 a b 0=2 1=1 2=0.25
    Softmax weigh 1 1 b c 0=2 1=1
    MatMul mix 2 1 c q d
    Reshape rows 1 1 d e 6="0w,-1"
    Gemm dense 1 1 e f 3=1 5=1 8=16 9=8
    Reshape back 2 1 f d g 6="0w,1h,1c"
    GELU gate 1 1 g y)"));
  std::vector<std::string> ops;
  for (const graph::StepSummary& step : model.describe({{"x", random({80})}}).steps) ops.push_back(step.op);
  EXPECT_EQ(ops, std::vector<std::string>({"attention", "matmul"}));
}

TEST(NcnnFiles, EveryVisionModelOfTheBenchmarkRuns) {
  const std::optional<std::filesystem::path> folder = findTestData("ncnn");
  if (!folder) GTEST_SKIP() << "SPINDLE_TEST_DATA has no ncnn folder";
  int models = 0;
  for (const auto& entry : std::filesystem::directory_iterator(*folder)) {
    // VGG has no layer that the others lack, and takes longer than all of them.
    if (entry.path().extension() != ".param" || entry.path().stem().string().starts_with("vgg")) continue;
    const graph::Model model(formats::loadGraphWithRandomWeights(entry.path()));
    const NDArray image = random(usualImageShape(model));
    const std::vector<float> result = model.run(std::array{&image})[0].toVector<float>();
    EXPECT_TRUE(std::ranges::none_of(result, [](float value) { return std::isnan(value); })) << entry.path();
    ++models;
  }
  EXPECT_GE(models, 29);
}

}  // namespace
}  // namespace sd::test
