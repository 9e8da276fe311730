#include "formats/file_lease.h"

#include <sys/syscall.h>

#include <csignal>

namespace sd::formats {
namespace {

// It goes to the watcher alone, which blocks it, so the host's handlers see nothing. Unlike SIGIO, it ends no process.
constexpr int kSignal = SIGURG;

// Each takes a thread and a descriptor, and some exporters write a file for every tensor.
constexpr int kMostLeases = 64;
std::atomic<int> leases = 0;

}  // namespace

FileLease::FileLease(const Descriptor& file, std::function<void()> beforeWrite) : file_(file) {
  if (leases++ >= kMostLeases) return;
  std::promise<bool> granted;
  std::future<bool> answer = granted.get_future();
  try {
    watcher_ = std::make_unique<std::thread>(&FileLease::watch, this, std::move(granted), std::move(beforeWrite));
  } catch (const std::system_error&) {
    return;
  }
  wasGranted_ = answer.get();
}

FileLease::~FileLease() {
  --leases;
  // The child of a fork has no watcher, and the lease is still its parent's.
  if (process_ != ::getpid()) static_cast<void>(watcher_.release());  // NOLINT(bugprone-unused-return-value)
  if (!watcher_) return;
  isEnding_ = true;
  pthread_kill(watcher_->native_handle(), kSignal);
  watcher_->join();
}

void FileLease::watch(std::promise<bool> granted, const std::function<void()>& beforeWrite) const {
  sigset_t signals;
  sigfillset(&signals);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const int file = file_.get();
  const f_owner_ex self{F_OWNER_TID, static_cast<pid_t>(::syscall(SYS_gettid))};
  const bool isHeld = ::fcntl(file, F_SETOWN_EX, &self) == 0 && ::fcntl(file, F_SETSIG, kSignal) == 0 &&
                      ::fcntl(file, F_SETLEASE, F_RDLCK) == 0;
  granted.set_value(isHeld);
  if (!isHeld) return;

  sigemptyset(&signals);
  sigaddset(&signals, kSignal);
  while (!isEnding_ && ::fcntl(file, F_GETLEASE) == F_RDLCK) sigwaitinfo(&signals, nullptr);
  if (!isEnding_) beforeWrite();
  ::fcntl(file, F_SETLEASE, F_UNLCK);
}

}  // namespace sd::formats
