#include "graph/profile.h"

#include <chrono>
#include <cstring>
#include <fstream>

#include "arguments.h"
#include "terminal.h"

namespace sd::cli {
namespace {

constexpr int kMostRuns = 100'000;

void writeText(const std::string& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text).flush()) throw badFile("{}: cannot write: {}", path, std::strerror(errno));
}

class ProfileCommand {
 public:
  explicit ProfileCommand(CLI::App& command) {
    file_.addOptions(command);
    inputs_.addFileOption(command);
    inputs_.addShapeOption(command);
    addCountOption(command, "--runs", runs_, kMostRuns, "Timed runs (default: as many as fit in a second)");
    addKernelOptions(command, options_);
    command.add_option("--trace", tracePath_, "Write a Chrome trace")->type_name("FILE.json");
    command.add_option("--html", htmlPath_, "Write a page with a timeline and a roofline plot")->type_name("FILE.html");
  }

  void run() const {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point start = Clock::now();
    graph::Graph graph = file_.loadGraph(options_.kernels.threads);
    const std::chrono::duration<double> reading = Clock::now() - start;

    const graph::Model model(std::move(graph), options_);
    graph::Profile profile = graph::profile(model, inputs_.loadOrDraw(model), runs_);
    profile.loadPhases.insert(profile.loadPhases.begin(), {"read", reading.count()});
    std::cout << toTable(profile);
    if (!tracePath_.empty()) writeText(tracePath_, toChromeTrace(profile));
    if (!htmlPath_.empty()) writeText(htmlPath_, toHtml(profile, std::filesystem::path(file_.path()).filename()));
  }

 private:
  ModelFile file_;
  graph::ModelOptions options_;
  InputOptions inputs_;
  int runs_ = 0;
  std::string tracePath_;
  std::string htmlPath_;
};

}  // namespace

void addProfileCommand(CLI::App& app) {
  addCommand<ProfileCommand>(app, "profile", "Time each step of a model against this machine's ceilings");
}

}  // namespace sd::cli
