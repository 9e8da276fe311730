// Spindle's side of training.py and verify_gradients.py. FOLDER holds model.onnx, whose first output gives class
// scores, an .npy file for each of its inputs, and labels.npy.

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "formats/array_files.h"
#include "formats/model_files.h"
#include "graph/autodiff.h"
#include "graph/profile.h"
#include "graph/trainer.h"

namespace sd {
namespace {

using Clock = std::chrono::steady_clock;

// Prints the first losses, which show that both engines train alike, and the median time of the steps after them.
void timeSteps(graph::Trainer& trainer, const graph::NamedArrays& batch, double seconds) {
  constexpr int kFirstSteps = 3;
  std::fputs("{\"losses\": [", stdout);
  for (int i = 0; i < kFirstSteps; ++i) std::printf("%s%.9g", i > 0 ? ", " : "", trainer.step(batch));
  std::vector<double> times;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  while (times.size() < kFirstSteps || Clock::now() < end) {
    const Clock::time_point start = Clock::now();
    trainer.step(batch);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  std::printf("], \"median_ms\": %.5f}\n", 1e3 * times[times.size() / 2]);
}

// Writes each variable's gradient, and the result of each ReLU in turn.
void saveGradients(graph::Graph graph, const graph::NamedArrays& batch, const std::filesystem::path& folder) {
  std::map<std::string, std::string> files;
  int rectifiers = 0;
  for (const graph::Node& node : graph.nodes()) {
    if (node.op->name != "relu" && node.op->name != "clipbyvalue") continue;
    files.emplace(graph.values()[node.outputs[0]].name, formatText("relu{}", rectifiers++));
  }
  for (const graph::Value& value : graph.values()) {
    if (value.isVariable) files.emplace(graph::gradientName(value.name), graph::gradientName(value.name));
  }
  graph::ModelOptions options;
  for (const auto& [name, file] : files) options.outputs.push_back(name);
  for (const auto& [name, result] : graph::Model(withGradients(std::move(graph), "loss"), options).run(batch)) {
    formats::saveArray(result, folder / (files.at(name) + ".npy"));
  }
}

void run(std::string_view command, const std::filesystem::path& folder, std::string_view optimizer, double seconds) {
  graph::Graph graph = formats::loadGraph(folder / "model.onnx");
  addLoss(graph, graph::Loss::CrossEntropy, graph.outputs().front(), graph.addInput("labels", {DataType::INT64}));
  graph::NamedArrays batch;
  for (const graph::ValueId id : graph.inputs()) {
    const std::string& name = graph.values()[id].name;
    batch.emplace(name, formats::loadArray(folder / (name + ".npy")).dup());
  }
  if (command == "gradients") return saveGradients(std::move(graph), batch, folder);
  graph::Trainer trainer(
      graph, {.optimizer = optimizer == "adam" ? graph::Optimizer::adam(1e-4) : graph::Optimizer::sgd(1e-3, 0.9)});
  if (command == "time") return timeSteps(trainer, batch, seconds);
  std::puts(toTable(trainer.profile(batch)).c_str());
}

}  // namespace
}  // namespace sd

// NOLINTNEXTLINE(bugprone-exception-escape): a failure may end this program
int main(int argc, char** argv) {
  if (argc < 3) {
    std::fputs("usage: spindle_training time|profile|gradients FOLDER [sgd|adam] [SECONDS]\n", stderr);
    return 2;
  }
  sd::run(argv[1], argv[2], argc > 3 ? argv[3] : "sgd", argc > 4 ? std::stod(argv[4]) : 1);
}
