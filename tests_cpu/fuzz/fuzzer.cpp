// The libFuzzer target for the reader that SPINDLE_FUZZ_READER names.
#include <cstdint>
#include <cstdlib>

#include "fuzz/exercise.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const kReader = std::getenv("SPINDLE_FUZZ_READER");
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (kReader != nullptr && sd::test::readerOf(bytes) != kReader) return -1;
  sd::test::exercise(bytes);
  return 0;
}
