#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "array/error.h"

namespace sd::formats {

/// The error of the system call that just failed: "cannot open: No such file or directory".
inline Error systemError(std::string_view action) {
  return badFile("cannot {}: {}", action, std::generic_category().message(errno));
}

/// An open file.
class Descriptor {
 public:
  Descriptor(const std::filesystem::path& path, int flags) : fd_(::open(path.c_str(), flags | O_CLOEXEC, 0666)) {
    if (fd_ < 0) throw systemError((flags & O_CREAT) != 0 ? "create" : "open");
  }
  ~Descriptor() { ::close(fd_); }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int get() const { return fd_; }

 private:
  int fd_;
};

/// Runs `action`, and puts the file's name in front of its errors.
template <typename Action>
auto withinFile(const std::filesystem::path& path, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    throw error.within(path.native());
  } catch (const std::filesystem::filesystem_error& error) {
    throw badFile("{}: {}", path.native(), error.code().message());
  } catch (const std::bad_alloc&) {
    throw Error(ErrorKind::OutOfMemory, "out of memory").within(path.native());
  }
}

}  // namespace sd::formats
