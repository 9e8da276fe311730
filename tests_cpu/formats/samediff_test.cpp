#include <nlohmann/json.hpp>

#include "formats/model_files.h"
#include "graph/autodiff.h"
#include "support/arrays.h"
#include "support/files.h"

namespace sd::test {
namespace {

namespace fs = std::filesystem;
using graph::Graph;
using graph::Model;
using graph::NamedArrays;
using nlohmann::json;

NamedArrays arraysOf(const json& listed) {
  using enum DataType;
  static const std::map<std::string, DataType> kTypes{
      {"float32", FLOAT32}, {"float64", DOUBLE}, {"int32", INT32}, {"int64", INT64}, {"bool", BOOL}};
  NamedArrays arrays;
  for (const auto& [name, stored] : listed.items()) {
    std::vector<double> values;
    for (const json& value : stored["data"]) {
      values.push_back(value.is_string()    ? std::stod(value.get<std::string>())
                       : value.is_boolean() ? value.get<bool>()
                                            : value.get<double>());
    }
    const auto shape = stored["shape"].get<std::vector<int64_t>>();
    arrays[name] =
        NDArrayFactory::create<double>('c', {shape.begin(), shape.end()}, values).cast(kTypes.at(stored["dtype"]));
  }
  return arrays;
}

void checkOutputs(const Graph& graph, const json& expected) {
  const NamedArrays outputs = arraysOf(expected["outputs"]);
  graph::ModelOptions options;
  for (const auto& [name, value] : outputs) options.outputs.push_back(name);
  for (const bool optimize : {true, false}) {
    options.optimize = optimize;
    const NamedArrays results = Model(graph, options).run(arraysOf(expected.value("inputs", json::object())));
    for (const auto& [name, value] : outputs)
      ASSERT_TRUE(arraysNear(results.at(name), value, expected["atol"])) << name;
  }
}

// The tolerance is a share of each gradient's largest magnitude.
void checkGradients(const Graph& graph, const json& expected) {
  const NamedArrays gradients = arraysOf(expected["gradients"]);
  const NamedArrays results =
      Model(graph::withGradients(graph, expected["gradients_of"])).run(arraysOf(expected["inputs"]));
  for (const auto& [name, gradient] : gradients) {
    const NDArray& result = results.at(graph::gradientName(name));
    ASSERT_EQ(result.shape(), gradient.shape()) << name;
    double largest = 0;
    double error = 0;
    for (int64_t i = 0; i < gradient.lengthOf(); ++i) {
      largest = std::max(largest, std::abs(gradient.e<double>(i)));
      error = std::max(std::abs(result.e<double>(i) - gradient.e<double>(i)), error);
      ASSERT_FALSE(std::isnan(error)) << name;
    }
    ASSERT_LE(error, expected["gradient_tol"].get<double>() * largest) << name << result << gradient;
  }
}

// Each JSON file in `folder` names a graph under `root`, and lists what it gives. Returns the number of checks.
int checkFolder(const fs::path& folder, const fs::path& root, const char* kind,
                void (*check)(const Graph&, const json&)) {
  int count = 0;
  for (const fs::path& path : fs::directory_iterator(folder)) {
    if (path.extension() != ".json") continue;
    SCOPED_TRACE(path.stem().string());
    const json expected = json::parse(readFile(path));
    for (const json& one : expected["cases"]) {
      if (one.value(kind, json()).empty()) continue;
      EXPECT_NO_THROW(check(formats::loadGraph(root / expected["file"].get<std::string>()), one));
      ++count;
    }
  }
  return count;
}

// `./dev oracle` writes these files, and the build unpacks them.
TEST(Nd4jOracle, GraphsGiveItsResults) { EXPECT_GT(checkFolder(ND4J_CASES, ND4J_CASES, "outputs", checkOutputs), 400); }

TEST(Nd4jOracle, GraphsGiveItsGradients) {
  EXPECT_GT(checkFolder(ND4J_CASES, ND4J_CASES, "gradients", checkGradients), 150);
}

class SameDiff : public ::testing::Test {
 protected:
  void SetUp() override {
    root_ = findTestData("samediff").value_or("");
    if (root_.empty()) GTEST_SKIP();
  }

