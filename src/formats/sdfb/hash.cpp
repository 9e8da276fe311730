#include "formats/sdfb/hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "execution/cpu_features.h"

namespace sd::formats::sdfb {

uint64_t hash(std::string_view bytes) {
  return bestIsa() >= Isa::Avx2 ? hashWithAvx2(bytes.data(), bytes.size()) : XXH3_64bits(bytes.data(), bytes.size());
}

}  // namespace sd::formats::sdfb
