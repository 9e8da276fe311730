// The manual's listings and commands. tools/check_listings.py holds these copies to the pages.
#include <cstdlib>
#include <iostream>
#include <sstream>

#include "formats/array_files.h"
#include "formats/model_files.h"
#include "formats/sample_files.h"
#include "graph/autodiff.h"
#include "graph/grad_check.h"
#include "graph/profile.h"
#include "graph/quantize.h"
#include "graph/trainer.h"
#include "ops/declarable/ops.h"
#include "support/arrays.h"
#include "support/files.h"
#include "support/onnx_writer.h"

extern "C" float first_score(float* pixels);  // NOLINT(readability-identifier-naming)

namespace sd::test {
namespace {
namespace fs = std::filesystem;

class Manual : public ::testing::Test {
 protected:
  Manual() { fs::current_path(folder / ""); }
  ~Manual() override { fs::current_path(root); }

  // A model that doubles its input.
  void saveModel(const std::string& input, const std::string& output, const Shape& shape = {-1, 4}) const {
    folder.write("model.onnx",
                 onnx::ModelWriter().input(input, shape).node("Add", {input, input}, {output}).output(output).bytes());
  }
  void saveSamples() const {
    fs::create_directory("samples");
    for (const char* name : {"x.npy", "samples/1.npy", "samples/2.npy"}) formats::saveArray(image, name);
  }