  fs::path root_;
};

TEST_F(SameDiff, FilesGiveTheirPublishedResults) {
  EXPECT_GE(checkFolder(root_ / "expected", root_, "outputs", checkOutputs), 23);
}

TEST_F(SameDiff, ModelsGiveTheirPublishedGradients) {
  EXPECT_EQ(checkFolder(root_ / "expected", root_, "gradients", checkGradients), 2);
}

TEST_F(SameDiff, AModelGivesItsPredictionWithoutLabels) {
  const Graph graph = formats::loadGraph(root_ / "models/mlp_moon.fb");
  EXPECT_EQ(std::ranges::count_if(graph.values(), &graph::Value::isVariable), 4);
  const Model model(graph);
  EXPECT_EQ(model.outputNames(), std::vector<std::string>{"out"});
  EXPECT_EQ(model.run({{"in", random({7, 2})}}).at("out").shape(), (Shape{7, 2}));
  EXPECT_FAILS(Model(graph, {.outputs = {"loss"}}).run({{"in", random({7, 2})}}), "input 'label' is missing");
  EXPECT_FAILS(model.run({{"in", random({2})}}), "must be f32[?,2?]");
}

TEST_F(SameDiff, LoopsAndHintedSizesSurviveSaving) {
  const ScratchFolder folder;
  for (const char* name : {"simplewhile_1", "lstm_seq", "tensor_array_stack_sz3-1_int32_dynamic_name_shape"}) {
    const json expected = json::parse(readFile(root_ / "expected" / (name + std::string(".json"))));
    formats::saveGraph(formats::loadGraph(root_ / expected["file"].get<std::string>()), folder / "saved.sdfb");
    checkOutputs(formats::loadGraph(folder / "saved.sdfb"), expected["cases"][0]);
  }
}

TEST_F(SameDiff, WhatCannotBeRunIsRefusedByName) {
  for (const fs::path& path : fs::directory_iterator(root_ / "layout2018")) {
    EXPECT_FAILS(formats::loadGraph(path), "2018 layout");
  }
  const Model ambiguous = formats::loadModel(root_ / "graphs/cond_true.fb");
  EXPECT_FAILS(ambiguous.run(NamedArrays()), "control dependencies were not saved");
  std::string bytes = readFile(root_ / "models/mlp_moon.fb");
  for (size_t at = 0; (at = bytes.find("softmax", at)) != std::string::npos;) bytes[at] = 'l';
  EXPECT_FAILS(formats::loadGraph(std::as_bytes(std::span(bytes))), "ops that Spindle lacks: [loftmax]");
}

// Any other exception, or a crash, fails the test.
TEST_F(SameDiff, DamagedFilesRunOrAreRefused) {
  int refused = 0;
  int ran = 0;
  for (const fs::path& path : fs::directory_iterator(root_ / "graphs")) {
    const std::string whole = readFile(path);
    EXPECT_FAILS(formats::loadGraph(std::as_bytes(std::span(whole).first(whole.size() / 2))), "cut short");
    for (int trial = 0; trial < 150; ++trial) {
      std::string bytes = whole;
      for (int i = 0; i <= trial % 4; ++i) {
        bytes[randomInt(0, std::ssize(bytes) - 1)] = static_cast<char>(randomInt(0, trial % 2 == 0 ? 31 : 255));
      }
      try {
        Model(formats::loadGraph(std::as_bytes(std::span(bytes))))
            .run(NamedArrays(), {.deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(5)});
        ++ran;
      } catch (const Error&) {
        ++refused;
      }
    }
  }
  EXPECT_GT(ran, 200);
  EXPECT_GT(refused, 200);
}

}  // namespace
}  // namespace sd::test
