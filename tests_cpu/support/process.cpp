#include "support/process.h"

#include <gtest/gtest.h>
#include <malloc.h>
#include <pthread.h>

#include <algorithm>
#include <fstream>

#include "support/files.h"

namespace sd::test {
namespace {

int64_t entriesOf(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

int64_t peakResidentBytes() {
  const std::string status = readFile("/proc/self/status");
  return std::stoll(status.substr(status.find("VmHWM:") + 6)) << 10;
}

}  // namespace

int64_t threadCount() { return entriesOf("/proc/self/task"); }
int64_t descriptorCount() { return entriesOf("/proc/self/fd"); }
int64_t mappingCount() { return std::ranges::count(readFile("/proc/self/maps"), '\n'); }

int64_t heapBytes() {
  const auto heap = mallinfo();  // NOLINT(concurrency-mt-unsafe)
  return int64_t{heap.uordblks} + heap.hblkhd;
}

int64_t peakGrowthOf(FunctionRef<void()> action) {
  std::ofstream("/proc/self/clear_refs") << "5";  // resets the peak
  const int64_t before = peakResidentBytes();
  action();
  return peakResidentBytes() - before;
}

void onStackOf(size_t bytes, FunctionRef<void()> action) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, bytes);
  const auto entry = [](void* call) -> void* {
    (*static_cast<FunctionRef<void()>*>(call))();
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, entry, &action), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

}  // namespace sd::test
