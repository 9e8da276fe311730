// All that GCC 15's code needs beyond GCC 11's C++ runtime. With these, the library and the command run on the runtime
// that a system already has, and link into programs that its own compiler builds.

#include <cxxabi.h>

#include <exception>
#include <ios>
#include <string>

#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE >= 14

// NOLINTBEGIN(bugprone-*): these are the runtime's own names
extern "C" [[noreturn]] void __cxa_call_terminate(void* exception) noexcept {
  if (exception != nullptr) abi::__cxa_begin_catch(exception);
  std::terminate();
}

template void std::string::_M_replace_cold(char*, size_t, const char*, size_t, size_t);

namespace std {
// <iostream> refers to this to demand a runtime that sets up std::cout itself. With an older one, we do.
void ios_base_library_init() {}
}  // namespace std
static const std::ios_base::Init kStandardStreams;
// NOLINTEND(bugprone-*)

#endif
