#include <set>

#include "arguments.h"
#include "terminal.h"

namespace sd::cli {
namespace {

/// Of a graph and its subgraphs, which may share constants.
struct Contents {
  std::set<std::pair<const std::byte*, int64_t>> arrays;
  int64_t elements = 0;
  int64_t bytes = 0;
  int64_t nodes = 0;
  std::map<std::string_view, int> uses;

  void add(const graph::Graph& graph) {
    for (const graph::Value& value : graph.values()) {
      if (!value.constant || !arrays.emplace(value.constant->buffer(), value.constant->lengthOf()).second) continue;
      elements += value.constant->lengthOf();
      bytes += value.constant->desc().bytes();
    }
    for (const graph::Node& node : graph.nodes()) {
      ++nodes;
      ++uses[node.op->name];
      for (const auto& subgraph : node.subgraphs) add(*subgraph);
    }
  }
};

class InspectCommand {
 public:
  explicit InspectCommand(CLI::App& command) { file_.addOptions(command); }

  void run() const {
    const graph::Graph graph = file_.loadGraph();
    printLine("Inputs");
    for (const graph::ValueId id : graph.inputs()) {
      const graph::Value& value = graph.values()[id];
      if (value.input) printLine("  {} {}{}", value.name, *value.input, value.constant ? " (optional)" : "");
    }
    printLine("Outputs");
    for (const graph::ValueId id : graph.outputs()) {
      const graph::Value& value = graph.values()[id];
      printLine("  {}{}", value.name, value.declared ? formatText(" {}", *value.declared) : "");
    }
    Contents contents;
    contents.add(graph);
    printLine("Constants\n  {} arrays, {} elements, {} bytes", contents.arrays.size(), contents.elements,
              contents.bytes);
    printLine("Nodes ({})", contents.nodes);
    for (const auto& [op, times] : contents.uses) printLine("  {} {}", padded(op, 16), times);
  }

 private:
  ModelFile file_;
};

}  // namespace

void addInspectCommand(CLI::App& app) {
  addCommand<InspectCommand>(app, "inspect", "Show a model's inputs, outputs, weights and ops");
}

}  // namespace sd::cli
