#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <memory>
#include <thread>

#include "formats/descriptor.h"

namespace sd::formats {

/// Makes whoever would write to a file, in any process, wait until `beforeWrite` has run on a thread of this object's.
/// Linux grants that only on a file of the user's own that nobody is writing, and not on every file system.
class FileLease {
 public:
  FileLease(const Descriptor& file, std::function<void()> beforeWrite);
  ~FileLease();
  FileLease(const FileLease&) = delete;
  FileLease& operator=(const FileLease&) = delete;

  bool wasGranted() const { return wasGranted_; }

 private:
  void watch(std::promise<bool> granted, const std::function<void()>& beforeWrite) const;

  const Descriptor& file_;
  const pid_t process_ = ::getpid();
  std::atomic<bool> isEnding_ = false;
  std::unique_ptr<std::thread> watcher_;
  bool wasGranted_ = false;
};

}  // namespace sd::formats
