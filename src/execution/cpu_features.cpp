#include "execution/cpu_features.h"

#include <hwy/targets.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "array/error.h"

namespace sd {
namespace {

Isa isaCap() {
  const char* setting = std::getenv("SPINDLE_MAX_ISA");
  const std::string_view name = setting == nullptr ? "" : setting;
  if (name.empty() || name == "neon") return Isa::Neon;
  if (name == "avx512") return Isa::Avx512Vnni;
  for (const Isa isa : {Isa::Scalar, Isa::Sse4, Isa::Avx2}) {
    if (name == toString(isa)) return isa;
  }
  throw badArgument("SPINDLE_MAX_ISA is '{}'; it must be scalar, sse4, avx2, avx512 or neon", name);
}

std::vector<Isa> detectIsas() {
  constexpr std::pair<Isa, int64_t> kTargets[] = {{Isa::Sse4, HWY_SSE4},
                                                  {Isa::Avx2, HWY_AVX2},
                                                  {Isa::Avx512, HWY_AVX3},
                                                  {Isa::Avx512Vnni, HWY_AVX3_DL},
                                                  {Isa::Neon, HWY_NEON_WITHOUT_AES}};
  const Isa cap = isaCap();
  const int64_t supported = hwy::SupportedTargets();
  std::vector<Isa> isas{Isa::Scalar};
  for (const auto& [isa, target] : kTargets) {
    if (isa <= cap && (supported & target) != 0) isas.push_back(isa);
  }
  return isas;
}

#if HWY_ARCH_X86
constexpr uint64_t kFlushBits = 0x8040;  // MXCSR: flush to zero, and denormals are zero
uint64_t readFloatControl() { return __builtin_ia32_stmxcsr(); }
void writeFloatControl(uint64_t bits) { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(bits)); }
#else
constexpr uint64_t kFlushBits = 1 << 24;  // FPCR.FZ
uint64_t readFloatControl() { return __builtin_aarch64_get_fpcr64(); }
void writeFloatControl(uint64_t bits) { __builtin_aarch64_set_fpcr64(bits); }
#endif

}  // namespace

std::string_view toString(Isa isa) {
  constexpr std::string_view kNames[] = {"scalar", "sse4", "avx2", "avx512", "avx512-vnni", "neon"};
  return kNames[static_cast<int>(isa)];
}

std::span<const Isa> availableIsas() {
  static const std::vector<Isa> isas = detectIsas();
  return isas;
}

const CacheSizes& cacheSizes() {
  // Where the system reports nothing, as on most Arm machines, assume the smallest sizes in common use.
  static const CacheSizes sizes{std::max<int64_t>(sysconf(_SC_LEVEL1_DCACHE_SIZE), 32 << 10),
                                std::max<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 256 << 10)};
  return sizes;
}

FlushDenormals::FlushDenormals() : saved_(readFloatControl()) { writeFloatControl(saved_ | kFlushBits); }
FlushDenormals::~FlushDenormals() { writeFloatControl(saved_); }

}  // namespace sd
