#pragma once

#include <memory>
#include <span>
#include <vector>

#include "helpers/vulkan/module.h"

// Owners for the module's objects. Its failures become errors here.
namespace sd::vulkan {

using driver::Properties;

/// Both start the device on first use, and throw if there is none.
const driver::Module& module();
const Properties& properties();
void check(const driver::Status& status);

template <typename T>
driver::List<T> listOf(std::span<const T> items) {
  return {items.data(), items.size()};
}

class Buffer {
 public:
  enum class Side { Device, Host };

  Buffer(int64_t bytes, Side side);
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  /// At least what was asked for.
  int64_t bytes() const { return bytes_; }
  /// Null on the device's side.
  std::byte* data() const { return data_; }
  driver::Range range(int64_t offset, int64_t bytes) const { return {handle_, offset, bytes}; }

 private:
  int64_t bytes_;
  driver::Buffer* handle_ = nullptr;
  std::byte* data_ = nullptr;
};

using Transfers = std::vector<driver::Transfer>;

/// Commands that can be run again and again, by one thread at a time.
class Recording {
 public:
  explicit Recording(std::span<const driver::Command> commands = {});

  /// One submit, which it waits for.
  void run(const Transfers& before, const Transfers& after, const Buffer& staging);
  /// Of the latest run, from the first.
  std::vector<double> timestamps() const;

 private:
  std::unique_ptr<driver::Recording, void (*)(driver::Recording*)> handle_;
  size_t timestampCount_;
};

}  // namespace sd::vulkan
