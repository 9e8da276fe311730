#include "objects.h"

#include <mutex>
#include <unordered_map>

#include "stack.h"

namespace sd::jni {

static std::mutex mutex;
static std::unordered_map<int64_t, std::shared_ptr<void>> objects;

int64_t keepObject(std::shared_ptr<void> object) {
  const auto address = reinterpret_cast<int64_t>(object.get());
  const std::lock_guard lock(mutex);
  objects.emplace(address, std::move(object));
  return address;
}

void freeObject(int64_t address) {
  onLargeStack([&] {
    std::unique_lock lock(mutex);
    const auto entry = objects.extract(address);
    lock.unlock();
  });
}

void freeAllObjects() {
  onLargeStack([] { objects.clear(); });
}

}  // namespace sd::jni
