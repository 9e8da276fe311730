#include <fstream>

#include "commands.h"
#include "execution/thread_pool.h"
#include "helpers/vulkan_helper.h"
#include "ops/declarable/kernel.h"
#include "terminal.h"

namespace sd::cli {
namespace {

std::string processorName() {
  std::ifstream file("/proc/cpuinfo");
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unnamed";
}

void printDevices() {
  std::string isas;
  for (const Isa isa : availableIsas()) isas.append(" ").append(toString(isa));
  printLine("Processor: {}", processorName());
  printLine("Instruction sets:{}", isas);
  printLine("Threads: {}", ThreadPool::instance().size());
  printLine("Helpers, in the order in which they are asked:");
  for (const ops::Helper* helper : ops::installedHelpers())
    printLine("  {}  {}", padded(helper->name(), 8), helper->describe());
  printLine("Vulkan: {}", vulkan::describe());
}

}  // namespace

void addDevicesCommand(CLI::App& app) {
  app.add_subcommand("devices", "Show the processor, the GPU, and which helpers were found")->callback(printDevices);
}

}  // namespace sd::cli
