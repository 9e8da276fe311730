#include "stack.h"

#include <pthread.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstdint>
#include <exception>
#include <new>

namespace sd::jni {
namespace {

constexpr uintptr_t kEnoughBytes = 512 << 10;
constexpr size_t kLargeBytes = 16 << 20;
constexpr size_t kGuardBytes = 1 << 20;

// Only the pages that are touched take memory.
class LargeStack {
 public:
  LargeStack()
      : memory_(mmap(nullptr, kLargeBytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
    if (memory_ == MAP_FAILED) throw std::bad_alloc();
    mprotect(memory_, kGuardBytes, PROT_NONE);
    madvise(memory_, kLargeBytes, MADV_NOHUGEPAGE);
  }
  ~LargeStack() { munmap(memory_, kLargeBytes); }
  LargeStack(const LargeStack&) = delete;
  LargeStack& operator=(const LargeStack&) = delete;

  void run(FunctionRef<void()> work) {
    struct Job {
      FunctionRef<void()> work;
      std::exception_ptr error;
    } job{work, nullptr};
    static thread_local Job* current;
    current = &job;
    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = {.ss_sp = memory_, .ss_flags = 0, .ss_size = kLargeBytes};
    callee.uc_link = &caller;
    void (*const entry)() = [] {
      try {
        current->work();
      } catch (...) {
        current->error = std::current_exception();
      }
    };
    makecontext(&callee, entry, 0);
    swapcontext(&caller, &callee);
    current = nullptr;
    if (job.error) std::rethrow_exception(job.error);
  }

 private:
  void* memory_;
};

// If it cannot be told, no address counts as safe.
uintptr_t lowestSafeAddress() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return UINTPTR_MAX;
  void* lowest = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &lowest, &size);
  pthread_attr_destroy(&attributes);
  return reinterpret_cast<uintptr_t>(lowest) + kEnoughBytes;
}

}  // namespace

void onLargeStack(FunctionRef<void()> work) { LargeStack().run(work); }

void withEnoughStack(FunctionRef<void()> work) {
  thread_local const uintptr_t lowest = lowestSafeAddress();
  if (reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) > lowest) [[likely]] {
    return work();
  }
  thread_local LargeStack stack;
  stack.run(work);
}

}  // namespace sd::jni
