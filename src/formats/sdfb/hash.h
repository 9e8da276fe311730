#pragma once

#include <cstdint>
#include <string_view>

namespace sd::formats::sdfb {

/// XXH3-64.
uint64_t hash(std::string_view bytes);

/// The same, for CPUs with AVX2: 29 GB/s on a Zen 5 core, against 14 with SSE2.
uint64_t hashWithAvx2(const char* bytes, size_t count);

}  // namespace sd::formats::sdfb
