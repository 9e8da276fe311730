#include "commands.h"
#include "ops/declarable/registry.h"
#include "terminal.h"

namespace sd::cli {

void addOpsCommand(CLI::App& app) {
  app.add_subcommand("ops", "List the ops, with their inputs and arguments")->callback([] {
    size_t width = 0;
    for (const ops::OpDef* op : ops::allOps()) width = std::max(width, op->name.size());
    for (const ops::OpDef* op : ops::allOps()) printLine("{}  {}", padded(op->name, width), op->summary);
  });
}

}  // namespace sd::cli
