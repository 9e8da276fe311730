#include "arguments.h"
#include "formats/model_files.h"
#include "terminal.h"

namespace sd::cli {
namespace {

class InspectCommand {
 public:
  explicit InspectCommand(CLI::App& command) { addModelArgument(command, path_); }

  void run() const {
    const graph::Graph graph = formats::loadGraph(path_);
    printLine("Inputs");
    for (const graph::ValueId id : graph.inputs()) {
      const graph::Value& value = graph.values()[id];
      if (value.input) printLine("  {} {}{}", value.name, *value.input, value.constant ? " (optional)" : "");
    }
    printLine("Outputs");
    for (const graph::ValueId id : graph.outputs()) printLine("  {}", graph.values()[id].name);

    int64_t count = 0;
    int64_t elements = 0;
    int64_t bytes = 0;
    for (const graph::Value& value : graph.values()) {
      if (!value.constant) continue;
      ++count;
      elements += value.constant->lengthOf();
      bytes += value.constant->desc().bytes();
    }
    printLine("Constants\n  {} arrays, {} elements, {} bytes", count, elements, bytes);

    std::map<std::string_view, int> uses;
    for (const graph::Node& node : graph.nodes()) ++uses[node.op->name];
    printLine("Nodes ({})", graph.nodes().size());
    for (const auto& [op, times] : uses) printLine("  {} {}", padded(op, 16), times);
  }

 private:
  std::string path_;
};

}  // namespace

void addInspectCommand(CLI::App& app) {
  addCommand<InspectCommand>(app, "inspect", "Show a model's inputs, outputs, weights and ops");
}

}  // namespace sd::cli
