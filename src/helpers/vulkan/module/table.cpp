#include <memory>

#include "helpers/vulkan/module/recording.h"

namespace sd::vulkan::driver {
namespace {

template <typename Action>
Status guarded(const Action& action) noexcept {
  thread_local std::string message;
  try {
    action();
    return {};
  } catch (Failure& failure) {
    message = std::move(failure.message);
    return {failure.code, message.c_str()};
  } catch (const std::bad_alloc&) {
    return {Status::Code::OutOfMemory, "out of memory"};
  } catch (...) {
    return {Status::Code::Failed, "the driver threw an exception"};
  }
}

constexpr Module kModule{
    .version = "Vulkan",
    .open =
        [](Properties* properties) {
          return guarded([&] {
            open();
            *properties = context().properties;
          });
        },
    .createBuffer = [](int64_t bytes, Buffer** buffer,
                       std::byte** mapped) { return guarded([&] { *buffer = new Buffer(bytes, mapped); }); },
    .destroyBuffer = [](Buffer* buffer) { delete buffer; },
    .createPipeline = [](const char* shader, List<uint32_t> constants,
                         Pipeline** pipeline) { return guarded([&] { *pipeline = new Pipeline(shader, constants); }); },
    .destroyPipeline = [](Pipeline* pipeline) { delete pipeline; },
    .importCache = [](List<char> bytes) { return guarded([&] { importCache(bytes); }); },
    .exportCache =
        [](List<char>* bytes) {
          return guarded([&] {
            thread_local std::string exported;
            exported = exportCache();
            *bytes = {exported.data(), exported.size()};
          });
        },
    .record =
        [](List<Command> commands, Recording** recording) {
          return guarded([&] {
            auto made = std::make_unique<Recording>();
            made->record(commands);
            *recording = made.release();
          });
        },
    .destroyRecording = [](Recording* recording) { delete recording; },
    .submit = [](List<Transfer> before, Recording* recording, List<Transfer> after,
                 Buffer* shared) { return guarded([&] { recording->submit(before, after, *shared); }); },
    .readTimestamps = [](Recording* recording,
                         double* seconds) { return guarded([&] { recording->readTimestamps(seconds); }); },
};

}  // namespace
}  // namespace sd::vulkan::driver

// NOLINTNEXTLINE(readability-identifier-naming): a C symbol
extern "C" [[gnu::visibility("default")]] const void* spindle_vulkan_v1() { return &sd::vulkan::driver::kModule; }
