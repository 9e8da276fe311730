#include "commands.h"
#include "common/calls.h"
#include "graph/model.h"
#include "helpers/vulkan_helper.h"
#include "stack.h"

// A driver's need for stack is unknown, so whatever may start it gets a large one.
namespace sd::jni {
namespace {

void putDeviceArray(Call& call, const DeviceArray& array) {
  call.put(static_cast<int64_t>(array.type().dtype));
  call.putIntegers(array.type().shape);
  call.putObject(std::make_shared<DeviceArray>(array));
}

void describe(Call& call) {
  onLargeStack([&] {
    call.put(vulkan::isAvailable() ? 1 : 0);
    call.putText(vulkan::describe());
  });
}

void upload(Call& call) {
  const NDArray array = call.array();
  onLargeStack([&] { putDeviceArray(call, DeviceArray::upload(array)); });
}

void download(Call& call) {
  withEnoughStack([&] { call.putArray(call.object<DeviceArray>().download()); });
}

void run(Call& call) {
  const auto& model = call.object<graph::Model>();
  const graph::RunOptions options{call.pointer<CancellationToken>(), bindings::deadlineAfter(call.real())};
  graph::NamedDeviceArrays inputs;
  for (int64_t left = call.integer(); left > 0; --left) {
    const std::string name = call.text();
    inputs.emplace(name, call.object<DeviceArray>());
  }
  withEnoughStack([&] {
    const graph::NamedDeviceArrays results = model.runOnDevice(inputs, options);
    for (const std::string& name : model.outputNames()) putDeviceArray(call, results.at(name));
  });
}

void importCache(Call& call) {
  const NDArray array = call.array();
  const std::string_view bytes(reinterpret_cast<const char*>(array.buffer()), array.lengthOf());
  onLargeStack([&] { call.put(vulkan::importPipelineCache(bytes) ? 1 : 0); });
}

void exportCache(Call& call) {
  onLargeStack([&] { call.putArray(bindings::bytesAsArray(vulkan::exportPipelineCache())); });
}

}  // namespace

std::span<const Command> vulkanCommands() {
  static constexpr Command kCommands[] = {
      {"OPEN_VULKAN", [](Call& call) { onLargeStack([&] { vulkan::openModule(call.text()); }); }},
      {"DESCRIBE_VULKAN", describe},
      {"UPLOAD", upload},
      {"DOWNLOAD", download},
      {"RUN_ON_DEVICE", run},
      {"IMPORT_PIPELINES", importCache},
      {"EXPORT_PIPELINES", exportCache},
      {"LOAD_PIPELINES",
       [](Call& call) { onLargeStack([&] { call.put(vulkan::loadPipelineCache(call.text()) ? 1 : 0); }); }},
      {"SAVE_PIPELINES", [](Call& call) { onLargeStack([&] { vulkan::savePipelineCache(call.text()); }); }},
      {"COUNT_PIPELINES", [](Call& call) { onLargeStack([&] { call.put(vulkan::pipelineCounts().compiled); }); }},
  };
  return kCommands;
}

}  // namespace sd::jni
