// On x86 this file is compiled for AVX2. It must use no inline function that other files use, since the linker could
// give them this copy; xxHash's are static.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "formats/sdfb/hash.h"

namespace sd::formats::sdfb {

uint64_t hashWithAvx2(const char* bytes, size_t count) { return XXH3_64bits(bytes, count); }

}  // namespace sd::formats::sdfb
