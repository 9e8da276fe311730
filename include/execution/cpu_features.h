#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace sd {

/// The instruction sets that kernels are compiled for.
enum class Isa : uint8_t { Scalar, Sse4, Avx2, Avx512, Avx512Vnni, Neon };
std::string_view toString(Isa isa);

/// Those that this CPU runs and SPINDLE_MAX_ISA allows, slowest first. Throws if that variable names none.
std::span<const Isa> availableIsas();
inline Isa bestIsa() { return availableIsas().back(); }

/// Data cache sizes of one core, in bytes.
struct CacheSizes {
  int64_t l1;
  int64_t l2;
};
const CacheSizes& cacheSizes();

/// Treats denormal floats as zero on this thread while it lives, since they can slow arithmetic a hundredfold.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  uint64_t saved_;
};

}  // namespace sd
