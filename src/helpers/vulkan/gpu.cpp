#include "helpers/vulkan/gpu.h"

#include "helpers/library/library_helper.h"
#include "helpers/vulkan_helper.h"

namespace sd::vulkan {
namespace {

struct Started {
  const driver::Module* module = nullptr;
  Properties properties{};
  std::string failure;
};

const Started& opened(std::string_view cause = {}) {
  static const auto* const kOnly = [&] {
    const library::LibraryHelper library("vulkan", {});
    return new Started{static_cast<const driver::Module*>(library.table()),
                       {},
                       cause.empty() ? library.describe() : std::string(cause)};
  }();
  return *kOnly;
}

Started start() {
  Started started = opened();
  if (started.module == nullptr) return started;
  const driver::Status status = started.module->open(&started.properties);
  return status.code == driver::Status::Code::Ok ? started
                                                 : Started{.failure = formatText("missing: {}", status.message)};
}

// Never destroyed, since a static model may outlive it.
const Started& attempt() {
  static const auto* const kOnly = new Started(start());
  return *kOnly;
}

const Started& started() {
  if (!isAvailable()) throw unsupported("Vulkan is {}", attempt().failure);
  return attempt();
}

}  // namespace

void openModule(std::string_view cause) { opened(cause); }
bool isAvailable() { return attempt().module != nullptr; }
std::string describe() { return isAvailable() ? properties().description : attempt().failure; }

const driver::Module& module() { return *started().module; }
const Properties& properties() { return started().properties; }

void check(const driver::Status& status) {
  if (status.code == driver::Status::Code::Ok) return;
  throw Error(status.code == driver::Status::Code::OutOfMemory ? ErrorKind::OutOfMemory : ErrorKind::DeviceFailure,
              formatText("Vulkan {}", status.message));
}

Buffer::Buffer(int64_t bytes, Side side) : bytes_(roundUp(std::max<int64_t>(bytes, 1), driver::kAlignment)) {
  check(module().createBuffer(bytes_, &handle_, side == Side::Host ? &data_ : nullptr));
}

Buffer::~Buffer() { attempt().module->destroyBuffer(handle_); }

Recording::Recording(std::span<const driver::Command> commands)
    : handle_(nullptr, module().destroyRecording),
      timestampCount_(std::ranges::count(commands, driver::Command::Kind::Timestamp, &driver::Command::kind)) {
  driver::Recording* made = nullptr;
  check(module().record(listOf(commands), &made));
  handle_.reset(made);
}

void Recording::run(const Transfers& before, const Transfers& after, const Buffer& staging) {
  check(
      module().submit(listOf(std::span(before)), handle_.get(), listOf(std::span(after)), staging.range(0, 0).buffer));
}

std::vector<double> Recording::timestamps() const {
  std::vector<double> seconds(timestampCount_);
  check(module().readTimestamps(handle_.get(), seconds.data()));
  return seconds;
}

}  // namespace sd::vulkan
