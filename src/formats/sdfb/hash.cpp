#define XXH_INLINE_ALL
#include <xxhash.h>

#include "formats/sdfb/sdfb.h"

namespace sd::formats::sdfb {

uint64_t hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace sd::formats::sdfb