  const fs::path root = fs::current_path();
  const ScratchFolder folder;
  const NDArray image = array({2, 4}, {1, 0, 0, 0, 0, 1, 0, 0});
  const NDArray doubled = array({2, 4}, {2, 0, 0, 0, 0, 2, 0, 0});
};

TEST_F(Manual, Readme) {
  saveModel("input", "output");
  saveSamples();
  const sd::graph::Model model = sd::formats::loadModel("model.onnx");
  const auto results = model.run({{"input", sd::formats::loadArray("x.npy")}});
  EXPECT_ARRAY_EQ(results.at("output"), doubled);
}

TEST_F(Manual, Formats) {
  saveModel("input", "output");
  saveSamples();
  const sd::graph::Model model = sd::formats::loadModel("model.onnx");
  auto results = model.run({{"input", sd::formats::loadArray("x.npy")}});
  sd::formats::saveArray(results.at("output"), "y.npy");
  sd::formats::saveGraph(sd::formats::loadGraph("model.onnx"), "model.sdfb");
  EXPECT_ARRAY_EQ(formats::loadModel("model.sdfb").run({{"input", image}}).at("output"), formats::loadArray("y.npy"));
}

TEST_F(Manual, C) {
  saveModel("x", "y", {1, 3, 224, 224});
  std::vector<float> pixels(size_t{3} * 224 * 224, 4);
  EXPECT_EQ(first_score(pixels.data()), 8);
}

TEST_F(Manual, CoreOps) {
  auto x = NDArrayFactory::create<float>('f', {512, 2048}).linspace(1);
  auto y = NDArrayFactory::create<float>('c', {512, 2048}).linspace(1);
  auto z = NDArrayFactory::create<float>('f', {512, 512});
  ops::matmul().execute({&x, &y}, {&z}, ops::MatmulArgs{.transposeY = true, .alpha = 0.5}.encode());
  EXPECT_NEAR(z.e<double>(0, 0) / (2048.0 * 2049 * 4097 / 12), 1, 1e-5);

  auto images = NDArrayFactory::create<float>('c', {8, 3, 64, 64}).linspace(1);
  auto pooled = images.like();
  graph::Context ctx(1);
  ctx.setInputArray(0, &images);
  ctx.setOutputArray(0, &pooled);
  ctx.setIArguments({5, 5, 1, 1, 0, 0, 1, 1, 1});
  ops::maxpool2d().execute(&ctx);
  EXPECT_EQ(pooled.e<float>(0), 2 * 64 + 3);

  auto weights = NDArrayFactory::create<float>('c', {3, 3, 3, 16}).linspace(-0.2, 0.001);
  ops::ConvArgs conv{.padding = ops::PaddingMode::Same,
                     .activation = Activation::clamp(0, 6),
                     .algorithm = ops::ConvAlgorithm::Im2col};
  conv.window[1].kernel = conv.window[2].kernel = 3;
  const NDArray features = ops::conv2d().evaluate({&images, &weights}, conv.encode(ops::conv2d::kDef))[0];
  EXPECT_EQ(features.shape(), (Shape{8, 16, 64, 64}));

  auto a = NDArrayFactory::create<uint8_t>('c', {2, 2}, {1, 2, 3, 200});
  auto b = NDArrayFactory::create<uint8_t>('c', {2, 2}, {12, 15, 9, 10});
  const ops::QuantizedGemmArgs form{.lhsOffset = -1,
                                    .rhsOffset = -10,
                                    .output = ops::QuantizedOutput::Uint8,
                                    .sumOffset = 1,
                                    .multiplier = 3,
                                    .shift = 2};
  const NDArray c = ops::quantized_gemm().evaluate({&a, &b}, form.encode())[0];
  EXPECT_ARRAY_EQ(c, array<uint8_t>({2, 2}, {5, 1, 255, 0}));

  auto planes = NDArrayFactory::create<float>('c', {6, 32, 32}).linspace(1);
  const ops::PackingArgs to4{.outputPack = 4, .usePadding = true, .castTo = DataType::HALF};
  const NDArray packed = ops::packing().evaluate({&planes}, to4.encode())[0];
  const NDArray plain = ops::packing().evaluate({&packed}, ops::PackingArgs{.inputPack = 4}.encode())[0];
  EXPECT_ARRAY_EQ(plain.slice(0, 0, 6), planes.cast(DataType::HALF));
}

TEST_F(Manual, Training) {
  onnx::ModelWriter classifier;
  classifier.input("image", {-1, 4}).initializer(onnx::tensor("backbone.w", random({4, 4})));
  classifier.initializer(onnx::tensor("head", random({4, 2}))).node("MatMul", {"image", "backbone.w"}, {"features"});
  folder.write("classifier.onnx", classifier.node("MatMul", {"features", "head"}, {"scores"}).output("scores").bytes());
  const NDArray& images = image;
  const NDArray labels = array<int64_t>({2}, {0, 1});
  const graph::NamedArrays data{{"image", images}, {"labels", labels}};

  using namespace sd::graph;
  Graph graph = sd::formats::loadGraph("classifier.onnx");
  addLoss(graph, Loss::CrossEntropy, graph.find("scores"), graph.addInput("labels", {sd::DataType::INT64}));

  Trainer trainer(graph, {.optimizer = Optimizer::adamW(1e-4), .frozen = {"backbone.*"}});
  trainer.fit({{"image", images}, {"labels", labels}}, {.epochs = 10, .batchSize = 32});
  sd::formats::saveGraph(trainer.graph(), "trained.sdfb");
  EXPECT_EQ(formats::loadModel("trained.sdfb").inputs().size(), 1);

  sd::formats::saveGraph(trainer.checkpoint(), "checkpoint.sdfb");
  Trainer resumed = Trainer::resume(sd::formats::loadGraph("checkpoint.sdfb"));
  resumed.fit(data, {.epochs = 10 - resumed.epochs(), .batchSize = 32});
  EXPECT_EQ(resumed.epochs(), 10);

  const ValueId loss = graph.find("loss");
  const ValueId x = graph.find("image");
  const ValueId w = graph.find("head");
  graph.markVariable(w);
  const NamedArrays& inputs = data;
  const std::vector<ValueId> gradients = addGradients(graph, loss, {x, w});
  const Model model(withGradients(graph, "loss"));
  const GradCheck::Result result = GradCheck().run(graph, inputs);
  EXPECT_EQ(gradients.size(), 2);
  EXPECT_EQ(model.run(data).at("head-grad").shape(), (Shape{4, 2}));
  EXPECT_TRUE(result.passed);
}

TEST_F(Manual, PrecisionHelpersAndProfiling) {
  saveModel("x", "y");
  saveSamples();
  const sd::graph::Graph graph = sd::formats::loadGraph("model.onnx");
  const auto result = sd::graph::quantize(graph, sd::formats::loadSamples("samples", graph), {.maxError = 0.01});
  sd::formats::saveGraph(result.graph, "small.sdfb");
  const graph::NamedArrays inputs{{"x", image}};
  EXPECT_ARRAY_NEAR(formats::loadModel("small.sdfb").run(inputs).at("y"), doubled, 0.01);

  const sd::graph::Model model(graph, {.kernels = {.helper = "onednn"}});
  sd::graph::Context context;
  context.options().disabledHelpers = {"openblas"};

  const sd::graph::Profile profile = sd::graph::profile(model, inputs);
  std::cout << toTable(profile);
  EXPECT_EQ(profile.steps.size(), 1);
}

TEST_F(Manual, Vulkan) {
  saveModel("x", "y");
  const auto model = sd::formats::loadModel("model.onnx", {.device = sd::Device::Vulkan});
  auto results = model.run({{"x", image}});

  sd::DeviceArray state = sd::DeviceArray::upload(image);
  for (int i = 0; i < 10; ++i) state = model.runOnDevice({{"x", state}}).at("y");
  const sd::NDArray y = state.download();
  EXPECT_ARRAY_EQ(results.at("y"), doubled);
  EXPECT_EQ(y.e<float>(0), 1024);
}

TEST_F(Manual, EveryCommandSucceeds) {
  saveSamples();
  fs::create_directory_symlink(root / "examples", "examples");
  formats::saveArray(image, "y.npy");
  formats::saveArray(random({3, 8, 8}), "image.npy");
  for (const char* name : {"model.ncnn.param", "yolo.param"}) {
    folder.write(name, "7767517 2 2 Input in0 0 1 in0 ReLU r 1 1 in0 out0");
  }
  folder.write("squeezenet.param", "7767517 2 2 Input x 0 1 x 0=8 InnerProduct f 1 1 x y 0=2 2=16");
  for (const char* name : {"model.ncnn.bin", "yolo.bin"}) folder.write(name, "");
  // Files are told apart by content, so any format can stand in.
  onnx::ModelWriter withLoss;
  withLoss.input("in", {2, 4})
      .input("label", {2, 4})
      .node("Relu", {"in"}, {"out"})
      .node("Sub", {"out", "label"}, {"loss"});
  folder.write("model.fb", withLoss.output("out").bytes());

  int commands = 0;
  for (const auto& page : fs::directory_iterator(root / "docs")) {
    page.path().stem() == "profiling" ? saveModel("input_ids", "y", {-1, -1}) : saveModel("x", "y", {2, 4});
    std::istringstream lines(readFile(page.path()));
    for (std::string line; std::getline(lines, line);) {
      const bool isSynopsis = line.find("MODEL") != line.npos || line.find("DIR") != line.npos;
      if (!line.starts_with("spindle ") || isSynopsis) continue;
      if (line.starts_with("spindle bench")) line.insert(std::min(line.find('#'), line.size()), " --runs 2 ");
      EXPECT_EQ(std::system(line.c_str()), 0) << line;  // NOLINT(bugprone-command-processor): the manual's own text
      ++commands;
    }
  }
  EXPECT_GE(commands, 12);
}

}  // namespace
}  // namespace sd::test
